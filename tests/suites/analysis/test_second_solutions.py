"""A few of the solutions that were written blind. tests/perf/bench_analysis_solutions.py runs them all."""

from pathlib import Path

from clinreplay.suites.analysis.tasks.catalogue import workflows

FOLDER = Path(__file__).parent / "second_solutions"


def test_every_workflow_has_one():
    assert {path.name for path in FOLDER.glob("*.py.txt")} == {f"{one.name}-1.py.txt" for one in workflows()}


def test_other_tools_reach_the_same_results_in_every_modality(solve):
    ids = ["icu-rhythm-1", "xray-heart-size-1", "echo-follow-up-1", "summary-audit-1", "long-icu-stay-1"]
    found = solve({task_id: (FOLDER / f"{task_id}.py.txt").read_text() for task_id in ids})
    assert {task_id: row["passed"] for task_id, row in found.items()} == dict.fromkeys(ids, True)
