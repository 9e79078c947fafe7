"""A VolumeAttachment that does not go: a dead node, a deleted node or a driver's error."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks import finalizers
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube import storage
from kubectl_unstick.kube.nodes import Health, Node, node_named
from kubectl_unstick.kube.owners import foreign_finalizers
from kubectl_unstick.kube.pods import is_finished
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.text import Advice
from kubectl_unstick.model.waits import WaitFor
from kubectl_unstick.model.writes import Change, Edit

_OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"


async def explain_stranded(context: CheckContext, attachment: Object) -> list[Finding]:
    """For one that is not deleting."""
    node = await node_named(context.view, attachment.get("spec.nodeName"))
    errors = storage.driver_errors(attachment)
    if errors and node.health is Health.READY:
        detail = f"{node}, but the driver reports an error"
        advice = ["mend what the driver reports; Kubernetes keeps retrying"]
        since = attachment.created_at
        finding = Finding(
            attachment.ref,
            Cause.ATTACH_ERROR,
            State.BLOCKED,
            "its driver",
            detail,
            since,
            errors,
            advice,
        )
        return [finding]
    if node.health in (Health.READY, Health.UNREAD):
        return []
    if any(not pod.deleting for pod in await _users(context, attachment)):
        return []
    return [replace(each, goal="gone") for each in await context.follow_deletion(attachment)]


async def explain(context: CheckContext, attachment: Object) -> list[Finding]:
    node = await node_named(context.view, attachment.get("spec.nodeName"))
    errors = storage.driver_errors(attachment)
    cause = (
        Cause.NODE_MISSING
        if node.health is Health.MISSING
        else Cause.NODE_DOWN
        if node.down
        else None
    )
    finding = Finding(
        attachment.ref,
        cause or (Cause.DETACH_ERROR if errors else Cause.ATTACHMENT),
        State.WAITING,
        str(node.ref),
        f"{node}, and the driver reports {errors[-1]}" if errors else str(node),
        attachment.deleted_at or node.since,
        errors,
    )
    if attachment.deleting:
        return await _detaching(context, attachment, finding)
    users = await _users(context, attachment)
    finding = replace(finding, children=await context.follow_deletions(users))
    if not (node.down and node.obj and await _is_mounted(context, attachment, node.obj)):
        return [finding]
    steps = _taint(context, node, node.obj)
    return [replace(finding, state=State.FIXABLE if steps else State.WAITING, steps=steps)]


async def _detaching(context: CheckContext, attachment: Object, finding: Finding) -> list[Finding]:
    if context.earlier.of(Action.TAINT):
        # The user vouched for the node, so that the driver would detach. Forcing is another matter.
        if wait := context.wait_for(WaitFor.DETACH, attachment.deleted_at):
            return [finding.unless(wait)]
        detail = f"{finding.detail}; the detach has started, but the driver has not finished it"
        advice = ["check the driver; running this again offers to force the attachment"]
        return [replace(finding, state=State.BLOCKED, detail=detail, advice=advice)]
    names = foreign_finalizers(attachment)
    advice = ["confirm in the storage system that the disk is detached"]
    return [
        replace(finding, state=State.INFO, advice=advice),
        *await finalizers.explain(context, attachment, names),
    ]


async def _users(context: CheckContext, attachment: Object) -> list[Object]:
    volume = await storage.volume_of(context.view, attachment)
    claim = storage.claim_ref(volume) if volume else None
    pods = await storage.users_of(context.view, claim) if claim else []
    here = attachment.get("spec.nodeName")
    return [pod for pod in pods or [] if pod.get("spec.nodeName") == here and not is_finished(pod)]


async def _is_mounted(context: CheckContext, attachment: Object, node: Object) -> bool:
    """Only then does Kubernetes wait 6 minutes, so only then is the taint worth its cost."""
    volume = await storage.volume_of(context.view, attachment)
    handle = volume.get("spec.csi.volumeHandle", "") if volume else ""
    return any(name.endswith(handle) for name in node.get("status.volumesInUse", []))


def _taint(context: CheckContext, node: Node, obj: Object) -> list[Step]:
    taints = obj.get("spec.taints", [])
    if any(taint["key"] == _OUT_OF_SERVICE for taint in taints):
        return []
    ours = {"key": _OUT_OF_SERVICE, "value": "nodeshutdown", "effect": "NoExecute"}
    still_down = Change.guard(obj, "status", "conditions")
    lift = context.commands.kubectl("taint", "node", obj.name, f"{_OUT_OF_SERVICE}-")
    return [
        step_on(
            obj,
            Action.TAINT,
            f"taint {_OUT_OF_SERVICE}",
            Edit((still_down, Change.of(obj, ("spec", "taints"), [*taints, ours]))),
            "evicts every pod of the node, and detaches their disks",
            [Risk.NODE_DOWN, Risk.IN_USE],
            afterwards=Advice(f"Before {node.ref} runs pods again, remove its taint", lift),
        )
    ]
