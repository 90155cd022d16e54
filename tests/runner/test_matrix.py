import threading

import pytest

import clinreplay
from clinreplay.core.chat import Reply
from clinreplay.models.meter import Limits, Meter
from tests.support.server import add_numbers

STUDY = """\
[endpoints.local]
base_url = "{url}"
concurrency = 2

[prices."openai:a"]
input = 1000
output = 2000

[[runs]]
suite = "sums"
model = ["openai:a", "openai:b"]
endpoint = "local"
reasoning_effort = ["low", "high"]
extra = {{ seed = 1 }}
count = 2
repeats = 2

[[runs]]
suite = "sums"
model = "baseline:noop"
"""


@pytest.fixture
def study(sums, server, cli, tmp_path):
    (tmp_path / "study.toml").write_text(STUDY.format(url=server.url))
    return lambda *options, code=0: cli(
        "run", "--config", tmp_path / "study.toml", "--out", tmp_path / "trace.db", *options, code=code
    )


def test_a_dry_run_prints_the_plan_and_touches_nothing(study, server, tmp_path):
    assert "5 runs, 21 episodes, 21 still to play" in study("--dry-run").stdout
    assert not server.requests
    assert not (tmp_path / "trace.db").exists()


def test_the_runs_are_the_product_of_the_lists(study, server, tmp_path):
    study()
    assert {(r["model"], r["reasoning_effort"], r["seed"]) for r in server.requests} == {
        (model, effort, 1) for model in "ab" for effort in ("low", "high")
    }
    results = list(clinreplay.grade(tmp_path / "trace.db"))
    assert (len(results), results[0].run) == (21, "openai:a reasoning_effort=low")
    assert "0 still to play" in study("--dry-run").stdout


def test_an_endpoints_concurrency_holds_across_runs(study, server):
    seats, pair = threading.BoundedSemaphore(2), threading.Barrier(2, timeout=30)

    def respond(body):
        if not seats.acquire(blocking=False):
            return 401, {}
        pair.wait()
        seats.release()
        return add_numbers(body)

    server.respond = respond
    study("--concurrency", 16)
    assert len(server.requests) == 48


def test_a_token_cap_stops_cleanly_covers_the_trace_and_can_be_raised(study, server):
    assert "cap of 400 tokens is reached" in study("--token-cap", 400, code=1).stderr
    spent = len(server.requests)
    assert spent in (10, 11)
    study("--token-cap", 400, code=1)
    assert len(server.requests) == spent
    study("--token-cap", 4000)
    assert len(server.requests) == 48


def test_a_cost_cap_needs_every_price(study, run_sums, server):
    assert "openai:b: a cap on cost needs" in study("--cost-cap", 1, code=2).stderr
    for _ in range(2):
        run_sums("--input-price", 1000, "--output-price", 2000, "--cost-cap", 0.19, code=1)
        assert len(server.requests) == 4


def test_rate_limits_space_requests(monkeypatch):
    clock, starts = [100.0], []
    monkeypatch.setattr("clinreplay.models.meter.monotonic", lambda: clock[0])
    meter = Meter(limits={"url": Limits(requests_per_minute=30, tokens_per_minute=600)})
    monkeypatch.setattr(meter.stopping, "wait", lambda seconds: clock.__setitem__(0, clock[0] + seconds))
    for tokens in (0, 100, 0, 0):
        with meter.admit("url"):
            starts.append(clock[0])
        meter.count("openai:m", "url", Reply("", input_tokens=tokens, output_tokens=0))
    assert starts == [100, 102, 112, 114]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_matrix_saved_on_windows(study, tmp_path, encoding):
    clean, file = study("--dry-run").stdout, tmp_path / "study.toml"
    text = file.read_text().replace("reasoning_effort", "Reasoning-Effort").replace("\n", "\r\n")
    file.write_bytes(text.encode(encoding))
    assert study("--dry-run").stdout == clean


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("count = 2", "count = ", "line 15"),
        ("repeats", "repaets", "[[runs]] number 1: unknown key 'repaets'; did you mean 'repeats'?"),
        ("repeats = 2", 'repeats = "2"', "number 1: repeats: '2' is not a whole number"),
        ('endpoint = "local"', 'endpoint = "lokal"', "no [endpoints.lokal]"),
        ('["low", "high"]', "[]", "the list is empty"),
        ('["low", "high"]', '["low", "low"]', "two sums runs are named"),
        ("count = 2", f"count = {list(range(5000))}", "limit of 5,000 runs"),
        ("count = 2", "count = " + "[" * 5000, "nested deeper than the limit of 100"),
        ("output = 2000", "", "give both input and output"),
    ],
    ids=range(9),
)
def test_a_bad_matrix_names_the_place(study, tmp_path, old, new, cause):
    file = tmp_path / "study.toml"
    file.write_text(file.read_text().replace(old, new))
    (line,) = study(code=2).stderr.splitlines()
    assert str(file) in line
    assert cause in line
