"""The states of a pod."""

from __future__ import annotations

from kubectl_unstick.kube.storage import claim_names
from kubectl_unstick.model.kinds import STATEFUL_SET
from kubectl_unstick.model.objects import Json, Object, dig
from kubectl_unstick.model.text import excerpt
from kubectl_unstick.model.times import parse_time

# What a container says while its pod's volumes and network are set up.
BEING_CREATED = ("ContainerCreating", "PodInitializing")


def is_finished(pod: Object) -> bool:
    return pod.phase in ("Succeeded", "Failed")


def is_ready(pod: Object) -> bool:
    return pod.condition("Ready").get("status") == "True"


def is_unwell(pod: Object) -> bool:
    """It should be Ready, or it should have gone."""
    return pod.deleting or not (is_ready(pod) or is_finished(pod))


def may_be_held(pod: Object) -> bool:
    """Only a claim or a StatefulSet can hold a pod back. Any other trouble is the pod's own."""
    return is_unwell(pod) and (
        pod.controller.get("kind") == STATEFUL_SET.name or bool(claim_names(pod))
    )


def unwell_since(pod: Object) -> float:
    changes = (pod.condition(name).get("lastTransitionTime") for name in ("Ready", "PodScheduled"))
    return next(filter(None, map(parse_time, changes)), pod.created_at)


def awaits_kubelet(pod: Object) -> bool:
    if pod.deleting:
        return bool(pod.get("metadata.deletionGracePeriodSeconds"))
    return bool(pod.get("spec.nodeName")) and not is_finished(pod)


def awaits_volumes(pod: Object) -> bool:
    """No container has been tried yet. The kubelet mounts every volume before it pulls an image."""
    reasons = (dig(each, ("state", "waiting", "reason")) for each in container_statuses(pod))
    return pod.phase == "Pending" and not pod.deleting and all(r in BEING_CREATED for r in reasons)


def container_statuses(pod: Object) -> list[Json]:
    return [*pod.get("status.initContainerStatuses", []), *pod.get("status.containerStatuses", [])]


def scheduler_says(pod: Object) -> list[str]:
    """Why it has no node, as a line of evidence."""
    condition = pod.condition("PodScheduled")
    if pod.get("spec.nodeName") or condition.get("status") != "False":
        return []
    said = condition.get("message") or condition.get("reason")
    return [excerpt(f"the scheduler says of {pod.ref}: {said}")]
