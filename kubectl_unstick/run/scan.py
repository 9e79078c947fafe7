"""`scan`: everything that is stuck, grouped by root cause, with GETs only."""

from __future__ import annotations

from kubectl_unstick.causes import guided
from kubectl_unstick.causes.case import Mode, Past
from kubectl_unstick.causes.survey import survey
from kubectl_unstick.cluster.view import each
from kubectl_unstick.model.errors import CannotTellError, Exit, NotFoundError, UnstickError
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.kinds import METRICS_GROUPS
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.results import Outcome
from kubectl_unstick.model.text import some
from kubectl_unstick.run import grouping
from kubectl_unstick.run.session import Session

# Bounds the memory that unfinished diagnoses hold.
_AT_A_TIME = 500


async def scan(session: Session) -> None:
    view, report = session.cluster.view(), session.report
    session.frontend.progress("listing every kind")
    refs = await survey(view, session.options.namespace)
    session.frontend.progress(f"looking into {len(refs)} objects")

    async def diagnose(ref: Ref) -> Plan | None:
        try:
            return await session.plan(guided.plan, view, ref, Mode.READ, Past())
        except NotFoundError:
            return None
        except UnstickError as error:
            view.note_unread(str(ref), ref.namespace, str(error))
            return None

    plans: list[Plan] = []
    for start in range(0, len(refs), _AT_A_TIME):
        plans += filter(None, await each(map(diagnose, refs[start : start + _AT_A_TIME])))
    report.note(
        f"{plan.target}: {plan.result or plan.findings[0].detail}" for plan in plans if plan.resting
    )
    suspects = [plan for plan in plans if not (plan.result or plan.resting)]
    stuck = grouping.outermost([plan for plan in suspects if plan.due <= view.now])
    report.too_young = sum(plan.due > view.now for plan in grouping.outermost(suspects))
    report.unread = view.unread
    report.add(plan.without_steps() for plan in stuck)
    report.outcomes = [Outcome(plan.target, Exit.STUCK, "stuck", plan) for plan in stuck]
    report.groups = grouping.by_root_cause(
        stuck, suspects=[plan.target for plan in plans], options=session.options
    )
    gaps = sorted(name for name in view.unread if name.partition("/")[0] not in METRICS_GROUPS)
    if gaps and not stuck:
        raise CannotTellError(f"found nothing stuck, but could not read {some(gaps)}")
