"""The commands that fix named or selected targets. They differ only in their planner."""

from __future__ import annotations

from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.planning import focused
from kubectl_unstick.planning.guards import Planner
from kubectl_unstick.run.selection import resolve_targets
from kubectl_unstick.run.session import Session
from kubectl_unstick.run.unstick import unstick


async def guided(session: Session) -> None:
    await _fix(session, _guided_plan)


async def _guided_plan(context: CheckContext, target: Ref) -> Plan:
    # The focused commands need none of its imports, and a rescue sets Retain before it does.
    from kubectl_unstick.planning.guided import plan

    return await plan(context, target)


async def finalize_namespace(session: Session) -> None:
    await _fix(session, focused.finalize_namespace)


async def patch_finalizers(session: Session) -> None:
    await _fix(session, focused.patch_finalizers)


async def clear_claimref(session: Session) -> None:
    await _fix(session, focused.clear_claimref)


async def _fix(session: Session, planner: Planner) -> None:
    await unstick(session, planner, await session.in_time(resolve_targets(session)))
