"""A node: whether it is Ready, and what refuses the evictions of its drain."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace

from kubectl_unstick.checks import finalizers
from kubectl_unstick.checks.nodes import lone_replica
from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import CheckContext, Mode
from kubectl_unstick.kube import budgets
from kubectl_unstick.kube.events import conditions, warnings, worries
from kubectl_unstick.kube.nodes import (
    drained_by,
    drained_since,
    is_drained_by_karpenter,
    node_named,
)
from kubectl_unstick.kube.owners import foreign_finalizers
from kubectl_unstick.kube.pods import is_finished, is_ready, is_unwell, unwell_since
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import CannotTellError
from kubectl_unstick.model.findings import Finding, State, Unread, has_real_cause, healthy, settled
from kubectl_unstick.model.kinds import DAEMON_SET, POD
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Risk, step_on
from kubectl_unstick.model.text import Advice, count, some
from kubectl_unstick.model.times import format_duration, parse_duration, parse_time
from kubectl_unstick.model.waits import WaitFor
from kubectl_unstick.model.writes import Change, Delete

_DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
_MIRROR = "kubernetes.io/config.mirror"


async def explain(context: CheckContext, obj: Object) -> list[Finding]:
    if blockers := await _blockers(context, obj):
        return [_drain(obj, blockers)]
    node = await node_named(context.view, obj.name)
    if node.down and not context.earlier:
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
        return [settled(obj, await outlook(context, obj))]
    return [healthy(obj, "; ".join([f"{node}", *worries(obj)]))]


async def explain_deletion(context: CheckContext, obj: Object) -> list[Finding]:
    """An autoscaler's finalizer holds the node until it is drained, so the drain comes first."""
    held = await finalizers.explain(context, obj, foreign_finalizers(obj))
    drains = obj.deleting and any(each.cause is not Cause.CONTROLLER_GONE for each in held)
    blockers = await _blockers(context, obj) if drains else []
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


async def _blockers(context: CheckContext, node: Object) -> list[Finding]:
    pods = await _pods_to_evict(context.view, node) if drained_by(node) else []
    findings, moving = await lone_replica.carry_on(context, node, pods)
    blocked: dict[Object, list[Object]] = defaultdict(list)
    for pod in pods:
        selecting = await budgets.budgets_of(context.view, pod)
        if pod.deleting:
            # An autoscaler that deletes the node gives up on such a pod by itself.
            overdue = not (node.deleting or context.is_young(pod.deleted_at))
            findings += await context.follow_deletion(pod) if overdue else []
        elif is_drained_by_karpenter(node) and (left := _protected_for(context.view, pod)):
            findings.append(_protected(context, node, pod, left))
        elif len(selecting) > 1:
            findings.append(_selected_twice(node, pod, selecting))
        elif selecting and pod not in moving and not budgets.lets_go(selecting[0], pod):
            blocked[selecting[0]].append(pod)
    return findings + [await _budget(context, node, *each) for each in blocked.items()]


async def outlook(context: CheckContext, node: Object) -> str:
    """For a node that is being drained, and has no blocker."""
    pods = [pod for pod in await _pods_to_evict(context.view, node) if not pod.deleting]
    shares = Counter([each for pod in pods for each in await budgets.budgets_of(context.view, pod)])
    # Each of them would pass a dry run, as that spends nothing of the budget.
    remarks = [
        f"{budget.ref} lets only {budgets.allowed(budget)} of its {number} pods here go at a time"
        for budget, number in shares.items()
        if 0 < budgets.allowed(budget) < number
    ]
    if marked := [str(pod.ref) for pod in pods if _protected_for(context.view, pod)]:
        remarks.append(f"Karpenter would wait for {some(marked)} ({_DO_NOT_DISRUPT})")
    left = f"{count(len(pods), 'pod')} left to evict"
    return "; ".join([f"{drained_by(node)}, with {left}, and no budget blocks that now", *remarks])


async def _pods_to_evict(view: View, node: Object) -> list[Object]:
    def pick(pod: Object) -> Object | None:
        stays = pod.controller.get("kind") == DAEMON_SET.name or _MIRROR in pod.annotations
        here = pod.get("spec.nodeName") == node.name
        return pod if here and not (stays or is_finished(pod)) else None

    on_node = f"spec.nodeName={node.name}"
    pods = await view.once(("to evict", node.name), lambda: view.pick(POD, pick, fields=on_node))
    if isinstance(pods, Unread):
        raise CannotTellError(f"{node.ref} is {drained_by(node)}, and its pods are unread")
    return pods


def _protected_for(view: View, pod: Object) -> float:
    """The annotation is "true", or a duration from the pod's start."""
    value = pod.annotations.get(_DO_NOT_DISRUPT, "")
    if value == "true":
        return float("inf")
    started = parse_time(pod.get("status.startTime")) or view.now
    return max(0, started + (parse_duration(value) or -started) - view.now)


def _protected(context: CheckContext, node: Object, pod: Object, left: float) -> Finding:
    lift = context.commands.kubectl("annotate", *pod.ref.words, f"{_DO_NOT_DISRUPT}-")
    until = "until it ends" if left == float("inf") else f"for another {format_duration(left)}"
    return Finding(
        pod.ref,
        Cause.DO_NOT_DISRUPT,
        State.BLOCKED,
        f"annotation {_DO_NOT_DISRUPT}",
        f"Karpenter leaves the pod alone {until}",
        drained_since(node),
        advice=[Advice("if its owner agrees that it may be stopped", lift)],
    )


def _selected_twice(node: Object, pod: Object, selecting: list[Object]) -> Finding:
    return Finding(
        pod.ref,
        Cause.SEVERAL_BUDGETS,
        State.BLOCKED,
        some([str(budget.ref) for budget in selecting]),
        "the server evicts no pod that more than one budget selects",
        drained_since(node),
        advice=["change their selectors so that only one selects the pod, or delete the others"],
    )


async def _budget(
    context: CheckContext, node: Object, budget: Object, pods: list[Object]
) -> Finding:
    failure = budget.condition("DisruptionAllowed")
    finding = Finding(
        budget.ref,
        Cause.DISRUPTION_BUDGET,
        State.WAITING,
        budget.ref.described,
        f"it allows no eviction: {budgets.describe(budget)}",
        max(drained_since(node), budgets.closed_since(budget)),
        [f"its status says: {failure['message']}"] if failure.get("message") else [],
    )
    if unready := [pod for pod in pods if not is_ready(pod)]:
        rows = [_blocks_itself(context, pod) for pod in unready]
        detail = "it can go once the budget's other pods are Ready"
        rows += [_row(pod, State.INFO, detail) for pod in pods if pod not in unready]
        return replace(finding, children=rows)
    if budgets.is_short_of_pods(budget):
        return await _short_of_pods(context, finding, budget, pods)
    rows = [await lone_replica.offer(context, node, budget, pod) for pod in pods]
    return replace(finding, children=rows)


def _row(pod: Object, state: State, detail: str) -> Finding:
    return Finding(pod.ref, Cause.BUDGETED_POD, state, "", detail)


def _blocks_itself(context: CheckContext, pod: Object) -> Finding:
    row = _row(pod, State.FIXABLE, "it is not Ready, so it blocks its own eviction")
    delete = context.commands.kubectl("delete", *pod.ref.words)
    if not pod.controller:
        advice: list[str] = [Advice("nothing would create it again; if it may go for good", delete)]
        return replace(row, state=State.BLOCKED, advice=advice)
    earlier = (step.seen for step in context.earlier.of(Action.DELETE) if step.seen)
    if any(each.controller == pod.controller for each in earlier) and (
        pod.created_at >= int(context.earlier.started)
    ):
        advice = ["its template names this node, or tolerates the cordon: change that first"]
        detail = "it came back on this node after we deleted it"
        return replace(row, state=State.BLOCKED, detail=detail, advice=advice)
    write = Delete(guards=(Change.guard(pod, "status", "conditions"),))
    consequence = "its controller makes a new one on another node"
    step = step_on(pod, Action.DELETE, "delete", write, consequence, [Risk.IN_USE])
    young = context.view.now < unwell_since(pod) + context.intent.stuck_after
    return replace(row, steps=[step.after("it has waited for --older-than" if young else "")])


async def _short_of_pods(
    context: CheckContext, finding: Finding, budget: Object, pods: list[Object]
) -> Finding:
    """The drain waits for pods elsewhere, as it should while they are only starting."""

    def pick(pod: Object) -> Object | None:
        return pod if is_unwell(pod) and not pod.deleting else None

    namespace = budget.namespace
    unwell = await context.view.once(
        ("not ready", namespace), lambda: context.view.pick(POD, pick, namespace)
    )
    awaited = [pod for pod in unwell or [] if budgets.covers(budget, pod)]
    causes = [each for pod in awaited for each in await context.follow(pod)]
    wait = context.wait_for(WaitFor.REPLACEMENT, finding.since)
    failing = any(
        each.state is State.BLOCKED and each.cause is not Cause.UNEXPLAINED for each in causes
    )
    detail = "it can go once the budget's other pods are Ready"
    children = [*(_row(pod, State.INFO, detail) for pod in pods), *causes]
    if wait and not failing:
        waiting = [
            replace(each, state=State.WAITING) if each.state is State.BLOCKED else each
            for each in children
        ]
        return replace(finding, cause=Cause.NOT_READY, children=waiting, wait=wait)
    steps = any(step for each in causes for step in each.steps)
    advice = ["make the budget's other pods Ready; we never edit a budget"]
    state = State.WAITING if steps else State.BLOCKED
    return replace(finding, state=state, advice=advice, children=children)
