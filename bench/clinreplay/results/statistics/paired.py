"""Comparisons of runs on the same tasks: paired effects, tests, and ranks as ranges."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import erfc, fsum, sqrt

import numpy as np
from numpy.typing import NDArray

from clinreplay.results.statistics.intervals import Estimate, Observation, moments, t_quantile, weights

ALPHA = 0.05
EXACT_UP_TO = 24
"""The most clusters with a difference for which every pattern of signs is counted."""

_TINY = 1e-12

Floats = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Effect:
    """The mean of per-task differences, with its interval and the two-sided p-value of no difference."""

    estimate: Estimate
    p_value: float
    tasks: int
    clusters: int


def effect(differences: Sequence[Observation], *, of_rates: bool) -> Effect | None:
    """The paired effect of differences from -1 to 1, with a cluster-robust t interval.

    Between pass rates most differences are zero and the plain interval is too narrow, so the variance also counts half
    a gain and half a loss, as Agresti and Min's does.
    """
    if not differences:
        return None
    found = moments(differences)
    totals: dict[str, float] = defaultdict(float)
    for share, one in zip(weights([one.stratum for one in differences]), differences, strict=True):
        totals[one.cluster] += share * one.value
    variance = found.variance + (found.size_if_independent**-2 if of_rates else 0.0)
    reach = t_quantile(found.clusters - 1) * sqrt(variance) if found.clusters > 1 else 2.0
    estimate = Estimate(found.mean, max(-1.0, found.mean - reach), min(1.0, found.mean + reach))
    return Effect(estimate, sign_flip_test(np.array(list(totals.values()))), len(differences), found.clusters)


def sign_flip_test(totals: Floats) -> float:
    """The two-sided permutation test that swaps the two runs within whole clusters.

    On independent passes and failures it is McNemar's exact test. It is exact too up to `EXACT_UP_TO` differing
    clusters, and beyond that uses the normal limit with a continuity correction.
    """
    from scipy.special import bdtr

    differing = totals[np.abs(totals) > _TINY]
    count = len(differing)
    observed = abs(fsum(differing.tolist()))
    if observed <= _TINY:
        return 1.0
    sizes = np.abs(differing)
    if sizes.max() - sizes.min() <= _TINY:
        gains = int((differing > 0).sum())
        return min(1.0, 2 * float(bdtr(min(gains, count - gains), count, 0.5)))
    if count <= EXACT_UP_TO:
        left, right = _signed_sums(sizes[: count // 2]), np.sort(_signed_sums(sizes[count // 2 :]))
        as_large = int((len(right) - np.searchsorted(right, observed - _TINY - left)).sum())
        return min(1.0, 2 * as_large / float(2**count))
    return erfc(max(0.0, observed - float(sizes.min())) / sqrt(2 * fsum((sizes * sizes).tolist())))


def _signed_sums(sizes: Floats) -> Floats:
    sums = np.zeros(1)
    for size in sizes:
        sums = np.concatenate([sums - size, sums + size])
    return sums


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, which bounds the chance of any false difference among all the comparisons."""
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    for place, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, (len(p_values) - place) * p_values[index]))
        adjusted[index] = highest
    return adjusted


def rank_ranges(values: Floats, clusters: Sequence[str], strata: Sequence[str]) -> list[tuple[int, int]]:
    """The best and worst rank of each run that its paired tests against all the others allow.

    `values` has a row for each run and a column for each task, with NaN where the task was not judged.
    """
    cluster = np.unique(np.array(clusters), return_inverse=True)[1]
    stratum = np.unique(np.array(strata), return_inverse=True)[1]
    runs = len(values)
    pairs, p_values = [], []
    for first in range(runs):
        for second in range(first + 1, runs):
            difference = values[first] - values[second]
            shared = ~np.isnan(difference)
            within = stratum[shared]
            totals = np.bincount(cluster[shared], difference[shared] / np.bincount(within)[within]).astype(np.float64)
            pairs.append((first, second) if totals.sum() > 0 else (second, first))
            p_values.append(sign_flip_test(totals))
    best, worst = [1] * runs, [runs] * runs
    for (better, worse), p_value in zip(pairs, holm(p_values), strict=True):
        if p_value < ALPHA:
            best[worse] += 1
            worst[better] -= 1
    return list(zip(best, worst, strict=True))


def slope(xs: Sequence[float], ys: Sequence[float]) -> Estimate | None:
    """The least-squares slope with its t interval; None for fewer than three points or a constant x."""
    count = len(xs)
    if count < 3:
        return None
    mean_x, mean_y = fsum(xs) / count, fsum(ys) / count
    spread = fsum((x - mean_x) ** 2 for x in xs)
    if spread <= _TINY:
        return None
    centred = [(x - mean_x, y - mean_y) for x, y in zip(xs, ys, strict=True)]
    value = fsum(x * y for x, y in centred) / spread
    reach = t_quantile(count - 2) * sqrt(fsum((y - value * x) ** 2 for x, y in centred) / (count - 2) / spread)
    return Estimate(value, value - reach, value + reach)
