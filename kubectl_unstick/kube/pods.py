"""The states of a pod."""

from __future__ import annotations

from kubectl_unstick.model.objects import Object


def is_finished(pod: Object) -> bool:
    return pod.phase in ("Succeeded", "Failed")


def awaits_kubelet(pod: Object) -> bool:
    if pod.deleting:
        return bool(pod.get("metadata.deletionGracePeriodSeconds"))
    return bool(pod.get("spec.nodeName")) and not is_finished(pod)
