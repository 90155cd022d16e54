"""What the 200 tasks cover, which is known without building them."""

from collections import Counter

import pytest

from clinreplay.suites.analysis.tasks import catalogue
from clinreplay.suites.analysis.tasks.question import question_for
from clinreplay.suites.analysis.tasks.variant import split, variants

LABELS = [variant.labels for variant in variants().values()]


@pytest.mark.parametrize(("name", "size", "least"), [("full", 200, 10), ("core", 126, 6), ("mini", 20, 1)])
def test_each_split_covers_every_cell_and_modality(name, size, least):
    labels = [variant.labels for variant in split(name)]
    cells = Counter((label["scope"], label["capability"]) for label in labels)
    assert (len(labels), len(cells), min(cells.values())) == (size, 20, least)
    assert {kind for label in labels for kind in label["modalities"]} == set(catalogue.MODALITIES)


def test_tasks_are_long_and_multimodal():
    assert sum(label["tables"] >= 3 and label["steps"] >= 4 for label in LABELS) >= 100
    assert min(Counter(kind for label in LABELS for kind in label["modalities"]).values()) >= 25
    assert sum(len(label["modalities"]) >= 2 for label in LABELS) >= 60
    assert sum(label["raw_signal"] for label in LABELS) >= 30


def test_steps_and_tables_are_counted_from_the_reference_alone():
    # admission, icu_stay, first_icu_stay, cohort, early, the row-level table, the answer
    assert variants()["first-day-labs-1"].labels["steps"] == 7
    # Its package also holds prescriptions, which only a twin reads.
    assert variants()["dose-response-1"].labels["tables"] == 4
    assert len(variants()["dose-response-1"].tables) == 5


def test_forty_workflows_differ_in_more_than_numbers():
    assert len({workflow.rows for workflow in catalogue.workflows()}) == 40
    assert len({question_for(variant) for variant in variants().values()}) == 200


def test_every_mistake_is_made_by_a_twin_and_changes_its_sql():
    assert {name for variant in variants().values() for name in variant.mistakes} == set(catalogue.mistakes())
    for variant in split("full")[:40]:
        assert all(variant.queries(name) != variant.queries() for name in variant.mistakes)
        assert set(variant.workflow.baseline_twins) <= set(variant.mistakes)
        families = tuple(catalogue.mistakes()[name].family for name in variant.workflow.baseline_twins)
        assert families == catalogue.FAMILIES


def test_questions_are_short_and_hold_no_recipe():
    for variant in variants().values():
        question = question_for(variant)
        assert len(question) < 3600
        assert not any(word in question for word in ("SELECT", "JOIN", "$", "{{"))
