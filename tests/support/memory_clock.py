"""Time that passes only when every task sleeps, so that a wait of minutes costs nothing."""

import asyncio
import calendar
import selectors
import time
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

START = calendar.timegm((2026, 1, 5, 3, 12, 0))
# A run that is still going after this long would never end.
_LONGEST = 6 * 3600


def ago(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - seconds))


class Clock:
    def __init__(self):
        self.elapsed = 0.0
        self._alarms = []

    def after(self, seconds, action):
        """Calls `action()` once so much more time has passed."""
        self._alarms.append((self.elapsed + seconds, action))
        self._alarms.sort(key=lambda alarm: alarm[0])

    def advance(self, seconds):
        self.elapsed += seconds
        while self._alarms and self._alarms[0][0] <= self.elapsed:
            self._alarms.pop(0)[1]()

    @contextmanager
    def installed(self):
        """Within the block, `time` and `asyncio.run` go by this clock."""
        gmtime = time.gmtime
        with ExitStack() as stack:
            for name, stand_in in {
                "time.time": lambda: START + self.elapsed,
                "time.monotonic": lambda: 1000 + self.elapsed,
                "time.gmtime": lambda at=None: gmtime(time.time() if at is None else at),
                "asyncio.events.new_event_loop": lambda: _Loop(_Selector(self)),
            }.items():
                stack.enter_context(patch(name, stand_in))
            yield


class _Selector(selectors.DefaultSelector):
    def __init__(self, clock):
        super().__init__()
        self._clock = clock
        self._end = clock.elapsed + _LONGEST

    def select(self, timeout=None):
        ready = super().select(0)
        if not ready and timeout != 0:
            assert timeout is not None, "every task waits, and none for the clock"
            # As on a real clock, a sleep ends a little late.
            self._clock.advance(timeout + 1e-6)
            if self._clock.elapsed > self._end:
                self._end += _LONGEST
                raise AssertionError("the run does not end")
        return ready


class _Loop(asyncio.SelectorEventLoop):
    def run_in_executor(self, executor, function, *arguments):
        """At once, or the clock would run on while a thread works."""

        async def call():
            return function(*arguments)

        return self.create_task(call())
