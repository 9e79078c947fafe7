"""What a helm waits for: a release's hooks, and its objects that are not ready."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from kubectl_unstick.checks.helm import flux, manifests
from kubectl_unstick.checks.helm.records import Record
from kubectl_unstick.checks.helm.releases import Release
from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.events import warnings
from kubectl_unstick.kube.pods import is_finished, is_ready, pods_selected
from kubectl_unstick.kube.workloads import is_healthy, replicas
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import (
    CLAIM,
    CRD,
    DAEMON_SET,
    JOB,
    NAMESPACE,
    POD,
    POD_CONTROLLERS,
    SCALABLE,
    SECRET,
    SERVICE,
    VOLUME,
)
from kubectl_unstick.model.objects import Json, Object, dig
from kubectl_unstick.model.steps import Risk, step_on
from kubectl_unstick.model.text import Advice, excerpt
from kubectl_unstick.model.writes import Delete

DELETE_EVENTS = {"pre-delete", "post-delete"}
_HOLD_DATA = (CLAIM, VOLUME, NAMESPACE, CRD, SECRET)


class Hook(NamedTuple):
    title: str
    events: frozenset[str]
    policies: frozenset[str]
    # Of its last run, as far as helm got to record it.
    phase: str
    live: Object | None
    running: bool
    keep: bool

    @property
    def is_work(self) -> bool:
        return self.live is not None and self.live.kind in (JOB, POD)

    @property
    def deploys(self) -> bool:
        """Whether an install, an upgrade or a rollback runs it."""
        return bool(self.events - {*DELETE_EVENTS, "test"})

    @property
    def unfinished(self) -> bool:
        if self.live is None or not self.is_work:
            return False
        ended = (self.live.condition(name).get("status") for name in ("Complete", "Failed"))
        return not is_finished(self.live) and "True" not in ended

    @property
    def failure(self) -> str:
        """Why its last run failed, if it did. An uninstall does not record that."""
        if self.phase not in ("Running", "Failed"):
            return ""
        if self.live is None:
            return "its delete policy has removed it" if "hook-failed" in self.policies else ""
        failed = self.live.condition("Failed")
        if failed.get("status") != "True" and self.live.phase != "Failed":
            return ""
        said: Json = dict(failed) or self.live.get("status", {})
        return excerpt(": ".join(filter(None, map(said.get, ("reason", "message"))))) or "Failed"

    @property
    def blocks_retry(self) -> bool:
        """With no policy, Helm deletes the old object before it creates the new one."""
        if self.live is None or not self.policies or "before-hook-creation" in self.policies:
            return False
        temporary = "hook-succeeded" in self.policies and self.live.kind not in _HOLD_DATA
        return self.is_work or temporary


async def hooks_of(context: CheckContext, record: Record) -> list[Hook]:
    found = []
    for hook in record.hooks:
        for entry in await manifests.entries_in(context.view, record, hook.get("manifest")):
            live = await context.view.get(entry.ref) if entry.ref else None
            live = live if live and "helm.sh/hook" in live.annotations else None
            pods = await pods_of(context.view, live) if live and live.kind in (JOB, POD) else []
            found.append(
                Hook(
                    str(entry.ref or entry.title),
                    frozenset(hook.get("events") or ()),
                    frozenset(hook.get("delete_policies") or ()),
                    str(dig(hook, ("last_run", "phase"))),
                    live,
                    any(pod.phase == "Running" and not pod.deleting for pod in pods),
                    entry.keep,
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


async def explain_failure(context: CheckContext, release: Release, hook: Hook) -> Finding:
    """Some hooks refuse on purpose, and say why only in their log."""
    advice: list[str]
    commands, advice = context.commands, []
    if hook.live:
        log = commands.kubectl("logs", *hook.live.ref.words, "--all-containers")
        advice.append(Advice("read why in its log", log))
    if hook.live and hook.blocks_retry:
        delete = commands.kubectl("delete", *hook.live.ref.words)
        advice.append(Advice("then delete it, because helm cannot replace it", delete))
    if await flux.managing(context.view, release):
        advice.append("once the hook is content, Flux can uninstall the release")
    else:
        again = release.helm(commands, "uninstall", release.ref.name)
        advice.append(Advice("once the hook is content, simply uninstall again", again))
    return Finding(
        hook.live.ref if hook.live else release.ref,
        Cause.HELM_DELETE_HOOK_FAILED,
        State.INFO,
        "",
        f"delete hook {hook.title} failed: {hook.failure}",
        evidence=await warnings(context.view, hook.live) if hook.live else [],
        advice=advice,
    )


async def pods_of(view: View, workload: Object) -> list[Object]:
    if workload.kind == POD:
        return [workload]
    selector = workload.get("spec.selector") if workload.kind in POD_CONTROLLERS else None
    return (await pods_selected(view, workload.namespace, selector) if selector else []) or []


async def why_waiting(view: View, obj: Object) -> list[str]:
    lines = await warnings(view, obj)
    for pod in (await pods_of(view, obj))[:3]:
        statuses = pod.get("status.initContainerStatuses", []) + pod.get(
            "status.containerStatuses", []
        )
        reasons = [dig(status, ("state", "waiting", "reason")) for status in statuses]
        reasons.append(pod.condition("PodScheduled").get("message"))
        reasons.append(None if pod.get("spec.nodeName") else "it has no node")
        reason = next(filter(None, reasons), "")
        lines.append(excerpt(f"{pod.ref} is {pod.phase}{': ' if reason else ''}{reason}"))
    return lines


async def not_ready(context: CheckContext, obj: Object) -> list[Finding]:
    detail, advice = "", []
    free = [Advice("to free it", context.commands.unstick(*obj.ref.words))]
    if obj.deleting:
        detail, advice = (
            f"Terminating, with finalizers {', '.join(obj.finalizers) or '<none>'}",
            free,
        )
    elif obj.kind == CLAIM and obj.phase != "Bound":
        detail, advice = f"the claim is {obj.phase}", free
    elif obj.kind == JOB and obj.condition("Complete").get("status") != "True":
        detail = "the Job has not completed"
    elif obj.kind in (*SCALABLE, DAEMON_SET):
        detail = "" if is_healthy(obj) else str(replicas(obj))
    elif obj.kind == POD:
        detail = "" if is_ready(obj) or obj.phase == "Succeeded" else "the pod is not Ready"
    elif obj.kind == SERVICE and obj.get("spec.type") == "LoadBalancer":
        detail = "" if obj.get("status.loadBalancer.ingress") else "it has no load balancer yet"
    elif _is_reconciling(obj):
        detail = "its status says that it is not ready"
    if not detail:
        return []
    evidence = await why_waiting(context.view, obj)
    return [
        Finding(
            obj.ref, Cause.HELM_WAITS_FOR, State.INFO, "", detail, obj.deleted_at, evidence, advice
        )
    ]


def _is_reconciling(obj: Object) -> bool:
    """Helm 4 waits for any kind, by these conventions."""
    generation = obj.get("metadata.generation")
    return (
        obj.get("status.observedGeneration", generation) != generation
        or obj.condition("Reconciling").get("status") == "True"
        or obj.condition("Ready").get("status") in ("False", "Unknown")
    )
