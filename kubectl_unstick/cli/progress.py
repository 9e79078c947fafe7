"""Tells on stderr what long work waits for, and how long it has taken."""

from __future__ import annotations

import asyncio
import time

from kubectl_unstick.cli.console import STDERR, Console
from kubectl_unstick.model.times import format_duration

# Without a terminal, progress is a log: nothing for a short wait, then a line now and then.
_FIRST_LOG, _NEXT_LOG = 3.0, 15.0


class Progress:
    def __init__(self, console: Console, *, log: bool) -> None:
        self._console = console
        self._log = log
        self._timer: asyncio.TimerHandle | None = None
        self.restart()

    def restart(self) -> None:
        """The time that a person took to answer is not time spent waiting."""
        self._started = time.monotonic()
        self._next_log = self._started + _FIRST_LOG

    def show(self, text: str) -> None:
        now = time.monotonic()
        if self._console.can_redraw:
            line = f"[{format_duration(now - self._started)}] {text}"
            self._console.status(line)
            if self._timer:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_later(1, self._tick, line, text)
        elif self._log and now >= self._next_log:
            self._next_log = now + _NEXT_LOG
            self._console.print(STDERR, [f"{text} ({format_duration(now - self._started)} so far)"])

    def _tick(self, line: str, text: str) -> None:
        # Whatever was printed since, such as a question, has ended this wait.
        if self._console.status_shown == line:
            self.show(text)
