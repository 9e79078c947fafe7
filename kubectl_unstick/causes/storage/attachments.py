"""A VolumeAttachment that does not go: a dead node, a deleted node or a driver's error."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.causes import finalizers
from kubectl_unstick.causes.case import Case
from kubectl_unstick.causes.dependents import FOREGROUND, ORPHAN
from kubectl_unstick.causes.nodes import Health, Node, node_named
from kubectl_unstick.causes.pods import is_finished
from kubectl_unstick.causes.storage import chain
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Action, Risk, Step, step_on
from kubectl_unstick.model.writes import Change, Edit

_OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"
# How long a driver gets to finish a detach that this run started.
_DETACH_TIME = 30.0


async def plan(case: Case, attachment: Object) -> Plan | None:
    """For one that is not deleting."""
    node = await node_named(case.view, attachment.get("spec.nodeName"))
    errors = chain.driver_errors(attachment)
    if errors and node.health is Health.READY:
        detail = f"{node}, but the driver reports an error"
        advice = ["mend what the driver reports; Kubernetes keeps retrying"]
        since = attachment.created_at
        finding = Finding(
            attachment.ref,
            "attach-error",
            State.BLOCKED,
            "its driver",
            detail,
            since,
            errors,
            advice,
        )
        return Plan(attachment.ref, [finding], stuck_from=case.stuck_from(since))
    if node.health in (Health.READY, Health.UNREAD):
        return None
    if any(not pod.deleting for pod in await _users(case, attachment)):
        return None
    return Plan(
        attachment.ref, await case.follow(attachment), stuck_from=case.stuck_from(node.since)
    )


async def explain(case: Case, attachment: Object) -> list[Finding]:
    node = await node_named(case.view, attachment.get("spec.nodeName"))
    errors = chain.driver_errors(attachment)
    cause = "node-missing" if node.health is Health.MISSING else "node-down" if node.down else ""
    finding = Finding(
        attachment.ref,
        cause or ("detach-error" if errors else "attachment"),
        State.WAITING,
        str(node.ref),
        f"{node}, and the driver reports an error" if errors else str(node),
        attachment.deleted_at or node.since,
        errors,
    )
    if attachment.deleting:
        return await _detaching(case, attachment, finding)
    users = await _users(case, attachment)
    finding = replace(finding, children=await case.follow_all(users))
    if not (node.down and node.obj and await _is_mounted(case, attachment, node.obj)):
        return [finding]
    steps = _taint(case, node, node.obj)
    return [replace(finding, state=State.FIXABLE if steps else State.WAITING, steps=steps)]


async def _detaching(case: Case, attachment: Object, finding: Finding) -> list[Finding]:
    if case.past.steps(Action.TAINT):
        # The user vouched for the node, so that the driver would detach. Forcing is another matter.
        if case.view.now < (attachment.deleted_at or 0) + _DETACH_TIME:
            return [finding]
        detail = f"{finding.detail}; the detach has started, but the driver has not finished it"
        advice = ["check the driver; running this again offers to force the attachment"]
        return [replace(finding, state=State.BLOCKED, detail=detail, advice=advice)]
    names = [name for name in attachment.finalizers if name not in (FOREGROUND, ORPHAN)]
    advice = ["confirm in the storage system that the disk is detached"]
    return [
        replace(finding, state=State.INFO, advice=advice),
        *await finalizers.explain(case, attachment, names),
    ]


async def _users(case: Case, attachment: Object) -> list[Object]:
    volume = await chain.volume_of(case.view, attachment)
    claim = chain.claim_ref(volume) if volume else None
    pods = await chain.users_of(case.view, claim) if claim else []
    here = attachment.get("spec.nodeName")
    return [pod for pod in pods or [] if pod.get("spec.nodeName") == here and not is_finished(pod)]


async def _is_mounted(case: Case, attachment: Object, node: Object) -> bool:
    """Only then does Kubernetes wait 6 minutes, so only then is the taint worth its cost."""
    volume = await chain.volume_of(case.view, attachment)
    handle = volume.get("spec.csi.volumeHandle", "") if volume else ""
    return any(name.endswith(handle) for name in node.get("status.volumesInUse", []))


def _taint(case: Case, node: Node, obj: Object) -> list[Step]:
    taints = obj.get("spec.taints", [])
    if any(taint["key"] == _OUT_OF_SERVICE for taint in taints):
        return []
    ours = {"key": _OUT_OF_SERVICE, "value": "nodeshutdown", "effect": "NoExecute"}
    still_down = Change.guard(obj, "status", "conditions")
    lift = case.commands.kubectl("taint", "node", obj.name, f"{_OUT_OF_SERVICE}-")
    return [
        step_on(
            obj,
            Action.TAINT,
            f"taint {_OUT_OF_SERVICE}",
            Edit((still_down, Change.of(obj, ("spec", "taints"), [*taints, ours]))),
            "evicts every pod of the node, and detaches their disks",
            [Risk.NODE_DOWN, Risk.IN_USE],
            afterwards=f"Before {node.ref} runs pods again, remove its taint: {lift}",
        )
    ]
