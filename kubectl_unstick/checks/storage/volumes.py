"""A volume that is Terminating, Released or Failed, and the chain from a volume to its nodes."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks import finalizers
from kubectl_unstick.cluster.view import required
from kubectl_unstick.context import CheckContext, until_deleted
from kubectl_unstick.controllers.catalogue import ATTACHER
from kubectl_unstick.controllers.verdict import ControllerState, driver_controller
from kubectl_unstick.kube.binding import mismatches
from kubectl_unstick.kube.events import events_of, warnings
from kubectl_unstick.kube.nodes import node_named
from kubectl_unstick.kube.owners import PROTECTIONS, foreign_finalizers
from kubectl_unstick.kube.storage import (
    UNCLAIMED,
    Disk,
    attachments_of,
    claim_ref,
    driver_errors,
    policy,
)
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.findings import Finding, State, Unread, held_by_finalizer, settled
from kubectl_unstick.model.kinds import CLAIM, VOLUME
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.text import Advice, count, excerpt
from kubectl_unstick.model.times import parse_time
from kubectl_unstick.model.writes import Change, Delete, Edit

PROTECTION = PROTECTIONS[VOLUME]
# A provisioner that fails tries again within 5 minutes.
_RECENT = 20 * 60


async def explain_deletion(context: CheckContext, volume: Object) -> list[Finding]:
    findings, waits_for = [], ""
    if PROTECTION in volume.finalizers and (volume.deleting or volume.phase == "Bound"):
        findings.append(await _protection(context, volume))
    if volume.phase == "Bound":
        waits_for = "its claim has gone"
    if any(name.startswith(ATTACHER) for name in volume.finalizers):
        attached = await _attachments(context, volume)
        findings += attached
        # Without its volume, an attachment can never detach.
        waits_for = waits_for or ("its attachments have gone" if attached else "")
    return findings + await finalizers.explain(
        context, volume, foreign_finalizers(volume), waits_for
    )


async def _protection(context: CheckContext, volume: Object) -> Finding:
    ref = claim_ref(volume) if volume.phase == "Bound" else None
    claim = required(await context.view.get(ref)) if ref else None
    children = await context.follow_deletion(claim) if claim else []
    if claim and not (
        claim.deleting
        or claim.uid in context.planned_deletions
        or await context.is_ending(claim.namespace)
    ):
        write = Delete(guards=(Change.guard(claim, "spec", "volumeName"),))
        step = step_on(
            claim, Action.DELETE, "delete", write, "its users lose the volume", [Risk.IN_USE]
        )
        steps = [step.after(until_deleted(volume))]
        children = [
            Finding(
                claim.ref,
                Cause.VOLUME_USER,
                State.FIXABLE,
                "",
                claim.phase,
                children=children,
                steps=steps,
            )
        ]
    return held_by_finalizer(
        volume,
        PROTECTION,
        Cause.VOLUME_BOUND,
        State.WAITING,
        f"Bound to {claim.ref.described}" if claim else "no claim uses it",
        children=children,
        expects=[finalizers.removal(volume, [PROTECTION])],
    )


async def _attachments(context: CheckContext, volume: Object) -> list[Finding]:
    attachments = await attachments_of(context.view, volume)
    if attachments == []:
        return []
    return [
        Finding(
            volume.ref,
            Cause.VOLUME_ATTACHED,
            State.LEFT if isinstance(attachments, Unread) else State.WAITING,
            count(len(attachments), "attachment") if attachments else "attachments",
            "it must detach first" if attachments else "they could not be read",
            volume.deleted_at,
            children=await context.follow_deletions(attachments or []),
        )
    ]


def reference_to(claim: Ref) -> Json:
    named = {
        "apiVersion": "v1",
        "kind": CLAIM.name,
        "namespace": claim.namespace,
        "name": claim.name,
    }
    return {**named, "uid": claim.uid} if claim.uid else named


def point_at(volume: Object, claim: Ref | None) -> Step:
    """Sets claimRef. Without a uid in `claim` it reserves the volume for that name."""
    write = Edit(
        (
            Change.guard(volume, "status", "phase"),
            Change.of(volume, ("spec", "claimRef"), reference_to(claim) if claim else None),
        )
    )
    if claim is None:
        return step_on(
            volume,
            Action.SET_CLAIM_REF,
            "remove claimRef",
            write,
            "any claim that fits can take it",
        )
    summary = f"{'bind to' if claim.uid else 'reserve for'} claim {claim.namespace}/{claim.name}"
    return step_on(volume, Action.SET_CLAIM_REF, summary, write, "no other claim can take it")


def wanted_claim(context: CheckContext, volume: Object) -> Ref | None:
    former = claim_ref(volume)
    return (
        Ref(CLAIM, *context.intent.for_claim)
        if context.intent.for_claim
        else former and former.by_name
    )


def released(volume: Object) -> Finding:
    former = claim_ref(volume)
    return Finding(
        volume.ref,
        Cause.VOLUME_FAILED if volume.phase == "Failed" else Cause.VOLUME_RELEASED,
        State.FIXABLE,
        "its claimRef" if former else "",
        f"{volume.phase}: claim {former.namespace}/{former.name} has gone"
        if former and former.uid
        else volume.phase,
        parse_time(volume.get("status.lastPhaseTransitionTime")),
    )


async def explain_released(context: CheckContext, volume: Object) -> list[Finding]:
    held, wanted = claim_ref(volume), wanted_claim(context, volume)
    as_wanted = wanted is None or bool(held and held.by_name == wanted)
    if volume.phase not in UNCLAIMED and as_wanted:
        if wanted and (context.earlier or context.intent.for_claim):
            word = "to" if volume.phase == "Bound" else "for"
            return [
                settled(volume, f"{volume.phase} {word} claim {wanted.namespace}/{wanted.name}")
            ]
        return []
    if volume.phase == "Bound":
        raise UnstickError(f"{volume.ref} is Bound to another claim, so --for does not apply")
    if not context.intent.for_claim and (failing := await failed_deletion(context, volume)):
        return [failing]
    finding = replace(released(volume), goal="Available")
    if wanted is None or held == wanted:
        return [replace(finding, state=State.WAITING, since=None)]
    claim = await context.view.get(wanted)
    waiting = bool(claim and claim.phase != "Bound")
    if claim and waiting:
        unfit = mismatches(claim, volume, reserved=True)
        finding = replace(finding, evidence=[f"{claim.ref.described} is {claim.phase}", *unfit])
    harmless = volume.phase == "Released" and policy(volume) == "Retain" and not waiting
    return [replace(finding, steps=[point_at(volume, wanted)], harmless=harmless)]


async def failed_deletion(context: CheckContext, volume: Object) -> Finding | None:
    if volume.phase != "Released" or policy(volume) != "Delete":
        return None
    view, disk = context.view, Disk.of(volume)
    events = [each for each in await events_of(view, volume) if each.reason == "VolumeFailedDelete"]
    errors = [
        line for each in await attachments_of(view, volume) or [] for line in driver_errors(each)
    ]
    if not (events or errors):
        return None
    driver = await driver_controller(context, disk.driver, volume.name, disk.handle)
    reports = bool(events) and events[0].time > view.now - _RECENT
    if driver.state is not ControllerState.RUNNING and not (
        reports and driver.state is not ControllerState.STOPPED
    ):
        return None
    claim = claim_ref(volume)
    keep = context.commands.unstick(
        *volume.ref.words,
        "--for",
        f"{claim.namespace}/{claim.name}" if claim else "NAMESPACE/CLAIM",
    )
    newest = events[0].text if events else errors[-1]
    return Finding(
        volume.ref,
        Cause.VOLUME_DELETE_FAILED,
        State.BLOCKED,
        f"driver {disk.driver}",
        f"its claim was deleted, but the driver keeps failing to destroy the disk: {newest}",
        parse_time(volume.get("status.lastPhaseTransitionTime")),
        list(dict.fromkeys([*errors, *(each.text for each in events)]))[:3],
        [
            "mend what the driver reports; it tries again by itself",
            *driver.advice,
            Advice("to keep the disk instead", keep),
        ],
    )


async def describe_volume(context: CheckContext, volume: Object) -> Finding:
    disk = Disk.of(volume)
    evidence = await warnings(context.view, volume)
    advice: list[str] = []
    if volume.get("status.message"):
        evidence.append(excerpt(f"status: {volume.get('status.message')}"))
    if volume.get("spec.csi"):
        owner = await driver_controller(context, disk.driver, volume.name, disk.handle)
        evidence.append(f"driver {disk.driver}: {owner.detail}")
        advice += owner.advice
    if disk.cloud_command():
        advice.append(Advice("check the disk in the cloud", disk.cloud_command()))
    attachments = await attachments_of(context.view, volume) or []
    return Finding(
        volume.ref,
        Cause.VOLUME,
        State.INFO,
        "",
        f"{volume.phase}, {policy(volume)}, {disk}",
        evidence=evidence,
        advice=advice,
        children=[
            await _attachment(context, each)
            for each in attachments
            if not context.walk.has_told(each)
        ],
    )


async def describe_node(context: CheckContext, attachment: Object) -> Finding:
    node = await node_named(context.view, attachment.get("spec.nodeName"))
    return Finding(node.ref, Cause.NODE, State.INFO, "", str(node))


async def _attachment(context: CheckContext, attachment: Object) -> Finding:
    return Finding(
        attachment.ref,
        Cause.ATTACHMENT,
        State.INFO,
        "",
        "attached" if attachment.get("status.attached") else "not attached",
        attachment.deleted_at,
        driver_errors(attachment),
        children=[await describe_node(context, attachment)],
    )
