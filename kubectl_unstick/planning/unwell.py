"""What `--unwell` adds to a scan or a selection: the objects that are not ready."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from kubectl_unstick.checks.registry import inspected_kinds
from kubectl_unstick.cluster.view import View
from kubectl_unstick.kube.health import Verdict, health_of, is_plainly_well
from kubectl_unstick.kube.pods import is_unwell
from kubectl_unstick.kube.workloads import job_state
from kubectl_unstick.model import kinds
from kubectl_unstick.model.findings import Plan, Standing, State
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.options import Intent
from kubectl_unstick.model.text import count

_POD_CONTROLLERS = {kind.name for kind in kinds.POD_CONTROLLERS}


@dataclass
class Sieve:
    """Picks the suspects from a list as it passes, and counts what it cannot judge."""

    with_status: Collection[Kind]
    # The uids of the objects that have Warning events.
    warned: Collection[str]
    unreadable: int = 0

    @classmethod
    async def of(cls, view: View, namespace: str) -> Sieve:
        def subject(event: Object) -> str | None:
            return str(event.get("involvedObject.uid", "")) or None

        warned = await view.pick(kinds.EVENT, subject, namespace, fields="type=Warning")
        return cls((await view.api_resources()).with_status, set(warned or ()))

    def reads(self, kind: Kind) -> bool:
        """Of the built-in kinds, a budget only echoes its pods, and the rest are plumbing."""
        is_application = kind.namespaced and kind in self.with_status and kind != kinds.BUDGET
        return is_application or not kind.built_in

    def keeps(self, obj: Object) -> bool:
        """Whether it is a suspect, even if the registry's tests say no."""
        if obj.kind == kinds.POD:
            return is_unwell(obj) and obj.controller.get("kind") not in _POD_CONTROLLERS
        if obj.kind in kinds.POD_CONTROLLERS:
            # An owner keeps failed Jobs as its history.
            return obj.kind == kinds.JOB and job_state(obj) == "Failed" and not obj.owners
        if not obj.whole or is_plainly_well(obj):
            return False
        verdict = health_of(obj).verdict
        if verdict is Verdict.CANNOT_TELL and obj.uid not in self.warned:
            self.unreadable += obj.kind not in inspected_kinds()
            return False
        if verdict is Verdict.NO_STATUS:
            return obj.kind in self.with_status
        return verdict not in (Verdict.READY, Verdict.PAUSED)


def may_be_a_cause(obj: Object) -> bool:
    """It is no entry of its own, but the walk from its owner may lead to it."""
    owner = obj.controller.get("kind")
    if obj.kind == kinds.POD:
        return is_unwell(obj) or (obj.phase == "Failed" and owner not in (None, *_POD_CONTROLLERS))
    return obj.kind == kinds.JOB and job_state(obj) == "Failed" and owner != kinds.CRON_JOB.name


def standing_of(plan: Plan, now: float, intent: Intent) -> Standing:
    """With --unwell an ailment counts too, once it is old and more than a slow start."""
    standing = plan.standing(now)
    if not (intent.unwell and standing is Standing.AILING):
        return standing
    return Standing.STUCK if plan.due <= now and plan.having(State.BLOCKED) else Standing.YOUNG


def unreadable_note(number: int) -> list[str]:
    return [f"Not judged: {count(number, 'object')} whose status we cannot read"] * bool(number)
