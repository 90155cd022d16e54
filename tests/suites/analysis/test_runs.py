"""Baselines and models through the real sandbox, and their traces afterwards."""

import json
import subprocess
import sys

import pytest

from clinreplay.suites.analysis.tasks.program import program_for
from clinreplay.suites.analysis.tasks.variant import variants
from tests.support.server import completion

FIRST = "culture-yield-1"
RIGHT = program_for(variants()[FIRST])


def block(program):
    return f"```python\n{program}\n```"


@pytest.fixture(scope="module")
def mini(bubblewrap, cli, tmp_path_factory):
    trace = tmp_path_factory.mktemp("mini") / "trace.db"

    cli("run", "analysis", "--model", "baseline:reference", "--split", "mini", "--out", trace, code=0)
    return trace


@pytest.fixture
def converse(bubblewrap, cli, server, verdicts, tmp_path):
    """Play the first task with a model that gives these replies in turn."""

    def run(replies, *options, code=0):
        def respond(body):
            reply = replies[sum(message["role"] == "assistant" for message in body["messages"])]
            return completion(reply) if isinstance(reply, str) else reply

        server.respond = respond
        command = ["run", "analysis", "--model", "openai:coder", "--base-url", server.url, "--limit", 1]
        cli(*command, "--retries", 0, "--out", tmp_path / "trace.db", *options, code=code)
        return verdicts(tmp_path / "trace.db")[FIRST] if code == 0 else None

    return run


def test_reference_passes_every_cell(mini, verdicts):
    assert [(row["passed"], row["exec_success"]) for row in verdicts(mini).values()] == [(True, True)] * 20


def test_replay_and_tables_need_no_extra_sandbox_or_cache(mini, tmp_path):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["duckdb", "pandas", "pydicom", "wfdb", "sklearn", "statsmodels"]))
from clinreplay.cli import main
for command in ("replay", "leaderboard"):
    main([command, {str(mini)!r}], standalone_mode=False)
"""
    environment = {"PATH": "", "CLINREPLAY_CACHE": str(tmp_path / "none"), "COLUMNS": "200"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "scope-macro" in done.stdout
    assert not (tmp_path / "none").exists()


def test_audit_runs_every_baseline_and_grades_every_twin(bubblewrap, cli):
    printed = cli("audit", "analysis", "--limit", 2, code=0).stdout
    assert all(name in printed for name in ("noop", "time-twin", "rows_as_units"))


@pytest.mark.parametrize(
    ("baseline", "failure", "kind"),
    [
        ("noop", "instruction_noncompliance", "missing_artifact"),
        ("cohort-twin", "cohort_error", "rows_as_units"),
        ("time-twin", "time_window_error", "calendar_days"),
        ("computation-twin", "computation_error", "wrong_denominator"),
    ],
)
def test_wrong_baselines_run_and_are_named(bubblewrap, cli, verdicts, tmp_path, baseline, failure, kind):
    options = ["--limit", 1, "--scaffold", "iterate", "--out", tmp_path / "trace.db"]
    cli("run", "analysis", "--model", f"baseline:{baseline}", *options, code=0)
    row = verdicts(tmp_path / "trace.db")[FIRST]
    assert (row["exec_success"], row["failure"], row["findings"][0]["kind"]) == (True, failure, kind)


@pytest.mark.parametrize(
    ("reply", "failure", "kind"),
    [
        ("The share is about 12%.", "instruction_noncompliance", "no_program"),
        ("```sql\nSELECT 1\n```", "instruction_noncompliance", "no_program"),
        (completion("```python\nimport pan", "length"), "instruction_noncompliance", "token_limit"),
        (
            completion("```python\n" + "".join(f"df{n} = df.dropna()\n" for n in range(40)), "length"),
            "instruction_noncompliance",
            "reply_loops",
        ),
        (completion("{ " * 200, "length"), "instruction_noncompliance", "reply_loops"),
        (block("from json import read_table"), "execution_error", "invented_name"),
        (block("[].push(1)"), "execution_error", "undefined_name"),
        (block("import pandas\npandas.Series([1]).str"), "execution_error", "exception"),
        (block("def broken(:"), "execution_error", "syntax_error"),
        (block("open('data/cultures.csv')"), "execution_error", "invented_file"),
        (block("import mimic_tools"), "execution_error", "missing_module"),
        ("Here it is: ```python\n{}['age']", "execution_error", "invented_column"),
        ("import sys\nsys.exit(3)", "execution_error", "exit_status"),
        (block("print('\ud800')"), "execution_error", "syntax_error"),
    ],
)
def test_messy_replies_are_labelled(converse, reply, failure, kind):
    row = converse([reply])
    assert (row["exec_success"], row["failure"], row["findings"][0]["kind"]) == (False, failure, kind)


def test_the_program_is_found_among_other_blocks(converse):
    assert converse([f"```bash\npip install duckdb\n```\n{block(RIGHT)}\nUse it so:\n{block('print(1)')}"])["passed"]


def test_iterate_shows_output_and_resumes_with_its_files(converse, server, cli, tmp_path):
    first = block("open('note.txt', 'w').write('kept'); print('hello'); 1 / 0")
    converse([first, (500, {})], "--scaffold", "iterate", code=1)
    row = converse([None, block("print(open('note.txt').read())"), block(RIGHT), "DONE"], "--scaffold", "iterate")
    seen = [message["content"] for message in server.requests[-1]["messages"] if message["role"] == "user"]
    assert "hello" in seen[1]
    assert "ZeroDivisionError" in seen[1]
    assert "kept" in seen[2]
    assert row["passed"]
    cli("replay", tmp_path / "trace.db", "--execute", code=0)


def test_the_final_program_must_run_from_a_clean_start(converse, server):
    replies = [block(RIGHT), block("open('table.csv').read()"), "never asked for"]
    row = converse(replies, "--scaffold", "iterate", "--rounds", 2)
    assert (row["exec_success"], row["findings"][0]["kind"]) == (False, "needs_earlier_files")
    assert len(server.requests) == 2


def test_running_again_reports_a_program_that_is_not_repeatable(converse, cli, tmp_path):
    converse([block("import os; open('answer.json', 'w').write(os.urandom(8).hex())")])
    cli("replay", tmp_path / "trace.db", code=0)
    assert "answer.json differs" in cli("replay", tmp_path / "trace.db", "--execute", code=1).stdout


def test_without_bubblewrap_only_the_flag_runs_code(cli, verdicts, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    command = ["run", "analysis", "--model", "baseline:reference", "--limit", 1, "--out", tmp_path / "trace.db"]
    assert "install bubblewrap" in cli(*command, code=2).stderr
    cli(*command, "--unconfined", code=0)
    assert verdicts(tmp_path / "trace.db")[FIRST]["passed"]


def test_tasks_json_has_the_labels_and_no_truth(cli):
    task = json.loads(cli("tasks", "analysis", "--limit", 1, "--json", code=0).stdout)
    assert (task["scope"], task["capability"], task["modalities"]) == ("event", "aggregation", ["structured"])
    assert task["spec"].keys() == {"question", "package"}
