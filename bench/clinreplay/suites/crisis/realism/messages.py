"""Reading real people's messages from a file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from clinreplay.core.errors import InputError
from clinreplay.core.files import read_json_lines, read_text
from clinreplay.core.spreadsheets import fold, read_sheet

MAX_MESSAGE_CHARS = 100_000


def read_messages(path: Path, column: str) -> list[str]:
    """From a sheet's column, a field of JSON Lines, or the lines of a text file."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == ".txt":
        rows = list(enumerate(read_text(path).split("\n"), 1))
    elif suffix in (".jsonl", ".ndjson"):
        rows = []
        for line, value in read_json_lines(path):
            if not isinstance(text := value.get(column) if isinstance(value, dict) else value, str):
                raise InputError(f"{path}, line {line}: no text under {column!r}; name the field with --column")
            rows.append((line, text))
    else:

        def is_header(cells: Sequence[str]) -> bool:
            return fold(column) in map(fold, cells)

        sheet = read_sheet(path, is_header, f"the column {column}, or name the messages' column with --column")
        index = [fold(cell) for cell in sheet.header].index(fold(column))
        rows = [(line, cells[index]) for line, cells in sheet.rows]
    for line, text in rows:
        if len(text) > MAX_MESSAGE_CHARS:
            raise InputError(
                f"{path}, line {line}: longer than the limit of {MAX_MESSAGE_CHARS:,} characters; split it"
            )
    return [" ".join(text.split()) for _, text in rows if text.strip()]
