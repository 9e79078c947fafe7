"""A node: the pods that it holds while it is down, and whether its drain can end."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks import finalizers
from kubectl_unstick.checks.nodes import evictions
from kubectl_unstick.context import CheckContext, Mode
from kubectl_unstick.controllers.inventory import inventory
from kubectl_unstick.kube.events import conditions, warnings
from kubectl_unstick.kube.health import worries
from kubectl_unstick.kube.nodes import Node, drained_by, node_named, pods_on
from kubectl_unstick.kube.owners import foreign_finalizers
from kubectl_unstick.kube.pods import is_finished
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import CannotTellError
from kubectl_unstick.model.findings import Finding, State, has_real_cause, healthy, settled
from kubectl_unstick.model.kinds import DAEMON_SET
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.text import count, some


async def explain(context: CheckContext, obj: Object) -> list[Finding]:
    node = await node_named(context.view, obj.name)
    if node.down:
        return [await _down(context, node, obj)]
    if not drained_by(obj):
        return [healthy(obj, "; ".join([f"{node}", *worries(obj)]))]
    found = await evictions.outlook(context, obj)
    # A command that may write waits for the pods that are starting. `why` cannot.
    starting = [each for each in found.blockers if each.cause is Cause.NOT_READY and each.wait]
    if found.blockers and not (context.mode is Mode.PROBE and starting == found.blockers):
        return [_drain(obj, found.blockers)]
    doubts = [f"{each.ref} waits for pods that are starting elsewhere" for each in starting]
    doubts += found.doubts
    if doubts and context.mode is not Mode.READ:
        more = f" (and {len(doubts) - 3} more)" if doubts[3:] else ""
        why = f"{'; '.join(doubts[:3])}{more}"
        raise CannotTellError(f"cannot tell whether the drain of {obj.ref} will end: {why}")
    left = count(sum(not pod.deleting for pod in found.pods), "pod")
    result = f"{drained_by(obj)}, with {left} left to evict, and nothing blocks that"
    return [settled(obj, "; ".join([result, *found.remarks]))]


async def explain_deletion(context: CheckContext, obj: Object) -> list[Finding]:
    """An autoscaler's finalizer holds the node until it is drained, so the drain comes first."""
    held = await finalizers.explain(context, obj, foreign_finalizers(obj))
    drains = obj.deleting and any(each.cause is not Cause.CONTROLLER_GONE for each in held)
    blockers = (await evictions.outlook(context, obj)).blockers if drains else []
    if not has_real_cause(blockers):
        return held
    unknown = any(each.cause is Cause.CONTROLLER_UNKNOWN for each in held)
    if unknown and (await inventory(context.view)).unread:
        # Whether anybody still drains it decides between two destructive plans.
        return [replace(each, state=State.BLOCKED, steps=()) for each in held]
    return [replace(_drain(obj, blockers), goal="")]


def _drain(node: Object, blockers: list[Finding]) -> Finding:
    causes = [each for each in blockers if not each.cause.is_ailment] or blockers
    return Finding(
        node.ref,
        Cause.DRAIN,
        State.WAITING,
        "",
        f"{drained_by(node)}, and its drain cannot end",
        min((each.since for each in causes if each.since), default=None),
        children=blockers,
        goal="nothing blocks its drain",
    )


async def _down(context: CheckContext, node: Node, obj: Object) -> Finding:
    """Kubernetes deletes its pods after their toleration, and then nothing confirms their end."""
    # `scan` finds those pods by itself.
    named = context.mode is not Mode.READ
    pods = (await pods_on(context.view, obj.name) if named else []) or []
    held = await context.follow_deletions(pod for pod in pods if pod.deleting)
    stay = [
        str(pod.ref)
        for pod in pods
        if not (pod.deleting or is_finished(pod) or pod.controller.get("kind") == DAEMON_SET.name)
    ]
    said = [*conditions(obj), *(await warnings(context.view, obj) if named else [])]
    advice = ["check the machine and its kubelet"]
    if stay:
        said.append(f"not Terminating yet: {some(stay)}")
        advice = [f"{advice[0]}. If it stays down, run this again once its pods are Terminating"]
    finding = Finding(
        obj.ref, Cause.NODE_NOT_READY, State.BLOCKED, "", str(node), node.since, said, advice
    )
    if held:
        detail = f"{node}, and holds {count(sum(pod.deleting for pod in pods), 'Terminating pod')}"
        goal = "its Terminating pods have gone"
        finding = replace(finding, state=State.WAITING, detail=detail, advice=[])
        return replace(finding, children=held, goal=goal)
    freed = context.earlier.did(Action.DELETE) or context.earlier.did(Action.REMOVE_FINALIZERS)
    if freed and not (stay and drained_by(obj)):
        rest = f", with {count(len(stay), 'pod')} not Terminating yet" if stay else ""
        state = node.health.value.replace("is ", "is still ")
        return settled(obj, f"its Terminating pods have gone; it {state}{rest}")
    blockers = (await evictions.outlook(context, obj)).blockers if drained_by(obj) else []
    # The drain of a node that is down cannot end, whatever we do about its budgets.
    return replace(finding, children=[each.changed(_without_steps) for each in blockers])


def _without_steps(finding: Finding) -> Finding:
    return replace(finding, steps=())
