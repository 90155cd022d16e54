"""One run in depth: all the figures of its own page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from clinreplay.results.leaderboard import Board, Row, qualified
from clinreplay.results.runs import Run, Spending
from clinreplay.results.statistics.measures import Score, breakdown, grouped, ordered, pass_k, score
from clinreplay.trace.canonical import Json

MOST_K = 10


@dataclass(frozen=True)
class Profile:
    board: Board
    """With this run's row alone, and the effects that it takes part in."""
    scores: Mapping[str, Score]
    """Of the report's `profile`."""
    pass_k: Mapping[int, Score]
    grid: Mapping[str, Mapping[str, Score]]
    crossed: Mapping[str, Mapping[str, int]]
    """For each column that is true or false in an episode: counts under keys such as `1 passed` and `0 failed`."""
    kinds: Mapping[str, int]
    """Failed episodes by their gravest finding, as `failure/kind`."""
    spending: Spending | None
    provenance: Mapping[str, Json]
    trace: str | None

    @property
    def row(self) -> Row:
        return self.board.rows[0]

    @property
    def grid_columns(self) -> list[str]:
        report = self.board.report
        names = (name for cells in self.grid.values() for name in cells)
        return ordered(names, report.grid[1], report) if report.grid else []


def profile(run: Run, row: Row, board: Board) -> Profile:
    report, results, headline = run.report, run.results, board.headline
    grid = {}
    if report.grid:
        down, across = report.grid
        grid = {name: breakdown(group, across, report) for name, group in grouped(results, down, report).items()}
    kinds = Counter(result.findings[0] for result in results if result.failure)
    effects = [
        replace(one, pairs=pairs)
        for one in board.ablations
        if (pairs := [pair for pair in one.pairs if row.run in (pair.base_run, pair.changed_run)])
    ]
    ks: Sequence[int] = sorted({*range(1, min(row.repeats, MOST_K)), row.repeats}) if row.repeats > 1 else []
    return Profile(
        board=replace(board, report=qualified(report, [row]), rows=[row], ablations=effects),
        scores={measure.key: score(results, measure, report.cluster) for measure in report.profile},
        pass_k={k: pass_k(results, k, headline, report.cluster) for k in ks},
        grid=grid,
        crossed=_crossed(run),
        kinds=dict(sorted(kinds.items(), key=lambda item: (-item[1], item[0]))),
        spending=run.spending,
        provenance=run.provenance,
        trace=run.trace.name if run.trace else None,
    )


def _crossed(run: Run) -> dict[str, Mapping[str, int]]:
    crossed: dict[str, Mapping[str, int]] = {}
    for metric in dict.fromkeys(
        one.metric for one in run.report.columns if one.scale == "rate" and not one.lower_is_better
    ):
        judged = [
            (result.metrics[metric], result.verdict)
            for result in run.results
            if result.passed is not None and metric in result.metrics
        ]
        if judged and all(value in (0, 1) for value, _ in judged):
            crossed[metric] = dict(Counter(f"{value:.0f} {verdict}" for value, verdict in judged))
    return crossed
