"""Text from users or the cluster stays text in terminal lines and shell commands."""

from __future__ import annotations

import difflib
import json
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from typing import TypeVar

_NOT_PRINTABLE_ASCII = re.compile(r"[^ -~]")
_GO_ESCAPES = {ord(each): f"\\u{ord(each):04x}" for each in "<>&\u2028\u2029"}


_Advice = TypeVar("_Advice", bound="Advice")


class Advice(str):
    """A text and its command. As a string it is one line; a terminal sets the command apart."""

    text: str
    command: str

    def __new__(cls: type[_Advice], text: str, command: str = "") -> _Advice:
        # The text of a bare command is at most an indent or a bullet.
        self = str.__new__(
            cls, f"{text}: {command}" if command and text.strip(" >") else text + command
        )
        self.text, self.command = text, command
        return self

    def __str__(self) -> str:
        """So that it also comes whole out of an error."""
        return self


class Aside(str):
    """Evidence that only `-o wide` and JSON show, such as a healthy condition or a stale event."""


def as_advice(line: str) -> Advice:
    return line if isinstance(line, Advice) else Advice(line)


def prefixed(prefix: str, line: str) -> Advice:
    advice = as_advice(line)
    return Advice(prefix + advice.text, advice.command)


def visible(text: str) -> str:
    """Printable ASCII, with everything else escaped as Python would."""
    return _NOT_PRINTABLE_ASCII.sub(lambda found: ascii(found[0])[1:-1], text)


def shell(*words: str) -> str:
    """A command that a shell splits back into these words, and that `visible` leaves alone."""
    return " ".join(map(_quote, words))


def _quote(word: str) -> str:
    if not _NOT_PRINTABLE_ASCII.search(word):
        return shlex.quote(word)
    escaped = (
        chr(byte) if 32 <= byte < 127 and byte not in b"'\\" else f"\\{byte:03o}"
        for byte in os.fsencode(word)
    )
    return f"$'{''.join(escaped)}'"


def without_password(server: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", server)


def compact(value: object) -> str:
    """JSON as Go spells it, because the `test` of a JSON patch compares strings byte for byte."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).translate(_GO_ESCAPES)


def excerpt(message: str, limit: int = 400) -> str:
    """Somebody else's message on one line."""
    line = " ".join(message.split())
    return line if len(line) <= limit else f"{line[:limit]}..."


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], limit: int = 5) -> str:
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def suggestion(typed: str, known: Iterable[str]) -> str:
    words = sorted(set(known))
    # To difflib, a short word with two letters swapped is far away.
    swapped = [word for word in words if sorted(word) == sorted(typed)]
    near = difflib.get_close_matches(typed, words, n=3, cutoff=0.7) or swapped
    return f"; did you mean {' or '.join(near)}?" if near else ""
