"""What every command that reaches a cluster works with."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from kubectl_unstick.causes import deletion
from kubectl_unstick.causes.case import Case, Mode, Past
from kubectl_unstick.causes.planning import Planner, make_plan
from kubectl_unstick.cluster.view import Cluster, View
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.history import ClusterId
from kubectl_unstick.model.kinds import NAMESPACE
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.results import Report
from kubectl_unstick.model.times import new_run_id
from kubectl_unstick.run.clock import Clock
from kubectl_unstick.run.history import History


class Frontend(Protocol):
    @property
    def can_ask(self) -> bool: ...

    def show(self, plans: Sequence[Plan]) -> None: ...

    async def ask(self, plans: Sequence[Plan]) -> bool: ...

    def progress(self, text: str) -> None: ...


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

    async def connect(self) -> None:
        await self.cluster.client.greet()
        view = self.cluster.view()
        # Every command needs discovery next.
        system, _ = await asyncio.gather(
            view.try_get(Ref(NAMESPACE, "", "kube-system")), view.catalog()
        )
        self.identity = ClusterId(self.report.server, system.uid if system else "")

    async def plan(self, planner: Planner, view: View, target: Ref, mode: Mode, past: Past) -> Plan:
        options = self.options
        case = Case(
            view,
            options.intent,
            options.commands,
            mode,
            deletion.explain,
            self.run,
            past,
            self._saved,
        )
        return await make_plan(planner, case, target)

    def _saved(self, ref: Ref) -> Iterator[Object]:
        yield from (copy for copy in reversed(self.copies) if copy.ref.by_name == ref.by_name)
        yield from self.history.copies(self.identity, ref)
