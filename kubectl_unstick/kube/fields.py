"""The text in an object of a kind that we do not know."""

from __future__ import annotations

from collections.abc import Iterator

Keys = tuple[str, ...]

_DEEPEST = 8


def strings_in(value: object, path: Keys, depth: int = _DEEPEST) -> Iterator[tuple[Keys, str]]:
    """Each string below a value, with the keys that lead to it. A list adds no key."""
    if isinstance(value, str) and value:
        yield path, value
    elif isinstance(value, dict) and depth:
        for key, inner in value.items():
            yield from strings_in(inner, (*path, key), depth - 1)
    elif isinstance(value, list) and depth:
        for inner in value:
            yield from strings_in(inner, path, depth - 1)
