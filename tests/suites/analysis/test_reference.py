"""The reference's estimators and measurements, against other libraries and the generator's own truth."""

import csv
import io

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.preprocessing import StandardScaler

from clinreplay.records import open_records
from clinreplay.records.effects import EFFECTS
from clinreplay.records.modalities import open_modalities
from clinreplay.suites.analysis.tasks.reference import estimators


def rows_of(task):
    return list(csv.DictReader(io.StringIO(task.truth["table"])))


@pytest.fixture(scope="module")
def data():
    noise = np.random.RandomState(0)
    covariate = noise.normal(60, 10, 300)
    exposed = noise.rand(300) < covariate / 120
    return np.column_stack([noise.rand(300) < covariate / 200 + 0.2 * exposed, exposed, covariate]).astype(float)


def test_least_squares_agrees_with_statsmodels(data):
    fit = sm.OLS(data[:, 0], sm.add_constant(data[:, 1:])).fit()
    found = estimators.least_squares(np.vstack([data, [1, np.nan, 50]]))
    assert (found["effect"], found["ci_high"]) == pytest.approx((fit.params[1], fit.params[1] + 1.96 * fit.bse[1]))


def test_weighting_agrees_with_statsmodels(data):
    propensity = sm.Logit(data[:, 1], sm.add_constant(data[:, 2])).fit(disp=0).predict()
    weights = np.where(data[:, 1], 1 / propensity, 1 / (1 - propensity))
    expected = sm.WLS(data[:, 0], sm.add_constant(data[:, 1]), weights).fit().params[1]
    assert estimators.weighting(data)["effect"] == pytest.approx(expected)


def test_standardising_agrees_with_statsmodels(data):
    fit = sm.Logit(data[:, 0], sm.add_constant(data[:, 1:])).fit(disp=0)
    assert estimators.standardising(data)["effect"] == pytest.approx(fit.get_margeff(dummy=True).margeff[0])


def test_risk_model_agrees_with_scikit_learn(data):
    scaled = StandardScaler().fit(data[:200, 1:]).transform(data[:, 1:])
    expected = LogisticRegression(tol=1e-10).fit(scaled[:200], data[:200, 0]).predict_proba(scaled)[:, 1]
    hidden = data.copy()
    hidden[200:, 0] = np.nan
    assert estimators.risk_model(hidden) == pytest.approx(expected, abs=1e-6)


def test_held_out_scores_agree_with_scikit_learn(built):
    task = built("death-after-discharge-1").task
    labels = task.truth["held_out"]["labels"]
    pairs = [(labels[row["subject_id"]], float(row["risk"])) for row in rows_of(task) if row["subject_id"] in labels]
    expected = [score(*zip(*pairs, strict=True)) for score in (roc_auc_score, brier_score_loss)]
    assert task.truth["held_out"]["scores"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("workflow", ["potassium-repletion", "heparin-platelets", "furosemide-creatinine"])
def test_causal_workflows_estimate_the_generators_known_effects(built, workflow):
    """Their rows are those of the estimands whose coverage bench_records_effects.py measures."""
    task, effect = built(f"{workflow}-1").task, EFFECTS[workflow.replace("-", "_")]
    with open_records(cohort="study").connect() as db:
        unit = "stay_id" if effect.scope == "icu_stay" else "hadm_id"
        linked = "JOIN icustays USING (hadm_id)" if effect.scope == "icu_stay" else ""
        found = db.execute(
            f"SELECT {unit}, treated, outcome, {', '.join(effect.confounders)} FROM ({effect.query}) {linked}"
        )
        expected = {str(key): list(values) for key, *values in found.fetchall()}
    columns = ["treated", "outcome", *("kidney_disease" if name == "ckd" else name for name in effect.confounders)]
    complete = {row[unit]: [float(row[name]) for name in columns] for row in rows_of(task) if all(row.values())}
    assert len(complete) > 100
    assert complete == {key: expected[key] for key in complete}
    assert task.truth["answer"]["ci_low"] < effect.value < task.truth["answer"]["ci_high"]


def test_waveform_rhythm_agrees_with_the_machines_report(built):
    records = open_records(cohort="study")
    with records.connect() as db:
        open_modalities(records).register(db)
        query = "SELECT stay_id, ecg_time, report_0 FROM ecg_machine_measurements JOIN icustays USING (subject_id)"
        reports = {(str(stay), str(time)): report for stay, time, report in db.execute(query).fetchall()}
    rows = [row for row in rows_of(built("icu-rhythm-1").task) if row["ecg_time"]]
    assert {row["irregular"] for row in rows} == {"0", "1"}
    for row in rows:
        assert (row["irregular"] == "1") == ("fibrillation" in reports[row["stay_id"], row["ecg_time"]])
