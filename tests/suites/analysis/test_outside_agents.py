"""Exported folders, and the solutions that are imported from them."""

import json
import socket

import pytest

from clinreplay.suites.analysis.tasks.program import program_for
from clinreplay.suites.analysis.tasks.variant import split, variants

FIRST = "culture-yield-1"
MINI = [variant.task_id for variant in split("mini")]


@pytest.fixture
def exported(cli, tmp_path):
    cli("tasks", "analysis", "--limit", 2, "--export", tmp_path / "agent", code=0)
    return tmp_path / "agent"


def test_a_folder_holds_the_question_and_data_and_no_truth(exported, built):
    files = sorted(path.relative_to(exported / FIRST).as_posix() for path in (exported / FIRST).rglob("*.*"))
    assert files == ["TASK.md", "data/admissions.csv", "data/microbiologyevents.csv", "data/patients.csv", "task.json"]
    assert built(FIRST).task.spec["question"] in (exported / FIRST / "TASK.md").read_text()
    assert all(path.stat().st_nlink == 1 for path in exported.rglob("*.*"))


def test_a_solution_runs_on_fresh_data_and_an_absent_one_fails(bubblewrap, exported, cli, verdicts, tmp_path):
    program = "# ```\n'''\n```\n'''\n" + program_for(variants()[FIRST])
    (exported / FIRST / "solution.py").write_bytes(program.replace("\n", "\r\n").encode("utf-8-sig"))
    cli("tasks", "analysis", "--limit", 2, "--export", exported, code=0)
    (exported / FIRST / "data" / "patients.csv").write_text("spoiled")
    cli("import", "solutions", exported, "--out", tmp_path / "agent.db", code=0)
    solved, absent = verdicts(tmp_path / "agent.db").values()
    assert solved["passed"]
    assert absent["findings"][0]["kind"] == "no_program"
    cli("replay", tmp_path / "agent.db", code=0)


def test_bad_folders_get_one_clear_error(exported, cli, tmp_path):
    def error(folder):
        return cli("import", "solutions", folder, "--out", tmp_path / "agent.db", code=2).stderr

    assert "cannot be read" in error(tmp_path / "absent")
    assert "no folder in it is named by a task's id" in error(exported / FIRST)
    (exported / FIRST / "task.json").write_text(json.dumps({"seed": 0, "package": "other"}))
    assert "was exported from other records" in error(exported)
    (exported / FIRST / "task.json").write_text("[]")
    assert "has no seed and package" in error(exported)
    (tmp_path / "private.txt").write_text("private")
    (exported / FIRST / "solution.py").symlink_to(tmp_path / "private.txt")
    assert "is a link to a file outside" in error(exported)
    (exported / FIRST).rename(exported / "culture")
    assert "is not named by a task's id" in error(exported)
    assert not (tmp_path / "agent.db").exists()


def test_export_leaves_a_data_folder_that_is_not_its_own(cli, tmp_path):
    (tmp_path / FIRST / "data").mkdir(parents=True)
    assert "not an exported task's" in cli("tasks", "analysis", "--limit", 1, "--export", tmp_path, code=2).stderr


def test_misbehaving_programs_are_labelled_and_the_run_goes_on(solve, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        programs = {
            "time_limit": "while True: pass",
            "memory_limit": "held = bytearray(8 * 2**30)",
            "output_limit": "while True: print('x' * 1000)",
            "path_denied": f"print(open({str(tmp_path / 'private.txt')!r}).read())",
            "artifact_link": "import os; os.symlink('data/patients.csv', 'cohort.csv')",
            "network_denied": f"import socket; socket.create_connection({listener.getsockname()!r}, 5)",
        }
        last = MINI[len(programs)]
        solutions = dict(zip(MINI, programs.values(), strict=False)) | {last: program_for(variants()[last])}
        *stopped, after = solve(solutions, "--cpu-seconds", 4).values()
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert [(row["passed"], row["findings"][0]["kind"]) for row in stopped] == [(False, kind) for kind in programs]
    assert after["passed"]
