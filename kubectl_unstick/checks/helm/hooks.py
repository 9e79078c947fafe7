"""A release's hooks: which still run, which have failed, and which are in the way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from kubectl_unstick.checks.helm import awaited, flux, manifests
from kubectl_unstick.checks.helm.records import Record, UnreadableRecordError
from kubectl_unstick.checks.helm.releases import Release
from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.events import warnings
from kubectl_unstick.kube.pods import is_finished, pods_selected
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import CLAIM, CRD, JOB, NAMESPACE, POD, SECRET, VOLUME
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
            pods = await _pods_of(context.view, live) if live else []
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


async def of_deploys(context: CheckContext, record: Record) -> list[Hook]:
    """What cannot be read is noted in the view."""
    try:
        return [hook for hook in await hooks_of(context, record) if hook.deploys]
    except (UnstickError, UnreadableRecordError) as error:
        context.view.note_unread(str(record.obj.ref), record.obj.namespace, error)
        return []


async def troubles(context: CheckContext, record: Record) -> list[Finding]:
    """Those of the hooks that an install, an upgrade or a rollback has not got past."""
    due = [hook for hook in await of_deploys(context, record) if hook.phase != "Succeeded"]
    return [each for hook in due for each in await trouble_of(context, hook)]


async def trouble_of(context: CheckContext, hook: Hook) -> list[Finding]:
    """Why its Job or pod has not ended, or has failed."""
    if hook.live is None or hook.live.deleting or not (hook.unfinished or hook.failure):
        return []
    again = ["mend the cause; the next helm runs the hook again"]
    found = await awaited.not_ready(context, hook.live)
    return [replace(each, advice=again) if each.cause is Cause.FAILED else each for each in found]


def describe(hook: Hook, trouble: Sequence[Finding], holders: Sequence[Finding] | None) -> Finding:
    """With `holders`, which are what will hold its deletion, it is to be deleted."""
    assert hook.live
    ended = f"has failed: {hook.failure}" if hook.failure else "is left over"
    state = "is running" if hook.running else "has not finished" if hook.unfinished else ended
    # Its own row would only say the same again.
    below = [
        each
        for top in awaited.giving_way(trouble)
        for each in (top.children if top.cause in (Cause.NOT_READY, Cause.FAILED) else [top])
    ]
    finding = Finding(
        hook.live.ref,
        Cause.HELM_HOOK,
        State.INFO,
        "",
        f"{', '.join(sorted(hook.events))} hook; it {state}",
        hook.live.created_at,
        children=[*below, *(holders or ())],
    )
    if holders is None:
        return finding
    if hook.live.deleting:
        return replace(finding, state=State.WAITING)
    risks = [Risk.IN_USE] if hook.unfinished else []
    consequence = (
        "it stops halfway" if hook.unfinished else "helm creates it again when it needs it"
    )
    step = step_on(hook.live, Action.DELETE, "delete the hook", Delete(), consequence, risks)
    return replace(finding, state=State.FIXABLE, steps=[step])


async def explain_failure(context: CheckContext, release: Release, hook: Hook) -> Finding:
    """Some hooks refuse on purpose, and say why only in their log."""
    advice: list[str]
    commands, advice = context.commands, []
    # A Job that never got a pod, or whose pods have gone, has no log.
    if hook.live and await _pods_of(context.view, hook.live):
        log = commands.kubectl("logs", *hook.live.ref.words, "--all-containers")
        advice.append(Advice("read why in its log", log))
    if hook.live and hook.blocks_retry:
        delete = commands.kubectl("delete", *hook.live.ref.words)
        advice.append(Advice("delete it before you retry, because helm cannot replace it", delete))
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


async def _pods_of(view: View, hook: Object) -> list[Object]:
    selector = hook.get("spec.selector") if hook.kind == JOB else None
    pods = await pods_selected(view, hook.namespace, selector) if selector else []
    return [hook] if hook.kind == POD else pods or []
