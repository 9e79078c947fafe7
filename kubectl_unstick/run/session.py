"""What every command that reaches a cluster works with."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from kubectl_unstick.cluster.view import Cluster, View
from kubectl_unstick.context import CheckContext, Mode, TargetProgress, Walk
from kubectl_unstick.model.errors import OutOfTimeError
from kubectl_unstick.model.findings import Alert, Plan
from kubectl_unstick.model.history import ClusterId
from kubectl_unstick.model.kinds import NAMESPACE
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.results import Report
from kubectl_unstick.model.times import new_run_id
from kubectl_unstick.planning.explain import explain
from kubectl_unstick.planning.guards import Planner, make_plan
from kubectl_unstick.run.clock import Clock
from kubectl_unstick.run.history import History

T = TypeVar("T")


class SignalledError(Exception):
    """Ends a command that has nothing to clean up. The report has the signal."""


class Frontend(Protocol):
    @property
    def can_ask(self) -> bool: ...

    def show(self, plans: Sequence[Plan]) -> None: ...

    async def ask(self, plans: Sequence[Plan]) -> bool: ...

    def progress(self, text: str) -> None: ...

    def alert(self, alert: Alert) -> None: ...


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
        await self.cluster.client.greet()
        view = self.cluster.view()
        # Every command needs discovery next.
        system, _ = await asyncio.gather(
            view.try_get(Ref(NAMESPACE, "", "kube-system")), view.api_resources()
        )
        self.identity = ClusterId(self.report.server, system.uid if system else "")

    async def plan(
        self, planner: Planner, view: View, target: Ref, mode: Mode, progress: TargetProgress
    ) -> Plan:
        return await make_plan(planner, self.context(view, mode, progress), target)

    def context(self, view: View, mode: Mode, progress: TargetProgress) -> CheckContext:
        options = self.options
        return CheckContext(
            view,
            options.intent,
            options.commands,
            mode,
            Walk(explain),
            self.run,
            progress,
            self._saved,
            options.purpose,
        )

    def alert(self, alerts: Sequence[Alert]) -> None:
        self.report.alerts += alerts
        for each in alerts:
            self.frontend.alert(each)

    def _saved(self, ref: Ref) -> Iterator[Object]:
        yield from (copy for copy in reversed(self.copies) if copy.ref.by_name == ref.by_name)
        yield from self.history.copies(self.identity, ref)


# What a command does, once it is connected.
Function = Callable[[Session], Awaitable[None]]
