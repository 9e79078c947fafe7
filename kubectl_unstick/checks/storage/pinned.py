"""A claim whose volume no node can reach, because its node or its zone has gone."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.affinity import Pin
from kubectl_unstick.kube.pods import scheduler_says, unwell_since
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.objects import Object


def pinned(
    context: CheckContext, claim: Object, volume: Object, pin: Pin, waiting: Sequence[Object]
) -> Finding:
    """`waiting` are the pods that cannot start without it."""
    if pin.is_node:
        detail = f"{volume.ref} is pinned to {pin}, which does not exist"
        advice = [f"to keep the data, bring {pin} back under the same name"]
    else:
        detail = f"{volume.ref} is pinned to {pin}, and no node is there"
        advice = [f"add a node with {pin}, or copy the disk to where your nodes are"]
    if pin.is_node and claim.phase == "Bound":
        remove = context.commands.unstick(*claim.ref.words, "--remove")
        advice.append(f"to give the data up, and start afresh with an empty disk: {remove}")
    return Finding(
        claim.ref,
        Cause.VOLUME_PINNED,
        State.BLOCKED,
        str(pin),
        detail,
        min(map(unwell_since, waiting), default=None),
        [line for pod in waiting[:3] for line in scheduler_says(pod)],
        advice,
    )
