"""A writing command from start to end: the loop, and what must happen however it stops."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from kubectl_unstick import __version__
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View, required
from kubectl_unstick.model.actions import EXEMPTING, Action
from kubectl_unstick.model.errors import Exit, UnstickError
from kubectl_unstick.model.history import PastRun, PastStep
from kubectl_unstick.model.kinds import RELEASE, RUN, VOLUME
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.results import Outcome, Status
from kubectl_unstick.model.steps import EarlierSteps
from kubectl_unstick.model.text import Advice, as_advice, count, some
from kubectl_unstick.planning.planner import Planner, planner_for
from kubectl_unstick.run import cleanup, consent
from kubectl_unstick.run.history import mark_finished, saved_copy
from kubectl_unstick.run.journal import Journal
from kubectl_unstick.run.kept import unlabel_used
from kubectl_unstick.run.loop import Loop
from kubectl_unstick.run.rescue import NamespaceRescue
from kubectl_unstick.run.selection import note_ignored, resolve_targets
from kubectl_unstick.run.session import Session
from kubectl_unstick.run.target import Target
from kubectl_unstick.run.writer import Writer


async def fix(session: Session) -> None:
    consent.check_cluster(session)
    refs = await session.in_time(resolve_targets(session))
    await unstick(session, planner_for(session.options.goals), refs)


async def unstick(session: Session, planner: Planner, refs: Sequence[Ref]) -> None:
    report, options = session.report, session.options
    targets = [Target(ref) for ref in refs]
    interrupted = _unfinished_runs(session, refs)
    resumed = await session.in_time(_resume(session, targets, interrupted)) if interrupted else []
    journal = Journal(
        None if options.no_backup else options.backup_dir, session.run, _header(session)
    )
    writer = Writer(session, journal)
    rescue = NamespaceRescue(session, planner, writer, journal)
    loop = Loop(session, rescue.plan, writer, targets)

    async def work() -> None:
        await rescue.start(targets)
        await loop.run()

    try:
        if not await session.clock.limit(work()):
            loop.give_up("interrupted" if report.signal else "the time ran out (--timeout)")
    except UnstickError as error:
        report.error = error
    finally:
        await writer.stop()
        report.outcomes += [
            target.outcome for target in targets if target.outcome and target.outcome.text
        ]
        # A refusal or a dry run writes nothing, not even on behalf of an earlier run.
        tidy = bool(report.run) or (
            options.consent.yes and report.exit_code == Exit.OK and not options.consent.dry_run
        )
        interrupted, resumed = (interrupted, resumed) if tidy else ([], [])
        agreed = [step for target in targets if target.agreed for step in target.shown or ()]
        clean = await cleanup.give_back(session, journal, _exemptions(session, interrupted), agreed)
        await _account_for_volumes(session, journal, targets, resumed)
        # After the last write, so that a run which is cut off there still tells what to do next.
        rescue.finish()
        note_ignored(session)
        journal.close(report.exit_code, in_order=clean and report.exit_code == Exit.OK)
    named = {ref.by_name for ref in refs}
    for run in interrupted if clean and report.exit_code == Exit.OK else ():
        if all(target.by_name in named for step in run.steps for target in step.targets):
            mark_finished(run)


def _header(session: Session) -> dict[str, str]:
    return {
        "version": __version__,
        "command": session.options.command,
        "context": session.report.context,
        "user": session.report.user,
        "server": session.identity.server,
        "clusterUid": session.identity.uid,
    }


def _unfinished_runs(session: Session, refs: Sequence[Ref]) -> list[PastRun]:
    """The runs on targets of these names that did not reach their goal."""
    names = {ref.by_name for ref in refs}
    return [
        run
        for run in session.history.unfinished()
        if run.cluster.same_as(session.identity)
        and any(
            ref.by_name in names
            for step in run.steps
            if step.may_have_applied
            for ref in step.targets
        )
    ]


async def _resume(session: Session, targets: list[Target], runs: list[PastRun]) -> list[PastRun]:
    """Those that were about these very objects. This run carries them on."""
    view, by_name = session.cluster.view(), {target.ref.by_name: target for target in targets}
    done: dict[tuple[str, Ref], list[PastStep]] = defaultdict(list)
    for run in runs:
        for step in (step for step in run.steps if step.may_have_applied):
            for ref in step.targets:
                if ref.by_name in by_name:
                    done[run.id, ref.by_name].append(step)
    same = await side_by_side(
        _is_same(session, view, name, steps) for (_, name), steps in done.items()
    )
    carried_on = set()
    for ((run_id, name), steps), is_same in zip(done.items(), same):
        if is_same:
            inherited = by_name[name].earlier.inherited | {step.action for step in steps}
            by_name[name].earlier = EarlierSteps(inherited=inherited)
            carried_on.add(run_id)
    return [run for run in runs if run.id in carried_on]


async def _is_same(session: Session, view: View, name: Ref, steps: list[PastStep]) -> bool:
    """Whether the steps were about the object that has this name now, if any has it."""
    uids = {ref.uid for step in steps for ref in (step.ref, *step.targets) if ref.by_name == name}
    try:
        if name.kind == RELEASE:
            from kubectl_unstick.checks.helm.releases import read

            release = await read(view, name, session.options.intent.helm_driver)
            return release is None or uids == {""} or release.ref.uid in uids
        now = None if name.kind == RUN else required(await view.get(name))
    except UnstickError:
        # The plan meets the same error, and reports it.
        return False
    made = {step.action for step in steps if step.ref == name}
    return (
        now is None
        or now.uid in uids
        or Action.REOPEN in made
        or (not now.deleting and (Action.CREATE in made or uids == {""}))
    )


def _exemptions(session: Session, resumed: list[PastRun]) -> list[tuple[Ref, str]]:
    statuses = session.report.steps.items()
    ours = [
        (step.ref, session.run)
        for step, status in statuses
        if step.action in EXEMPTING and status is not Status.PLANNED
    ]
    theirs = [
        (step.ref, run.id) for run in resumed for step in run.steps if step.action in EXEMPTING
    ]
    return list(dict.fromkeys(ours + theirs))


async def _account_for_volumes(
    session: Session, journal: Journal, targets: list[Target], resumed: list[PastRun]
) -> None:
    """Lists what was kept, and says so in the result of each target."""
    report, retained = session.report, _retained(session, resumed)
    written = [step.ref for step, status in report.steps.items() if status is Status.APPLIED]
    written += (step.ref for run in resumed for step in run.steps if step.may_have_applied)
    used = await unlabel_used(session, journal, [*written, *(each.ref for each in retained)])
    await cleanup.list_kept(session, retained)
    left = {each.name for each in report.kept_volumes} - used
    kept = {each.ref.by_name: {it.ref for it in each.earlier.of(Action.RETAIN)} for each in targets}
    for step in (step for run in resumed for step in run.kept):
        for ref in step.targets:
            kept.setdefault(ref.by_name, set()).add(step.ref)

    def told(outcome: Outcome) -> Outcome:
        refs = kept.get(outcome.target.by_name, ())
        names = sorted(left & {ref.name for ref in refs if ref.kind == VOLUME})
        if not names or outcome.exit is not Exit.OK or outcome.target.kind == VOLUME:
            return outcome
        said = as_advice(outcome.text)
        text = f"{said.text}; kept {count(len(names), 'volume')} ({some(names, 3)})"
        return outcome._replace(text=Advice(text, said.command))

    report.outcomes = list(map(told, report.outcomes))


def _retained(session: Session, resumed: list[PastRun]) -> list[Object]:
    sent = (Status.APPLIED, Status.UNKNOWN)
    ours = [
        step.seen
        for step, status in session.report.steps.items()
        if step.action is Action.RETAIN and status in sent
    ]
    theirs = [
        saved_copy(step) for run in resumed for step in run.steps if step.action is Action.RETAIN
    ]
    return list(filter(None, theirs + ours))
