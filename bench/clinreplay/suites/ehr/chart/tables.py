"""Running the chart's queries, which are in sql/, over the patient tables."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from clinreplay.core.packaged import packaged_text
from clinreplay.records import Records

_BATCH = 5000


def _sql(name: str) -> str:
    return packaged_text(__file__, f"sql/{name}.sql")


class Tables:
    def __init__(self, records: Records, scratch: Path) -> None:
        self._database = records.connect()
        # Sorts that do not fit spill to disk, so memory does not grow with the number of patients.
        self._database.execute("SET threads = 1; SET memory_limit = '400MB'")
        self._database.execute("SET temp_directory = ?", [str(scratch)])
        self._database.execute(_sql("setup"))

    def rows(self, name: str, **parameters: Any) -> Iterator[tuple[Any, ...]]:
        result = self._database.execute(_sql(name), parameters)
        while batch := result.fetchmany(_BATCH):
            yield from batch

    def close(self) -> None:
        self._database.close()
