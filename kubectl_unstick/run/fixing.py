"""The commands that fix named or selected targets. They differ only in their planner."""

from __future__ import annotations

from kubectl_unstick.planning import focused
from kubectl_unstick.planning.guards import Planner
from kubectl_unstick.run.selection import resolve_targets
from kubectl_unstick.run.session import Session
from kubectl_unstick.run.unstick import unstick


async def guided(session: Session) -> None:
    # Scripts call the focused commands in loops, and those need none of its imports.
    from kubectl_unstick.planning.guided import plan

    await _fix(session, plan)


async def finalize_namespace(session: Session) -> None:
    await _fix(session, focused.finalize_namespace)


async def patch_finalizers(session: Session) -> None:
    await _fix(session, focused.patch_finalizers)


async def clear_claimref(session: Session) -> None:
    await _fix(session, focused.clear_claimref)


async def _fix(session: Session, planner: Planner) -> None:
    await unstick(session, planner, await session.in_time(resolve_targets(session)))
