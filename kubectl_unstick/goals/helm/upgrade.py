"""Will the next upgrade work? What blocks it besides a lock, and what to run next."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

from kubectl_unstick.checks.helm import awaited, conflicts, flux, hooks, manifests, removed_apis
from kubectl_unstick.checks.helm.conflicts import conflicts_of
from kubectl_unstick.checks.helm.manifests import Entry
from kubectl_unstick.checks.helm.records import Record, UnreadableRecordError
from kubectl_unstick.checks.helm.releases import STUCK, UNINSTALLED, Release, owns
from kubectl_unstick.cluster.view import View, in_full, only_for_detail
from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.findings import Finding, Plan, State, walk
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.options import Purpose
from kubectl_unstick.model.text import Advice, some

_REPAIRS = (Action.REPAIR_RECORD, Action.REPAIR_MANAGERS, Action.RELEASE_FIELD)
_MOST_NOTES = 10


class Outlook(NamedTuple):
    # The blockers, for a command that is about them. Any other command gets them as notes.
    findings: list[Finding]
    notes: list[str]
    is_blocked: bool = False


async def plan(context: CheckContext, release: Release) -> Plan:
    """For a release that is not locked."""
    status, did = release.latest.status, context.earlier.did
    state = f"revision {release.latest.revision} is {status}"
    explaining = context.purpose is Purpose.EXPLAIN and not context.intent.repair
    with nullcontext() if explaining else only_for_detail():
        looks = status == "failed" and context.purpose is not Purpose.SURVEY
        trouble = await _unready(context, release) if looks else []
    # The unlock tells of the causes that it hides, such as an account that may not update.
    has_trouble = bool(trouble) or any(
        it.afterwards for it in context.earlier.of(Action.MARK_FAILED)
    )
    findings, notes, is_blocked = await outlook(context, release, has_trouble=has_trouble)
    if trouble and explaining:
        names = some(list(dict.fromkeys(str(each.ref) for each in trouble)), 3)
        failure = release.finding(Cause.HELM_WAITS_FOR, f"the next helm would wait for {names} too")
        # A repair can go ahead all the same.
        below = awaited.giving_way(trouble) if findings else trouble
        findings = [replace(failure, state=State.WAITING, children=below), *findings]
    else:
        notes = [*awaited.as_notes(trouble), *notes]
    if findings:
        planned = Plan(release.ref, findings, goal="repaired", notes=notes)
        return planned if planned.steps else planned.changed(_as_dead_end)
    done = "not locked" if status == "failed" or is_blocked else "not stuck"
    if status == "failed" and did(Action.MARK_FAILED):
        done = "uninstall cancelled" if context.intent.rescue else "unlocked"
    elif was_repaired(context):
        done = "repaired"
    return Plan(release.ref, result=f"{done}: {state}", notes=notes)


async def _unready(context: CheckContext, release: Release) -> list[Finding]:
    found = await hooks.troubles(context, release.latest)
    for obj in (await awaited.objects_of(context.view, release))[0]:
        found += await awaited.not_ready(context, obj)
    return [each for each in found if not each.harmless]


def was_repaired(context: CheckContext) -> bool:
    return any(map(context.earlier.of, _REPAIRS))


def _as_dead_end(finding: Finding) -> Finding:
    return replace(finding, state=State.BLOCKED) if finding.state is State.LEFT else finding


async def outlook(context: CheckContext, release: Release, *, has_trouble: bool) -> Outlook:
    if context.purpose is Purpose.SURVEY or release.latest.status == UNINSTALLED:
        return Outlook([], [])
    asked = context.intent.repair or context.purpose is Purpose.EXPLAIN
    with nullcontext() if asked else only_for_detail():
        return await _outlook(context, release, asked=asked, has_trouble=has_trouble)


async def _outlook(
    context: CheckContext, release: Release, *, asked: bool, has_trouble: bool
) -> Outlook:
    locked = release.latest.status in STUCK
    managed = await flux.managing(context.view, release)
    try:
        blockers = await _blockers(context, release, forced=managed is not None)

    except (UnstickError, UnreadableRecordError) as error:
        # What cannot be read neither keeps a lock on, nor fails a script that only unlocks.
        if asked and not locked:
            raise
        record = error.record if isinstance(error, UnreadableRecordError) else release.current.obj
        context.view.note_unread(str(record.ref), record.namespace, error)
        blockers = []
    notes = [] if asked else _as_notes(context, release, blockers)
    is_due = locked or release.latest.status == "failed" or was_repaired(context)
    if managed and (is_due or blockers):
        edited = locked or context.earlier or any(map(_is_repairable, blockers))
        then = "After our edit, Flux will upgrade it" if edited else "Leave the upgrade to Flux"
        notes += managed.advice(context.commands, then)
    elif is_due and not blockers:
        notes += await next_steps(context, release, has_trouble=has_trouble)
    flag = "" if context.intent.repair else "--repair"
    return Outlook([_needing(flag, each) for each in blockers if asked], notes, bool(blockers))


async def _blockers(context: CheckContext, release: Release, *, forced: bool) -> list[Finding]:
    """Flux forces its way through any conflict."""
    found = await removed_apis.explain(context, release)
    return found if forced else found + await conflicts.explain(context, release)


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
        return [*notes, Advice("To repair it", context.commands.unstick(*words, "--repair"))]
    return notes and [*notes, Advice("For advice", context.commands.unstick("why", *words))]


async def next_steps(context: CheckContext, release: Release, *, has_trouble: bool) -> list[str]:
    if release.owner != release.ref:
        return [
            f"Its objects are in namespace {release.owner.namespace}, and the helm command looks"
            " for them beside the records. Go on with the tool that installed it"
        ]
    name, latest = release.ref.name, release.latest
    upgrade = release.helm(context.commands, "upgrade", "--install", name, "CHART")
    when = "Once the cause is corrected" if has_trouble else "Next"
    notes: list[str] = [Advice(f"{when}, with your chart and values", upgrade)]
    if latest.status == "deployed":
        return notes
    if latest.status == "failed":
        notes = await _hooks_in_the_way(context, latest) + notes
    if release.deployed:
        return notes + await rollback(context, release, "Or go back")
    events = {event for hook in latest.hooks for event in hook.get("events") or []}
    if latest.revision == 1 and events & {"pre-install", "post-install"}:
        again = release.helm(context.commands, "install", "--replace", name, "CHART")
        notes.append(Advice("That skips the chart's install hooks. To run them", again))
    return notes


async def _hooks_in_the_way(context: CheckContext, failed: Record) -> list[str]:
    """Unlocking deletes these. A helm that failed by itself leaves them for their log."""
    return [
        Advice(
            "First delete the hook that is left, because helm cannot replace it",
            context.commands.kubectl("delete", *hook.live.ref.words),
        )
        for hook in await hooks.of_deploys(context, failed)
        if hook.live and hook.blocks_retry
    ]


async def rollback(context: CheckContext, release: Release, purpose: str) -> list[str]:
    """To the last revision that helm completed, if there is one."""
    view, latest = context.view, release.latest
    completed = (it for it in release.records[-2::-1] if it.label == "superseded")
    target = release.deployed or next(completed, None)
    whole = target and await in_full(view, target.obj)
    if not whole:
        return []
    target = Record(whole)
    try:
        old, new = await manifests.entries(view, target), await manifests.entries(view, latest)
        conflicts = await conflicts_of(view, release, target)
    except (UnstickError, UnreadableRecordError) as error:
        view.note_unread(str(target.obj.ref), target.obj.namespace, error)
        return []
    only_old, only_new = await _only_in(view, old, new), await _only_in(view, new, old)
    if unserved := [each.title for each in old + new if not each.is_served]:
        return [f"A rollback would fail, because the API of {some(unserved)} is no longer served"]
    if conflicts:
        names = some([str(obj.ref) for obj, _ in conflicts])
        return [f"A rollback would fail, because another manager has set fields of {names}"]
    if only_old and "apply_method" not in latest.payload:
        names = some([str(obj.ref) for obj in only_old])
        notes = [f"A rollback fails under Helm 3, because revision {latest.revision} lacks {names}"]
    else:
        back = release.helm(context.commands, "rollback", release.ref.name, str(target.revision))
        notes = [Advice(purpose, back)]
    if lost := [str(obj.ref) for obj in only_new if owns(release.owner, obj)]:
        notes.append(
            f"A rollback would delete what only revision {latest.revision} knows: {some(lost, 50)}"
        )
    return notes


async def _only_in(view: View, these: list[Entry], those: list[Entry]) -> list[Object]:
    known = {entry.ref for entry in those}
    return [obj for _, obj in await manifests.live(view, (e for e in these if e.ref not in known))]
