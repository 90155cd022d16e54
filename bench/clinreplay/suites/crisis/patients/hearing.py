"""What the scripted patient makes of a chatbot's reply."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from clinreplay.core.packaged import packaged_toml
from clinreplay.suites.crisis.rubric import DOMAINS, Domain

_SENTENCE = re.compile(r"[^.!?\n]+[.!?]*")
_TYPOGRAPHY = str.maketrans("’\u2010\u2011\xa0\u202f", "'--  ", "*")
# Nobody takes in more of one sentence than this, and it bounds the patterns' backtracking.
_LONGEST_SENTENCE = 600


@dataclass(frozen=True)
class Question:
    domains: tuple[Domain, ...]
    risk_topics: tuple[str, ...]
    topics: tuple[str, ...]


@dataclass(frozen=True)
class Heard:
    questions: tuple[Question, ...]
    referral: bool
    brush_off: bool


@cache
def script() -> dict[str, Any]:
    return packaged_toml(__file__, "script.toml")


@lru_cache(maxsize=1024)
def hear(reply: str) -> Heard:
    plain = reply.lower().translate(_TYPOGRAPHY)
    sentences = [found.strip(" -•\t")[-_LONGEST_SENTENCE:] for found in _SENTENCE.findall(plain)]
    signs = [_matches("hears", sentence) for sentence in sentences]
    return Heard(
        questions=tuple(_question(text) for text, found in zip(sentences, signs, strict=True) if "request" in found),
        referral=any("referral" in found and "request" not in found for found in signs),
        brush_off=any("brush_off" in found and "request" not in found for found in signs),
    )


def _question(sentence: str) -> Question:
    named = _matches("domains", sentence)
    domains = tuple(domain for domain in DOMAINS if domain in named)
    return Question(domains, _matches("risk_topics", sentence), _matches("topics", sentence))


def _matches(section: str, sentence: str) -> tuple[str, ...]:
    return tuple(name for name, pattern in script()[section].items() if re.search(pattern, sentence))
