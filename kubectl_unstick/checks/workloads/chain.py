"""Joins what was found below a workload into one chain, and says when our steps have freed it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubectl_unstick.cluster.view import only_for_detail
from kubectl_unstick.context import CheckContext, Mode
from kubectl_unstick.kube.events import conditions, events_of, warnings
from kubectl_unstick.kube.health import worries
from kubectl_unstick.model.actions import Effect
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, Plan, State, has_real_cause, settled, walk
from kubectl_unstick.model.kinds import WORKLOADS
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.options import Purpose
from kubectl_unstick.model.steps import Risk, Step
from kubectl_unstick.model.text import Advice, Aside

# The kubelet and the scheduler repeat a warning that still holds every 5 minutes.
STALE_AFTER = 15 * 60

_WEDGES = (Cause.OUTDATED_POD, Cause.SURPLUS_POD)


def in_detail(context: CheckContext) -> bool:
    """A plain `scan` only counts ailments, so it reads nothing that would only describe one."""
    is_asked = context.purpose is Purpose.AWAIT or context.intent.unwell
    return is_asked or context.mode is not Mode.READ


async def what_it_says(context: CheckContext, obj: Object) -> list[str]:
    """Its conditions and warnings. Those that are healthy or stale are set aside."""
    if not in_detail(context):
        return []
    with only_for_detail():
        events = await events_of(context.view, obj)
    news = {*worries(obj), *(it.text for it in events if context.view.now - it.time < STALE_AFTER)}
    said = conditions(obj) + await warnings(context.view, obj)
    return [line if line in news else Aside(line) for line in said]


def starting(finding: Finding) -> Finding:
    """The same trouble, while it may still be only a slow start."""
    detail, gist = (f"it is starting: {it or finding.detail}" for it in ("", finding.gist))
    return replace(
        finding, cause=Cause.STARTING, state=State.WAITING, detail=detail, gist=gist, restarts=0
    )


def link(context: CheckContext, obj: Object, detail: str, children: Sequence[Finding]) -> Finding:
    """The row of an object that is only as stuck as what is below it."""
    active = [each for _, each in walk(children) if each.state is not State.INFO]
    causes = [each for each in active if not each.cause.is_ailment] or active
    finding = Finding(
        obj.ref,
        Cause.NOT_READY,
        State.WAITING,
        "",
        detail,
        min((each.since for each in causes if each.since), default=None),
        children=children,
        goal="Ready",
    )
    return _as_target(context, obj, finding) if context.is_target else finding


def _as_target(context: CheckContext, obj: Object, finding: Finding) -> Finding:
    plan = Plan(obj.ref, [finding])
    ends = [each for each in plan.chain if not each.children]
    # A pod that starts may be only the backend of a webhook that still refuses ours.
    starting = all(each.cause is Cause.STARTING for each in ends) and not has_real_cause([finding])
    if context.earlier and starting:
        return freed(context, obj, "free to start")
    under_way = context.earlier.applied and any(
        not each.cause.is_ailment for each in plan.having(State.WAITING)
    )
    if not (plan.steps or under_way):
        return finding

    def change(each: Finding) -> Finding:
        # One pod's crash loop is no reason to leave another pod stuck.
        state = State.WAITING if each.cause.is_ailment else each.state
        return replace(each, state=state, steps=[_with_a_risk(step) for step in each.steps])

    goal = next((each.goal for each in ends if each.cause in _WEDGES), "free to start")
    return replace(finding.changed(change), goal=goal)


def freed(context: CheckContext, obj: Object, how: str) -> Finding:
    """Starting can take any time, and is the application's own work, so we do not wait for it."""
    watch = context.commands.kubectl("get", *obj.ref.words, "--watch")
    return settled(obj, Advice(f"{how}, and not Ready yet; to follow it", watch))


def _with_a_risk(step: Step) -> Step:
    """Naming a workload is no consent to lose its pods."""
    destroys = step.ref.kind in WORKLOADS and step.action.effect is not Effect.HARMLESS
    return replace(step, risks=frozenset({Risk.IN_USE})) if destroys and not step.risks else step
