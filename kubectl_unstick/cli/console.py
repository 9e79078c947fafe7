"""The two output streams. Every line is made visible here, and a failing stream stops no run."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Iterable, Sequence

from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.text import shell, visible
from kubectl_unstick.report.tables import Style

STDIN, STDOUT, STDERR = 0, 1, 2
_USUAL_WIDTH, _LEAST_WIDTH = 80, 40


class Console:
    def __init__(self, colour: str) -> None:
        self._colour = colour
        self._dumb = os.environ.get("TERM") == "dumb"
        # The status line, if that was written last. The next write erases it.
        self.status_shown = ""
        # Set once stdout has lost part of the report.
        self.failure: UnstickError | None = None

    @property
    def can_ask(self) -> bool:
        return os.isatty(STDIN) and os.isatty(STDERR)

    @property
    def can_redraw(self) -> bool:
        return os.isatty(STDERR) and not self._dumb

    def style(self, stream: int, options: Options | None = None) -> Style:
        width = _width(stream)
        by_default = bool(width) and not (self._dumb or os.environ.get("NO_COLOR"))
        colour = {"always": True, "never": False}.get(self._colour, by_default)
        wide, headers = (options.output == "wide", options.headers) if options else (False, True)
        return Style(wide, headers, width, colour)

    def print(self, stream: int, lines: Iterable[str]) -> None:
        """For people: on a terminal, it fits the window."""
        style = self.style(stream)
        self.write(stream, "".join(f"{part}\n" for line in lines for part in style.finish(line)))

    def data(self, lines: Iterable[str]) -> None:
        """For programs: the same on a terminal as in a pipe."""
        self.write(STDOUT, "".join(f"{visible(line)}\n" for line in lines))

    def arguments(self, lines: Iterable[Sequence[str]]) -> None:
        """For xargs, which has no escapes: it must get a letter such as an umlaut as it is."""
        for words in lines:
            line = shlex.join(words)
            self.write(STDOUT, f"{line if line.isprintable() else shell(*words)}\n")

    def json(self, document: object) -> None:
        self.write(STDOUT, json.dumps(document, indent=2) + "\n")

    def write(self, stream: int, text: str) -> None:
        self.clear_status()
        try:
            # Unbuffered, so that nothing is left to fail at exit after `| head` or a hang-up.
            with open(stream, "w", encoding="utf-8", closefd=False) as file:
                file.write(text)
        except BrokenPipeError:
            pass
        except OSError as error:
            if stream == STDOUT:
                self.failure = UnstickError(f"cannot write the output: {error.strerror}")

    def status(self, text: str) -> None:
        """One line that is drawn over. What does not fit is left out, word by word."""
        room, line = _width(STDERR) - 1, visible(text)
        if len(line) > room:
            line = f"{line[: room - 3].rpartition(' ')[0]} ..."
        self.write(STDERR, line)
        self.status_shown = text

    def clear_status(self) -> None:
        if self.status_shown:
            self.status_shown = ""
            self.write(STDERR, "\r\x1b[K")


def _width(stream: int) -> int:
    try:
        columns = os.get_terminal_size(stream).columns
    except OSError:
        return 0
    return max(columns or _USUAL_WIDTH, _LEAST_WIDTH)
