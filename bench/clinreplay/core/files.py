"""Reading users' text, JSON and TOML files in the forms in which people save them, within stated limits."""

import codecs
import gzip
import json
import re
import tomllib
import zlib
from collections.abc import Iterator
from pathlib import Path

from clinreplay.core.errors import InputError
from clinreplay.trace.canonical import Json, loads

MAX_FILE_BYTES = 256 * 2**20
MAX_NESTING = 100

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, *, limit: int = MAX_FILE_BYTES) -> str:
    """A file's text with `\\n` line ends: gzipped or not, in UTF-8, UTF-16 or Windows-1252, with or without a BOM."""
    try:
        with path.open("rb") as file:
            data = (gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file).read(limit + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path}: the gzip data is damaged or cut short; copy the file again") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}); check the path") from None
    if len(data) > limit:
        raise InputError(f"{path}: larger than the limit of {limit / 2**20:g} MiB; split it or check the path")
    return _decode(data, path).replace("\r\n", "\n").replace("\r", "\n")


def _decode(data: bytes, path: Path) -> str:
    marked = [encoding for mark, encoding in _BYTE_ORDER_MARKS if data.startswith(mark)]
    if data.startswith(codecs.BOM_UTF8):
        marked = ["utf-8-sig"]
    for encoding in marked[:1] or ["utf-8", "cp1252"]:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text
    raise InputError(f"{path}: not a text file; save it as UTF-8")


def parse_json(text: str, place: str, *, first_line: int = 1) -> Json:
    """Parse JSON from a user. `place` is the file or option that an error names."""
    try:
        value = loads(text)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno + first_line - 1}, column {error.colno}"
        raise InputError(f"{place}, {where}: not valid JSON ({error.msg}); correct it there") from None
    except ValueError as error:
        raise InputError(f"{place}, line {first_line}: not usable JSON ({str(error).split(';')[0]})") from None
    if too_deep(value):
        raise InputError(f"{place}, line {first_line}: JSON nested deeper than the limit of {MAX_NESTING} levels")
    return value


def too_deep(value: Json) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_NESTING):
        level = [
            item
            for holder in level
            for item in (holder.values() if isinstance(holder, dict) else holder)
            if isinstance(item, dict | list)
        ]
        if not level:
            return False
    return True


def read_json(path: Path, *, limit: int = MAX_FILE_BYTES) -> Json:
    return parse_json(read_text(path, limit=limit), str(path))


def read_toml(path: Path, *, limit: int = MAX_FILE_BYTES) -> dict[str, Json]:
    try:
        document = tomllib.loads(read_text(path, limit=limit))
    except ValueError as error:
        raise InputError(f"{path}: not valid TOML ({error}); correct it there") from None
    except RecursionError:
        document = None
    if document is None or too_deep(document):
        raise InputError(f"{path}: TOML nested deeper than the limit of {MAX_NESTING} levels")
    return document


def read_json_lines(path: Path, *, limit: int = MAX_FILE_BYTES) -> Iterator[tuple[int, Json]]:
    """The number and value of each line that is not blank."""
    for number, match in enumerate(re.finditer(r"([^\n]*)\n?", read_text(path, limit=limit)), 1):
        # Files joined with `cat` carry a BOM in the middle.
        if line := match[1].lstrip("\ufeff").strip():
            yield number, parse_json(line, str(path), first_line=number)
