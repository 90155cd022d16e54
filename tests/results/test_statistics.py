"""Intervals and tests against scipy and statsmodels."""

import itertools
import statistics

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from clinreplay.results.statistics.intervals import Observation, moments, pass_all, proportion
from clinreplay.results.statistics.paired import effect, holm, rank_ranges, sign_flip_test, slope
from tests.perf.bench_coverage import coverage


def independent(values):
    return [Observation(float(value), str(index)) for index, value in enumerate(values)]


def clustered(seed, clusters=12):
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(clusters), random.integers(3, 30, clusters))
    values = (random.random(len(groups)) < random.beta(1, 1, clusters)[groups]).astype(float)
    return values, groups, [Observation(v, str(g)) for v, g in zip(values.tolist(), groups, strict=True)]


@pytest.mark.parametrize(("passed", "tasks"), [(0, 1), (0, 20), (1, 20), (20, 20), (68, 90), (199, 200)])
def test_independent_tasks_get_wilsons_interval(passed, tasks):
    found = proportion(independent([1] * passed + [0] * (tasks - passed)))
    assert (found.low, found.high) == pytest.approx(proportion_confint(passed, tasks, method="wilson"), abs=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_clustered_variance_and_effect_are_statsmodels(seed):
    values, groups, sample = clustered(seed)
    fit = sm.OLS(values, np.ones(len(values))).fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)
    assert moments(sample).variance == pytest.approx(fit.bse[0] ** 2)
    found = effect(sample, of_rates=False).estimate
    assert [found.low, found.high] == pytest.approx(fit.conf_int()[0])
    interval = proportion(sample)
    assert interval.high - interval.low == pytest.approx(found.high - found.low, rel=0.15)


def test_copies_of_a_task_add_no_certainty():
    once = proportion(independent([1] * 12 + [0] * 8))
    tenfold = proportion(independent([1] * 12 + [0] * 8) * 10)
    assert (tenfold.low, tenfold.high) == pytest.approx((once.low, once.high))


def test_strata_count_equally():
    sample = [Observation(1, str(i), "large") for i in range(30)] + [Observation(0, "x", "small")]
    assert proportion(sample).value == pytest.approx(0.5)


def test_no_tasks_give_no_estimate():
    assert proportion([]) is None
    assert effect([], of_rates=True) is None


def test_pass_all_is_the_share_of_subsets_that_all_pass():
    outcomes = [True, True, False, True, False]
    for k in range(1, 6):
        assert pass_all(outcomes, k) == pytest.approx(statistics.fmean(map(all, itertools.combinations(outcomes, k))))
    assert pass_all(outcomes, 6) is None


@pytest.mark.parametrize(("gains", "losses"), [(0, 0), (0, 6), (3, 3), (10, 2), (40, 70)])
def test_independent_passes_get_mcnemars_exact_test(gains, losses):
    found = effect(independent([1] * gains + [-1] * losses + [0] * 50), of_rates=True)
    assert found.p_value == pytest.approx(mcnemar([[25, gains], [losses, 25]], exact=True).pvalue)


def test_scores_get_the_paired_t_interval():
    old, new = np.random.default_rng(1).random((2, 40))
    found = effect(independent(new - old), of_rates=False).estimate
    assert (found.low, found.high) == pytest.approx(stats.ttest_rel(new, old).confidence_interval())


@pytest.mark.parametrize(("clusters", "tolerance"), [(3, 1e-12), (11, 1e-12), (60, 0.015)])
@pytest.mark.parametrize("whole", [True, False])
def test_sign_flips_are_scipys_permutation_test(clusters, tolerance, whole):
    totals = np.random.default_rng(clusters).normal(0.5, 3, clusters)
    totals = totals.round() if whole else totals
    expected = stats.permutation_test(
        [totals], np.sum, permutation_type="samples", n_resamples=20_000, random_state=0, vectorized=True
    )
    assert sign_flip_test(totals) == pytest.approx(expected.pvalue, abs=tolerance)


def test_holm_is_statsmodels():
    p_values = (np.random.default_rng(0).random(30) ** 4).tolist()
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_slope_is_scipys():
    xs, ys = np.random.default_rng(0).random((2, 9)).tolist()
    fit, found = stats.linregress(xs, ys), slope(xs, ys)
    assert (found.value, found.high) == pytest.approx((fit.slope, fit.slope + stats.t.ppf(0.975, 7) * fit.stderr))
    assert slope(xs[:2], ys[:2]) is None


def test_runs_that_cannot_be_told_apart_share_a_range():
    values = np.array([[1.0] * passed + [0.0] * (60 - passed) for passed in (58, 56, 20, 0)])
    values[2, 59] = np.nan
    assert rank_ranges(values, [str(i) for i in range(60)], [""] * 60) == [(1, 2), (1, 2), (3, 3), (4, 4)]
    assert rank_ranges(values, [str(i // 20) for i in range(60)], [""] * 60) == [(1, 4)] * 4


@pytest.mark.parametrize("kind", ["pass rate", "score", "paired effect"])
def test_mean_coverage_over_the_grid(kind):
    assert statistics.fmean(coverage(kind, trials=15).values()) >= 0.93
