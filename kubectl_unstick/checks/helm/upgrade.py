"""Will the next upgrade work? What blocks it besides a lock, and what to run next."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from kubectl_unstick.checks.helm import conflicts, flux, manifests, removed_apis
from kubectl_unstick.checks.helm.advice import next_steps
from kubectl_unstick.checks.helm.records import UnreadableRecordError
from kubectl_unstick.checks.helm.release import STUCK, UNINSTALLED, Release
from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.errors import CannotTellError, UnstickError
from kubectl_unstick.model.findings import Finding, Plan, State, walk
from kubectl_unstick.model.options import Purpose
from kubectl_unstick.model.text import some

_REPAIRS = (Action.REPAIR_RECORD, Action.REPAIR_MANAGERS, Action.RELEASE_FIELD)
_MOST_NOTES = 10


class Outlook(NamedTuple):
    # The blockers, for a command that is about them. Any other command gets them as notes.
    findings: list[Finding]
    notes: list[str]
    is_blocked: bool = False


async def plan(context: CheckContext, release: Release) -> Plan:
    """For a release that is not locked."""
    status, did = release.latest.status, context.progress.did
    state = f"revision {release.latest.revision} is {status}"
    findings, notes, is_blocked = await outlook(context, release)
    if findings:
        planned = Plan(release.ref, findings, goal="repaired", notes=notes)
        return planned if planned.steps else planned.changed(_as_dead_end)
    done = "not locked" if status == "failed" or is_blocked else "not stuck"
    if status == "failed" and did(Action.MARK_FAILED):
        done = "uninstall cancelled" if context.intent.rescue else "unlocked"
    elif was_repaired(context):
        done = "repaired"
    return Plan(release.ref, result=f"{done}: {state}", notes=notes)


def was_repaired(context: CheckContext) -> bool:
    return any(map(context.progress.steps, _REPAIRS))


def _as_dead_end(finding: Finding) -> Finding:
    return replace(finding, state=State.BLOCKED) if finding.state is State.LEFT else finding


async def outlook(context: CheckContext, release: Release) -> Outlook:
    if context.purpose is Purpose.SURVEY or release.latest.status == UNINSTALLED:
        return Outlook([], [])
    asked = context.intent.repair or context.purpose is Purpose.EXPLAIN
    locked = release.latest.status in STUCK
    managed = await flux.managing(context.view, release)
    try:
        blockers = await _blockers(context, release, forced=managed is not None)
        if asked and not blockers and not locked:
            await _require_all_read(context.view, release)
    except (UnstickError, UnreadableRecordError) as error:
        # What cannot be read neither keeps a lock on, nor fails a script that only unlocks.
        if asked and not locked:
            raise
        record = error.record if isinstance(error, UnreadableRecordError) else release.current.obj
        context.view.note_unread(str(record.ref), record.namespace, str(error))
        blockers = []
    notes = [] if asked else _as_notes(context, release, blockers)
    is_due = locked or release.latest.status == "failed" or was_repaired(context)
    if managed and (is_due or blockers):
        edited = locked or context.progress.underway or any(map(_is_repairable, blockers))
        then = "After our edit, Flux will upgrade it" if edited else "Leave the upgrade to Flux"
        notes += managed.advice(context.commands, then)
    elif is_due and not blockers:
        notes += await next_steps(context, release)
    flag = "" if context.intent.repair else "--repair"
    return Outlook([_needing(flag, each) for each in blockers if asked], notes, bool(blockers))


async def _blockers(context: CheckContext, release: Release, *, forced: bool) -> list[Finding]:
    """Flux forces its way through any conflict."""
    found = await removed_apis.explain(context, release)
    return found if forced else found + await conflicts.explain(context, release)


async def _require_all_read(view: View, release: Release) -> None:
    entries = await manifests.entries(view, release.latest) if release.latest.is_server_side else []
    if unread := [str(each.ref) for each in entries if each.ref and view.was_unread(each.ref)]:
        raise CannotTellError(
            f"found nothing that blocks an upgrade of {release.ref},"
            f" but could not read {some(unread)}"
        )


def _is_repairable(blocker: Finding) -> bool:
    return any(each.steps for _, each in walk([blocker]))


def _needing(flag: str, blocker: Finding) -> Finding:
    return replace(blocker, needs_flag=flag) if _is_repairable(blocker) else blocker


def _as_notes(context: CheckContext, release: Release, blockers: list[Finding]) -> list[str]:
    notes = [
        f"The next upgrade will fail on {each.ref}: "
        + ": ".join(filter(None, (each.held_by, each.detail)))
        for blocker in blockers
        for each in blocker.children
    ]
    notes = notes[:_MOST_NOTES]
    words = release.ref.words
    if any(map(_is_repairable, blockers)):
        return [*notes, f"To repair it: {context.commands.unstick(*words, '--repair')}"]
    return notes and [*notes, f"For advice: {context.commands.unstick('why', *words)}"]
