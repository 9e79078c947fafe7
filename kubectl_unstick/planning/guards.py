"""What every plan goes through, whichever command made it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.errors import MALFORMED, CannotTellError
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.safety.admission.review import review
from kubectl_unstick.safety.fallout.guard import forces_nothing, with_fallout
from kubectl_unstick.safety.helm_conflicts import with_helm_warnings
from kubectl_unstick.safety.in_use import with_in_use
from kubectl_unstick.safety.leftover_webhooks import with_leftovers
from kubectl_unstick.safety.waking import after_exemption

Planner = Callable[[CheckContext, Ref], Awaitable[Plan]]


async def make_plan(planner: Planner, context: CheckContext, target: Ref) -> Plan:
    try:
        plan = await planner(context, target)
        return plan if plan.result else await with_leftovers(context, await _guard(context, plan))
    except MALFORMED as error:
        raise CannotTellError(
            f"cannot make sense of {target}, or of an object that it leads to: {error!r}"
        ) from error


async def _guard(context: CheckContext, plan: Plan) -> Plan:
    plan = await with_in_use(context, after_exemption(context, plan))
    guarded = await with_fallout(context, plan)
    reviewed = await review(context, guarded)
    if forces_nothing(plan) and not forces_nothing(reviewed):
        # An exemption lets controllers delete things too.
        again = await with_fallout(context, plan, setting_off=reviewed)
        if again != guarded or again.risks != guarded.risks:
            reviewed = await review(context, again)
    return with_helm_warnings(reviewed)
