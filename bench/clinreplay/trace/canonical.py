"""Canonical JSON: the one spelling of a value that is hashed and stored.

Keys are sorted by code point, there is no white space, and all outside printable ASCII is escaped in lower-case UTF-16.
Floats take their shortest round-trip form, integers have any size, and NaN and the infinities are bare words.
"""

import hashlib
import json
from typing import Any, TypeAlias

from clinreplay.trace.speedups import orjson

Json: TypeAlias = Any
"""None, bool, int, float, str, or lists and str-keyed dicts of those. Tuples come back as lists, and keys sorted."""

# orjson cannot write this form: it turns NaN into null, refuses lone surrogates and large integers, and its
# spelling of exponents differs between versions.
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode
_MARK_DIGITS = bytes(48 if 48 <= byte <= 57 else 32 for byte in range(256))
_MAY_PASS_64_BITS = b"0" * 19


def dumps(value: Json) -> bytes:
    return _encode(value).encode("ascii")


def loads(data: bytes | str) -> Json:
    """Parse JSON without loss, quickly where that is safe. Raises ValueError, also for runaway nesting."""
    raw = data.encode("utf-8", "surrogatepass") if isinstance(data, str) else data
    # orjson reads an integer past 64 bits as a float, without a word.
    if orjson and _MAY_PASS_64_BITS not in raw.translate(_MARK_DIGITS):
        try:
            return orjson.loads(raw)
        except orjson.JSONDecodeError:
            pass
    try:
        return json.loads(raw.decode("utf-8", "surrogatepass"))
    except RecursionError:
        raise ValueError("nested too deeply") from None


def digest(value: Json) -> str:
    """The SHA-256 of a value's canonical JSON, in hexadecimal."""
    return hashlib.sha256(dumps(value)).hexdigest()
