"""The states of a pod, and the pods that a selector matches or that are unwell."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress

from kubectl_unstick.cluster.view import View, having
from kubectl_unstick.kube.storage import claim_names
from kubectl_unstick.model.findings import Unread
from kubectl_unstick.model.kinds import POD, STATEFUL_SET, Kind
from kubectl_unstick.model.objects import Json, Object, Ref, dig, selects
from kubectl_unstick.model.text import excerpt
from kubectl_unstick.model.times import parse_time

# What a container says while its pod's volumes and network are set up.
BEING_CREATED = ("ContainerCreating", "PodInitializing")
_KEY = "unwell pods"
# After a run of this length the kubelet, too, forgets the earlier crashes.
_STABLE_RUN = 600
_SHORTEST_PROOF = 60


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


def containers_in(spec: Json) -> list[Json]:
    return [*(spec.get("initContainers") or []), *(spec.get("containers") or [])]


def last_end(status: Json) -> Json:
    """How a container's latest finished run ended."""
    return dig(status, ("state", "terminated")) or dig(status, ("lastState", "terminated")) or {}


def length_of(end: Json) -> float:
    started, finished = (parse_time(end.get(key)) for key in ("startedAt", "finishedAt"))
    return finished - started if started and finished else 0


def was_cut_off(end: Json) -> bool:
    """The runtime has lost the container, as it does when its node restarts."""
    return end.get("reason") in ("Unknown", "ContainerStatusUnknown")


def is_between_crashes(status: Json, now: float) -> bool:
    """It has restarted more than once, and has yet to run clearly longer than the last time."""
    started, end = parse_time(dig(status, ("state", "running", "startedAt"))), last_end(status)
    if not (started and end) or status.get("restartCount", 0) < 2 or was_cut_off(end):
        return False
    lasted = length_of(end)
    return lasted < _STABLE_RUN and now - started < max(2 * lasted, _SHORTEST_PROOF)


def keeps_crashing(pod: Object, now: float) -> bool:
    return any(is_between_crashes(status, now) for status in container_statuses(pod))


def scheduler_says(pod: Object) -> list[str]:
    """Why it has no node, as a line of evidence."""
    condition = pod.condition("PodScheduled")
    if pod.get("spec.nodeName") or condition.get("status") != "False":
        return []
    said = condition.get("message") or condition.get("reason")
    return [excerpt(f"the scheduler says of {pod.ref}: {said}")]


async def pods_selected(view: View, namespace: str, selector: Json | None) -> list[Object] | Unread:

    pods = await having(view, POD, namespace, _labels, _required_label(selector))
    return pods and [pod for pod in pods if selects(selector, pod.labels)]


async def may_select(view: View, kind: Kind, pod: Object) -> list[Object] | Unread:
    """The objects of a kind whose `spec.selector` could match the pod."""
    found = [await having(view, kind, pod.namespace, _requires, key) for key in _labels(pod)]
    return (
        found[0]
        if isinstance(found[0], Unread)
        else [obj for listed in found for obj in listed or []]
    )


def _labels(pod: Object) -> list[Hashable]:
    return [None, *pod.labels.items()]


def _requires(obj: Object) -> list[Hashable]:
    return [_required_label(obj.get("spec.selector"))]


def _required_label(selector: Json | None) -> Hashable:
    """One that every matching pod has, or None."""
    labels: dict[str, str] = (selector or {}).get("matchLabels") or {}
    return min(labels.items(), default=None)


class UnwellPods:
    """And those that are Ready only between two crashes, which are kept apart."""

    def __init__(self, pods: Iterable[Object] | Unread) -> None:
        self.unread = isinstance(pods, Unread)
        self._by_controller: dict[str, list[Object]] = defaultdict(list)
        self._by_claim: dict[tuple[str, str], list[Object]] = defaultdict(list)
        self.flapping: dict[str, list[Object]] = defaultdict(list)
        for pod in pods or ():
            if not is_unwell(pod):
                self.flapping[pod.controller.get("uid", "")].append(pod)
                continue
            self._by_controller[pod.controller.get("uid", "")].append(pod)
            # A pod that trips us must not spoil the index. Its own check reports the bug.
            with suppress(Exception):
                for name in claim_names(pod) if awaits_volumes(pod) else ():
                    self._by_claim[pod.namespace, name].append(pod)

    def of(self, controller_uid: str) -> list[Object]:
        return self._by_controller.get(controller_uid, [])

    def waiting_for(self, claim: Ref) -> list[Object]:
        """Those that name the claim and have yet to mount it, with a node or without."""
        return self._by_claim.get((claim.namespace, claim.name), [])


async def unwell_pods(view: View, namespace: str) -> UnwellPods:

    scope = view.scope_for(namespace)

    def pick(pod: Object) -> Object | None:
        return pod if is_unwell(pod) or keeps_crashing(pod, view.now) else None

    async def read() -> UnwellPods:
        return UnwellPods(await view.pick(POD, pick, scope))

    return await view.once((_KEY, scope), read)


def remember_unwell(view: View, namespaces: Iterable[str], pods: Iterable[Object]) -> None:
    """For one who has just listed the pods of these namespaces."""
    index = UnwellPods(pods)

    for scope in {view.scope_for(name) for name in namespaces if name}:
        view.preset((_KEY, scope), index)
