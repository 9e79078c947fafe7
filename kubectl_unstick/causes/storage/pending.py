"""A Pending claim: bind it to its old volume, or explain by comparing fields."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubectl_unstick.causes.case import Case
from kubectl_unstick.causes.controllers.drivers import driver_owner
from kubectl_unstick.causes.events import warnings
from kubectl_unstick.causes.nodes import Health, node_named
from kubectl_unstick.causes.storage import released
from kubectl_unstick.causes.storage.chain import claim_ref, describe_volume, users_of, volume_ref
from kubectl_unstick.causes.storage.matching import class_of, mismatches
from kubectl_unstick.model.errors import CannotTellError
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.kinds import POD, STORAGE_CLASS, VOLUME
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Action, step_on
from kubectl_unstick.model.text import count, some
from kubectl_unstick.model.writes import Change, Edit

_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_NO_PROVISIONER = "kubernetes.io/no-provisioner"


async def plan(case: Case, claim: Object) -> Plan:
    volumes = await case.view.try_list(VOLUME) or []
    finding = await _old_volume(case, claim, volumes) or await _new_volume(case, claim, volumes)
    if finding is None:
        if unread := sorted({VOLUME.resource, POD.resource} & set(case.view.unread)):
            raise CannotTellError(
                f"it may only be waiting for its first consumer, but {some(unread)} are unread"
            )
        unpinned = "unpinned" if case.past.did(Action.UNPIN) else "not stuck"
        return Plan(claim.ref, result=f"{unpinned}: it waits for its first consumer")
    if finding.state is State.BLOCKED:
        finding = replace(finding, evidence=[*finding.evidence, *await warnings(case.view, claim)])
    goal = "free to bind" if finding.cause == "stale-selected-node" else "Bound"
    return Plan(claim.ref, [finding], goal=goal, stuck_from=case.stuck_from(claim.created_at))


def _pending(
    claim: Object,
    cause: str,
    held_by: str,
    detail: str,
    advice: Sequence[str] = (),
    evidence: Sequence[str] = (),
) -> Finding:
    return Finding(
        claim.ref, cause, State.BLOCKED, held_by, detail, claim.created_at, evidence, advice
    )


def _binding(claim: Object, volume: Object) -> Finding:
    finding = _pending(claim, "claim-binding", str(volume.ref), "Kubernetes is about to bind them")
    return replace(finding, state=State.WAITING)


async def _old_volume(case: Case, claim: Object, volumes: list[Object]) -> Finding | None:
    named = volume_ref(claim)
    former = [
        volume
        for volume in volumes
        if (ref := claim_ref(volume))
        and ref.by_name == claim.ref.by_name
        and named in (None, volume.ref.by_name)
    ]
    old = [volume for volume in former if volume.phase not in released.PHASES] or former
    if not old:
        return None
    if len(old) > 1:
        advice = [f"choose one: {case.commands.unstick(*volume.ref.words)}" for volume in old]
        detail = f"{some([volume.name for volume in old])} all had a claim of this name"
        return _pending(claim, "several-old-volumes", count(len(old), "old volume"), detail, advice)
    volume = old[0]
    unfit = mismatches(claim, volume, reserved=True)
    if volume.deleting:
        advice = [f"to keep it: {case.commands.unstick(*volume.ref.words, '--rescue')}"]
        finding = _pending(
            claim, "old-volume", str(volume.ref), "its old volume is Terminating", advice
        )
    elif unfit:
        advice = ["create the claim again with fields that the volume satisfies"]
        finding = _pending(
            claim, "claim-mismatch", str(volume.ref), "its old volume does not fit", advice, unfit
        )
    elif claim_ref(volume) in (claim.ref, claim.ref.by_name):
        finding = _binding(claim, volume)
    else:
        detail = f"its old volume is {volume.phase}, and still names the earlier claim"
        finding = _pending(claim, "volume-released", str(volume.ref), detail)
        finding = replace(
            finding, state=State.FIXABLE, steps=[released.point_at(volume, claim.ref.by_name)]
        )
    return replace(finding, children=[await describe_volume(case, volume)])


async def _new_volume(case: Case, claim: Object, volumes: list[Object]) -> Finding | None:
    if volume_ref(claim):
        return _named_volume(case, claim, volumes)
    ref = Ref(STORAGE_CLASS, "", class_of(claim))
    storage_class = await case.view.try_get(ref) if ref.name else None
    if ref.name and case.view.was_unread(ref):
        return _pending(claim, "unread", str(ref), "its storage class could not be read")
    pinned = claim.annotations.get(_SELECTED_NODE)
    if pinned and (await node_named(case.view, pinned)).health is Health.MISSING:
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
            "stale-selected-node",
            f"node/{pinned}",
            "it is pinned to a node that does not exist",
        )
        return replace(finding, state=State.FIXABLE, steps=[step])
    if (
        storage_class
        and storage_class.get("volumeBindingMode") == "WaitForFirstConsumer"
        and not pinned
    ):
        return await _first_consumer(case, claim)
    provisioner = storage_class.get("provisioner") if storage_class else None
    if provisioner == _NO_PROVISIONER and VOLUME.resource in case.view.unread:
        return _pending(claim, "unread", "unread volumes", "the volumes could not be read")
    free = [volume for volume in volumes if volume.phase == "Available" and not claim_ref(volume)]
    compared = sorted(
        ((mismatches(claim, volume), volume) for volume in free), key=lambda pair: len(pair[0])
    )
    if compared and not compared[0][0]:
        return _binding(claim, compared[0][1])
    if provisioner and provisioner != _NO_PROVISIONER:
        return await _provisioner(case, claim, provisioner)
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
        return _pending(claim, "claim-mismatch", "no matching volume", detail, advice, evidence)
    detail = (
        f'storage class "{ref.name}" does not exist'
        if ref.name
        else "it has no storage class, and no volume fits"
    )
    advice = [
        "create the claim again with one of these classes:"
        f" {case.commands.kubectl('get', 'storageclass')}"
    ]
    return _pending(claim, "storage-class-missing", "no storage class", detail, advice, evidence)


def _named_volume(case: Case, claim: Object, volumes: list[Object]) -> Finding:
    ref = volume_ref(claim)
    volume = next((volume for volume in volumes if volume.ref.by_name == ref), None)
    if volume is None:
        missing = "could not be read" if VOLUME.resource in case.view.unread else "does not exist"
        advice = ["create that volume, or create the claim again without volumeName"]
        return _pending(
            claim, "volume-missing", str(ref), f"the volume that volumeName names {missing}", advice
        )
    other = claim_ref(volume)
    if other:
        give = case.commands.unstick(*volume.ref.words, "--for", f"{claim.namespace}/{claim.name}")
        advice = [f"if its data belongs to this claim: {give}"] if volume.phase != "Bound" else []
        detail = f"that volume is {volume.phase}, and names claim {other.namespace}/{other.name}"
        return _pending(claim, "volume-taken", str(ref), detail, advice)
    unfit = [line for line in mismatches(claim, volume) if not line.startswith("selector")]
    if not unfit:
        return _binding(claim, volume)
    advice = ["create the claim again with fields that the volume satisfies"]
    return _pending(claim, "claim-mismatch", str(ref), "that volume does not fit", advice, unfit)


async def _first_consumer(case: Case, claim: Object) -> Finding | None:
    placed = await users_of(case.view, claim.ref)
    if not placed:
        return None
    pod = placed[0]
    detail = "that pod already has a node, so the scheduler will never choose one for the claim"
    delete = case.commands.kubectl("delete", *pod.ref.words)
    advice = [f"recreate the pod, with a nodeSelector in place of any nodeName: {delete}"]
    return _pending(claim, "consumer-already-placed", str(pod.ref), detail, advice)


async def _provisioner(case: Case, claim: Object, provisioner: str) -> Finding:
    owner = await driver_owner(case, provisioner, claim.name, claim.uid)
    advice = owner.advice or [f"install or start provisioner {provisioner}"]
    return _pending(
        claim, "not-provisioned", f"provisioner {provisioner}", owner.detail, advice, owner.evidence
    )
