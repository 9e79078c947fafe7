"""Runs a command's work until it ends, `--timeout` passes or a signal arrives."""

from __future__ import annotations

import asyncio
import signal
import time
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from typing import Any

from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.results import Report

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Clock:
    def __init__(self, timeout: float | None, report: Report) -> None:
        self._deadline = time.monotonic() + (timeout or float("inf"))
        self.report = report
        self._paused = False
        self._work: asyncio.Future[Any] | None = None

    def listen(self) -> Clock:
        """From now on, signals go to this clock and to no earlier one."""
        for number in SIGNALS:
            # `nohup` asks us to outlive the terminal.
            if not (number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN):
                asyncio.get_running_loop().add_signal_handler(number, self._interrupt, number)
        return self

    async def limit(self, work: Awaitable[object]) -> bool:
        """Whether the work ran to its end. Nothing outside it is ever cut short."""
        self._work = asyncio.ensure_future(work)
        while not self._work.done():
            left = self._deadline - time.monotonic()
            if self.report.signal or (left <= 0 and not self._paused):
                self._work.cancel()
            try:
                await asyncio.wait([self._work], timeout=min(1, max(left, 0.1)))
            except asyncio.CancelledError:
                self._work.cancel()
                raise
        if self._work.cancelled():
            return False
        error = self._work.exception()
        if error and not isinstance(error, UnstickError):
            raise UnstickError(f"a bug in the plugin: {error!r}; -v shows where") from error
        self._work.result()
        return True

    @contextmanager
    def paused(self) -> Iterator[None]:
        started, self._paused = time.monotonic(), True
        try:
            yield
        finally:
            self._deadline += time.monotonic() - started
            self._paused = False

    def _interrupt(self, number: int) -> None:
        self.report.signal = self.report.signal or number
        if self._work:
            self._work.cancel()
