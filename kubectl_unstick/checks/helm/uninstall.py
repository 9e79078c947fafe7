"""Finishes an uninstall: only what the release owns, and the records last."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks.helm import hooks, manifests, removal
from kubectl_unstick.checks.helm.release import UNINSTALLING, Release, owns
from kubectl_unstick.cluster.view import side_by_side
from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, Offer, Plan, State
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.text import count, some
from kubectl_unstick.model.writes import Change, Delete


async def plan(context: CheckContext, release: Release) -> Plan:
    owned, notes = await _owned(context, release)
    every_hook = await hooks.hooks_of(context, release.latest)
    pending = [
        hook
        for hook in every_hook
        if "post-delete" in hook.events or ("pre-delete" in hook.events and not hook.succeeded)
    ]
    stopped = [hook for hook in pending if hook.is_work]
    children = [
        finding for hook in stopped for finding in await hooks.describe(context, hook, delete=True)
    ]
    children += await removal.remove(context, owned)
    left = [hook.title for hook in every_hook if hook.live and hook not in stopped]
    notes += (
        [f"Hook objects remain, as they do after helm uninstall: {some(left, 50)}"] if left else []
    )
    steps = [
        step.after("its objects have gone" if children else "") for step in _drop_records(release)
    ]
    if children and release.latest.status != UNINSTALLING:
        consequence = "any later run carries the uninstall on"
        steps.append(
            release.latest.marking(
                Action.MARK_UNINSTALLING, UNINSTALLING, consequence, context.commands
            )
        )
    if release.managed_by_flux or any(hook.running for hook in every_hook):
        steps = [replace(step, risks=frozenset({Risk.LIVE_CONTROLLER})) for step in steps]
    detail = f"{count(len(owned), 'object')} of it left" + (
        "; Flux manages it" if release.managed_by_flux else ""
    )
    finding = replace(
        release.finding(Cause.HELM_UNINSTALLING, detail), children=children, steps=steps
    )
    if release.latest.status == UNINSTALLING and not context.progress.applied:
        finding = replace(finding, offer=Offer("to cancel the uninstall instead", "--rescue"))
    if pending:
        detail = (
            f"we cannot run {some([hook.title for hook in pending])},"
            " which may be a deliberate guard"
        )
        needs_flag = "" if context.intent.no_hooks else "--no-hooks"
        skipped = Finding(
            release.ref,
            Cause.HELM_DELETE_HOOK,
            State.INFO,
            "a delete hook",
            detail,
            needs_flag=needs_flag,
        )
        return Plan(release.ref, [finding, skipped], notes=notes)
    return Plan(release.ref, [finding], notes=notes)


def plan_forgetting(release: Release) -> Plan:
    consequence = "its objects stay, with no Helm record"
    steps = [
        replace(step, consequence=consequence, risks=frozenset({Risk.ORPHANS}))
        for step in _drop_records(release)
    ]
    return Plan(
        release.ref,
        [replace(release.finding(Cause.HELM_RECORDS, "--forget drops its records"), steps=steps)],
    )


def _drop_records(release: Release) -> list[Step]:
    """The newest goes last, or an older revision would speak for the release."""
    steps = []
    for record in release.records:
        write = Delete(guards=(Change.guard(record.obj, "data"),))
        step = step_on(
            record.obj, Action.DELETE_RECORD, "delete the record", write, "its history goes"
        )
        steps.append(replace(step, rank=int(record is release.latest)))
    return steps


async def _owned(context: CheckContext, release: Release) -> tuple[list[Object], list[str]]:
    """What is to be deleted, and notes on what is not."""
    entries = [
        entry
        for record in filter(None, (release.latest, release.deployed))
        for entry in await manifests.entries(context.view, record, record.payload.get("manifest"))
    ]
    keep = {entry.ref for entry in entries if entry.keep}
    refs = dict.fromkeys(entry.ref for entry in entries if entry.ref)
    live = [obj for obj in await side_by_side(map(context.view.get, refs)) if obj]
    ours = [obj for obj in live if owns(release.ref, obj)]
    kept = [obj for obj in ours if obj.ref.by_name in keep or manifests.says_keep(obj.annotations)]
    remarks = {
        f"Kept by {manifests.KEEP_POLICY}": [str(obj.ref) for obj in kept],
        "Left alone, because the release does not own them": [
            str(obj.ref) for obj in live if obj not in ours
        ],
        "Skipped, because their kind no longer exists": sorted(
            {each.title for each in entries if not each.ref}
        ),
    }
    notes = [f"{remark}: {some(names, 50)}" for remark, names in remarks.items() if names]
    return [obj for obj in ours if obj not in kept], notes
