"""What every plan goes through, whichever command made it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.safety.admission.review import review
from kubectl_unstick.safety.fallout.guard import with_fallout
from kubectl_unstick.safety.waking import after_exemption

Planner = Callable[[CheckContext, Ref], Awaitable[Plan]]


async def make_plan(planner: Planner, context: CheckContext, target: Ref) -> Plan:
    plan = await planner(context, target)
    if plan.result:
        return plan
    plan = after_exemption(context, plan)
    reviewed = await review(context, await with_fallout(context, plan))
    if reviewed.steps and not plan.steps:
        # An exemption is the only step, and it lets controllers delete things too.
        return await review(context, await with_fallout(context, plan, setting_off=reviewed))
    return reviewed
