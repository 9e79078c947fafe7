"""A node: whether it is Ready, and whether its drain can go on."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.blockers import finalizers
from kubectl_unstick.checks.nodes import drain
from kubectl_unstick.context import CheckContext, Mode
from kubectl_unstick.kube.conditions import worries
from kubectl_unstick.kube.events import conditions, warnings
from kubectl_unstick.kube.nodes import drained_by, node_named
from kubectl_unstick.kube.protections import foreign_finalizers
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, has_real_cause, settled
from kubectl_unstick.model.objects import Object


async def explain(context: CheckContext, obj: Object) -> list[Finding]:
    if blockers := await drain.blockers(context, obj):
        return [_drain(obj, blockers)]
    node = await node_named(context.view, obj.name)
    if node.down and not context.progress.underway:
        events = [] if context.mode is Mode.READ else await warnings(context.view, obj)
        advice = ["check the machine and its kubelet; `scan` lists what is stuck because of it"]
        said = [*conditions(obj), *events]
        return [
            Finding(
                obj.ref,
                Cause.NODE_NOT_READY,
                State.BLOCKED,
                "",
                str(node),
                node.since,
                said,
                advice,
            )
        ]
    if drained_by(obj):
        return [settled(obj, await drain.outlook(context, obj))]
    return [settled(obj, "; ".join([f"not stuck: {node}", *worries(obj)]))]


async def explain_deletion(context: CheckContext, obj: Object) -> list[Finding]:
    """An autoscaler's finalizer holds the node until it is drained, so the drain comes first."""
    held = await finalizers.explain(context, obj, foreign_finalizers(obj))
    drains = obj.deleting and any(each.cause is not Cause.CONTROLLER_GONE for each in held)
    blockers = await drain.blockers(context, obj) if drains else []
    return [replace(_drain(obj, blockers), goal="")] if has_real_cause(blockers) else held


def _drain(node: Object, blockers: list[Finding]) -> Finding:
    causes = [each for each in blockers if not each.cause.is_ailment] or blockers
    state = drained_by(node)
    return Finding(
        node.ref,
        Cause.DRAIN,
        State.WAITING,
        "",
        f"{state}, and not every pod can be evicted" if state else "it is no longer being drained",
        min((each.since for each in causes if each.since), default=None),
        children=blockers,
        goal="nothing blocks its drain",
    )
