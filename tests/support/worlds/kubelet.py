"""The part of a kubelet that a world needs. The node whose name ends in -down has none."""

import contextlib

from support import objects, reports, states
from support.cluster import ApiError, dig


def register(cluster, name):
    status = {"allocatable": {"pods": "110"}, **reports.node(ready=True)}
    labels = {"kubernetes.io/hostname": name}
    return cluster.create(objects.manifest("Node", name, labels=labels, status=status))


def start(cluster, pod):
    if dig(pod, "spec.nodeName") and dig(pod, "status.phase") == "Pending":
        with contextlib.suppress(ApiError):
            states.mark_running(cluster, pod)


def awaits_stop(pod):
    return _is_served(pod) and bool(dig(pod, "metadata.deletionGracePeriodSeconds"))


def play(cluster, pods, stops):
    for pod in filter(_is_served, pods):
        if not dig(pod, "metadata.deletionTimestamp"):
            start(cluster, pod)
        elif stops and awaits_stop(pod):
            states.confirm_stopped(cluster, pod)


def _is_served(pod):
    return (dig(pod, "spec.nodeName") or "").endswith("-up")
