"""The codes and units of generated records: MIMIC itemids, LOINC, UCUM, ICD-9, ICD-10 and NDC."""

from __future__ import annotations

import csv
from collections.abc import Mapping
from dataclasses import dataclass

from clinreplay.core.packaged import packaged_text


@dataclass(frozen=True)
class Measure:
    """A lab test or vital sign. `key` is a short name, such as MG; `unit` is as MIMIC spells it."""

    itemid: int
    key: str
    label: str
    category: str
    loinc: str
    unit: str
    ucum: str
    low: float | None
    high: float | None
    decimals: int


@dataclass(frozen=True)
class OtherUnit:
    """A unit that outside laboratories report in. A value in it, times `factor`, is in the test's usual unit."""

    unit: str
    ucum: str
    factor: float
    decimals: int


@dataclass(frozen=True)
class Drug:
    key: str
    name: str
    ndc: str  # eleven digits, as in MIMIC
    strength: str
    dose: float
    unit: str
    route: str
    doses_per_day: int


@dataclass(frozen=True)
class IcdConcept:
    """A diagnosis or procedure, with its code (no dot, as in MIMIC) and title by ICD version."""

    key: str
    codes: Mapping[int, str]
    titles: Mapping[int, str]


def code_rows(name: str) -> list[dict[str, str]]:
    text = packaged_text(__file__, f"codes/{name}.csv")
    return list(csv.DictReader(text.splitlines()))


def _measures(name: str) -> dict[int, Measure]:
    return {
        int(row["itemid"]): Measure(
            int(row["itemid"]), row["key"], row["label"], row["category"], row["loinc"], row["unit"], row["ucum"],
            float(row["low"]) if row["low"] else None, float(row["high"]) if row["high"] else None,
            int(row["decimals"]),
        )
        for row in code_rows(name)
    }  # fmt: skip


def _concepts(name: str) -> dict[str, IcdConcept]:
    return {
        row["key"]: IcdConcept(
            row["key"], {9: row["icd9"], 10: row["icd10"]}, {9: row["icd9_title"], 10: row["icd10_title"]}
        )
        for row in code_rows(name)
    }


LABS: Mapping[int, Measure] = _measures("labs")
VITALS: Mapping[int, Measure] = _measures("vitals")
ITEMID: Mapping[str, int] = {measure.key: measure.itemid for measure in (*LABS.values(), *VITALS.values())}
DIAGNOSES: Mapping[str, IcdConcept] = _concepts("diagnoses")
PROCEDURES: Mapping[str, IcdConcept] = _concepts("procedures")
DRUGS: Mapping[str, Drug] = {
    row["key"]: Drug(
        row["key"], row["name"], row["ndc"], row["strength"], float(row["dose"]), row["unit"], row["route"],
        int(row["doses_per_day"]),
    )
    for row in code_rows("drugs")
}  # fmt: skip

OTHER_UNITS: Mapping[int, OtherUnit] = {
    ITEMID["GLU"]: OtherUnit("mmol/L", "mmol/L", 18.016, 1),
    ITEMID["MG"]: OtherUnit("mmol/L", "mmol/L", 2.431, 2),
    ITEMID["CR"]: OtherUnit("umol/L", "umol/L", 1 / 88.42, 0),
    ITEMID["HGB"]: OtherUnit("g/L", "g/L", 0.1, 0),
}
