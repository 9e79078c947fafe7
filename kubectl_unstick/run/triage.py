"""A number in triage's list means the objects that were shown, and no later ones of their name."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import Mode, TargetProgress
from kubectl_unstick.model.errors import NotFoundError
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.text import some
from kubectl_unstick.planning import guided
from kubectl_unstick.run.session import Function, Session


def if_unchanged(shown: Sequence[Plan], function: Function) -> Function:
    async def checked(session: Session) -> None:
        view = session.cluster.view()
        view.focus_on(plan.target.scope_name for plan in shown)
        same = await session.in_time(side_by_side(_is_same(session, view, plan) for plan in shown))
        if changed := [plan.target.described for plan, kept in zip(shown, same) if not kept]:
            raise NotFoundError(
                f"{some(changed, 3)} changed or went away after the list was made; nothing was done"
            )
        await function(session)

    return checked


async def _is_same(session: Session, view: View, shown: Plan) -> bool:
    try:
        now = await session.plan(guided.plan, view, shown.target, Mode.READ, TargetProgress())
    except NotFoundError:
        return False
    # A Helm release has the uid of its latest record.
    return not now.result and now.target == shown.target
