"""Scripted agents. They see the question alone, recognise its workflow, and send a program to the sandbox."""

from collections.abc import Mapping, Sequence
from functools import cache, partial

from clinreplay.core.chat import Agent, Message, Tool
from clinreplay.suites.analysis.replies import fenced
from clinreplay.suites.analysis.tasks.catalogue import FAMILIES
from clinreplay.suites.analysis.tasks.question import question_for
from clinreplay.suites.analysis.tasks.variant import Variant, variants


@cache
def _by_question() -> Mapping[str, Variant]:
    return {question_for(variant): variant for variant in variants().values()}


def _solve(family: str | None, messages: Sequence[Message], tools: Sequence[Tool]) -> str:
    from clinreplay.suites.analysis.tasks.program import program_for

    variant = _by_question().get(messages[-1].text)
    if variant is None:
        return "DONE"
    mistake = variant.workflow.baseline_twins[FAMILIES.index(family)] if family else None
    return fenced(program_for(variant, mistake))


def _noop(messages: Sequence[Message], tools: Sequence[Tool]) -> str:
    return "DONE" if any(message.role == "assistant" for message in messages) else fenced("pass")


BASELINES: Mapping[str, Agent] = {
    "reference": partial(_solve, None),
    "noop": _noop,
    **{f"{family}-twin": partial(_solve, family) for family in FAMILIES},
}
