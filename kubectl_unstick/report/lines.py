"""One line of text on a terminal: escaped first, then wrapped, and coloured last."""

from __future__ import annotations

import re
import textwrap
from enum import Enum

import click

from kubectl_unstick.model.text import Advice, as_advice, prefixed, visible

# Stands in for a space that must stay. `visible` lets none through.
HARD_SPACE = "\u00b7"


class Tone(Enum):
    """The words always say what the colour does."""

    GOOD = "green"
    WARNING = "yellow"
    BAD = "red"
    STRONG = None

    def paint(self, text: str) -> str:
        return click.style(text, fg=self.value, bold=self.value is None or None) if text else ""


class Marked(Advice):
    """A line or a cell that is coloured where colour is on."""

    tone: Tone


class Verbatim(str):
    """A line that is escaped, but never wrapped, such as a line of YAML."""


class Finished(str):
    """A line that is escaped and laid out already."""


def marked(tone: Tone, text: str) -> Marked:
    advice = as_advice(text)
    result = Marked(advice.text, advice.command)

    result.tone = tone
    return result


def toned_like(source: str, text: str) -> str:
    return marked(source.tone, text) if isinstance(source, Marked) else text


def unindented(line: str, indent: str) -> Advice:
    advice = as_advice(line)
    return Advice(advice.text.removeprefix(indent), advice.command)


def about(subject: str, detail: str) -> str:
    """The subject is left out where the detail names it."""
    named = re.search(rf"{re.escape(subject)}(?![\w.-])", detail)
    return detail if named else f"{subject}: {detail}"


def bullet(advice: str) -> str:
    return advice if advice.startswith(" ") else prefixed("> ", advice)


def indented(indent: str, line: str) -> str:
    """Advice that is indented already is part of a manifest."""
    return (
        Verbatim(indent + line)
        if line.startswith(" ") and not as_advice(line).command
        else prefixed(indent, line)
    )


def wrap(text: str, width: int, first: str = "", rest: str = "") -> list[str]:
    """`first` and `rest` start the lines. A command stands alone, and no word is broken.

    So a line is too wide only if it is one command or one name, which the terminal folds itself
    and still copies whole.
    """
    advice = as_advice(text)
    prose, command = visible(advice.text).strip(), visible(advice.command)
    prose += ":" if prose and command else ""
    lines: list[str] = []
    for line in textwrap.wrap(
        prose,
        width,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    ):
        if len(line) > width and not lines and first.strip():
            lines, line = [first.rstrip()], rest + line[len(first) :]
        lines.append(_pulled_in(line, width))
    if command and not lines and first.strip():
        lines = [first.rstrip()]
    if command:
        below = " " * (min(len(first), len(rest)) + 2)
        lines.append(_pulled_in((below if lines else first) + command, width))
    return lines or [first.rstrip()]


def _pulled_in(line: str, width: int) -> str:
    """Gives up the indent, if that makes it fit."""
    return line.lstrip().rjust(width) if len(line.lstrip()) <= width < len(line) else line
