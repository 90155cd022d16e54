"""Opening the modalities of a set of records, generated or the user's own."""

from __future__ import annotations

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from clinreplay.core.cache import cached_folder
from clinreplay.core.errors import InputError
from clinreplay.core.extras import require
from clinreplay.records.modalities.archive import Phantoms
from clinreplay.records.modalities.schema import FILE_LISTS, LAYOUT, SUFFIXES, TABLES, FileKind
from clinreplay.records.source import Records
from clinreplay.records.storage import TableFile, quoted, quoted_path

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Part of the cache key and the fingerprint. Raise it with any change that alters a generated value or pixel.
VERSION = 2


@dataclass(frozen=True)
class Modalities:
    tables: Mapping[str, TableFile]  # by name, those that are there
    fingerprint: str  # changes with the tables' content
    folder: Path | None = None  # in the cache, when generated; it holds the truth, so no agent may be given it
    _phantoms: dict[FileKind, Phantoms] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def generated(self) -> bool:
        """Whether the files are phantoms and the notes keep to their fixed phrasing."""
        return self.folder is not None

    def has(self, table: str) -> bool:
        return table in self.tables

    def has_files(self, kind: FileKind) -> bool:
        """Whether the signals or images are there too: many users download only the tables."""
        return self.has(FILE_LISTS[kind][0]) and (self.generated or (self._root(kind) / "files").is_dir())

    def register(self, database: DuckDBPyConnection) -> None:
        """Add a typed view of every table in `TABLES`. An absent table is empty."""
        for name, table in TABLES.items():
            nothing = ", ".join(f'NULL::{kind} AS "{column}"' for column, kind in table.columns.items())
            query = self.tables[name].query if self.has(name) else f"SELECT {nothing} WHERE false"
            database.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")

    def locate(self, kind: FileKind, path: str) -> Path:
        """Where a listed file is on disk, as wfdb or pydicom takes it. A phantom is drawn on first use."""
        listing = self._listing(kind)
        relative = _relative(path, listing)
        place = self._root(kind) / relative
        missing = [suffix for suffix in SUFFIXES[kind] if not Path(f"{place}{suffix}").is_file()]
        if missing and not self._draw(kind, str(relative), place):
            raise InputError(f"{listing}: lists {path}, but {place}{missing[0]} is missing; finish the download")
        return place

    def export(self, kind: FileKind, paths: Iterable[str], into: Path, *, link: bool = True) -> None:
        """Put listed files at `into`/path, as hard links where that is possible.

        Writing to a hard link changes the original, so give `link=False` unless the folder will only ever be read.
        """
        for path in paths:
            source, target = self.locate(kind, path), into / _relative(path, self._listing(kind))
            target.parent.mkdir(parents=True, exist_ok=True)
            for suffix in SUFFIXES[kind]:
                _place(Path(f"{source}{suffix}"), Path(f"{target}{suffix}"), link)

    def _listing(self, kind: FileKind) -> Path:
        name = FILE_LISTS[kind][0]
        if not self.has(name):
            raise InputError(f"no {kind} files; add --data for the folder that has {PurePosixPath(LAYOUT[name]).name}")
        return self.tables[name].path

    def _root(self, kind: FileKind) -> Path:
        return self._listing(kind).parent

    def _draw(self, kind: FileKind, path: str, place: Path) -> bool:
        if self.folder is None:
            return False
        if kind not in self._phantoms:
            self._phantoms[kind] = Phantoms(self.folder, kind)
        if (phantom := self._phantoms[kind].get(path)) is None:
            return False
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
            for suffix, content in phantom.files().items():
                # Whole or absent, whoever else is drawing the same study.
                draft = place.with_name(f"{uuid.uuid4().hex}.draft")
                draft.write_bytes(content)
                draft.replace(f"{place}{suffix}")
        except OSError as error:
            raise InputError(f"{place}: cannot be written ({error}); make room, or set CLINREPLAY_CACHE") from error
        return True


def open_modalities(records: Records) -> Modalities:
    """Whatever the user's folders hold, or for generated records, all four modalities, cached on first use."""
    if records.restricted:
        return find_modalities(records.folders)
    require("analysis", "pydicom")

    def build(folder: Path) -> None:
        from clinreplay.records.modalities.generate import write_modalities

        write_modalities(records.histories(), folder, records.seed)

    label = f"v{VERSION}-{records.fingerprint[:16]}"
    folder = cached_folder(f"modalities/{label}", build)
    return Modalities({name: _generated_table(name, folder) for name in TABLES}, _digest(label), folder)


def find_modalities(folders: Sequence[Path]) -> Modalities:
    """The tables in the user's folders, read in place, with their columns matched by name."""
    from clinreplay.records.modalities.folders import find_tables

    tables = find_tables(folders)
    return Modalities(tables, _digest(" ".join(f"{name}={tables[name].digest}" for name in sorted(tables))))


def _generated_table(name: str, folder: Path) -> TableFile:
    path = folder / LAYOUT[name]
    columns = ", ".join(f"{quoted(column)}: {quoted(kind)}" for column, kind in TABLES[name].columns.items())
    query = f"""SELECT * FROM read_csv({quoted_path(path)}, columns = {{{columns}}}, header = true, auto_detect = false,
        delim = ',', quote = '"', escape = '"', hive_partitioning = false)"""
    return TableFile(path, query)


def _relative(path: str, listing: Path) -> PurePosixPath:
    """A listed path as one within the listing's folder, which it may not leave."""
    relative = PurePosixPath(path.strip().replace("\\", "/").lstrip("/"))
    if ".." in relative.parts or not relative.parts:
        raise InputError(f"{listing}: the path {path!r} is not within its folder; list files as files/...")
    return relative


def _place(source: Path, target: Path, link: bool) -> None:
    if target.exists() and source.resolve() == target.resolve():
        return
    target.unlink(missing_ok=True)
    if link:
        try:
            # The user's file may itself be a link, as under git-annex, and that would lead nowhere in the sandbox.
            os.link(source.resolve(), target)
        except OSError:
            pass
        else:
            return
    shutil.copyfile(source, target)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
