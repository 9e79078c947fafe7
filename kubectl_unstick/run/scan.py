"""`scan`: everything that is stuck, grouped by root cause, with GETs only."""

from __future__ import annotations

from collections import defaultdict

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.context import Mode, TargetProgress
from kubectl_unstick.model.errors import CannotTellError, Exit, NotFoundError, UnstickError
from kubectl_unstick.model.findings import Plan, Standing
from kubectl_unstick.model.kinds import CLAIM, METRICS_GROUPS, WEBHOOK_CONFIGURATIONS
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.results import Outcome
from kubectl_unstick.model.text import some
from kubectl_unstick.planning import guided
from kubectl_unstick.planning.ignoring import hidden_by, ignored_among
from kubectl_unstick.planning.survey import survey
from kubectl_unstick.run import grouping
from kubectl_unstick.run.selection import note_ignored
from kubectl_unstick.run.session import Session

# Bounds the memory that unfinished diagnoses hold.
_AT_A_TIME = 500


async def scan(session: Session) -> None:
    await session.in_time(_scan(session))


async def _scan(session: Session) -> None:
    view, report = session.cluster.view(), session.report
    session.frontend.progress("listing every kind")
    refs = await survey(view, session.options.namespace)
    session.frontend.progress(f"looking into {len(refs)} objects")

    async def diagnose(ref: Ref) -> Plan | None:
        try:
            return await session.plan(guided.plan, view, ref, Mode.READ, TargetProgress())
        except NotFoundError:
            return None
        except UnstickError as error:
            view.note_unread(str(ref), ref.namespace, str(error))
            return None

    plans: list[Plan] = []
    for start in range(0, len(refs), _AT_A_TIME):
        plans += filter(None, await side_by_side(map(diagnose, refs[start : start + _AT_A_TIME])))
    standing = defaultdict(list)
    for plan in _without_echoes(plans, view.now):
        standing[plan.standing(view.now)].append(plan)
    report.ignored = await ignored_among(
        view, session.options.intent.config, standing[Standing.STUCK]
    )
    standing[Standing.STUCK] = [
        p for p in standing[Standing.STUCK] if p.target not in report.ignored
    ]
    note_ignored(session)
    report.note(
        f"{plan.target}: {plan.result or plan.findings[0].detail}"
        for plan in standing[Standing.HARMLESS]
    )
    report.note(_ailing(standing[Standing.AILING], session.options))
    stuck = grouping.outermost(standing[Standing.STUCK])
    waiting = grouping.outermost(standing[Standing.STUCK] + standing[Standing.YOUNG])
    report.too_young = sum(plan.standing(view.now) is Standing.YOUNG for plan in waiting)
    report.unread = view.unread
    report.add(plan.without_steps() for plan in stuck)
    report.outcomes = [Outcome(plan.target, Exit.STUCK, "stuck", plan) for plan in stuck]
    report.groups = grouping.by_root_cause(
        stuck, suspects=[plan.target for plan in plans], options=session.options
    )
    unread = {name for name, _ in view.unread} - set(map(hidden_by, report.ignored))
    gaps = sorted(name for name in unread if name.partition("/")[0] not in METRICS_GROUPS)
    if gaps and not stuck:
        raise CannotTellError(f"found nothing stuck, but could not read {some(gaps)}")


def _without_echoes(plans: list[Plan], now: float) -> list[Plan]:
    """Tells of a stuck claim and not of the pod that waits for it; of a workload, not its pods."""
    leading_on = [plan for plan in plans if plan.findings and plan.findings[0].cause.is_ailment]
    rest = [plan for plan in plans if not (plan.findings and plan.findings[0].cause.is_ailment)]
    # A webhook's own entry would not say whom it blocks.
    told = {
        finding.ref
        for plan in rest
        if plan.standing(now) in (Standing.STUCK, Standing.YOUNG)
        for finding in plan.chain
        if finding.ref.kind not in WEBHOOK_CONFIGURATIONS
    }
    news = [plan for plan in leading_on if {root.ref for root in grouping.roots(plan)} - told]
    stuck = grouping.outermost([plan for plan in news if plan.standing(now) is Standing.STUCK])
    told = {finding.ref for plan in stuck for finding in plan.chain}
    return [*rest, *stuck, *grouping.outermost([plan for plan in news if plan.target not in told])]


def _ailing(plans: list[Plan], options: Options) -> list[str]:
    refs = [plan.target for plan in plans if plan.target.kind != CLAIM]
    if not refs:
        return []
    why = options.commands.unstick("why", *refs[0].words)
    return [f"workloads and nodes that are unwell, but not stuck: {len(refs)}. For one: {why}"]
