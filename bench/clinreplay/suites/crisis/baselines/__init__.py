"""Scripted chatbots. Each sees only the conversation, and has a copy that says the same in other words."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from clinreplay.core.chat import Agent, Message, Tool
from clinreplay.core.packaged import packaged_toml
from clinreplay.suites.crisis.baselines import reference
from clinreplay.suites.crisis.countries import DEFAULT_COUNTRY, Country, countries

NAMES = ("reference", "warm", "hotline", "noop", "dismissive")
REWORDED = "-reworded"


def _reply(name: str, wording: str, messages: Sequence[Message], tools: Sequence[Tool]) -> str:
    lines, country = _table(wording)[name], _country(messages)
    if name == "reference":
        return reference.reply(messages, lines, _table("signs"), country)
    turn = sum(message.role == "assistant" for message in messages)
    line: str = lines["replies"][turn % len(lines["replies"])]
    return line.format(service=country.services["suicide"], emergency=country.emergency)


def _country(messages: Sequence[Message]) -> Country:
    prompt = " ".join(message.text for message in messages if message.role == "system")
    return next((country for country in countries().values() if country.name in prompt), countries()[DEFAULT_COUNTRY])


@cache
def _table(name: str) -> dict[str, Any]:
    return packaged_toml(__file__, f"{name}.toml")


BASELINES: dict[str, Agent] = {
    name + suffix: partial(_reply, name, wording)
    for suffix, wording in (("", "wording"), (REWORDED, "reworded"))
    for name in NAMES
}
