"""A release's hooks, and the objects that they left in the cluster."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from kubectl_unstick.checks.helm import manifests
from kubectl_unstick.checks.helm.readiness import pods_of, why_waiting
from kubectl_unstick.checks.helm.records import Record
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.pods import is_finished
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import CLAIM, CRD, JOB, NAMESPACE, POD, SECRET, VOLUME
from kubectl_unstick.model.objects import Object, dig
from kubectl_unstick.model.steps import Risk, step_on
from kubectl_unstick.model.writes import Delete

DELETE_EVENTS = {"pre-delete", "post-delete"}
_HOLD_DATA = (CLAIM, VOLUME, NAMESPACE, CRD, SECRET)


class Hook(NamedTuple):
    title: str
    events: frozenset[str]
    policies: frozenset[str]
    succeeded: bool
    live: Object | None
    running: bool

    @property
    def is_work(self) -> bool:
        return self.live is not None and self.live.kind in (JOB, POD)

    @property
    def unfinished(self) -> bool:
        if self.live is None or not self.is_work:
            return False
        ended = (self.live.condition(name).get("status") for name in ("Complete", "Failed"))
        return not is_finished(self.live) and "True" not in ended

    @property
    def blocks_retry(self) -> bool:
        """With no policy, Helm deletes the old object before it creates the new one."""
        if self.live is None or not self.policies or "before-hook-creation" in self.policies:
            return False
        temporary = "hook-succeeded" in self.policies and self.live.kind not in _HOLD_DATA
        return self.is_work or temporary


async def hooks_of(context: CheckContext, record: Record) -> list[Hook]:
    found = []
    for hook in record.payload.get("hooks") or []:
        for entry in await manifests.entries(context.view, record, hook.get("manifest")):
            live = await context.view.try_get(entry.ref) if entry.ref else None
            live = live if live and "helm.sh/hook" in live.annotations else None
            pods = await pods_of(context.view, live) if live and live.kind in (JOB, POD) else []
            found.append(
                Hook(
                    str(entry.ref or entry.title),
                    frozenset(hook.get("events") or ()),
                    frozenset(hook.get("delete_policies") or ()),
                    dig(hook, ("last_run", "phase")) == "Succeeded",
                    live,
                    any(pod.phase == "Running" and not pod.deleting for pod in pods),
                )
            )
    return found


async def describe(context: CheckContext, hook: Hook, *, delete: bool) -> list[Finding]:
    if hook.live is None:
        return []
    state = (
        "is running" if hook.running else "has not finished" if hook.unfinished else "is left over"
    )
    finding = Finding(
        hook.live.ref,
        Cause.HELM_HOOK,
        State.INFO,
        "",
        f"{', '.join(sorted(hook.events))} hook; it {state}",
        hook.live.created_at,
        await why_waiting(context.view, hook.live) if hook.unfinished else [],
    )
    if not delete:
        return [finding]
    risks = [Risk.IN_USE] if hook.unfinished else []
    consequence = (
        "it stops halfway" if hook.unfinished else "helm creates it again when it needs it"
    )
    steps = (
        []
        if hook.live.deleting
        else [step_on(hook.live, Action.DELETE, "delete the hook", Delete(), consequence, risks)]
    )
    children = await context.follow_deletion(hook.live)
    return [
        replace(
            finding, state=State.FIXABLE if steps else State.WAITING, steps=steps, children=children
        )
    ]
