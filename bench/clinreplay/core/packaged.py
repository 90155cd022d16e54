"""Reading the prompts, rubrics and tables that ship beside the code."""

import tomllib
from pathlib import Path
from typing import Any


def packaged_text(module: str, name: str) -> str:
    """`module` is the caller's `__file__`, and `name` is relative to its folder."""
    return (Path(module).parent / name).read_text(encoding="utf-8")


def packaged_toml(module: str, name: str) -> dict[str, Any]:
    return tomllib.loads(packaged_text(module, name))
