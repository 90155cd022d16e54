"""Reading one table from a CSV, TSV or Excel file. Every cell stays text."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from clinreplay.core.errors import InputError
from clinreplay.core.extras import require
from clinreplay.core.files import MAX_FILE_BYTES, read_text

MAX_ROWS = 1_100_000
MAX_COLUMNS = 2000
_TITLE_ROWS = 50
_INVISIBLE = re.compile("[\ufeff\u200b\u2060]")
_AS_FORMULA = re.compile(r'="([^"]*)"')

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Sheet:
    path: Path
    header: list[str]
    rows: list[Row]
    """Each row that is not empty, with its line number and as many cells as the header has."""


def fold(name: str) -> str:
    """A heading or label without its letter case, spacing and separators."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).casefold().strip())


def read_sheet(path: Path, is_header: Callable[[Sequence[str]], bool], wanted: str) -> Sheet:
    """The table under the first row that `is_header` accepts. `wanted` describes that row in an error."""
    for rows in _worksheets(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _dialects(path):
        try:
            header = next((cells for _, cells in islice(rows, _TITLE_ROWS) if is_header(cells)), None)
        except _BadQuoting:
            continue
        if header is not None:
            return Sheet(path, header, list(_body(path, header, rows)))
    raise InputError(f"{path}: no header in the first {_TITLE_ROWS} rows; add one with {wanted}")


class _BadQuoting(InputError):
    """Text that does not parse with one delimiter, and may with another."""


def _body(path: Path, header: list[str], rows: Iterator[Row]) -> Iterator[Row]:
    width, folded = len(header), [fold(cell) for cell in header]
    if width > MAX_COLUMNS:
        raise InputError(f"{path}: more than the limit of {MAX_COLUMNS} columns; split the sheet")
    for count, (line, cells) in enumerate(rows):
        if count >= MAX_ROWS:
            raise InputError(f"{path}: more than the limit of {MAX_ROWS:,} rows; split the sheet")
        if any(cells[width:]):
            raise InputError(f"{path}, line {line}: more cells than the header's {width}; quote or remove the extra")
        cells = (cells + [""] * width)[:width]
        # Sheets joined end to end repeat their header.
        if any(cells) and not (fold(cells[0]) == folded[0] and [fold(cell) for cell in cells] == folded):
            yield line, cells


def _clean(cells: Iterable[str]) -> list[str]:
    stripped = (unicodedata.normalize("NFC", _INVISIBLE.sub("", cell)).strip() for cell in cells)
    return [match[1] if (match := _AS_FORMULA.fullmatch(cell)) else cell for cell in stripped]


def _dialects(path: Path) -> Iterator[Iterator[Row]]:
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: this kind of workbook is not read; save it as .xlsx or CSV")
    text = read_text(path).rstrip("\x1a")
    return (_delimited(path, text, delimiter) for delimiter in ",;\t|")


def _delimited(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    # Strict, because a quotation mark that is never closed would otherwise swallow the rows after it.
    text = re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', text, flags=re.MULTILINE)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, _clean(cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise _BadQuoting(f"{path}, line {line}: not valid CSV ({error}); check its quotation marks") from None


def _worksheets(path: Path) -> Iterator[Iterator[Row]]:
    require("crisis", "openpyxl")
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
                raise InputError(f"{path}: unpacks to more than the limit of {MAX_FILE_BYTES >> 20} MiB; split it")
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        pages = []
        for page in book.worksheets:
            page.reset_dimensions()
            pages.append(list(islice(page.iter_rows(values_only=True), MAX_ROWS + _TITLE_ROWS + 1)))
    except (OSError, KeyError, ValueError, SyntaxError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: not a readable Excel workbook ({error}); save it again, or as CSV") from None
    for rows in pages:
        yield ((line, _clean("" if cell is None else str(cell) for cell in row)) for line, row in enumerate(rows, 1))
