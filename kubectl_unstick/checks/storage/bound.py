"""A Bound claim that a pod cannot mount, or that got another volume than we meant it to get."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube import owners, storage
from kubectl_unstick.kube.binding import Pin, lost_pin
from kubectl_unstick.kube.events import warnings
from kubectl_unstick.kube.nodes import Health, node_named
from kubectl_unstick.kube.pods import is_finished, scheduler_says, unwell_pods, unwell_since
from kubectl_unstick.kube.storage import volume_ref
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, Offer, State, settled
from kubectl_unstick.model.kinds import DEPLOYMENT
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.text import Advice, compact
from kubectl_unstick.model.waits import WaitFor

_SHARED = {"ReadWriteMany", "ReadOnlyMany"}
_RECREATE = compact({"spec": {"strategy": {"type": "Recreate", "rollingUpdate": None}}})


async def explain_holders(context: CheckContext, claim: Object) -> list[Finding]:
    volume = await storage.volume_of(context.view, claim) if claim.phase == "Bound" else None
    if not volume:
        return []
    waiting = (await unwell_pods(context.view, claim.namespace)).waiting_for(claim.ref)
    pin = await lost_pin(context.view, volume)
    # An autoscaler leaves a zone empty until a pod wants it.
    if pin and (waiting or pin.is_node):
        return [pinned(context, claim, volume, pin, waiting)]
    if not waiting:
        return []
    pod = min(waiting, key=unwell_since)
    findings = []
    if "ReadWriteOncePod" in claim.get("spec.accessModes", []):
        users = [each for each in await _users(context, claim) if each.uid != pod.uid]
        findings += await _held_by_pod(context, claim, pod, users[0]) if users else []
    for attachment in [] if findings else await storage.attachments_of(context.view, volume) or []:
        findings += await _attachment(context, claim, volume, attachment, waiting)
    return [replace(finding, goal="its disk is free") for finding in findings]


async def _attachment(
    context: CheckContext, claim: Object, volume: Object, attachment: Object, waiting: list[Object]
) -> list[Finding]:
    there = attachment.get("spec.nodeName")
    away = [pod for pod in waiting if pod.get("spec.nodeName") != there]
    if len(away) < len(waiting) and storage.driver_errors(attachment):
        return await context.follow(attachment)
    if not away or _SHARED & set(volume.get("spec.accessModes", [])):
        return []
    pod = min(away, key=unwell_since)
    holders = [each for each in await _users(context, claim) if each.get("spec.nodeName") == there]
    holder = min(holders, key=lambda each: each.deleting, default=None)
    if holder and not holder.deleting:
        # A pod without a node may yet be put beside the holder.
        return await _held_by_pod(context, claim, pod, holder) if pod.get("spec.nodeName") else []
    detail = f"its disk is still attached to node {there}"
    link = Finding(claim.ref, Cause.NOT_READY, State.WAITING, str(attachment.ref), detail)
    if (
        attachment.deleting
        and context.is_young(attachment.deleted_at)
        and not context.earlier.applied
    ):
        return [link]
    children = await context.follow(attachment)
    if holder and not (children or context.is_young(holder.deleted_at)):
        children = await context.follow_deletion(holder)
    if children:
        since = min((each.since for each in children if each.since), default=None)
        return [replace(link, cause=Cause.VOLUME_USER, since=since, children=children)]
    wait = context.wait_for(WaitFor.UNMOUNT, unwell_since(pod))
    if holder or wait:
        return [link.unless(wait)]
    return [
        replace(
            link,
            cause=Cause.VOLUME_ATTACHED,
            state=State.BLOCKED,
            detail=f"{detail}, where we see no pod that uses it",
            since=unwell_since(pod),
            evidence=await warnings(context.view, pod),
            advice=[f"read the kubelet's log on {there}, which has to unmount it"],
        )
    ]


async def _users(context: CheckContext, claim: Object) -> list[Object]:
    return [
        pod for pod in await storage.users_of(context.view, claim.ref) or [] if not is_finished(pod)
    ]


async def _held_by_pod(
    context: CheckContext, claim: Object, pod: Object, holder: Object
) -> list[Finding]:
    if holder.deleting:
        return [] if context.is_young(holder.deleted_at) else await context.follow_deletion(holder)
    node = await node_named(context.view, holder.get("spec.nodeName"))
    finding = Finding(
        claim.ref,
        Cause.MULTI_ATTACH,
        State.BLOCKED,
        str(holder.ref),
        f"{holder.ref} holds the disk on node {node.ref.name}, so {pod.ref} cannot have it",
        unwell_since(pod),
        await warnings(context.view, pod),
    )
    if node.down or node.health is Health.MISSING:
        delete = context.commands.kubectl("delete", *holder.ref.words, "--wait=false")
        advice = [Advice("if that machine is off, delete the pod and run this again", delete)]
        cause = Cause.NODE_DOWN if node.down else Cause.NODE_MISSING
        detail = f"{node}, and {holder.ref} holds the disk there"
        return [replace(finding, cause=cause, held_by=str(node.ref), detail=detail, advice=advice)]
    return [replace(finding, advice=await _ways_to_share(context, pod, holder))]


async def _ways_to_share(context: CheckContext, pod: Object, holder: Object) -> list[str]:
    theirs = {each.uid for each in await owners.ancestors(context.view, holder)}
    above = await owners.ancestors(context.view, pod)
    shared = next((each for each in above if each.kind == DEPLOYMENT and each.uid in theirs), None)
    if shared is None:
        return [f"stop {holder.ref}, or give each pod a claim of its own"]
    advice: list[str] = []
    if pod.controller != holder.controller:
        patch = context.commands.kubectl("patch", *shared.ref.words, "-p", _RECREATE)
        advice.append(
            Advice("use strategy: Recreate, which stops the old pod before the new", patch)
        )
    if shared.get("spec.replicas", 1) > 1 or not advice:
        advice.append(
            f"replicas cannot share this disk: run one of {shared.ref}, or use a StatefulSet"
        )
    return advice


def pinned(
    context: CheckContext, claim: Object, volume: Object, pin: Pin, waiting: Sequence[Object]
) -> Finding:
    """`waiting` are the pods that cannot start without it."""
    if pin.is_node:
        detail = f"{volume.ref} is pinned to {pin}, which does not exist"
        advice = [f"to keep the data, bring {pin} back under the same name"]
    else:
        detail = f"{volume.ref} is pinned to {pin}, and no node is there"
        advice = [f"add a node with {pin}, or copy the disk to where your nodes are"]
    offer = None
    if pin.is_node and claim.phase == "Bound":
        offer = Offer("to give the data up, and start afresh with an empty disk", "--remove")
        remove = context.commands.unstick(*claim.ref.words, "--remove")
        advice.append(Advice(offer.purpose, remove))
    return Finding(
        claim.ref,
        Cause.VOLUME_PINNED,
        State.BLOCKED,
        str(pin),
        detail,
        min(map(unwell_since, waiting), default=None),
        [line for pod in waiting[:3] for line in scheduler_says(pod)],
        advice,
        offer=offer,
    )


async def explain_binding(context: CheckContext, claim: Object) -> list[Finding]:
    if claim.phase != "Bound" or not context.is_target:
        return []
    bound = volume_ref(claim)
    for step in context.earlier.of(Action.SET_CLAIM_REF):
        if step.ref.by_name != bound:
            detail = f"it was bound to {bound} first; its old data is still on {step.ref}"
            advice = ["scale its workload down, delete the claim, and create it again"]
            return [
                Finding(claim.ref, Cause.VOLUME_TAKEN, State.BLOCKED, "", detail, advice=advice)
            ]
    return [settled(claim, f"Bound to {bound}")] if context.earlier else []
