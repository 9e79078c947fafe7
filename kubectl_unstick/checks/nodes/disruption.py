"""A disruption budget that refuses evictions: why it does, and what would make it relent."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks import unready_pods
from kubectl_unstick.checks.nodes import lone_replica
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube import budgets
from kubectl_unstick.kube.events import warnings
from kubectl_unstick.kube.nodes import drained_since
from kubectl_unstick.kube.pods import is_ready, is_unwell, unwell_since
from kubectl_unstick.kube.workloads import has_crashed, is_observed
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import POD
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.text import some
from kubectl_unstick.model.waits import WaitFor

_AFTER_THE_OTHERS = "it can go once the budget's other pods are Ready"


def selected_twice(node: Object, pod: Object, selecting: list[Object]) -> Finding:
    return Finding(
        pod.ref,
        Cause.SEVERAL_BUDGETS,
        State.BLOCKED,
        some([str(budget.ref) for budget in selecting]),
        "the server evicts no pod that more than one budget selects",
        drained_since(node),
        advice=["change their selectors so that only one selects the pod, or delete the others"],
    )


def doubt(budget: Object, pods: list[Object]) -> str:
    """For pods that would each pass a dry run, as that spends nothing of the budget."""
    if not is_observed(budget):
        return f"the status of {budget.ref} is out of date"
    allowed, number = budgets.allowed(budget), sum(budgets.spends(budget, pod) for pod in pods)
    if number <= allowed:
        return ""
    return (
        f"{budget.ref} lets only {allowed} of its {number} pods here go now,"
        " and the rest only when new pods are Ready on other nodes"
    )


async def explain(
    context: CheckContext, node: Object, budget: Object, pods: list[Object]
) -> Finding:
    """`pods` are those of the node that it does not let go."""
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
    waiting = [_row(pod, _AFTER_THE_OTHERS) for pod in pods if is_ready(pod)]
    if budgets.cannot_count(budget) and waiting:
        advice = ["ask its owner to give it a whole number as minAvailable, which needs no count"]
        rows = [_row(pod, "the budget holds it") for pod in pods]
        return replace(finding, state=State.BLOCKED, advice=advice, children=rows)
    if unready := [pod for pod in pods if not is_ready(pod)]:
        return replace(finding, children=[*await _block_themselves(context, unready), *waiting])
    if budgets.is_short_of_pods(budget):
        return await _short_of_pods(context, node, budget, replace(finding, children=waiting))
    rows = [await lone_replica.offer(context, node, budget, pod) for pod in pods]
    # The answer and `scan` show no step's consequence, and this one must be read beforehand.
    warning = lone_replica.STOP_THE_DRAIN
    is_due = any(warning in step.consequence for row in rows for step in row.steps)
    return replace(finding, children=rows, advice=[warning] * is_due)


def _row(pod: Object, detail: str) -> Finding:
    return Finding(pod.ref, Cause.BUDGETED_POD, State.INFO, "", detail)


async def _block_themselves(context: CheckContext, pods: list[Object]) -> list[Finding]:
    """The new pod may fail as well, but it does so on another node."""
    detail = "it is not Ready, so it blocks its own eviction"
    then = "its controller makes a new one on another node"
    rows = await unready_pods.deletions(context, [(pod, _row(pod, detail), then) for pod in pods])
    advice = ["its template names this node, or tolerates the cordon: change that first"]
    return [
        replace(row, advice=advice) if unready_pods.is_replacement(context, pod) else row
        for pod, row in zip(pods, rows)
    ]


async def _short_of_pods(
    context: CheckContext, node: Object, budget: Object, finding: Finding
) -> Finding:
    """The drain waits for pods elsewhere, as it should while they are only starting."""

    def pick(pod: Object) -> Object | None:
        return pod if is_unwell(pod) and not pod.deleting else None

    namespace = budget.namespace
    unwell = await context.view.once(
        ("not ready", namespace), lambda: context.view.pick(POD, pick, namespace)
    )
    awaited = [pod for pod in unwell or [] if budgets.covers(budget, pod)]
    since = max(finding.since or 0, context.earlier.last(Action.DELETE))
    wait = context.wait_for(WaitFor.REPLACEMENT, since)
    # A pod that is younger than the drain replaces an evicted one, and gets more time.
    idle = [
        pod
        for pod in awaited
        if _may_start_afresh(context, pod)
        and budgets.has_room(budget)
        and not (wait and pod.created_at > drained_since(node))
    ]
    then = "its controller makes a new one"
    siblings = [(pod, await _uses_it_up(context, budget, pod), then) for pod in idle]
    replacing = any(unready_pods.is_replacement(context, pod) for pod in awaited)
    causes = await unready_pods.deletions(context, siblings, "the new pod is Ready" * replacing)
    causes += [each for pod in awaited if pod not in idle for each in await context.follow(pod)]
    failing = any(
        each.state is State.BLOCKED and each.cause is not Cause.UNEXPLAINED for each in causes
    )
    children = [*finding.children, *causes]
    if wait and not failing:
        children = [
            replace(each, state=State.WAITING) if each.state is State.BLOCKED else each
            for each in children
        ]
        cause = finding.cause if any(each.steps for each in causes) else Cause.NOT_READY
        return replace(finding, cause=cause, children=children, wait=wait)
    advice = ["make the budget's other pods Ready; we never edit a budget"]
    state = State.WAITING if any(each.steps for each in causes) else State.BLOCKED
    return replace(finding, state=state, advice=advice, children=children)


def _may_start_afresh(context: CheckContext, pod: Object) -> bool:
    """It runs, and is never Ready. After a crash or a bad image, a new pod would fail too."""
    return (
        pod.phase == "Running"
        and bool(pod.controller)
        and not (has_crashed(pod) or unready_pods.is_replacement(context, pod))
        and context.view.now >= unwell_since(pod) + context.intent.stuck_after
    )


async def _uses_it_up(context: CheckContext, budget: Object, pod: Object) -> Finding:
    known = (each for each in await context.follow(pod) if each.held_by)
    said = [each.gist or each.detail for each in known] or await warnings(context.view, pod)
    detail = f"{pod.ref} runs but is not Ready, so it uses up {budget.ref}"
    return Finding(
        pod.ref,
        Cause.UNREADY_POD,
        State.INFO,
        str(budget.ref),
        f"{detail}: {said[0].removeprefix('it is starting: ')}" if said else detail,
        evidence=said[1:],
    )
