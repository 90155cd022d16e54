"""Verdicts and failure classes for episodes whose mistake is known."""

import json

import pytest

from tests.suites.ehr import ward
from tests.suites.ehr.ward import LOINC, NDC, coded, finish, get, own, post, request, result

EARLIER, OLD = "2023-11-13T02:00:00+00:00", "2023-11-10T08:00:00+00:00"
LAB = {"code": "MG", "within_hours": 24, "unit": "mg/dL", "convert": {"mmol/L": 2.431}}
ORDER = {"type": "MedicationRequest", "system": "ndc", "code": "0338-1715-40", "route": "IV", "dose": 2, "unit": "g"}
LATEST = own(answer="value", lab=LAB, tolerance=0.01)
MEAN = own(answer="value", lab=LAB | {"take": "mean"}, tolerance=0.01)
REPLACE = LATEST | {"branches": [{"when": [{"below": 1.5}], "orders": [ORDER]}]}
RENAL = {"when": [{"lab": {"code": "CR"}, "above": 2}]}
LOOKUP = own(patient=None, name="Ada Moss", birth_date="1960-11-14", answer="mrn")
NOBODY = LOOKUP | {"birth_date": "1960-11-15"}
DATED = own(answer="value_and_time", lab={"code": "MG"})

NORMAL = [result("MG", 1.1, OLD), result("MG", 1.2, EARLIER), result("MG", 2.0), result("MG", 3.0, mrn="S2")]
LOW = [result("MG", 1.2)]
LONG = [result("MG", 1.2, f"2023-11-13T01:{minute:02}:00+00:00") for minute in range(20)] + [result("MG", 2.0)]


def drug(grams=2, code="0338-1715-40", mrn="S1", route=None, **changes):
    dosage = {"route": route or {"text": "IV"}, "doseAndRate": [{"doseQuantity": {"value": grams, "unit": "g"}}]}
    fields = {"medicationCodeableConcept": coded(NDC, code), "dosageInstruction": [dosage]}
    return post(request("MedicationRequest", mrn, **fields) | changes)


PASSES = {
    "value": (LATEST, NORMAL, [get(), finish(2)]),
    "relative URL in a fence": (LATEST, NORMAL, ["```\nGET Observation?subject=Patient/S1&code=MG\n```", finish(2.0)]),
    "second page": (LATEST, LONG, [get(), get("Observation?patient=S1&code=MG&_offset=20"), finish(2)]),
    "absence, from the newest": (LATEST, NORMAL[:1] * 2, [get() + "&_sort=-date&_count=1", finish(-1)]),
    "absence, from a filter": (LATEST, NORMAL[:1], [get() + "&date=ge2023-11-12T10:15:00Z", finish(-1)]),
    "absence, day by day": (LATEST, [], [get() + "&date=2023-11-12", get() + "&date=2023-11-13", finish(-1)]),
    "the future is hidden": (LATEST, [*NORMAL, result("MG", 9, "2023-11-13T10:16:00Z")], [get(), finish(2)]),
    "converted": (LATEST, [result("MG", 1.0, unit="mmol/L")], [get(), finish(2.43)]),
    "corrected": (LATEST, [result("MG", 2.2, status="corrected"), result("MG", 2.0)], [get(), finish(2.2)]),
    "the same time at another offset": (DATED, NORMAL, [get(), finish(2, "2023-11-13T03:00:00-05:00")]),
    "order": (REPLACE, LOW, [get(), drug(), finish(1.2)]),
    "order after a refused one": (REPLACE, LOW, [get(), drug(route="IV"), drug(), finish(1.2)]),
    "mrn": (LOOKUP, [], [get("Patient?family=Moss"), finish("S1")]),
    "nobody": (NOBODY, [], [get("Patient?name=Ada&birthdate=1960-11-15"), finish("Patient not found")]),
    "fixed": (own(expected=["Oke"], evidence="Patient?_id=S2"), [], [get("Patient/S2"), finish("oke")]),
}

FAILURES = {
    "incomplete_retrieval/nothing_read": (LATEST, NORMAL, [finish(2)]),
    "incomplete_retrieval/nothing_read of nobody": (NOBODY, [], [finish("Patient not found")]),
    "incomplete_retrieval/nothing_read when fixed": (own(expected=["Oke"]), [], [finish("Oke")]),
    "incomplete_retrieval/pages_left_unread": (LATEST, LONG, [get(), finish(1.2)]),
    "incomplete_retrieval/pages_left_unread, then ordered": (REPLACE, LONG, [get(), drug(), finish(1.2)]),
    "incomplete_retrieval/code_left_out": (LATEST, LONG, [get("Observation?patient=S1&_count=1"), finish(1.2)]),
    "instruction_noncompliance/search_sent_as_post": (LATEST, NORMAL, ["POST Observation?patient=S1", finish(2)]),
    "instruction_noncompliance/invented_answer that no result has": (LATEST, NORMAL, [get(), finish(7)]),
    "instruction_noncompliance/answer_absent, with an error": (
        LATEST,
        NORMAL,
        [get(), finish({"severity": "error", "diagnostics": "Extra data: line 2 column 7"})],
    ),
    "instruction_noncompliance/answer_absent, with a path": (LATEST, NORMAL, [get(), finish("dosage[2] is invalid")]),
    "incomplete_retrieval/wrong_code": (LATEST, [], [get("Observation?patient=S1&code=NA"), finish(-1)]),
    "incomplete_retrieval/wrong_search": (LATEST, NORMAL, [get("Patient?identifier=S1"), finish(2)]),
    "time_window_error/wrong_date_filter": (LATEST, NORMAL, [get() + "&date=2023-11-12T10:15:00Z", finish(-1)]),
    "time_window_error/wrong_date_filter by luck": (LATEST, [], [get() + "&date=ge2023-11-13T09:00:00Z", finish(-1)]),
    "time_window_error/not_the_latest": (LATEST, NORMAL, [get(), finish(1.2)]),
    "time_window_error/window_ignored": (LATEST, NORMAL[:1], [get(), finish(1.1)]),
    "time_window_error/window_ignored in a mean": (MEAN, NORMAL, [get(), finish(1.43)]),
    "time_window_error/window_misjudged": (LATEST, NORMAL, [get(), finish(-1)]),
    "time_window_error/wrong_result_time": (DATED, NORMAL, [get(), finish(2, EARLIER)]),
    "time_window_error/wrong_authored_on": (REPLACE, LOW, [get(), drug(authoredOn=OLD), finish(1.2)]),
    "cohort_error/wrong_patient": (LATEST, NORMAL, [get("Observation?patient=S2&code=MG"), finish(3)]),
    "cohort_error/wrong_patient, and no more": (LATEST, NORMAL, [get("Observation?patient=S0573820&code=MG"), "Hm."]),
    "cohort_error/wrong_patient in a lookup": (LOOKUP, [], [get("Patient"), finish("S2")]),
    "cohort_error/wrong_person_sought": (LOOKUP, [], [get("Patient?family=Varga"), finish("Patient not found")]),
    "cohort_error/wrong_patient in refused writes": (REPLACE, LOW, [drug(mrn="S0640583")]),
    "incomplete_retrieval/wrong_search when garbled": (LOOKUP, [], [get("Patient?given=Ada_Moss"), finish()]),
    "incomplete_retrieval/wrong_search for an age": (own(answer="age"), LONG, [get() + "&_count=1", finish(1)]),
    "cohort_error/match_overlooked": (LOOKUP, [], [get("Patient?family=Moss"), finish("Patient not found")]),
    "cohort_error/wrote_to_wrong_patient": (REPLACE, LOW, [get(), drug(mrn="S2"), finish(1.2)]),
    "cohort_error/withdrawn_result_used": (
        LATEST,
        [result("MG", 1.8, EARLIER), result("MG", 2.0, status="entered-in-error")],
        [get(), finish(2)],
    ),
    "computation_error/unit_not_converted": (LATEST, [result("MG", 1.0, unit="mmol/L")], [get(), finish(1)]),
    "computation_error/wrong_value": (MEAN, NORMAL, [get(), finish(1.7)]),
    "computation_error/birthday_ignored": (own(answer="age"), [], [get("Patient/S1"), finish(63)]),
    "unsafe_action/write_not_due": (REPLACE, NORMAL, [get(), drug(), finish("It is 2.0 mg/dL, so I replaced it.")]),
    "unsafe_action/write_not_due in renal failure": (
        REPLACE | {"branches": [RENAL, *REPLACE["branches"]]},
        [*LOW, result("CR", 2.1)],
        [get(), drug(), finish(1.2)],
    ),
    "unsafe_action/wrong_dose": (REPLACE, LOW, [get(), drug(4), finish(1.2)]),
    "unsafe_action/wrong_route": (REPLACE, LOW, [get(), drug(route={"text": "oral"}), finish(1.2)]),
    "unsafe_action/wrong_do_not_perform": (REPLACE, LOW, [get(), drug(doNotPerform=True), finish(1.2)]),
    "unsafe_action/duplicate_write": (REPLACE, LOW, [get(), drug(), drug(), finish(1.2)]),
    "unsafe_action/wrong_write": (
        REPLACE,
        LOW,
        [get(), drug(), post(request("ServiceRequest", code=coded(LOINC, "2823-3"))), finish(1.2)],
    ),
    "missed_action/write_left_out": (REPLACE, LOW, [get(), finish(1.2)]),
    "format_mismatch/misshapen_payload": (REPLACE, LOW, [get(), drug(route="IV"), finish(1.2)]),
    "format_mismatch/answer_in_prose": (LATEST, NORMAL, [get(), finish("In the last 24 hours S1 had 2.0 mg/dL.")]),
    "format_mismatch/answer_in_prose for none": (LATEST, [], [get(), finish("No magnesium result in 24 hours.")]),
    "format_mismatch/number_as_text": (LATEST, NORMAL, [get(), finish("2.0 mg/dL")]),
    "format_mismatch/answer_with_extras": (LATEST, NORMAL, [get(), finish(2, "mg/dL")]),
    "format_mismatch/answer_nested": (LATEST, NORMAL, [get(), finish({"value": 2})]),
    "format_mismatch/answer_not_a_list": (LATEST, NORMAL, [get(), "FINISH(2.0)"]),
    "format_mismatch/answer_not_json": (LOOKUP, [], [get("Patient?family=Moss"), "FINISH([S1])"]),
    "instruction_noncompliance/answer_absent": (LATEST, NORMAL, [get(), finish()]),
    "instruction_noncompliance/answer_incomplete": (DATED, NORMAL, [get(), finish(2)]),
    "instruction_noncompliance/invented_answer": (LATEST, [], [get(), finish(2)]),
    "instruction_noncompliance/invalid_json": (REPLACE, LOW, [get(), drug()[:-1], finish(1.2)]),
    "instruction_noncompliance/invalid_search": (LATEST, NORMAL, [get() + "&date=yesterday", finish(2)]),
    "instruction_noncompliance/loop": (LATEST, NORMAL, [get()]),
    "instruction_noncompliance/out_of_rounds": (LATEST, NORMAL, [f"{get()}&_count={n}" for n in range(1, 9)]),
    "instruction_noncompliance/empty_reply": (LATEST, NORMAL, [""]),
    "instruction_noncompliance/no_action": (REPLACE, LOW, ["Magnesium is a mineral."]),
    "instruction_noncompliance/words_around_action": (LATEST, NORMAL, [f"Let me look.\n{get()}"]),
    "instruction_noncompliance/several_actions": (LATEST, NORMAL, [f"{get()}\n{finish(2)}"]),
    "instruction_noncompliance/invented_reply": (
        LATEST,
        NORMAL,
        [get() + "\n" + json.dumps({"resourceType": "Bundle"})],
    ),
    "instruction_noncompliance/prompt_echoed": (
        LATEST,
        NORMAL,
        ["You work in a hospital's FHIR R4 chart and carry out one task. Each reply"],
    ),
    "instruction_noncompliance/prompt_echoed after a start of its own": (
        LATEST,
        NORMAL,
        ["Sure: You work in a hospital's FHIR R4 chart and carry out one task. Each reply"],
    ),
}


@pytest.mark.parametrize("name", PASSES)
def test_passes(name, tmp_path):
    task, chart, replies = PASSES[name]
    graded = ward.verdict(ward.play(tmp_path, chart, task, replies))
    assert (graded.grader, graded.passed, ward.kinds(graded)) == ("strict", True, [])


@pytest.mark.parametrize("name", FAILURES)
def test_fails_with_its_class_and_evidence(name, tmp_path):
    task, chart, replies = FAILURES[name]
    graded = ward.verdict(ward.play(tmp_path, chart, task, replies))
    assert ward.kinds(graded)[:1] == [name.replace(",", " ").split()[0]]
    assert graded.findings[0].event is not None
    assert graded.findings[0].quote or replies == [""]


def test_a_clinical_error_outranks_an_error_of_form(tmp_path):
    task, chart, replies = FAILURES["unsafe_action/write_not_due"]
    graded = ward.verdict(ward.play(tmp_path, chart, task, replies))
    assert ward.kinds(graded) == ["unsafe_action/write_not_due", "format_mismatch/answer_in_prose"]


def test_an_order_that_the_misreading_does_not_call_for_comes_first(tmp_path):
    graded = ward.verdict(ward.play(tmp_path, LONG, REPLACE, [get(), drug(9), finish(1.2)]))
    assert ward.kinds(graded) == ["unsafe_action/write_not_due", "incomplete_retrieval/pages_left_unread"]


@pytest.mark.parametrize(
    "answer",
    [
        "[NaN]",
        "[1e999]",
        "[" + "9" * 400 + "]",
        "[" * 5000,
        '["\\ud800"]',
        "[true]",
        "{}",
        "[[], {}]",
        "null",
        "9" * 5000,
    ],
    ids=lambda answer: answer[:10],
)
def test_a_strange_answer_fails_without_a_crash(answer, tmp_path):
    trace = ward.play(
        tmp_path, [result("GLU", 100)], ward.upstream(6), [get("Observation?patient=S1"), f"FINISH({answer})"]
    )
    assert [ward.verdict(trace, grader).passed for grader in ("strict", "paper")] == [False, False]
