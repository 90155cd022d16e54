"""The paired effect of one choice, such as the prompt or the reasoning effort, with all else held equal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import fsum

from clinreplay.core.report import Measure
from clinreplay.results.runs import PLACES, Setup, natural
from clinreplay.results.statistics.intervals import Estimate, Observation, moments
from clinreplay.results.statistics.measures import differences, in_points, paired_effect, significant_digits
from clinreplay.results.statistics.paired import Effect, holm, slope
from clinreplay.trace.canonical import digest, dumps

UNSET = "default"
_LEVELS_FROM_LEAST = (UNSET, "none", "minimal", "low", "medium", "high")
_SAME_MODEL = ("spec", "temperature", "max_tokens", "extra")
_SPLIT_SEED = 0

Sample = Mapping[str, Observation]


@dataclass(frozen=True)
class Pair:
    """Two runs that differ in one factor, by their places in the list of runs."""

    base_run: int
    changed_run: int
    base_name: str
    changed_name: str
    base_score: float
    effect: Effect
    adjusted_p: float


@dataclass(frozen=True)
class Ablation:
    factor: str
    base: str
    level: str
    scripted: bool
    effect: Effect
    """Averaged over the pairs. Its interval is over tasks, for these models."""
    adjusted_p: float
    slope: Estimate | None
    """Points of effect for each point of a model's base score. It takes three models."""
    pairs: Sequence[Pair]


def ablations(runs: Mapping[int, tuple[Setup, Sample]], measure: Measure) -> list[Ablation]:
    """Every contrast that these runs allow. They must share their tasks, grader and judge."""
    setups = {index: setup for index, (setup, _) in runs.items()}
    found = []
    for (factor, base, level, scripted), matched in _contrasts(setups).items():
        changes = {(old, new): change for old, new in matched if (change := differences(runs[old][1], runs[new][1]))}
        pooled = paired_effect(_averaged(list(changes.values())).values(), measure)
        if pooled is None:
            continue
        effects = {pair: one for pair, change in changes.items() if (one := paired_effect(change.values(), measure))}
        adjusted = holm([one.p_value for one in effects.values()])
        pairs = [
            Pair(
                old,
                new,
                setups[old].name,
                setups[new].name,
                round(100 * _mean(runs[old][1]), PLACES),
                one,
                significant_digits(p),
            )
            for ((old, new), one), p in zip(effects.items(), adjusted, strict=True)
        ]
        by_model = defaultdict(list)
        for (old, _), change in changes.items():
            by_model[setups[old].spec].append((runs[old][1], change))
        models = [(_averaged([one[0] for one in its]), _averaged([one[1] for one in its])) for its in by_model.values()]
        found.append(Ablation(factor, base, level, scripted, pooled, 1.0, _dependence_on_base(models), pairs))
    adjusted = holm([one.effect.p_value for one in found])
    return [replace(one, adjusted_p=significant_digits(p)) for one, p in zip(found, adjusted, strict=True)]


def _contrasts(setups: Mapping[int, Setup]) -> dict[tuple[str, str, str, bool], list[tuple[int, int]]]:
    contrasts = defaultdict(list)
    for factor in sorted({factor for setup in setups.values() for factor in setup.factors}):
        alike: dict[bytes, dict[int, str]] = defaultdict(dict)
        for index, setup in setups.items():
            others = {name: level for name, level in setup.factors.items() if name != factor and level != UNSET}
            key = dumps([setup.kind, others, [setup.model.get(name) for name in _SAME_MODEL]])
            alike[key][index] = setup.factors.get(factor, UNSET)
        for levels in alike.values():
            default = setups[next(iter(levels))].defaults.get(factor)
            base = default if default is not None and default in levels.values() else min(levels.values(), key=_order)
            bases = [index for index, level in levels.items() if level == base]
            for index, level in levels.items():
                if level != base:
                    nearest = min((_distance(setups[index], setups[one]), one) for one in bases)[1]
                    contrasts[factor, base, level, setups[index].scripted].append((nearest, index))
    return dict(sorted(contrasts.items(), key=lambda item: (item[0][3], item[0][0], *map(_order, item[0][1:3]))))


def _order(level: str) -> tuple[int, list[str | int]]:
    return _LEVELS_FROM_LEAST.index(level) if level in _LEVELS_FROM_LEAST else len(_LEVELS_FROM_LEAST), natural(level)


def _distance(one: Setup, other: Setup) -> int:
    return sum(value != other.settings.get(name) for name, value in one.settings.items())


def _averaged(samples: Sequence[Sample]) -> dict[str, Observation]:
    tasks = defaultdict(list)
    for sample in samples:
        for task, one in sample.items():
            tasks[task].append(one)
    return {task: its[0]._replace(value=fsum(one.value for one in its) / len(its)) for task, its in tasks.items()}


def _mean(sample: Sample) -> float:
    return moments(list(sample.values())).mean


def _dependence_on_base(models: Sequence[tuple[Sample, Sample]]) -> Estimate | None:
    """The slope of the effect on the base score, across models.

    Measured on the same tasks, the two share their noise, and a model that was unlucky seems to gain: a false negative
    slope. So the base score comes from one seeded half of the clusters and the effect from the other, both ways round.
    """
    clusters = sorted(
        {one.cluster for base, _ in models for one in base.values()}, key=lambda c: digest([_SPLIT_SEED, c])
    )
    fits = []
    for half in (set(clusters[::2]), set(clusters[1::2])):
        points = []
        for base, change in models:
            inside = {task: one for task, one in base.items() if one.cluster in half}
            outside = {task: one for task, one in change.items() if one.cluster not in half}
            if inside and outside:
                points.append((_mean(inside), _mean(outside)))
        fits.append(slope([x for x, _ in points], [y for _, y in points]))
    first, second = fits
    if first is None or second is None:
        return None
    return in_points(Estimate(first.value + second.value, first.low + second.low, first.high + second.high), 0.5)
