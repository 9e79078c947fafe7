"""A Pending claim that binds only once the scheduler has placed a pod that uses it."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks.storage.pinned import pinned
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.affinity import lost_pin
from kubectl_unstick.kube.pods import scheduler_says, unwell_since
from kubectl_unstick.kube.unwell import unwell_pods
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.objects import Object


async def explain(
    context: CheckContext, claim: Object, fitting: list[Object], mismatch: Finding | None
) -> Finding | None:
    """None if it only waits for a pod. The last two are for a class that provisions nothing."""
    waiting = (await unwell_pods(context.view, claim.namespace)).waiting_for(claim.ref)
    placed = [pod for pod in waiting if pod.get("spec.nodeName")]
    if placed:
        return _already_placed(context, claim, placed[0])
    # After we unpin it, the pod's condition tells of the time before.
    if not waiting or context.progress.did(Action.UNPIN):
        return None
    pod = min(waiting, key=unwell_since)
    since, said = unwell_since(pod), scheduler_says(pod)
    if mismatch:
        return replace(mismatch, since=since, evidence=[*mismatch.evidence, *said])
    pins = [await lost_pin(context.view, volume) for volume in fitting]
    if pins and pins[0] and all(pins):
        return pinned(context, claim, fitting[0], pins[0], waiting)
    # A pod that is explained has the scheduler's words already.
    if not (said and context.is_target):
        return None
    detail = f"it binds once {pod.ref} has a node, and no node fits that pod"
    return Finding(claim.ref, Cause.UNSCHEDULABLE, State.BLOCKED, str(pod.ref), detail, since, said)


def _already_placed(context: CheckContext, claim: Object, pod: Object) -> Finding:
    delete = context.commands.kubectl("delete", *pod.ref.words)
    return Finding(
        claim.ref,
        Cause.CONSUMER_ALREADY_PLACED,
        State.BLOCKED,
        str(pod.ref),
        f"{pod.ref} already has a node, so the scheduler will never choose one for the claim",
        claim.created_at,
        advice=[f"recreate the pod, with a nodeSelector in place of any nodeName: {delete}"],
    )
