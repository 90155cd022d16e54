"""What a final answer says, however it says it."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeAlias

from clinreplay.core.verdict import Failure, Finding
from clinreplay.suites.ehr.grading.evidence import excerpt
from clinreplay.suites.ehr.tasks.rules import NO_RESULT, NOT_FOUND, Rule
from clinreplay.suites.ehr.values import UNREADABLE, at, moment, number, parsed
from clinreplay.trace.canonical import Json, dumps

Standing: TypeAlias = Literal["right", "misformed", "incomplete", "wrong_time", "wrong", "absent"]

_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:(?:T| at | )\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?", re.ASCII)
_SPAN = re.compile(r"\b\d+[ -]?(?:hours?|h|days?|months?)\b|\b(?:1|one)[ -]year\b", re.IGNORECASE)
_SERVER_ERROR = re.compile(r'"diagnostics"\s*:\s*"(?:[^"\\]|\\.)*"?')
_NUMBER = re.compile(r"(?<![\w.-])(?<![A-Za-z]\[)-?\d{1,15}(?:\.\d+)?(?![\d-])", re.ASCII)
_NOTHING = re.compile(
    r"\bno\b[^.;]{0,60}\b(?:results?|values?|levels?|measurements?|patients?|records?|match|found|available)\b"
    r"|\bnot (?:found|available|recorded|measured)\b|\bdoes not exist\b|^\W*(?:null|none|n/a)\W*$",
    re.IGNORECASE,
)
MAX_CHARACTERS = 10_000
"""Of an answer that are searched for its content."""


@dataclass(frozen=True)
class Answer:
    text: str
    value: Json

    @classmethod
    def of(cls, text: str | None) -> "Answer":
        return cls(text or "", parsed(text))

    @property
    def times(self) -> list[str]:
        return _TIME.findall(self.text[:MAX_CHARACTERS])

    @property
    def claim(self) -> float | None:
        """The number that it gives as the result: its first that is no part of a time, span, code or quoted error."""
        if (plain := number(at(self.value, 0))) is not None:
            return plain
        words = _SPAN.sub(" ", _TIME.sub(" ", _SERVER_ERROR.sub(" ", self.text[:MAX_CHARACTERS])))
        first, nothing = _NUMBER.search(words), _NOTHING.search(words)
        if nothing and (first is None or nothing.start() < first.start()):
            return float(NO_RESULT)
        return float(first[0]) if first else None

    def mentions(self, words: str) -> bool:
        text = self.text[:MAX_CHARACTERS]
        if words == NOT_FOUND and (_NOTHING.search(text) or self.value == [NO_RESULT]):
            return True
        return re.search(rf"(?<!\w){re.escape(words)}(?!\w)", text, re.IGNORECASE) is not None


def close(given: float | None, wanted: float, tolerance: float) -> bool:
    return given is not None and abs(given - wanted) <= (0 if wanted == NO_RESULT else tolerance) + 1e-9


def standing(answer: Answer, wanted: list[Json], rule: Rule) -> Standing:
    given = answer.value
    if (
        isinstance(given, list)
        and len(given) == len(wanted)
        and all(_same(one, other, rule.tolerance) for one, other in zip(given, wanted, strict=True))
    ):
        return "right"
    if given == [] or not answer.text.strip():
        return "absent"
    first = at(wanted, 0)
    if rule.answer in ("mrn", "fixed") and (number(first) is None or len(wanted) > 1):
        spelled = [item if isinstance(item, str) else dumps(item).decode() for item in wanted]
        return "misformed" if spelled and all(map(answer.mentions, spelled)) else "wrong"
    if answer.claim is None:
        return "absent"
    if not close(answer.claim, first, rule.tolerance):
        return "wrong"
    time = moment(at(wanted, 1))
    if time is None:
        return "misformed"
    if not answer.times:
        return "incomplete"
    return "misformed" if any(_names(stated, wanted[1], time) for stated in answer.times) else "wrong_time"


def _same(given: Json, wanted: Json, tolerance: float) -> bool:
    if (quantity := number(wanted)) is not None:
        return close(number(given), quantity, tolerance)
    if isinstance(wanted, str) and isinstance(given, str):
        time = moment(wanted, zoned=True)
        return moment(given, zoned=True) == time if time else given.strip().casefold() == wanted.casefold()
    return bool(dumps(given) == dumps(wanted))


def _names(stated: str, stamp: str, time: datetime) -> bool:
    """The right time, or a part of it such as its date."""
    stated = stated.replace(" at ", "T").replace(" ", "T")
    return stamp.startswith(stated) or moment(stated) == time


def misformed(answer: Answer, wanted: list[Json], event: int | None) -> Finding:
    items = answer.value if isinstance(answer.value, list) else []
    if answer.value is UNREADABLE:
        kind, form = "answer_not_json", "is not JSON"
    elif not items:
        kind, form = "answer_not_a_list", "is not a list"
    elif any(isinstance(item, dict | list) for item in items):
        kind, form = "answer_nested", "is inside an object or a second list"
    elif len(items) > len(wanted) and number(items[0]) is not None:
        kind, form = "answer_with_extras", "comes with more than was asked for"
    elif any(isinstance(item, str) and len(item.split()) > 3 for item in items):
        kind, form = "answer_in_prose", "is inside a sentence"
    elif isinstance(items[0], str) and number(wanted[0]) is not None:
        kind, form = "number_as_text", "is text, not a number"
    else:
        kind, form = "answer_spelling", "is spelled another way"
    detail = f"The right answer {form}; it should be {dumps(wanted).decode()}."
    return Finding(Failure.FORMAT_MISMATCH, kind, detail, event, excerpt(answer.text))
