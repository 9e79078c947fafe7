"""YAML that kubectl and PyYAML both read back as the same values.

PyYAML's own writer leaves `1e3`, `0o7` and `y` bare, which Go reads as numbers and booleans. It
also takes longer to write an object than the server takes to patch it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

# A name, a path or a uid. Every other string is quoted, and so cannot pass for another type.
_BARE = re.compile(
    r"(?!(?:y|n|yes|no|on|off|true|false|null)$)[a-z/][\w./-]*"
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|[0-9]+[KMGT]i",
    re.ASCII | re.IGNORECASE,
)
# YAML needs a `?` before a longer key.
_LONGEST_KEY = 1000


def as_yaml(value: object) -> str:
    """`value` is made of what JSON can hold. The text is ASCII, laid out as kubectl does."""
    return "\n".join(_lines(value)) + "\n"


def _lines(value: object) -> Iterator[str]:
    if value and isinstance(value, dict):
        for key, item in value.items():
            yield from _entry(_scalar(key), item)
    elif value and isinstance(value, (list, tuple)):
        for item in value:
            for number, line in enumerate(_lines(item)):
                yield f"  {line}" if number else f"- {line}"
    else:
        yield _scalar(value)


def _entry(key: str, value: object) -> Iterator[str]:
    if len(key) > _LONGEST_KEY:
        yield f"? {key}"
        key = ""
    if value and isinstance(value, (dict, list, tuple)):
        yield f"{key}:"
        indent = "  " if isinstance(value, dict) else ""
        yield from (indent + line for line in _lines(value))
    else:
        yield f"{key}: {_scalar(value)}"


def _scalar(value: object) -> str:
    if not isinstance(value, str):
        # Without a point, PyYAML reads 1e+30 as a string.
        return re.sub(r"^(-?\d+)e", r"\1.0e", json.dumps(value))
    if _BARE.fullmatch(value):
        return value
    # Python's escapes are YAML's too. JSON's are not: it splits a character into surrogates.
    return '"' + value.encode("unicode_escape").decode().replace('"', r"\"") + '"'
