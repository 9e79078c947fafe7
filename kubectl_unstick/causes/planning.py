"""What every plan goes through, whichever command made it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from kubectl_unstick.causes.admission.review import review
from kubectl_unstick.causes.case import Case
from kubectl_unstick.causes.storage.retain import protection
from kubectl_unstick.causes.waking import after_exemption
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.objects import Ref

Planner = Callable[[Case, Ref], Awaitable[Plan]]


async def make_plan(planner: Planner, case: Case, target: Ref) -> Plan:
    plan = await planner(case, target)
    if plan.result:
        return plan
    plan = after_exemption(case, plan)
    reviewed = await review(case, plan.plus(await protection(case, plan)))
    if reviewed.steps and not plan.steps:
        # An exemption is the only step, and it lets controllers release volumes too.
        return await review(case, plan.plus(await protection(case, reviewed)))
    return reviewed
