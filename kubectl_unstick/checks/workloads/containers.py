"""What the kubelet reports of a pod's containers."""

from __future__ import annotations

from typing import NamedTuple

from kubectl_unstick.kube.pods import BEING_CREATED, container_statuses
from kubectl_unstick.model.objects import Json, Object, dig
from kubectl_unstick.model.text import count, excerpt

_BAD_IMAGE = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")


class Failure(NamedTuple):
    container: str
    reason: str
    evidence: list[str]

    @property
    def is_of_image(self) -> bool:
        return self.reason in _BAD_IMAGE


def failures(pod: Object) -> list[Failure]:
    return [
        Failure(status["name"], reason, _evidence(status))
        for status in container_statuses(pod)
        if (reason := _reason(status))
    ]


def is_warming_up(pod: Object) -> bool:
    """A startup probe has yet to pass. The kubelet restarts the container if it takes too long."""
    return any(
        dig(status, ("state", "running")) and status.get("started") is False
        for status in container_statuses(pod)
    )


def _reason(status: Json) -> str:
    waiting, ended = (dig(status, ("state", name)) or {} for name in ("waiting", "terminated"))
    if waiting.get("reason") not in (None, *BEING_CREATED):
        return str(waiting["reason"])
    if ended.get("exitCode"):
        return str(ended.get("reason") or "Error")
    # A crash loop runs for a moment between two crashes.
    crashed = dig(status, ("lastState", "terminated", "exitCode"))
    return "not Ready since it crashed" if crashed and not (status.get("ready") or ended) else ""


def _evidence(status: Json) -> list[str]:
    restarts = count(status.get("restartCount", 0), "restart")
    lines = [f"container {status['name']} has image {status.get('image')}, and {restarts}"]
    if message := dig(status, ("state", "waiting", "message")):
        lines.append(f"it waits: {message}")
    if end := dig(status, ("state", "terminated")) or dig(status, ("lastState", "terminated")):
        said = ": ".join(filter(None, (end.get("reason"), end.get("message"))))
        lines.append(f"it last ended with exit code {end.get('exitCode')} ({said or 'no reason'})")
    return [excerpt(line) for line in lines]
