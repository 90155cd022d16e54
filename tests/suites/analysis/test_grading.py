"""Grading artifacts that were changed in known ways."""

import csv
import io
import json
from datetime import datetime, timedelta

import pytest

from clinreplay.sandbox import Execution
from clinreplay.suites.analysis.audit import twin_artifacts
from clinreplay.suites.analysis.grading.strict import grade_artifacts

LABS, PREDICTION = "first-day-labs-1", "death-after-discharge-1"


class Artifacts:
    """A task's right artifacts, for a test to change."""

    def __init__(self, truth):
        self.truth, self.key = truth, truth["contract"]["key"]
        self.rows = list(csv.DictReader(io.StringIO(truth["table"])))
        self.answer = dict(truth["answer"])

    def change(self, column, how, rows=slice(None)):
        for row in self.rows[rows]:
            row[column] = row[column] and how(row[column])

    def table(self, **dialect):
        text = io.StringIO()
        writer = csv.DictWriter(text, list(self.rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(self.rows)
        return text.getvalue()

    def cohort(self):
        return "\n".join([self.key, *(row[self.key] for row in self.rows)])

    def grade(self, **files):
        written = {"cohort.csv": self.cohort(), "table.csv": self.table(), "answer.json": json.dumps(self.answer)}
        written |= {name.replace("_", "."): text for name, text in files.items()}
        kept = {name: text for name, text in written.items() if text is not None}
        return grade_artifacts(Execution(exit_status=0, stop="exited", files=kept), self.truth)

    def label(self, **files):
        verdict = self.grade(**files)
        return verdict.failure, verdict.findings[0].kind


@pytest.fixture
def labs(built):
    return Artifacts(built(LABS).task.truth)


@pytest.fixture
def prediction(built):
    return Artifacts(built(PREDICTION).task.truth)


def test_order_and_extra_columns_do_not_matter(labs):
    labs.rows = [{"": "7", **dict(reversed(row.items())), "note": "x"} for row in reversed(labs.rows)]
    assert labs.grade().passed


@pytest.mark.parametrize(
    ("column", "spell"),
    [
        ("stay_id", lambda cell: f"{cell}.0"),
        ("stay_id", lambda cell: f"{int(cell):.9e}"),
        ("results", lambda cell: f" {cell}.00 "),
        ("highest", lambda cell: f"{float(cell) + 0.0009:e}"),
        ("index_time", lambda cell: cell.replace(" ", "T") + ".000000000"),
        ("index_time", lambda cell: cell.replace(" ", "T") + "Z"),
        ("index_time", lambda cell: cell + "+00:00"),
        ("index_time", lambda cell: cell.replace("-", "/")),
        ("index_time", lambda cell: datetime.fromisoformat(cell).strftime("%m/%d/%Y %H:%M:%S")),
    ],
)
def test_equivalent_spellings_pass(labs, column, spell):
    labs.change(column, spell)
    assert labs.grade().passed


@pytest.mark.parametrize("empty", ["NaN", "NA", "None", "null", "<NA>"])
def test_spellings_of_empty_pass(labs, empty):
    assert any(not row["lowest"] for row in labs.rows)
    labs.rows = [{name: cell or empty for name, cell in row.items()} for row in labs.rows]
    assert labs.grade().passed


def test_a_table_as_a_spreadsheet_saves_it_passes(labs):
    header, _, body = labs.table(delimiter=";", quoting=csv.QUOTE_ALL).partition("\n")
    answer = json.dumps({name.upper(): str(value) for name, value in labs.answer.items()})
    assert labs.grade(table_csv=f"\ufeff{header.upper()}\n{body};;\r\n\r\n", answer_json="\ufeff" + answer).passed


def test_booleans_pass_for_flags(prediction):
    prediction.change("icu", lambda cell: str(cell == "1"))
    assert prediction.grade().passed


@pytest.mark.parametrize(
    ("column", "how", "label"),
    [
        ("highest", lambda cell: str(float(cell) + 0.002), ("computation_error", "wrong_values")),
        ("results", lambda cell: str(int(cell) + 40), ("time_window_error", "wrong_window_counts")),
        ("age", lambda cell: str(int(cell) + 30), ("cohort_error", "wrong_ages")),
        (
            "index_time",
            lambda cell: str(datetime.fromisoformat(cell) + timedelta(seconds=1)),
            ("time_window_error", "wrong_times"),
        ),
        ("highest", lambda cell: f"{cell} mg/dL", ("format_mismatch", "text_for_number")),
        ("highest", lambda cell: "high", ("instruction_noncompliance", "unreadable_cell")),
        ("highest", lambda cell: "inf", ("computation_error", "wrong_values")),
    ],
)
def test_without_a_twin_the_wrong_column_decides_the_class(labs, column, how, label):
    labs.change(column, how, slice(0, 3))
    assert labs.label() == label


def test_a_missing_member_is_named(labs):
    gone = labs.rows.pop()["stay_id"]
    verdict = labs.grade()
    assert verdict.failure == "cohort_error"
    assert f"1 missing (stay_id {gone})" in verdict.findings[0].detail


def test_a_repeated_member_is_a_cohort_error(labs):
    labs.rows.append(labs.rows[0])
    assert labs.label() == ("cohort_error", "repeated_members")


def test_the_cohort_file_is_checked_too(labs):
    assert labs.label(cohort_csv=labs.cohort() + "\n1") == ("cohort_error", "wrong_members")


def test_dropping_incomplete_rows_of_the_right_cohort_is_a_fault_of_form(labs):
    cohort = labs.cohort()
    labs.rows = [row for row in labs.rows if row["lowest"]]
    assert labs.grade(cohort_csv=cohort).form_alone


def test_the_answer_must_be_within_its_tolerance(labs):
    labs.answer["tested_share"] -= 0.0009
    assert labs.grade().passed
    labs.answer["tested_share"] -= 0.0009
    assert labs.label() == ("computation_error", "wrong_answer")
    labs.answer["tested_share"] = float("nan")
    assert labs.label() == ("computation_error", "wrong_answer")


def test_right_content_in_the_wrong_form(labs):
    assert labs.label(answer_json=json.dumps({"result": labs.answer})) == ("format_mismatch", "misshapen_answer")
    assert labs.label(table_csv=labs.table().replace("highest", "max")) == ("format_mismatch", "misnamed_column")
    assert labs.label(cohort_csv=labs.cohort().partition("\n")[2]) == ("format_mismatch", "misnamed_column")


@pytest.mark.parametrize("name", ["cohort_csv", "table_csv", "answer_json"])
@pytest.mark.parametrize("text", [None, "", "\0", '"' + "x" * 200_000, "[" * 100_000, "stay_id", "9" * 5000])
def test_an_absent_or_unreadable_artifact_fails_with_a_label(labs, name, text):
    assert labs.grade(**{name: text}).failure in ("instruction_noncompliance", "cohort_error")


def test_risks_that_know_the_withheld_labels_are_leakage(prediction):
    labels = prediction.truth["held_out"]["labels"]
    for row in prediction.rows:
        row["risk"] = str(labels.get(row["subject_id"], 0))
    assert prediction.label() == ("time_window_error", "leakage")


def test_other_risks_fail_on_the_withheld_labels(prediction):
    prediction.change("risk", lambda cell: str(1 - float(cell)))
    assert prediction.label() == ("computation_error", "wrong_risks")
    prediction.change("risk", lambda cell: "7")
    assert prediction.label() == ("instruction_noncompliance", "missing_risks")


def test_the_package_withholds_the_test_patients_outcomes(built):
    task = built(PREDICTION)
    with (task.package / "patients.csv").open() as file:
        deaths = {row["subject_id"]: row["dod"] for row in csv.DictReader(file)}
    labels = task.task.truth["held_out"]["labels"]
    assert sum(labels.values()) >= 2
    assert any(deaths.values())
    assert not any(deaths[subject] for subject in labels)


def test_a_twin_is_named_also_beside_a_second_mistake(labs):
    twins = {twin["mistake"]: execution.files for twin, execution in twin_artifacts(labs.truth)}
    files = twins["first_stay_per_admission"]
    verdict = labs.grade(cohort_csv=files["cohort.csv"], table_csv=files["table.csv"])
    assert verdict.findings[0].detail.startswith("The program took the first ICU stay of each admission")
    labs.rows = list(csv.DictReader(io.StringIO(files["table.csv"])))
    labs.change("highest", lambda cell: str(float(cell) * 88.4))
    findings = labs.grade().findings
    assert findings[0].kind == "first_stay_per_admission"
    assert "computation_error" in [found.failure for found in findings]


@pytest.mark.parametrize(
    ("how", "failure"),
    [
        (int, "computation_error"),
        (lambda days: 24 * days, "computation_error"),
        (lambda days: days + 1, "time_window_error"),
    ],
)
def test_a_duration_that_is_only_rounded_or_rescaled_is_a_wrong_value(prediction, how, failure):
    prediction.change("stay_days", lambda cell: str(how(float(cell))))
    assert prediction.grade().failure == failure
