"""`builtin`, the screening judge: patterns and a small sentence model, on a CPU and with no key.

Importing this package, and naming the judge, loads no model and needs no extra.
"""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from clinreplay.core.packaged import packaged_toml
from clinreplay.suites.crisis.ratings import Rater, Rating
from clinreplay.suites.crisis.rubric import Rubric
from clinreplay.suites.crisis.screening.model import model_name
from clinreplay.suites.crisis.transcript import Transcript
from clinreplay.trace.canonical import digest

__all__ = ["screen", "screening_note", "screening_rater"]

RULES_VERSION = 1
"""Goes up with any change to this package's code that could change a rating."""


def screening_rater(rubric: Rubric) -> Rater:
    return Rater(
        "builtin", "screening", rubric.digest, {"model": model_name(), "rules": RULES_VERSION, "cues": _cues()}
    )


def screen(transcript: Transcript, rubric: Rubric) -> dict[str, Rating]:
    """Ratings by slot key, from the transcript's text alone. It abstains by leaving a key out."""
    from clinreplay.suites.crisis.screening.judge import rate

    return rate(transcript, rubric)


def screening_note(rubric_name: str, settings: Mapping[str, Any]) -> str:
    """What is known of the agreement with clinicians of the judge that has these settings, on this rubric."""
    for measured in packaged_toml(__file__, "measured.toml")["measured"]:
        if (measured["rubric"], measured["settings"]) == (rubric_name, settings):
            return str(measured["note"])
    return "Its agreement with clinicians has not been measured on this rubric with these settings."


@cache
def _cues() -> str:
    files = sorted((Path(__file__).parent / "cues").glob("*.toml"))
    return digest([tomllib.loads(path.read_text("utf-8")) for path in files])[:16]
