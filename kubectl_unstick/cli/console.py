"""The two output streams. Every line is made visible here, and a closed stream stops no run."""

from __future__ import annotations

import json
import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress

from kubectl_unstick.model.text import visible

STDIN, STDOUT, STDERR = 0, 1, 2
# Without a terminal, progress is a log: nothing for a short wait, then a line now and then.
_FIRST_LOG, _NEXT_LOG = 3.0, 15.0


class Console:
    def __init__(self) -> None:
        self._status_shown = False
        self._next_log = time.monotonic() + _FIRST_LOG

    def print(self, stream: int, lines: Iterable[str]) -> None:
        self.write(stream, "".join(f"{visible(line)}\n" for line in lines))

    def json(self, document: object) -> None:
        self.write(STDOUT, json.dumps(document, indent=2) + "\n")

    def write(self, stream: int, text: str) -> None:
        if self._status_shown:
            self._status_shown = False
            self.write(STDERR, "\r\x1b[K")
        # Unbuffered, so that nothing is left to fail at exit after `| head` or a hang-up.
        with suppress(OSError), open(stream, "w", encoding="ascii", closefd=False) as file:
            file.write(text)

    def status(self, text: str, *, log: bool) -> None:
        if os.isatty(STDERR):
            self.write(STDERR, visible(text)[: shutil.get_terminal_size().columns - 1])
            self._status_shown = True
        elif log and time.monotonic() >= self._next_log:
            self._next_log = time.monotonic() + _NEXT_LOG
            self.print(STDERR, [text])
