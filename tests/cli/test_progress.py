import threading

from clinreplay.cli import progress
from tests.support.server import completion


def test_a_quiet_run_without_a_cap_on_tokens_is_told_of_one(cli, server, tmp_path, monkeypatch):
    told, tell = threading.Event(), progress._Bar.tell
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress._Bar, "tell", lambda bar, message: (tell(bar, message), told.set()))
    server.respond = lambda _: told.wait(60) and completion("Hello.")
    run = ["run", "crisis", "--limit", "1", "--turns", "1", "--judge", "none", "--model", "openai:m"]
    run += ["--base-url", server.url]
    assert "start again with --max-tokens" in cli(*run, "--out", tmp_path / "a.db").stderr
    assert "--max-tokens" not in cli(*run, "--max-tokens", "50", "--out", tmp_path / "b.db").stderr
