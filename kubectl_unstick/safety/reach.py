"""Which volumes a plan could release, however indirectly."""

from __future__ import annotations

from typing import NamedTuple

from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.view import side_by_side
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube import owners, storage
from kubectl_unstick.model import kinds
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.findings import Plan, State
from kubectl_unstick.model.kinds import WEBHOOK_CONFIGURATIONS
from kubectl_unstick.model.objects import Object, Ref

_HARMLESS = (
    *(Action.UNPIN, Action.CREATE, Action.REVERT, Action.UNEXEMPT),
    *(Action.MARK_FAILED, Action.MARK_UNINSTALLING, Action.DELETE_RECORD),
)
# Any other object without a namespace may own claims, or their namespaces, anywhere.
_OWN_NO_CLAIMS = (kinds.NAMESPACE, kinds.VOLUME, kinds.ATTACHMENT, kinds.API_SERVICE)
_WHEN_SCALED = "spec.persistentVolumeClaimRetentionPolicy.whenScaled"


class _Reach(NamedTuple):
    """What a plan frees, stops or deletes."""

    refs: set[Ref]
    uids: set[str]
    # The namespaces of those, where they are going away.
    ending: set[str]
    scales_down: bool


async def volumes_at_risk(context: CheckContext, plan: Plan) -> list[Ref]:
    if all(step.action in _HARMLESS for step in plan.steps):
        return []
    refs = await _touched(context, plan)
    # A Terminating namespace deletes its claims only once its pods have gone.
    with_pods = {ref.namespace for ref in refs if ref.kind == kinds.POD}
    ending = {
        name
        for name in {ref.scope_name for ref in refs} - {""}
        if await context.is_ending(name, if_unread=name in with_pods)
    }
    ending |= {ref.name for ref in refs if ref.kind == kinds.NAMESPACE}
    scales_down = any(step.action is Action.SCALE_DOWN for step in plan.steps)
    reach = _Reach(refs, {ref.uid for ref in refs} - {""}, ending, scales_down)
    found = {ref.by_name for ref in refs if ref.kind == kinds.VOLUME}
    for ref in refs:
        attachment = await context.view.try_get(ref) if ref.kind == kinds.ATTACHMENT else None
        volume = await storage.volume_of(context.view, attachment) if attachment else None
        # A provisioner deletes a Released disk as soon as it has detached.
        if volume and volume.phase != "Bound":
            found.add(volume.ref.by_name)
    anywhere = any(not ref.kind.namespaced and ref.kind not in _OWN_NO_CLAIMS for ref in refs)
    for scope in {""} if anywhere else {ref.scope_name for ref in refs} - {""}:
        found.update(await _volumes_in(context, reach, scope))
    return sorted(found, key=lambda ref: ref.name)


async def _touched(context: CheckContext, plan: Plan) -> set[Ref]:
    refs = {step.ref for step in plan.steps if step.action not in _HARMLESS}
    refs |= {finding.ref for finding in plan.chain if finding.state is not State.INFO}
    refs = {ref for ref in refs if ref.kind not in (kinds.RELEASE, *WEBHOOK_CONFIGURATIONS)}
    if any(step.ref.kind == kinds.API_SERVICE and step.ref in refs for step in plan.steps):
        # Every Terminating namespace waits for it.
        namespaces = await context.view.objects(kinds.NAMESPACE, whole=False)
        refs |= {namespace.ref for namespace in namespaces if namespace.deleting}
    if nodes := {ref.name for ref in refs if ref.kind == kinds.NODE}:
        # A node that goes, or is out of service, takes its pods with it.
        pods = await context.view.try_pick(
            kinds.POD, lambda pod: pod.ref if pod.get("spec.nodeName") in nodes else None
        )
        if pods is None:
            why = context.view.unread[kinds.POD.resource, ""].reason
            raise UnstickError(f"cannot tell which volumes the node's pods hold: {why}")
        refs.update(pods)
    return refs


async def _volumes_in(context: CheckContext, reach: _Reach, scope: str) -> list[Ref]:
    try:
        claims = await context.view.objects(kinds.CLAIM, scope)
    except ApiError as error:
        if not error.forbidden:
            raise
        context.view.note_unread(kinds.CLAIM.resource, scope, error)
        return await _without_claims(context, reach, scope)
    bound = ((claim, storage.volume_ref(claim)) for claim in claims)
    return [volume for claim, volume in bound if volume and await _may_go(context, reach, claim)]


async def _without_claims(context: CheckContext, reach: _Reach, scope: str) -> list[Ref]:
    """For a user who may not list claims. With volumes unread too, a claim stands for its own."""
    freed = [ref for ref in reach.refs if ref.kind == kinds.POD and scope in ("", ref.namespace)]
    mounted = {
        Ref(kinds.CLAIM, pod.namespace, name)
        for pod in filter(None, await side_by_side(map(context.view.try_get, freed)))
        for name in storage.claim_names(pod)
    }
    volumes = await context.view.try_list(kinds.VOLUME)
    if volumes is None:
        return [claim for claim in mounted if claim.namespace in reach.ending]
    return [
        volume.ref.by_name
        for volume in volumes
        if (claim := storage.claim_ref(volume))
        and (claim.namespace in reach.ending or claim in reach.refs or claim.by_name in mounted)
    ]


async def _may_go(context: CheckContext, reach: _Reach, claim: Object) -> bool:
    if claim.namespace in reach.ending or await _is_reached(context, reach, claim):
        return True
    namespace = await context.view.try_get(Ref(kinds.NAMESPACE, "", claim.namespace))
    if namespace and namespace.owners and await _is_reached(context, reach, namespace):
        return True
    if not (claim.deleting or claim.owners or reach.scales_down):
        return False
    users = await storage.users_of(context.view, claim.ref)
    if users is None:
        ephemeral = any(reference["kind"] == kinds.POD.name for reference in claim.owners)
        return claim.deleting or ephemeral or reach.scales_down
    for pod in users:
        if await _is_reached(context, reach, pod) and await _goes_with(context, claim, pod):
            return True
    return False


async def _goes_with(context: CheckContext, claim: Object, pod: Object) -> bool:
    if claim.deleting or any(reference["uid"] == pod.uid for reference in claim.owners):
        return True
    above = await owners.ancestors(context.view, pod)
    return any(owner.get(_WHEN_SCALED) == "Delete" for owner in above)


async def _is_reached(context: CheckContext, reach: _Reach, obj: Object) -> bool:
    line = [obj, *await owners.ancestors(context.view, obj)]
    above = {reference["uid"] for link in line for reference in link.owners}
    return not reach.uids.isdisjoint({obj.uid, *above})
