"""`why`: one round of diagnosis, and no write."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_unstick.causes import guided
from kubectl_unstick.causes.case import Mode, Past
from kubectl_unstick.cluster.view import each
from kubectl_unstick.model.errors import Exit, NotFoundError, UnstickError
from kubectl_unstick.model.findings import State
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.results import Outcome
from kubectl_unstick.run import consent, verdicts
from kubectl_unstick.run.session import Session


async def why(session: Session, refs: Sequence[Ref]) -> None:
    view, report, options = session.cluster.view(), session.report, session.options
    view.focus_on(ref.scope_name for ref in refs)

    async def explain(ref: Ref) -> Outcome | None:
        try:
            plan = await session.plan(guided.plan, view, ref, Mode.PROBE, Past())
        except UnstickError as error:
            if isinstance(error, NotFoundError) and options.ignore_not_found:
                return Outcome(ref, Exit.OK, "not found")
            return Outcome(ref, error.exit_code, str(error))
        if options.selection.selects and (plan.result or plan.resting or plan.due > view.now):
            return None
        report.note([*plan.caveats, *plan.notes])
        if plan.result:
            return Outcome(plan.target, Exit.OK, plan.result)
        if plan.having(State.BLOCKED):
            return Outcome(plan.target, Exit.STUCK, "no safe fix", plan.without_steps())
        needs = consent.needs(plan) if plan.steps else None
        text = "stuck" if plan.steps else f"waiting for {verdicts.awaited(plan)}"
        return Outcome(
            plan.target, Exit.STUCK, verdicts.too_young(plan, view.now) or text, plan, needs
        )

    report.outcomes = list(filter(None, await each(map(explain, refs))))
    report.unread = view.unread
    plans = [outcome.plan for outcome in report.outcomes if outcome.plan]
    report.add(plans)
    session.frontend.show(plans)
