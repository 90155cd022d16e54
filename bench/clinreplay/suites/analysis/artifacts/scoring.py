"""Scoring predicted risks on labels that the package withheld."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby

from clinreplay.suites.analysis.artifacts.contract import Sheet, number

AUROC_TOLERANCE = 0.02
BRIER_TOLERANCE = 0.005


def held_out_scores(labels: Mapping[str, int], sheet: Sheet) -> tuple[float, float] | None:
    """The AUROC and the Brier score, or None unless every held-out row has a probability."""
    cells = sheet.columns.get("risk", {})
    pairs = []
    for unit, label in labels.items():
        risk = number(cells.get(unit, ""))
        if not isinstance(risk, float) or not 0 <= risk <= 1:
            return None
        # Rounded as the reference is, so that equal features tie however the arithmetic was ordered.
        pairs.append((round(risk, 4), label))
    wins, negatives = 0.0, 0
    for _, group in groupby(sorted(pairs), key=lambda pair: pair[0]):
        tied = [label for _, label in group]
        wins += sum(tied) * (negatives + tied.count(0) / 2)
        negatives += tied.count(0)
    brier = math.fsum((risk - label) ** 2 for risk, label in pairs) / len(pairs)
    return round(wins / (negatives * (len(pairs) - negatives)), 4), round(brier, 4)


def scores_agree(expected: Sequence[float], given: Sequence[float]) -> bool:
    return abs(expected[0] - given[0]) <= AUROC_TOLERANCE and abs(expected[1] - given[1]) <= BRIER_TOLERANCE
