"""A Pending claim: bind it to its old volume, or explain by comparing fields."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubectl_unstick.checks.storage import volumes
from kubectl_unstick.checks.storage.bound import pinned
from kubectl_unstick.checks.storage.volumes import describe_volume
from kubectl_unstick.cluster.view import only_for_detail
from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers.verdict import driver_controller
from kubectl_unstick.kube.binding import class_of, free_volumes, lost_pin, mismatches
from kubectl_unstick.kube.events import warnings
from kubectl_unstick.kube.nodes import Health, node_named
from kubectl_unstick.kube.owners import ancestors
from kubectl_unstick.kube.pods import scheduler_says, unwell_pods, unwell_since
from kubectl_unstick.kube.storage import UNCLAIMED, claim_ref, volume_ref, volumes_naming
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, Unread, settled
from kubectl_unstick.model.kinds import STORAGE_CLASS, VOLUME
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import step_on
from kubectl_unstick.model.text import Advice, count, some
from kubectl_unstick.model.writes import Change, Edit

_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_NO_PROVISIONER = "kubernetes.io/no-provisioner"
# Kubernetes no longer has these provisioners, and asks a CSI driver in their place.
_MIGRATED = {
    "kubernetes.io/aws-ebs": "ebs.csi.aws.com",
    "kubernetes.io/azure-disk": "disk.csi.azure.com",
    "kubernetes.io/azure-file": "file.csi.azure.com",
    "kubernetes.io/cinder": "cinder.csi.openstack.org",
    "kubernetes.io/gce-pd": "pd.csi.storage.gke.io",
    "kubernetes.io/portworx-volume": "pxd.portworx.com",
    "kubernetes.io/vsphere-volume": "csi.vsphere.vmware.com",
}


async def explain(context: CheckContext, claim: Object) -> list[Finding]:
    finding = await _old_volume(context, claim) or await _new_volume(context, claim)
    if finding is None:
        unpinned = "unpinned" if context.earlier.did(Action.UNPIN) else "not stuck"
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


async def _old_volume(context: CheckContext, claim: Object) -> Finding | None:
    named = volume_ref(claim)
    former = [
        volume
        for volume in await volumes_naming(context.view, claim.ref) or []
        if named in (None, volume.ref.by_name)
    ]
    old = [volume for volume in former if volume.phase not in UNCLAIMED] or former
    if not old:
        return None
    if len(old) > 1:
        advice: list[str] = [
            Advice("choose one", context.commands.unstick(*volume.ref.words)) for volume in old
        ]
        detail = f"{some([volume.name for volume in old])} all had a claim of this name"
        return _pending(
            claim, Cause.SEVERAL_OLD_VOLUMES, count(len(old), "old volume"), detail, advice
        )
    volume = old[0]
    unfit = mismatches(claim, volume, reserved=True)
    if volume.deleting:
        advice = [Advice("to keep it", context.commands.unstick(*volume.ref.words, "--rescue"))]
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
            finding, state=State.FIXABLE, steps=[volumes.point_at(volume, claim.ref.by_name)]
        )
    return replace(finding, children=[await describe_volume(context, volume)])


async def _new_volume(context: CheckContext, claim: Object) -> Finding | None:
    if named := volume_ref(claim):
        return await _named_volume(context, claim, named)
    ref = Ref(STORAGE_CLASS, "", class_of(claim))
    storage_class = await context.view.get(ref) if ref.name else None
    if isinstance(storage_class, Unread):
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
    provisioner = storage_class.get("provisioner") if storage_class else None
    static = provisioner == _NO_PROVISIONER
    fitting, compared = await free_volumes(context.view, claim)
    unread = isinstance(await context.view.objects(VOLUME), Unread)
    if (
        storage_class
        and storage_class.get("volumeBindingMode") == "WaitForFirstConsumer"
        and not pinned
    ):
        none_fits = static and not (fitting or unread)
        mismatch = _no_match(context, claim, storage_class, compared) if none_fits else None
        return await _consumer(context, claim, fitting if static else [], mismatch)
    if static and unread:
        return _pending(claim, Cause.UNREAD, "unread volumes", "the volumes could not be read")
    if fitting:
        return _binding(claim, fitting[0])
    if provisioner and not static:
        return await _provisioner(context, claim, provisioner)
    return _no_match(context, claim, storage_class, compared)


def _no_match(
    context: CheckContext,
    claim: Object,
    storage_class: Object | None,
    compared: list[tuple[list[str], Object]],
) -> Finding:
    """`compared` has the nearest free volumes, each with its mismatches."""
    name = class_of(claim)
    same_class = [pair for pair in compared if class_of(pair[1]) == name]
    evidence = [f"{volume.ref}: {line}" for unfit, volume in compared for line in unfit]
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
        f'storage class "{name}" does not exist'
        if name
        else "it has no storage class, and no volume fits"
    )
    advice = [
        Advice(
            "create the claim again with one of these classes",
            context.commands.kubectl("get", "storageclass"),
        )
    ]
    return _pending(
        claim, Cause.STORAGE_CLASS_MISSING, "no storage class", detail, advice, evidence
    )


async def _named_volume(context: CheckContext, claim: Object, ref: Ref) -> Finding:
    volume = await context.view.get(ref)
    if not volume:
        missing = "does not exist" if volume is None else "could not be read"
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
        advice = (
            [Advice("if its data belongs to this claim", give)] if volume.phase != "Bound" else []
        )
        detail = f"that volume is {volume.phase}, and names claim {other.namespace}/{other.name}"
        return _pending(claim, Cause.VOLUME_TAKEN, str(ref), detail, advice)
    unfit = [line for line in mismatches(claim, volume) if not line.startswith("selector")]
    if not unfit:
        return _binding(claim, volume)
    advice = ["create the claim again with fields that the volume satisfies"]
    return _pending(
        claim, Cause.CLAIM_MISMATCH, str(ref), "that volume does not fit", advice, unfit
    )


async def _provisioner(context: CheckContext, claim: Object, named: str) -> Finding:
    driver = _MIGRATED.get(named, named)
    owner = await driver_controller(context, driver, claim.name, claim.uid)
    advice = owner.advice or [f"install or start provisioner {driver}"]
    moved = [f"its class names {named}, which Kubernetes hands over to {driver}"]
    return _pending(
        claim,
        Cause.NOT_PROVISIONED,
        f"provisioner {driver}",
        owner.detail,
        advice,
        [*(moved if driver != named else []), *owner.evidence],
    )


async def _consumer(
    context: CheckContext, claim: Object, fitting: list[Object], mismatch: Finding | None
) -> Finding | None:
    """None if it only waits for a pod. The last two are for a class that provisions nothing."""
    waiting = (await unwell_pods(context.view, claim.namespace)).waiting_for(claim.ref)
    placed = [pod for pod in waiting if pod.get("spec.nodeName")]
    if placed:
        return await _already_placed(context, claim, placed[0])
    # After we unpin it, the pod's condition tells of the time before.
    if not waiting or context.earlier.did(Action.UNPIN):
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


async def _already_placed(context: CheckContext, claim: Object, pod: Object) -> Finding:
    why = "already has a node"
    delete = context.commands.kubectl("delete", *pod.ref.words)
    advice = Advice("recreate the pod, with a nodeSelector in place of any nodeName", delete)
    with only_for_detail():
        above = await ancestors(context.view, pod)
    # A new pod would get the same node from the template.
    if pinning := [each.ref for each in above if each.get("spec.template.spec.nodeName")]:
        why = f"gets its node from nodeName in the template of {pinning[-1]}"
        edit = context.commands.kubectl("edit", *pinning[-1].words)
        advice = Advice("replace that nodeName with a nodeSelector or node affinity", edit)
    return Finding(
        claim.ref,
        Cause.CONSUMER_ALREADY_PLACED,
        State.BLOCKED,
        str(pod.ref),
        f"{pod.ref} {why}, so the scheduler will never choose one for the claim",
        claim.created_at,
        advice=[advice],
    )
