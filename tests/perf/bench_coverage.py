"""How often the 95% intervals hold the true value, in a seeded simulation: python tests/perf/bench_coverage.py"""

import argparse
import itertools
import statistics

import numpy as np

from clinreplay.results.statistics.intervals import Observation, proportion
from clinreplay.results.statistics.paired import ALPHA, effect

RATES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)
CORRELATIONS = (0.05, 0.3, 0.7)
# clusters, tasks in each, repeats of each task
DESIGNS = ((20, 1, 1), (200, 1, 1), (20, 1, 5), (5, 4, 1), (10, 2, 1), (10, 30, 1), (40, 5, 1), (20, 5, 3))
TARGET = 0.93


def chances(random, rate, correlation, shape):
    """Beta-distributed around `rate`, so that outcomes that share one are correlated as asked."""
    strength = 1 / correlation - 1
    return random.beta(rate * strength, (1 - rate) * strength, shape)


def observations(values):
    return [Observation(value, str(cluster)) for cluster, row in enumerate(values.tolist()) for value in row]


def trial(kind, random, rate, correlation, design):
    """Whether one simulated study's interval holds the truth (for the test: whether it keeps a true null)."""
    clusters, tasks, repeats = design

    def passes(of):
        return random.binomial(repeats, chances(random, of, correlation, (clusters, 1)), (clusters, tasks)) / repeats

    if kind == "test under no difference":
        return effect(observations(passes(rate) - passes(rate)), of_rates=True).p_value >= ALPHA
    if kind == "paired effect":
        found, truth = effect(observations(passes(rate) - passes(rate * 0.9)), of_rates=True).estimate, rate * 0.1
    elif kind == "score":
        centres = np.clip(chances(random, rate, correlation, (clusters, 1)), 1e-9, 1 - 1e-9)
        found, truth = proportion(observations(chances(random, centres, 0.2, (clusters, tasks)))), rate
    else:
        found, truth = proportion(observations(passes(rate))), rate
    return found.low <= truth <= found.high


def coverage(kind, trials, seed=0):
    """The share of trials that hold, for each cell of the grid."""
    random = np.random.default_rng(seed)
    return {
        (design, rate, correlation): sum(trial(kind, random, rate, correlation, design) for _ in range(trials)) / trials
        for design, rate, correlation in itertools.product(DESIGNS, RATES, CORRELATIONS)
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200, help="for each cell of the grid")
    trials = parser.parse_args().trials
    means = []
    for kind in ("pass rate", "score", "paired effect", "test under no difference"):
        cells = coverage(kind, trials)
        worst = min(cells, key=cells.get)
        means.append(statistics.fmean(cells.values()))
        print(f"{kind}: mean {means[-1]:.1%} over {len(cells)} cells, lowest {cells[worst]:.1%} at {worst}")
    return 0 if min(means) >= TARGET else 1


if __name__ == "__main__":
    raise SystemExit(main())
