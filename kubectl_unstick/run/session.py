"""What every command that reaches a cluster works with, and the limit on its time."""

from __future__ import annotations

import asyncio
import signal
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from kubectl_unstick.checks.registry import explain
from kubectl_unstick.cluster.view import Cluster, View
from kubectl_unstick.context import CheckContext, Mode, Walk
from kubectl_unstick.model.errors import BugError, OutOfTimeError, UnstickError
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.history import ClusterId
from kubectl_unstick.model.kinds import NAMESPACE
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.results import Report
from kubectl_unstick.model.text import Advice
from kubectl_unstick.model.times import new_run_id
from kubectl_unstick.planning.planner import Planner, make_plan
from kubectl_unstick.run.history import History
from kubectl_unstick.run.target import Target

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
T = TypeVar("T")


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
            raise BugError(error)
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


class SignalledError(Exception):
    """Ends a command that has nothing to clean up. The report has the signal."""


class Frontend(Protocol):
    @property
    def can_ask(self) -> bool: ...

    def show(self, plans: Sequence[Plan]) -> None: ...

    async def ask(self, plans: Sequence[Plan]) -> bool: ...

    def progress(self, text: str) -> None: ...

    def alert(self, alert: Advice) -> None: ...


@dataclass
class Session:
    cluster: Cluster
    options: Options
    namespace: str
    frontend: Frontend
    report: Report
    clock: Clock
    history: History
    identity: ClusterId = field(init=False)
    run: str = field(default_factory=new_run_id)
    # This run's own copies, which serve under --no-backup too. Oldest first.
    copies: list[Object] = field(default_factory=list)
    # What the journal has yet to record of the plans that were agreed to.
    agreed: Json = field(default_factory=dict)

    async def in_time(self, work: Awaitable[T]) -> T:
        """For work that only reads, so that it can be dropped at a signal or at --timeout."""
        task = asyncio.ensure_future(work)
        if await self.clock.limit(task):
            return task.result()
        if self.report.signal:
            raise SignalledError
        raise OutOfTimeError(
            f"the time ran out (--timeout) while reading from {self.report.server}"
        )

    async def connect(self) -> None:
        view, own = self.cluster.view(), Ref(NAMESPACE, "", "kube-system")

        def start_reading() -> None:
            view.read_ahead(View.get, own)
            view.read_ahead(View.api_resources)

        await self.cluster.client.greet(start_reading)
        # Every command needs discovery next.
        system = await view.get(own)
        await view.api_resources()
        self.identity = ClusterId(self.report.server, system.uid if system else "")
        self.report.cluster_uid = self.identity.uid

    async def plan(self, planner: Planner, view: View, target: Target, mode: Mode) -> Plan:
        try:
            return await make_plan(planner, self.context(view, mode, target), target.ref)
        except UnstickError as error:
            # A read that ends a target is told as its error, and not a second time.
            for key in [key for key, each in view.unread.items() if each.error is error]:
                del view.unread[key]
            raise
        except Exception as error:
            # So that the other targets go on.
            view.bug = BugError(error)
            raise view.bug from error
        finally:
            self.report.error = view.bug or self.report.error

    def context(self, view: View, mode: Mode, target: Target) -> CheckContext:
        options = self.options
        return CheckContext(
            view,
            options.intent,
            options.commands,
            mode,
            Walk(explain),
            self.run,
            earlier=target.earlier,
            earlier_goal=target.earlier_goal,
            probe_all=target.probe_all,
            saved=self._saved,
            purpose=options.purpose,
            ignore_not_found=options.ignore_not_found,
            selects=options.selection.selects,
        )

    def alert(self, alerts: Sequence[Advice]) -> None:
        self.report.alerts += alerts
        for each in alerts:
            self.frontend.alert(each)

    def _saved(self, ref: Ref) -> Iterator[Object]:
        yield from (copy for copy in reversed(self.copies) if copy.ref.by_name == ref.by_name)
        yield from self.history.copies(self.identity, ref)


# What a command does, once it is connected.
Function = Callable[[Session], Awaitable[None]]
