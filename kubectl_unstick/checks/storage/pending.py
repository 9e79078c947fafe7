"""A Pending claim: bind it to its old volume, or explain by comparing fields."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubectl_unstick.checks.storage import released
from kubectl_unstick.checks.storage.describe import describe_volume
from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers.drivers import driver_controller
from kubectl_unstick.kube.events import warnings
from kubectl_unstick.kube.matching import class_of, mismatches
from kubectl_unstick.kube.nodes import Health, node_named
from kubectl_unstick.kube.storage import UNCLAIMED, claim_ref, users_of, volume_ref
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import CannotTellError
from kubectl_unstick.model.findings import Finding, State, settled
from kubectl_unstick.model.kinds import POD, STORAGE_CLASS, VOLUME
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import step_on
from kubectl_unstick.model.text import count, some
from kubectl_unstick.model.writes import Change, Edit

_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_NO_PROVISIONER = "kubernetes.io/no-provisioner"


async def explain(context: CheckContext, claim: Object) -> list[Finding]:
    volumes = await context.view.try_list(VOLUME) or []
    finding = await _old_volume(context, claim, volumes) or await _new_volume(
        context, claim, volumes
    )
    if finding is None:
        if unread := [
            kind.resource for kind in (VOLUME, POD) if context.view.is_unread(kind, claim.namespace)
        ]:
            raise CannotTellError(
                f"it may only be waiting for its first consumer, but {some(unread)} are unread"
            )
        unpinned = "unpinned" if context.progress.did(Action.UNPIN) else "not stuck"
        return [settled(claim, f"{unpinned}: it waits for its first consumer")]
    if finding.state is State.BLOCKED:
        finding = replace(
            finding, evidence=[*finding.evidence, *await warnings(context.view, claim)]
        )
    goal = "free to bind" if finding.cause is Cause.STALE_SELECTED_NODE else "Bound"
    return [replace(finding, goal=goal)]


def _pending(
    claim: Object,
    cause: Cause,
    held_by: str,
    detail: str,
    advice: Sequence[str] = (),
    evidence: Sequence[str] = (),
) -> Finding:
    return Finding(
        claim.ref, cause, State.BLOCKED, held_by, detail, claim.created_at, evidence, advice
    )


def _binding(claim: Object, volume: Object) -> Finding:
    finding = _pending(
        claim, Cause.CLAIM_BINDING, str(volume.ref), "Kubernetes is about to bind them"
    )
    return replace(finding, state=State.WAITING)


async def _old_volume(
    context: CheckContext, claim: Object, volumes: list[Object]
) -> Finding | None:
    named = volume_ref(claim)
    former = [
        volume
        for volume in volumes
        if (ref := claim_ref(volume))
        and ref.by_name == claim.ref.by_name
        and named in (None, volume.ref.by_name)
    ]
    old = [volume for volume in former if volume.phase not in UNCLAIMED] or former
    if not old:
        return None
    if len(old) > 1:
        advice = [f"choose one: {context.commands.unstick(*volume.ref.words)}" for volume in old]
        detail = f"{some([volume.name for volume in old])} all had a claim of this name"
        return _pending(
            claim, Cause.SEVERAL_OLD_VOLUMES, count(len(old), "old volume"), detail, advice
        )
    volume = old[0]
    unfit = mismatches(claim, volume, reserved=True)
    if volume.deleting:
        advice = [f"to keep it: {context.commands.unstick(*volume.ref.words, '--rescue')}"]
        finding = _pending(
            claim, Cause.OLD_VOLUME, str(volume.ref), "its old volume is Terminating", advice
        )
    elif unfit:
        advice = ["create the claim again with fields that the volume satisfies"]
        finding = _pending(
            claim,
            Cause.CLAIM_MISMATCH,
            str(volume.ref),
            "its old volume does not fit",
            advice,
            unfit,
        )
    elif claim_ref(volume) in (claim.ref, claim.ref.by_name):
        finding = _binding(claim, volume)
    else:
        detail = f"its old volume is {volume.phase}, and still names the earlier claim"
        finding = _pending(claim, Cause.VOLUME_RELEASED, str(volume.ref), detail)
        finding = replace(
            finding, state=State.FIXABLE, steps=[released.point_at(volume, claim.ref.by_name)]
        )
    return replace(finding, children=[await describe_volume(context, volume)])


async def _new_volume(
    context: CheckContext, claim: Object, volumes: list[Object]
) -> Finding | None:
    if volume_ref(claim):
        return _named_volume(context, claim, volumes)
    ref = Ref(STORAGE_CLASS, "", class_of(claim))
    storage_class = await context.view.try_get(ref) if ref.name else None
    if ref.name and context.view.was_unread(ref):
        return _pending(claim, Cause.UNREAD, str(ref), "its storage class could not be read")
    pinned = claim.annotations.get(_SELECTED_NODE)
    if pinned and (await node_named(context.view, pinned)).health is Health.MISSING:
        write = Edit((Change.of(claim, ("metadata", "annotations", _SELECTED_NODE), None),))
        step = step_on(
            claim,
            Action.UNPIN,
            f"remove annotation {_SELECTED_NODE}",
            write,
            "the scheduler chooses again",
        )
        finding = _pending(
            claim,
            Cause.STALE_SELECTED_NODE,
            f"node/{pinned}",
            "it is pinned to a node that does not exist",
        )
        return replace(finding, state=State.FIXABLE, steps=[step])
    if (
        storage_class
        and storage_class.get("volumeBindingMode") == "WaitForFirstConsumer"
        and not pinned
    ):
        return await _first_consumer(context, claim)
    provisioner = storage_class.get("provisioner") if storage_class else None
    if provisioner == _NO_PROVISIONER and context.view.is_unread(VOLUME):
        return _pending(claim, Cause.UNREAD, "unread volumes", "the volumes could not be read")
    free = [volume for volume in volumes if volume.phase == "Available" and not claim_ref(volume)]
    compared = sorted(
        ((mismatches(claim, volume), volume) for volume in free), key=lambda pair: len(pair[0])
    )
    if compared and not compared[0][0]:
        return _binding(claim, compared[0][1])
    if provisioner and provisioner != _NO_PROVISIONER:
        return await _provisioner(context, claim, provisioner)
    same_class = [pair for pair in compared if class_of(pair[1]) == ref.name]
    evidence = [
        f"{volume.ref}: {line}" for unfit, volume in (same_class or compared)[:3] for line in unfit
    ]
    if storage_class:
        advice = ["create a volume that fits, or create the claim again with other fields"]
        fields = some([line.partition(":")[0] for line in same_class[0][0]]) if same_class else ""
        detail = (
            f"no volume fits: the nearest differs in {fields}"
            if fields
            else "no volume of its class is Available"
        )
        return _pending(claim, Cause.CLAIM_MISMATCH, "no matching volume", detail, advice, evidence)
    detail = (
        f'storage class "{ref.name}" does not exist'
        if ref.name
        else "it has no storage class, and no volume fits"
    )
    advice = [
        "create the claim again with one of these classes:"
        f" {context.commands.kubectl('get', 'storageclass')}"
    ]
    return _pending(
        claim, Cause.STORAGE_CLASS_MISSING, "no storage class", detail, advice, evidence
    )


def _named_volume(context: CheckContext, claim: Object, volumes: list[Object]) -> Finding:
    ref = volume_ref(claim)
    volume = next((volume for volume in volumes if volume.ref.by_name == ref), None)
    if volume is None:
        missing = "could not be read" if context.view.is_unread(VOLUME) else "does not exist"
        advice = ["create that volume, or create the claim again without volumeName"]
        return _pending(
            claim,
            Cause.VOLUME_MISSING,
            str(ref),
            f"the volume that volumeName names {missing}",
            advice,
        )
    other = claim_ref(volume)
    if other:
        give = context.commands.unstick(
            *volume.ref.words, "--for", f"{claim.namespace}/{claim.name}"
        )
        advice = [f"if its data belongs to this claim: {give}"] if volume.phase != "Bound" else []
        detail = f"that volume is {volume.phase}, and names claim {other.namespace}/{other.name}"
        return _pending(claim, Cause.VOLUME_TAKEN, str(ref), detail, advice)
    unfit = [line for line in mismatches(claim, volume) if not line.startswith("selector")]
    if not unfit:
        return _binding(claim, volume)
    advice = ["create the claim again with fields that the volume satisfies"]
    return _pending(
        claim, Cause.CLAIM_MISMATCH, str(ref), "that volume does not fit", advice, unfit
    )


async def _first_consumer(context: CheckContext, claim: Object) -> Finding | None:
    placed = await users_of(context.view, claim.ref)
    if not placed:
        return None
    pod = placed[0]
    detail = "that pod already has a node, so the scheduler will never choose one for the claim"
    delete = context.commands.kubectl("delete", *pod.ref.words)
    advice = [f"recreate the pod, with a nodeSelector in place of any nodeName: {delete}"]
    return _pending(claim, Cause.CONSUMER_ALREADY_PLACED, str(pod.ref), detail, advice)


async def _provisioner(context: CheckContext, claim: Object, provisioner: str) -> Finding:
    owner = await driver_controller(context, provisioner, claim.name, claim.uid)
    advice = owner.advice or [f"install or start provisioner {provisioner}"]
    return _pending(
        claim,
        Cause.NOT_PROVISIONED,
        f"provisioner {provisioner}",
        owner.detail,
        advice,
        owner.evidence,
    )
