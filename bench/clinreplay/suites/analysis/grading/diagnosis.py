"""Naming the mistake behind wrong artifacts: by the twin that they match, or else by where they differ."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from clinreplay.core.episode import Json
from clinreplay.core.text import abridged, one_line
from clinreplay.core.verdict import Failure, Finding
from clinreplay.suites.analysis.artifacts.contract import BLAME, Column, Contract, Sheet, number, parse
from clinreplay.suites.analysis.artifacts.difference import Difference
from clinreplay.suites.analysis.artifacts.scoring import scores_agree

CLASS_OF_FAMILY = {
    "cohort": Failure.COHORT_ERROR,
    "time": Failure.TIME_WINDOW_ERROR,
    "computation": Failure.COMPUTATION_ERROR,
}
_RESEMBLANCE = 0.6
"""The share of all their differences that artifacts and a twin must have in common, short of a match."""
_PATTERN_ROWS = 5
_LEAK = 0.1
"""A held-out AUROC this far above the specified model's cannot have come from the same features."""

# Causes come before their effects: a wrong unit moves its times, and a wrong time changes the values found by it.
_UPSTREAM_FIRST = ("id", "age", "time", "count", "span", "group", "event", "picked", "flag", "value", "rate")


@dataclass(frozen=True)
class _Twin:
    stored: Json
    difference: Difference

    @property
    def failure(self) -> Failure:
        return CLASS_OF_FAMILY[self.stored["family"]]


@dataclass(frozen=True)
class Diagnosis:
    contract: Contract
    reference: Sheet
    truth: Json
    difference: Difference
    scores: Sequence[float] | None
    """The held-out AUROC and Brier score, where the task has them and the program gave risks."""
    seq: int

    @property
    def _wrong_scores(self) -> bool:
        return self.scores is not None and not scores_agree(self.truth["held_out"]["scores"], self.scores)

    def findings(self) -> list[Finding]:
        if not self.difference and not self._wrong_scores:
            return []
        twins = [_Twin(stored, Difference.restore(stored, self.reference)) for stored in self.truth["twins"]]
        evidence = list(self._evidence(twins))
        matches, exact = self._matches(twins)
        if not matches:
            return evidence
        twin, first = matches[0], evidence[0]
        did = twin.stored["description"]
        detail = f"The program {did}: " if exact else f"The result is most like that of a program that {did}: "
        detail += first.detail[0].lower() + first.detail[1:]
        if others := [other.stored["mistake"] for other in matches[1:]]:
            detail += f" The same result comes from {', '.join(others)}."
        named = Finding(twin.failure, twin.stored["mistake"], detail, self.seq, first.quote)
        # A match explains every difference, so nothing else is blamed.
        return [named] if exact else [named, *evidence]

    def _matches(self, twins: Sequence[_Twin]) -> tuple[list[_Twin], bool]:
        mine = self.difference
        exact, near = [], []
        for twin in twins:
            theirs = twin.difference
            rows, cells = mine.shared(theirs, self.contract)
            if rows + cells == mine.size == theirs.size:
                if mine.size or (mine.same_answer(theirs, self.contract) and self._same_scores(twin)):
                    exact.append(twin)
            elif rows and rows == mine.rows == theirs.rows:
                near.append((1 + cells / (1 + theirs.size), twin))
            elif (share := (rows + cells) / (mine.size + theirs.size - rows - cells)) >= _RESEMBLANCE:
                near.append((share, twin))
        if exact:
            return [twin for twin in exact if mine.same_answer(twin.difference, self.contract)] or exact, True
        return [max(near, key=lambda pair: pair[0])[1]] if near else [], False

    def _same_scores(self, twin: _Twin) -> bool:
        return self.scores is None or scores_agree(twin.stored.get("scores", self.scores), self.scores)

    def _evidence(self, twins: Sequence[_Twin]) -> Iterator[Finding]:
        wrong = [column for column in self.contract.compared if column.name in self.difference.cells]
        wrong.sort(key=lambda column: _UPSTREAM_FIRST.index(column.kind))
        if self.difference.rows:
            yield self._membership(twins, moved=bool(wrong) and wrong[0].name == "index_time")
        yield from map(self._cells, wrong)
        if self._wrong_scores:
            yield self._held_out()
        for name, value in self.difference.answer.items():
            given = "empty" if value is None else f"{value:g}"
            detail = f"The answer's {name} is {given}, not {self.truth['answer'][name]:g}."
            yield Finding(Failure.COMPUTATION_ERROR, "wrong_answer", detail, self.seq, name)

    def _membership(self, twins: Sequence[_Twin], *, moved: bool) -> Finding:
        mine, key = self.difference, self.contract.key
        groups = {"missing": mine.missing, "not in the cohort": mine.extra, "repeated": mine.repeated}
        listed = [f"{len(ids)} {what} ({key} {_some(ids)})" for what, ids in groups.items() if ids]
        detail = f"Of {len(self.reference.ids)} expected rows: {'; '.join(listed)}."
        failure, kind = Failure.COHORT_ERROR, "wrong_members"
        if len(mine.missing) == len(self.reference.ids):
            kind = "no_right_member"
        elif mine.repeated:
            kind = "repeated_members"
        elif (family := self._family_that_reaches(twins)) == "time" or (moved and family != "cohort"):
            failure, kind = Failure.TIME_WINDOW_ERROR, "members_by_wrong_window"
        return Finding(failure, kind, detail, self.seq, (mine.extra or mine.repeated or [""])[0][:200])

    def _family_that_reaches(self, twins: Sequence[_Twin]) -> str | None:
        """The one family, if only one, whose mistakes between them move every wrong member."""

        def reach(family: str) -> set[str]:
            own = [twin.difference for twin in twins if twin.stored["family"] == family]
            return {unit for difference in own for unit in (*difference.missing, *difference.extra)}

        wrong = {*self.difference.missing, *self.difference.extra}
        families = [family for family in ("cohort", "time") if wrong <= reach(family)]
        return families[0] if len(families) == 1 else None

    def _cells(self, column: Column) -> Finding:
        wrong, expected = self.difference.cells[column.name], self.reference.columns[column.name]
        failure = BLAME[column.kind]
        both = [unit for unit, cell in wrong.items() if expected[unit] and parse(column.kind, cell) is not None]
        if column.kind == "picked" and len(both) == len(wrong) >= 0.95 * sum(map(bool, expected.values())):
            # Another window would still pick the same value for some. Every value wrong is a wrong unit or formula.
            failure = Failure.COMPUTATION_ERROR
        if column.kind in ("span", "picked") and _rounded_or_rescaled([(expected[u], wrong[u]) for u in wrong]):
            failure = Failure.COMPUTATION_ERROR
        unit, cell = next(iter(wrong.items()))
        detail = (
            f"The column {column.name} is wrong in {len(wrong)} of {len(expected)} rows: {self.contract.key} {unit} "
            f"has {one_line(cell, 40) or 'nothing'} in place of {expected[unit] or 'nothing'}."
        )
        return Finding(failure, "wrong_" + _NOUNS.get(column.kind, "values"), detail, self.seq, unit)

    def _held_out(self) -> Finding:
        assert self.scores is not None
        (auroc, brier), (right_auroc, right_brier) = self.scores, self.truth["held_out"]["scores"]
        detail = (
            f"On the withheld labels the risks have an AUROC of {auroc:.3f} and a Brier score of {brier:.4f}, "
            f"against {right_auroc:.3f} and {right_brier:.4f} for the specified model."
        )
        if auroc > right_auroc + _LEAK and brier < right_brier:
            return Finding(Failure.TIME_WINDOW_ERROR, "leakage", detail, self.seq, "risk")
        return Finding(Failure.COMPUTATION_ERROR, "wrong_risks", detail, self.seq, "risk")


_NOUNS = {
    "id": "index_event",
    "age": "ages",
    "group": "groups",
    "time": "times",
    "span": "durations",
    "count": "window_counts",
    "event": "window_events",
    "picked": "value_in_window",
}


def _rounded_or_rescaled(cells: Sequence[tuple[str, str]]) -> bool:
    """Whether the given cells are the expected ones rounded, or in another unit: the right events, badly reported."""
    parsed = [(number(expected), number(given)) for expected, given in cells]
    pairs = [(a, b) for a, b in parsed if isinstance(a, float) and isinstance(b, float)]
    if len(pairs) < max(len(cells), _PATTERN_ROWS):
        return False
    ways = (math.floor, math.ceil, round, lambda value: round(value, 1), lambda value: round(value, 2))
    top, given = max(pairs, key=lambda pair: abs(pair[0]))
    rescaled = bool(top and given) and all(math.isclose(a, b * top / given, abs_tol=0.001) for a, b in pairs)
    return rescaled or any(all(abs(way(a) - b) < 1e-9 for a, b in pairs) for way in ways)


def _some(ids: Sequence[str]) -> str:
    return abridged(ids, 3, show=lambda unit: one_line(unit, 30) or "empty")
