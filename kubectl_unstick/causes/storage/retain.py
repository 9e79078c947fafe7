"""Before any other write, `Retain` on each volume that a plan could release, even indirectly."""

from __future__ import annotations

from dataclasses import dataclass, replace

from kubectl_unstick.causes import owners
from kubectl_unstick.causes.case import Case
from kubectl_unstick.causes.controllers.drivers import Disk
from kubectl_unstick.causes.storage import chain
from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.model import kinds
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Action, Risk, Step, step_on
from kubectl_unstick.model.writes import Change, Edit

CAUSE = "volume-at-risk"
POLICY = ("spec", "persistentVolumeReclaimPolicy")
DELETE_VOLUMES = "--delete-volumes"
_HARMLESS = (
    Action.UNPIN,
    Action.CREATE,
    Action.MARK_FAILED,
    Action.MARK_UNINSTALLING,
    Action.DELETE_RECORD,
    Action.REVERT,
    Action.UNEXEMPT,
)


@dataclass(frozen=True)
class _Reach:
    """What a plan frees, stops or deletes."""

    refs: set[Ref]
    uids: set[str]
    tainted: set[str]
    # The namespaces among its own that are going away.
    ending: set[str]


async def protection(case: Case, plan: Plan) -> list[Finding]:
    reach = await _reach(case, plan)
    volumes = dict.fromkeys(await _volumes(case, reach)) if reach.refs else {}
    findings = []
    for ref in volumes:
        volume = await case.view.try_get(ref)
        if volume and chain.policy(volume) != "Retain":
            findings.append(_retain(case, volume))
        elif volume is None and case.view.was_unread(ref):
            findings.append(unprotected(case, ref, "we may not read its reclaim policy"))
    return findings


def unprotected(case: Case, volume: Ref, why: str) -> Finding:
    consequence = "its data is destroyed once its claim has gone"
    step = Step(
        Action.LET_VOLUME_GO,
        volume,
        "leave it unprotected",
        consequence,
        risks=frozenset({Risk.DATA_LOSS}),
    )
    if case.intent.delete_volumes:
        return Finding(volume, CAUSE, State.INFO, "", why, steps=[step])
    retain = case.commands.kubectl(
        "patch", *volume.words, "-p", '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'
    )
    advice = [f"to keep the data, have an administrator run this again, or first: {retain}"]
    return Finding(
        volume, CAUSE, State.INFO, "", why, advice=advice, steps=[step], needs_flag=DELETE_VOLUMES
    )


def _retain(case: Case, volume: Object) -> Finding:
    claim = chain.claim_ref(volume)
    of_claim = f" of claim {claim.namespace}/{claim.name}" if claim else ""
    detail = f"policy {chain.policy(volume)} would destroy the data{of_claim}"
    # Rebinding a volume is the opposite of letting it go.
    if case.intent.delete_volumes and not case.intent.rescue:
        return unprotected(case, volume.ref, detail)
    step = step_on(
        volume,
        Action.RETAIN,
        "set Retain",
        Edit((Change.of(volume, POLICY, "Retain"),)),
        "its data is kept",
    )
    if volume.deleting and not case.intent.rescue:
        consequence = f"the disk outlives its volume object ({Disk.of(volume)})"
        step = replace(step, consequence=consequence, risks=frozenset({Risk.LEAK}))
    return Finding(volume.ref, CAUSE, State.INFO, "", detail, steps=[step])


async def _reach(case: Case, plan: Plan) -> _Reach:
    steps = [step for step in plan.steps if step.action not in _HARMLESS]
    if not steps:
        return _Reach(set(), set(), set(), set())
    refs = {step.ref for step in steps}
    refs |= {
        each.ref
        for each in plan.chain
        if each.state is not State.INFO and each.ref.kind != kinds.RELEASE
    }
    refs -= {
        ref for ref in refs if ref.kind in (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS)
    }
    names = {ref.scope_name for ref in refs} - {""}
    if any(step.ref.kind == kinds.API_SERVICE for step in steps):
        # Every Terminating namespace waits for it.
        names |= {
            each.name
            for each in await case.view.objects(kinds.NAMESPACE, whole=False)
            if each.deleting
        }
    ending = {name for name in names if await case.is_ending(name)}
    ending |= {
        step.ref.name
        for step in steps
        if step.ref.kind == kinds.NAMESPACE and step.action is Action.DELETE
    }
    tainted = {step.ref.name for step in steps if step.action is Action.TAINT}
    return _Reach(refs, {ref.uid for ref in refs} - {""}, tainted, ending)


async def _volumes(case: Case, reach: _Reach) -> list[Ref]:
    found = [ref.by_name for ref in reach.refs if ref.kind == kinds.VOLUME]
    for ref in reach.refs:
        attachment = await case.view.try_get(ref) if ref.kind == kinds.ATTACHMENT else None
        volume = await chain.volume_of(case.view, attachment) if attachment else None
        # A provisioner deletes a Released disk as soon as it has detached.
        if volume and volume.phase != "Bound":
            found.append(volume.ref.by_name)
    storage = (kinds.NAMESPACE, kinds.VOLUME, kinds.ATTACHMENT, kinds.API_SERVICE)
    anywhere = any(not ref.kind.namespaced and ref.kind not in storage for ref in reach.refs)
    scopes = {""} if anywhere else ({ref.namespace for ref in reach.refs} | reach.ending) - {""}
    for scope in sorted(scopes):
        found += await _volumes_in(case, reach, scope)
    return sorted(found, key=lambda ref: ref.name)


async def _volumes_in(case: Case, reach: _Reach, scope: str) -> list[Ref]:
    try:
        claims = await case.view.objects(kinds.CLAIM, scope)
    except ApiError as error:
        if not error.forbidden:
            raise
        case.view.note_unread(kinds.CLAIM.resource, scope, error)
        volumes = await case.view.try_list(kinds.VOLUME) or []
        return [
            volume.ref.by_name
            for volume in volumes
            if (claim := chain.claim_ref(volume))
            and (claim.namespace in reach.ending or claim in reach.refs)
        ]
    return [
        ref
        for claim in claims
        if (ref := chain.volume_ref(claim)) and await _may_go(case, reach, claim)
    ]


async def _may_go(case: Case, reach: _Reach, claim: Object) -> bool:
    if claim.namespace in reach.ending or await _is_reached(case, reach, claim):
        return True
    for pod in await chain.users_of(case.view, claim.ref) or []:
        evicted = pod.get("spec.nodeName") in reach.tainted
        if evicted or await _is_reached(case, reach, pod):
            above = await owners.ancestors(case.view, pod)
            when_scaled = (
                each.get("spec.persistentVolumeClaimRetentionPolicy.whenScaled") for each in above
            )
            owned = pod.uid in (reference["uid"] for reference in claim.owners)
            if (
                claim.deleting
                or owned
                or "Delete" in when_scaled
                or await case.is_ending(claim.namespace)
            ):
                return True
    return False


async def _is_reached(case: Case, reach: _Reach, obj: Object) -> bool:
    line = [obj, *await owners.ancestors(case.view, obj)]
    return any(
        each.uid in reach.uids or any(o["uid"] in reach.uids for o in each.owners) for each in line
    )
