"""The commands that only read: `why` and `scan`, and the look with which `triage` starts a fix."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import Mode
from kubectl_unstick.kube.workloads import replicas
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import (
    BugError,
    CannotTellError,
    Exit,
    NotFoundError,
    UnstickError,
)
from kubectl_unstick.model.findings import Plan, Standing, State, Unread, could_not_read
from kubectl_unstick.model.kinds import (
    CLAIM,
    JOB,
    POD,
    POD_CONTROLLERS,
    RELEASE,
    WEBHOOK_CONFIGURATIONS,
)
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.results import Outcome
from kubectl_unstick.model.text import Advice, some
from kubectl_unstick.planning import grouping
from kubectl_unstick.planning.ignoring import hidden_by, ignored_among
from kubectl_unstick.planning.planner import planner_for
from kubectl_unstick.planning.survey import survey
from kubectl_unstick.planning.unwell import Sieve, standing_of, unreadable_note
from kubectl_unstick.run import consent
from kubectl_unstick.run.selection import left_out, note_ignored, resolve_targets
from kubectl_unstick.run.session import Function, Session
from kubectl_unstick.run.target import Target, awaited, fine, too_young, young_locks

# Bounds the memory that unfinished diagnoses hold.
_AT_A_TIME = 500
_WORST_FEW = 3
_SERVICES = set(POD_CONTROLLERS) - {JOB}


async def why(session: Session) -> None:
    await session.in_time(_explain_all(session))


async def _explain_all(session: Session) -> None:
    refs = await resolve_targets(session)
    view, report = session.cluster.view(), session.report
    view.focus_on(ref.scope_name for ref in refs)

    async def explain(ref: Ref) -> Outcome | None:
        try:
            plan = await session.plan(
                planner_for(session.options.goals), view, Target(ref), Mode.PROBE
            )
        except UnstickError as error:
            return Outcome(ref, error.exit_code, str(error))
        if outcome := await left_out(session, view, plan):
            return outcome if outcome.text else None
        session.alert(plan.alerts)
        report.note([*plan.caveats, *plan.notes])
        if plan.result:
            return fine(plan, plan.result)
        if plan.having(State.BLOCKED):
            return Outcome(plan.target, Exit.STUCK, plan.dead_end, plan.without_steps())
        needs = consent.needs(plan) if plan.steps else None
        text = "stuck" if plan.steps else f"waiting: {awaited(plan)}"
        return Outcome(plan.target, Exit.STUCK, too_young(plan, view.now) or text, plan, needs)

    report.outcomes += filter(None, await side_by_side(map(explain, refs)))
    note_ignored(session)
    report.note(unreadable_note(report.unjudged))
    report.unread = view.unread
    plans = [outcome.plan for outcome in report.outcomes if outcome.plan]
    report.add(plans)
    session.frontend.show(plans)


async def scan(session: Session) -> None:
    await session.in_time(_scan(session))


async def scan_with_young_locks(session: Session) -> None:
    """In an incident, a Helm lock is in the way at any age."""
    await session.in_time(_scan(session, locks_at_any_age=True))


async def _suspects(session: Session) -> tuple[View, Sieve | None, list[Ref]]:
    """Of the context's namespace, if that is where the user's rights end."""
    view, options = session.cluster.view(), session.options
    sieve = await Sieve.of(view, options.namespace) if options.intent.unwell else None
    refs = await survey(view, options.namespace, sieve)
    if (
        not options.namespace
        and _is_confined(view)
        and not isinstance(
            await session.cluster.view().objects(POD, session.namespace, whole=False), Unread
        )
    ):
        session.report.narrowed_to = session.namespace
        session.options = options._replace(namespace=session.namespace)
        return await _suspects(session)
    return view, sieve, refs


def _is_confined(view: View) -> bool:
    pods = view.unread.get((POD.resource, ""))
    return pods is not None and pods.forbidden


async def _scan(session: Session, *, locks_at_any_age: bool = False) -> None:
    report, intent = session.report, session.options.intent
    session.frontend.progress("listing every kind")
    view, sieve, refs = await _suspects(session)
    report.now = view.now
    session.frontend.progress(f"looking into {len(refs)} objects")

    async def diagnose(ref: Ref) -> Plan | None:
        try:
            return await session.plan(planner_for(()), view, Target(ref), Mode.READ)
        except (NotFoundError, BugError):
            return None
        except UnstickError as error:
            view.note_unread(str(ref), ref.namespace, error)
            return None

    plans: list[Plan] = []
    for start in range(0, len(refs), _AT_A_TIME):
        plans += filter(None, await side_by_side(map(diagnose, refs[start : start + _AT_A_TIME])))

    def stands(plan: Plan) -> Standing:
        found = standing_of(plan, view.now, intent)
        is_lock = locks_at_any_age and plan.target.kind == RELEASE
        return Standing.STUCK if is_lock and found is Standing.YOUNG else found

    standing = defaultdict(list)
    for plan in _without_echoes(plans, stands):
        standing[stands(plan)].append(plan)
    report.ignored = await ignored_among(view, intent.config, standing[Standing.STUCK])
    standing[Standing.STUCK] = [
        p for p in standing[Standing.STUCK] if p.target not in report.ignored
    ]
    note_ignored(session)
    report.note(
        f"{plan.target}: {plan.result or plan.findings[0].detail}"
        for plan in standing[Standing.HARMLESS]
    )
    report.note(it.caveat for plan in plans for it in plan.chain if it.grace_ends and it.caveat)
    report.note(await _ailing(view, standing[Standing.AILING], session.options))
    if sieve:
        report.unjudged = sieve.unreadable + sum(plan.exit is Exit.CANNOT_TELL for plan in plans)
        report.note(unreadable_note(report.unjudged))
    stuck = grouping.outermost(standing[Standing.STUCK])
    waiting = grouping.outermost(standing[Standing.STUCK] + standing[Standing.YOUNG])
    report.too_young = sum(stands(plan) is Standing.YOUNG for plan in waiting)
    report.unread = view.unread
    report.note([] if locks_at_any_age else young_locks(plans, view.now))
    report.add(plan.without_steps() for plan in stuck)
    report.outcomes = [Outcome(plan.target, Exit.STUCK, "stuck", plan) for plan in stuck]
    report.groups = grouping.by_root_cause(
        stuck,
        suspects=[plan.target for plan in plans],
        down=[plan for plan in plans if await _serves_nobody(view, plan)],
        options=session.options,
    )
    ignored = set(map(hidden_by, report.ignored))
    gaps = [it for it in view.unread.values() if it.may_hide_objects and it.resource not in ignored]
    if (gaps or report.narrowed_to) and not (stuck or report.error):
        but = could_not_read(gaps) if gaps else "did not look in other namespaces"
        hint = ". If you have rights in one namespace, name it with -n"
        lost = _is_confined(view) and not session.options.namespace
        raise CannotTellError(f"found nothing stuck, but {but}{hint * lost}")


async def _serves_nobody(view: View, plan: Plan) -> bool:
    workload = await view.get(plan.target) if plan.target.kind in _SERVICES else None
    if not workload or workload.deleting:
        return False
    return replicas(workload).wanted > 0 == replicas(workload).ready


def _without_echoes(plans: list[Plan], stands: Callable[[Plan], Standing]) -> list[Plan]:
    """Tells of a stuck claim and not of the pod that waits for it; of a workload, not its pods."""
    leading_on = [plan for plan in plans if plan.findings and plan.findings[0].cause.is_ailment]
    rest = [plan for plan in plans if not (plan.findings and plan.findings[0].cause.is_ailment)]
    # A webhook's own entry would not say whom it blocks.
    told = {
        finding.ref
        for plan in rest
        if stands(plan) in (Standing.STUCK, Standing.YOUNG)
        for finding in plan.chain
        if finding.ref.kind not in WEBHOOK_CONFIGURATIONS
    }
    # The pods that a dead node holds speak for it.
    dead = {
        it.held_by
        for plan in rest
        for it in plan.chain
        if it.ref in told and it.cause is Cause.NODE_DOWN
    }
    told |= {plan.target for plan in leading_on if str(plan.target) in dead}
    news = [plan for plan in leading_on if {root.ref for root in grouping.roots(plan)} - told]
    stuck = grouping.outermost([plan for plan in news if stands(plan) is Standing.STUCK])
    told = {finding.ref for plan in stuck for finding in plan.chain}
    return [*rest, *stuck, *grouping.outermost([plan for plan in news if plan.target not in told])]


async def _ailing(view: View, plans: list[Plan], options: Options) -> list[str]:
    async def badness(ref: Ref) -> tuple[bool, int]:
        """One that serves nobody is the worst, and then the one that lacks the most pods."""
        workload = await view.get(ref) if ref.kind in POD_CONTROLLERS else None
        pods = replicas(workload) if workload else None
        return (not pods.ready, pods.wanted - pods.ready) if pods else (False, 0)

    how_bad = {it.target: await badness(it.target) for it in plans if it.target.kind != CLAIM}
    if not how_bad:
        return []
    worst = sorted(how_bad, key=how_bad.__getitem__, reverse=True)
    names = some([ref.described for ref in worst], _WORST_FEW)
    scope = ("-n", options.namespace) if options.namespace else ()
    return [
        Advice(
            f"workloads and nodes that are unwell, but not stuck: {len(worst)} ({names})."
            " To see why",
            options.commands.unstick("scan", "--unwell", *scope),
        )
    ]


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
        now = await session.plan(planner_for(()), view, Target(shown.target), Mode.READ)
    except NotFoundError:
        return False
    # A Helm release has the uid of its latest record.
    return not now.result and now.target == shown.target
