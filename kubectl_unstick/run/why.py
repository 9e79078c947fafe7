"""`why`: one round of diagnosis, and no write."""

from __future__ import annotations

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.context import Mode, TargetProgress
from kubectl_unstick.model.errors import Exit, NotFoundError, UnstickError
from kubectl_unstick.model.findings import State
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.results import Outcome
from kubectl_unstick.planning import guided
from kubectl_unstick.run import consent, verdicts
from kubectl_unstick.run.selection import is_left_out, note_ignored, resolve_targets
from kubectl_unstick.run.session import Session


async def why(session: Session) -> None:
    await session.in_time(_explain_all(session))


async def _explain_all(session: Session) -> None:
    refs = await resolve_targets(session)
    view, report, options = session.cluster.view(), session.report, session.options
    view.focus_on(ref.scope_name for ref in refs)

    async def explain(ref: Ref) -> Outcome | None:
        try:
            plan = await session.plan(guided.plan, view, ref, Mode.PROBE, TargetProgress())
        except UnstickError as error:
            if isinstance(error, NotFoundError) and options.ignore_not_found:
                return Outcome(ref, Exit.OK, "not found")
            return Outcome(ref, error.exit_code, str(error))
        if await is_left_out(session, view, plan):
            return None
        session.alert(plan.alerts)
        report.note([*plan.caveats, *plan.notes])
        if plan.result:
            return Outcome(plan.target, Exit.OK, plan.result)
        if plan.having(State.BLOCKED):
            return Outcome(plan.target, Exit.STUCK, "no safe fix", plan.without_steps())
        needs = consent.needs(plan) if plan.steps else None
        text = "stuck" if plan.steps else f"waiting: {verdicts.awaited(plan)}"
        return Outcome(
            plan.target, Exit.STUCK, verdicts.too_young(plan, view.now) or text, plan, needs
        )

    report.outcomes += filter(None, await side_by_side(map(explain, refs)))
    note_ignored(session)
    report.unread = view.unread
    plans = [outcome.plan for outcome in report.outcomes if outcome.plan]
    report.add(plans)
    session.frontend.show(plans)
