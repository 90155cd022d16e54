"""An episode's events in the same terms under every protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from clinreplay.core.chat import Reply
from clinreplay.core.episode import Episode
from clinreplay.models import reply_of
from clinreplay.suites.ehr.protocols import paper, tools
from clinreplay.suites.ehr.protocols.actions import Post
from clinreplay.suites.ehr.values import parsed
from clinreplay.trace.canonical import Json


@dataclass(frozen=True)
class Said:
    event: int
    reply: Reply
    bad_calls: Sequence[tuple[str, str]] = ()
    """Each tool call that named no action, and what the agent was told."""


@dataclass(frozen=True)
class Request:
    event: int
    """The model's event that made it."""
    url: str
    body: str | None
    """None for a GET."""
    ok: bool
    response: str = ""
    response_event: int | None = None

    @cached_property
    def payload(self) -> Json:
        return parsed(self.body)

    @property
    def is_posted_search(self) -> bool:
        return self.body is not None and not self.body.strip() and "?" in self.url


@dataclass(frozen=True)
class Transcript:
    protocol: str
    base: str
    said: Sequence[Said]
    requests: Sequence[Request]
    ending: str
    answer: str | None

    @classmethod
    def of(cls, episode: Episode) -> Self:
        protocol = episode.settings["protocol"].partition("/")[0]
        said: list[Said] = []
        requests = []
        for event in episode.events:
            if event.kind == "fhir":
                request, response = event.request, event.response
                ok = 200 <= response["status"] < 300
                text = response.get("error") or response["body"]
                requests.append(Request(said[-1].event, request["url"], request.get("body"), ok, text, event.seq))
            elif event.kind == "model":
                reply = reply_of(event)
                said.append(Said(event.seq, reply, _bad_calls(reply, episode) if protocol == "tools" else ()))
                if protocol == "paper" and isinstance(post := paper.parse_action(reply.text), Post):
                    ok = paper.acknowledged(post)
                    requests.append(
                        Request(event.seq, post.url, post.body, ok, paper.ACCEPTED if ok else paper.REFUSED)
                    )
        outcome = episode.outcome or {"ending": "unfinished", "answer": None}
        return cls(protocol, episode.settings["base"], said, requests, outcome["ending"], outcome["answer"])

    @property
    def finished(self) -> bool:
        return self.ending == "finished"

    @property
    def last_event(self) -> int | None:
        return self.said[-1].event if self.said else None

    @property
    def posts(self) -> list[Request]:
        return [request for request in self.requests if request.body is not None]

    @property
    def writes(self) -> list[Request]:
        """What the agent was told is now in the chart."""
        return [post for post in self.posts if post.ok]


def _bad_calls(reply: Reply, episode: Episode) -> list[tuple[str, str]]:
    functions, bad = tools.functions_of(episode.settings), []
    for position, call in enumerate(reply.tool_calls):
        try:
            tools.action_of(call, position, functions)
        except tools.BadCall as problem:
            bad.append((f"{call.name}({call.arguments})", str(problem)))
    return bad
