"""Means with 95% intervals that respect clustering.

Tasks of one workflow succeed and fail together, and so do repeats of one task. Treating them as independent would
give intervals that are too narrow, so every interval here rests on the variation between clusters.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from math import comb, fsum, sqrt
from typing import NamedTuple

Z = 1.959963984540054


class Observation(NamedTuple):
    """One task's value, averaged over its repeats."""

    value: float
    cluster: str
    stratum: str = ""
    """Strata count equally in the mean, whatever their size. With one stratum the mean is the plain one."""


@dataclass(frozen=True, slots=True)
class Estimate:
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


@cache
def t_quantile(degrees_of_freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, 0.975))


def weights(strata: Sequence[str]) -> list[float]:
    """Each task's share of the mean."""
    sizes = Counter(strata)
    return [1 / (len(sizes) * sizes[stratum]) for stratum in strata]


@dataclass(frozen=True, slots=True)
class Moments:
    """What an interval needs to know of a clustered sample."""

    mean: float
    variance: float
    """Of the mean: the cluster-robust (sandwich) estimate, or 0 for a single cluster."""
    clusters: int
    size_if_independent: float
    """Kish's effective sample size when no two tasks are alike."""
    size_if_identical: float
    """The same when all tasks of a cluster are alike."""


def moments(sample: Sequence[Observation]) -> Moments:
    shares = weights([one.stratum for one in sample])
    mean = fsum(share * one.value for share, one in zip(shares, sample, strict=True))
    residual: dict[str, float] = defaultdict(float)
    mass: dict[str, float] = defaultdict(float)
    for share, one in zip(shares, sample, strict=True):
        residual[one.cluster] += share * (one.value - mean)
        mass[one.cluster] += share
    clusters = len(mass)
    variance = fsum(r * r for r in residual.values()) * clusters / (clusters - 1) if clusters > 1 else 0.0
    return Moments(mean, variance, clusters, 1 / fsum(s * s for s in shares), 1 / fsum(m * m for m in mass.values()))


def proportion(sample: Sequence[Observation]) -> Estimate | None:
    """The mean of values from 0 to 1, with Wilson's interval at the effective sample size (after Korn and Graubard).

    For independent passes and failures this is exactly Wilson's interval. An empty sample has no estimate.
    """
    if not sample:
        return None
    found = moments(sample)
    mean = min(1.0, max(0.0, found.mean))
    binary = all(one.value in (0, 1) for one in sample)
    if binary and found.clusters == len(sample):
        return _wilson(mean, found.size_if_independent)
    if found.clusters == 1:
        return _wilson(mean, 1)
    size = _effective_size(found, mean, binary) * (Z / t_quantile(found.clusters - 1)) ** 2
    # Nothing is less certain than clusters that each pass or fail whole.
    return _wilson(mean, max(size, found.size_if_identical))


def _effective_size(found: Moments, mean: float, binary: bool) -> float:
    # A run with hardly any failures (or passes) says little of how they cluster, and its sample variance is too small.
    # So one imagined failure, of the kind that takes a whole cluster with it, is averaged in with the observed ones.
    size = found.size_if_independent
    observed = size * mean * (1 - mean)
    design_effect = found.variance * size / (mean * (1 - mean)) if observed > 1e-9 else 0.0
    if binary:
        design_effect = max(design_effect, 1.0)
    worst = size / found.size_if_identical
    return size * (observed + 1) / (observed * design_effect + worst)


def _wilson(mean: float, size: float) -> Estimate:
    pull = Z * Z / size
    centre = (mean + pull / 2) / (1 + pull)
    reach = sqrt(pull * mean * (1 - mean) + pull * pull / 4) / (1 + pull)
    return Estimate(mean, min(mean, max(0.0, centre - reach)), max(mean, min(1.0, centre + reach)))


def pass_all(outcomes: Iterable[bool], k: int) -> float | None:
    """pass^k of one task: the chance that k of its repeats, drawn without replacement, all pass."""
    results = list(outcomes)
    return comb(sum(results), k) / comb(len(results), k) if len(results) >= k else None
