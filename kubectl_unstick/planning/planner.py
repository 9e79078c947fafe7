"""From a goal to its plan, and the guards that every plan goes through."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from importlib import import_module

from kubectl_unstick.cluster.view import recording
from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.errors import NotApplicableError, NotFoundError
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.goals import goal_for
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.safety.admission.exemptions import with_leftovers
from kubectl_unstick.safety.admission.probes import read_admission_ahead
from kubectl_unstick.safety.admission.review import review
from kubectl_unstick.safety.fallout.guard import forces_nothing, with_fallout
from kubectl_unstick.safety.helm_conflicts import with_helm_warnings
from kubectl_unstick.safety.in_use import with_in_use
from kubectl_unstick.safety.waking import with_due_wakes

Planner = Callable[[CheckContext, Ref], Awaitable[Plan]]


def planner_for(asked: Collection[str]) -> Planner:
    """For the goal that these flags, or this command, mean for each target's kind."""

    async def plan(context: CheckContext, target: Ref) -> Plan:
        # Imported on first use, to keep start-up quick.
        module, _, name = goal_for(asked, target.kind).planner.partition(":")
        planner: Planner = getattr(import_module(f"kubectl_unstick.goals.{module}"), name)
        return await planner(context, target)

    return plan


async def make_plan(planner: Planner, context: CheckContext, target: Ref) -> Plan:
    """With the failed reads that it rests on."""
    with recording() as unread:
        try:
            plan = await planner(context, target)
        except NotFoundError:
            if not context.ignore_not_found:
                raise
            where = f" in namespace {target.namespace}" if target.namespace else ""
            plan = Plan(target, result=f"not found{where}")
        except NotApplicableError as error:
            if not context.selects:
                raise
            plan = Plan(target, result=str(error))
    if unread:
        plan = replace(plan, unread=frozenset(each for each in unread if each.may_hide_objects))
    return plan if plan.result else await with_leftovers(context, await _guard(context, plan))


async def _guard(context: CheckContext, plan: Plan) -> Plan:
    plan = with_due_wakes(context, plan)
    read_admission_ahead(context.view, plan)
    plan = await with_in_use(context, plan)
    guarded = await with_fallout(context, plan)
    reviewed = await review(context, guarded)
    if forces_nothing(plan) and not forces_nothing(reviewed):
        # An exemption lets controllers delete things too.
        again = await with_fallout(context, plan, setting_off=reviewed)
        if again != guarded or again.risks != guarded.risks:
            reviewed = await review(context, again)
    return with_helm_warnings(reviewed)
