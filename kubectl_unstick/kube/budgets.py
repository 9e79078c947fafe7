"""Whether a disruption budget lets a pod be evicted, by the rules of the API server.

A dry run would say too, but `scan` sends none, and one that two budgets refuse names neither.
"""

from __future__ import annotations

import math

from kubectl_unstick.cluster.view import View
from kubectl_unstick.kube.pods import is_finished, is_ready, may_select
from kubectl_unstick.model.errors import CannotTellError
from kubectl_unstick.model.findings import Unread
from kubectl_unstick.model.kinds import BUDGET
from kubectl_unstick.model.objects import Object, selects
from kubectl_unstick.model.times import parse_time


async def budgets_of(view: View, pod: Object) -> list[Object]:
    """Those that the server would ask. It asks none about a pod that does not run."""
    if pod.phase == "Pending" or pod.deleting or is_finished(pod):
        return []
    budgets = await may_select(view, BUDGET, pod)
    if isinstance(budgets, Unread):
        raise CannotTellError(f"the disruption budgets of namespace {pod.namespace} are unread")
    return [budget for budget in budgets if covers(budget, pod)]


def covers(budget: Object, pod: Object) -> bool:
    selector = budget.get("spec.selector")
    return selector is not None and selects(selector, pod.labels)


def allowed(budget: Object) -> int:
    return int(budget.get("status.disruptionsAllowed", 0))


def lets_go(budget: Object, pod: Object) -> bool:
    if allowed(budget) > 0:
        return True
    if is_ready(pod):
        return False
    healthy, desired = _health(budget)
    return budget.get("spec.unhealthyPodEvictionPolicy") == "AlwaysAllow" or healthy >= desired > 0


def spends(budget: Object, pod: Object) -> bool:
    """Whether the pod's eviction needs one of the disruptions that the budget allows."""
    always = budget.get("spec.unhealthyPodEvictionPolicy") == "AlwaysAllow"
    return is_ready(pod) or not (always or _health(budget)[1])


def cannot_count(budget: Object) -> bool:
    """maxUnavailable and a percentage need the scale of each pod's controller. A Job has none."""
    if budget.condition("DisruptionAllowed").get("reason") == "SyncFailed":
        return True
    by_scale = not isinstance(budget.get("spec.minAvailable"), int)
    return by_scale and budget.get("status.expectedPods") == 0


def has_room(budget: Object) -> bool:
    """Whether it would allow an eviction if all its pods were Ready."""
    return bool(_health(budget)[1] < budget.get("status.expectedPods", 0))


def one_more_pod_helps(budget: Object) -> bool:
    """Whether it would allow an eviction if it had one more pod, and that one were Ready."""
    expected = budget.get("status.expectedPods", 0) + 1
    if (most := budget.get("spec.maxUnavailable")) is not None:
        desired = expected - _scaled(most, expected)
    else:
        desired = _scaled(budget.get("spec.minAvailable", 0), expected)
    return bool(_health(budget)[0] + 1 > desired)


def is_short_of_pods(budget: Object) -> bool:
    """Some of its pods are not Ready, so it may relent when they are."""
    return bool(_health(budget)[0] < budget.get("status.expectedPods", 0))


def closed_since(budget: Object) -> float:
    changed = budget.condition("DisruptionAllowed").get("lastTransitionTime")
    return parse_time(changed) or budget.created_at


def describe(budget: Object) -> str:
    rules = (
        f"{name} is {budget.get(f'spec.{name}')}"
        for name in ("minAvailable", "maxUnavailable")
        if budget.get(f"spec.{name}") is not None
    )
    counted = f"{_health(budget)[0]} of {budget.get('status.expectedPods', 0)} pods are Ready"
    if cannot_count(budget):
        counted = "it cannot count its pods, since they have no controller with a scale"
    return f"{next(rules, 'it sets no limit')}, and {counted}"


def _health(budget: Object) -> tuple[int, int]:
    return budget.get("status.currentHealthy", 0), budget.get("status.desiredHealthy", 0)


def _scaled(amount: int | str, total: int) -> int:
    return math.ceil(int(amount[:-1]) * total / 100) if isinstance(amount, str) else amount
