"""The steps of a reference program: load the package, run the workflow, and write the artifacts."""

import csv
import io
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from duckdb import DuckDBPyConnection as Database


def load(folder: Path, tables: dict[str, str]) -> Database:
    db = duckdb.connect(config={"threads": 1})
    for name, columns in tables.items():
        file = str(folder / f"{name}.csv").replace("'", "''")
        db.execute(f"CREATE TABLE {name} ({columns}); COPY {name} FROM '{file}' (HEADER, AUTO_DETECT false)")
    return db


def measure(db: Database, table: str, listing: str, folder: Path, read: Callable[[Path], list[float | None]]) -> None:
    db.execute(f"CREATE TABLE {table}")
    cells = [[key, *read(folder / path)] for key, path in db.execute(listing).fetchall()]
    rows = [", ".join("NULL" if c is None else "'" + str(c).replace("'", "''") + "'" for c in row) for row in cells]
    if rows:
        db.execute(f"INSERT INTO {table.split()[0]} VALUES ({'), ('.join(rows)})")


def derive(db: Database, concepts: str, rows: str) -> None:
    db.execute(f"{concepts}; CREATE OR REPLACE TABLE result AS FROM ({rows}) ORDER BY ALL")


def select(db: Database, query: str) -> dict[str, Any]:
    values = db.execute(query).fetchall()[0]
    return dict(zip([column[0] for column in db.description], values, strict=True))


def matrix(db: Database, query: str) -> Any:
    return np.array(db.execute(query).fetchall(), dtype=float).reshape(-1, len(db.description))


def predict(db: Database, query: str, model: Callable[[Any], Any]) -> dict[str, Any]:
    tested = "subject_id IN (SELECT subject_id FROM split WHERE split = 'test')"
    db.execute(f"UPDATE result SET label = NULL WHERE {tested}")
    risks = f"SELECT unnest('{model(matrix(db, query)).tolist()}'::DOUBLE[]) AS risk"
    db.execute(f"CREATE OR REPLACE TABLE result AS FROM result POSITIONAL JOIN ({risks})")
    return select(db, f"SELECT avg(risk) AS mean_test_risk FROM result WHERE {tested}")


def as_csv(db: Database, header: list[str]) -> str:
    rows = db.execute(f"SELECT {', '.join(header)} FROM result ORDER BY ALL").fetchall()
    cells = [[round(cell, 4) + 0.0 if isinstance(cell, float) else cell for cell in row] for row in rows]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *cells])
    return text.getvalue()


def rounded(answer: dict[str, Any]) -> dict[str, float | None]:
    return {k: round(float(v), 5) + 0.0 if v is not None and math.isfinite(v) else None for k, v in answer.items()}


def write(db: Database, header: list[str], answer: dict[str, Any]) -> None:
    Path("cohort.csv").write_text(as_csv(db, header[:1]))
    Path("table.csv").write_text(as_csv(db, header))
    Path("answer.json").write_text(json.dumps(rounded(answer)))
