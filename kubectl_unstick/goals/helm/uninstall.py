"""Finishes an uninstall: only what the release owns and does not keep, and the records last."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from kubectl_unstick.checks.helm import flux, hooks, manifests
from kubectl_unstick.checks.helm.hooks import Hook
from kubectl_unstick.checks.helm.releases import UNINSTALLED, UNINSTALLING, Release, owns
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import required
from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.actions import Action, Effect
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, Offer, Plan, State, walk
from kubectl_unstick.model.kinds import CLAIM
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.text import Advice, count, some
from kubectl_unstick.model.writes import Change, Delete
from kubectl_unstick.safety.fallout.cascade import fallout_of

# Kinds that are not listed go last, as they do in Helm.
_ORDER = (
    *("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "APIService", "Ingress"),
    *("IngressClass", "Service", "CronJob", "Job", "StatefulSet", "HorizontalPodAutoscaler"),
    *("Deployment", "ReplicaSet", "ReplicationController", "Pod", "DaemonSet"),
    *("RoleBinding", "Role"),
    *("ClusterRoleBinding", "ClusterRole", "CustomResourceDefinition", "PersistentVolumeClaim"),
    *("PersistentVolume", "StorageClass", "ConfigMap", "Secret", "ServiceAccount"),
    *("PodDisruptionBudget", "PodSecurityPolicy", "LimitRange", "ResourceQuota", "NetworkPolicy"),
    *("Namespace", "PriorityClass"),
)


async def plan(context: CheckContext, release: Release) -> Plan:
    # After `helm uninstall --keep-history`, only the records are left to delete.
    finished = release.latest.status == UNINSTALLED
    every_hook = [] if finished else await hooks.hooks_of(context, release.latest)
    owned, notes = ([], []) if finished else await _owned(context, release, every_hook)
    pending = _still_to_run(every_hook)
    stopped = [hook for hook in pending if hook.is_work and not hook.keep]
    children = [
        hooks.describe(
            hook, await hooks.trouble_of(context, hook), await context.follow_deletion(hook.live)
        )
        for hook in stopped
        if hook.live
    ]
    children += await remove(context, owned)
    left = [hook.title for hook in every_hook if hook.live and hook not in stopped]
    notes += (
        [f"Hook objects remain, as they do after helm uninstall: {some(left, 50)}"] if left else []
    )
    steps = _finish(context, release, objects_left=bool(children))
    managed = await flux.managing(context.view, release)
    if managed or any(hook.running for hook in every_hook):
        steps = [replace(step, risks=frozenset({Risk.LIVE_CONTROLLER})) for step in steps]
    detail = f"{count(len(owned), 'object')} of it left"
    if managed:
        detail += "; Flux manages it"
        then = "While its HelmRelease exists, Flux will install it again"
        notes += managed.advice(context.commands, then)
    finding = replace(
        release.finding(Cause.HELM_UNINSTALLING, detail), children=children, steps=steps
    )
    if release.latest.status == UNINSTALLING and not context.earlier.applied:
        finding = replace(finding, offer=Offer("to cancel the uninstall instead", "--rescue"))
    failures = await _failures(context, release, pending)
    return Plan(
        release.ref, [*failures, finding, *_skipped(context, release, pending)], notes=notes
    )


async def plan_nothing_to_repair(context: CheckContext, release: Release) -> Plan:
    """`--repair` neither finishes an uninstall nor cancels it."""
    pending = _still_to_run(await hooks.hooks_of(context, release.latest))
    words = release.ref.words
    finding = replace(
        release.finding(Cause.HELM_UNINSTALLING, "it is being uninstalled, which is no repair"),
        state=State.BLOCKED,
        advice=[
            Advice("to finish the uninstall", context.commands.unstick(*words)),
            Advice("to cancel it", context.commands.unstick(*words, "--rescue")),
        ],
    )
    return Plan(release.ref, [*await _failures(context, release, pending), finding])


def _still_to_run(every_hook: list[Hook]) -> list[Hook]:
    return [
        hook
        for hook in every_hook
        if "post-delete" in hook.events
        or ("pre-delete" in hook.events and hook.phase != "Succeeded")
    ]


async def _failures(context: CheckContext, release: Release, pending: list[Hook]) -> list[Finding]:
    failed = [hook for hook in pending if hook.failure and release.latest.status == UNINSTALLING]
    return [await hooks.explain_failure(context, release, hook) for hook in failed]


def _skipped(context: CheckContext, release: Release, pending: list[Hook]) -> list[Finding]:
    if not pending:
        return []
    titles = some([hook.title for hook in pending])
    return [
        Finding(
            release.ref,
            Cause.HELM_DELETE_HOOK,
            State.INFO,
            "a delete hook",
            f"we cannot run {titles}, which may be a deliberate guard",
            advice=[] if context.intent.no_hooks else ["to go on without it, add --no-hooks"],
            needs_flag="" if context.intent.no_hooks else "--no-hooks",
        )
    ]


def _finish(context: CheckContext, release: Release, *, objects_left: bool) -> list[Step]:
    if not objects_left:
        return _drop_records(release)
    steps = [step.after("its objects have gone") for step in _drop_records(release)]
    if release.latest.status == UNINSTALLING:
        return steps
    consequence = "any later run carries the uninstall on"
    action = Action.MARK_UNINSTALLING
    return [*steps, release.latest.marking(action, UNINSTALLING, consequence, context.commands)]


async def plan_forgetting(context: CheckContext, release: Release) -> Plan:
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
        write = Delete(guards=(Change.guard(record.obj, "data"),) if record.obj.whole else ())
        step = step_on(
            record.obj, Action.DELETE_RECORD, "delete the record", write, "its history goes"
        )
        steps.append(replace(step, rank=int(record is release.latest)))
    return steps


async def _owned(
    context: CheckContext, release: Release, every_hook: list[Hook]
) -> tuple[list[Object], list[str]]:
    """What is to be deleted, and notes on what is not."""
    entries = [
        entry
        for record in filter(None, (release.latest, release.deployed))
        for entry in await manifests.entries(context.view, record)
    ]
    keep = {entry.ref for entry in entries if entry.keep}
    refs = dict.fromkeys(entry.ref for entry in entries if entry.ref)
    live = [obj for obj in map(required, await side_by_side(map(context.view.get, refs))) if obj]
    ours = [obj for obj in live if owns(release.owner, obj)]
    others = [obj for obj in live if not owns(release.owner, obj)]
    kept = [
        obj for obj in ours if obj.ref.by_name in keep or manifests.KEEP_POLICY in obj.annotations
    ]
    remarks = {
        f"Kept by {manifests.KEEP_POLICY}": [str(obj.ref) for obj in kept],
        "Left alone, because the release does not own them": [str(obj.ref) for obj in others],
        "Skipped, because their kind no longer exists": sorted(
            {each.title for each in entries if not each.ref}
        ),
    }
    notes = [f"{remark}: {some(names, 50)}" for remark, names in remarks.items() if names]
    staying = {*kept, *others, *(hook.live for hook in every_hook if hook.live and hook.keep)}
    owned = [obj for obj in ours if obj not in staying]
    owned, spared = await spare(context, release.ref, owned, staying)
    return owned, notes + spared


async def remove(context: CheckContext, objects: list[Object]) -> list[Finding]:
    context = replace(context, planned_deletions=frozenset(obj.uid for obj in objects))
    findings = []
    for obj in sorted(objects, key=_rank):
        holders = await context.follow_deletion(obj)
        is_held = obj.deleting and holders
        findings += holders if is_held else [replace(deletion_of(obj), children=holders)]
    return findings


def deletion_of(obj: Object) -> Finding:
    state, steps = (State.WAITING, []) if obj.deleting else (State.FIXABLE, [_deletion(obj)])
    return Finding(obj.ref, Cause.HELM_OBJECT, state, "", "the release owns it", steps=steps)


def _rank(obj: Object) -> int:
    return _ORDER.index(obj.kind.name) if obj.kind.name in _ORDER else len(_ORDER)


def _deletion(obj: Object) -> Step:
    write = Delete(guards=(Change.guard(obj, "metadata", "annotations"),))
    return replace(step_on(obj, Action.DELETE, "delete", write), rank=_rank(obj))


async def spare(
    context: CheckContext, release: Ref, owned: list[Object], kept: Iterable[Object]
) -> tuple[list[Object], list[str]]:
    """Those of `owned` that may be deleted, and a note on each of the others."""
    safe, notes = {obj.uid for obj in kept if not obj.deleting}, []
    while victims := await _victims(context, release, owned, safe):
        notes += [
            f"Left {ref}, because deleting it would harm {victim.described}, which helm keeps"
            for ref, victim in victims.items()
        ]
        safe |= {obj.uid for obj in owned if obj.ref in victims and not obj.deleting}
        owned = [obj for obj in owned if obj.ref not in victims]
    return owned, notes


async def _victims(
    context: CheckContext, release: Ref, going: list[Object], safe: set[str]
) -> dict[Ref, Ref]:
    """For each object whose deletion would cost one that is to stay, that one."""
    # Only a trial, so the real plan must still be able to tell of these objects.
    trial = replace(
        context, walk=context.walk.afresh(), planned_deletions=frozenset(o.uid for o in going)
    )
    fallout = await fallout_of(trial, Plan(release, [deletion_of(obj) for obj in going]))
    refs = {obj.ref for obj in going}
    lost = (ref for ref in fallout.deleted if ref.uid in safe and ref not in fallout.assumed)
    victims = {fallout.causes(ref)[-1]: ref for ref in lost}
    victims = {ref: victim for ref, victim in victims.items() if ref in refs}
    doomed = {ref.uid for ref in (*fallout.deleted, *refs)}
    for obj in going:
        for _, holder in walk(await trial.follow_deletion(obj)):
            for step in holder.steps:
                if step.action.effect in (Effect.DELETES, Effect.STOPS_PODS) and (
                    step.ref.uid in safe or (step.ref.uid not in doomed and _is_harm(obj, step))
                ):
                    victims.setdefault(obj.ref, step.ref)
    return victims


def _is_harm(freed: Object, step: Step) -> bool:
    """To somebody else's object. Once a deletion hangs on their pod, `in-use` may stop the pod."""
    in_use = Risk.IN_USE in step.risks and bool(step.ref.namespace)
    return in_use and (step.ref.kind == CLAIM or not freed.deleting)
