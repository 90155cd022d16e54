"""The wording of notes, and their common layout."""

from collections.abc import Mapping, Sequence
from typing import Any

from clinreplay.core.packaged import packaged_toml

PHRASES: Mapping[str, Any] = packaged_toml(__file__, "phrases.toml")


def note_text(sections: Mapping[str, Sequence[str]], preamble: str = "") -> str:
    """Each heading alone on its line, then a statement a line."""
    blocks = [
        "\n".join([f"{heading}:", *(line[0].upper() + line[1:] for line in lines)])
        for heading, lines in sections.items()
    ]
    return preamble + "\n\n".join(blocks) + "\n"
