"""A writing command from start to end: the loop, and what must happen however it stops."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_unstick import __version__
from kubectl_unstick.model.actions import EXEMPTING, Action
from kubectl_unstick.model.errors import Exit, UnstickError
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.history import PastRun
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.results import Status
from kubectl_unstick.planning.guards import Planner
from kubectl_unstick.run import cleanup
from kubectl_unstick.run.history import mark_finished, saved_copy
from kubectl_unstick.run.journal import Journal
from kubectl_unstick.run.loop import Loop
from kubectl_unstick.run.session import Session
from kubectl_unstick.run.target import Target
from kubectl_unstick.run.writer import Writer


async def unstick(session: Session, planner: Planner, refs: Sequence[Ref]) -> None:
    report, options = session.report, session.options
    targets = [Target(ref, Plan(ref)) for ref in refs]
    resumed = _resume(session, targets)
    journal = Journal(
        None if options.no_backup else options.backup_dir, session.run, _header(session)
    )
    writer = Writer(session, journal)
    loop = Loop(session, planner, writer, targets)
    try:
        if not await session.clock.limit(loop.run()):
            loop.give_up("interrupted" if report.signal else "the time ran out (--timeout)")
    except UnstickError as error:
        report.error = error
    finally:
        await writer.stop()
        report.outcomes = [
            target.outcome for target in targets if target.outcome and target.outcome.text
        ]
        # A refusal or a dry run writes nothing, not even on behalf of an earlier run.
        tidy = bool(report.run) or (
            options.consent.yes and report.exit_code == Exit.OK and not options.consent.dry_run
        )
        resumed = resumed if tidy else []
        clean = await cleanup.remove_exemptions(session, journal, _exemptions(session, resumed))
        await cleanup.list_kept_volumes(session, _retained(session, resumed))
        journal.close(report.exit_code, in_order=clean and report.exit_code == Exit.OK)
    named = {ref.by_name for ref in refs}
    for run in resumed if clean and report.exit_code == Exit.OK else ():
        if all(target.by_name in named for step in run.steps for target in step.targets):
            mark_finished(run)


def _header(session: Session) -> dict[str, str]:
    return {
        "version": __version__,
        "command": session.options.command,
        "context": session.report.context,
        "server": session.identity.server,
        "clusterUid": session.identity.uid,
    }


def _resume(session: Session, targets: list[Target]) -> list[PastRun]:
    """The runs on these targets that did not reach their goal. This one carries them on."""
    by_name = {target.ref.by_name: target for target in targets}
    resumed = {}
    for run in session.history.unfinished():
        for step in run.steps if run.cluster.same_as(session.identity) else ():
            for ref in step.targets:
                if ref.by_name in by_name and step.may_have_applied:
                    by_name[ref.by_name].progress.inherited.add(step.action)
                    resumed[run.id] = run
    return list(resumed.values())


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
