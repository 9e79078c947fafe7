"""Why helm's wait does not end: what the other checks find in a release's objects and hooks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubectl_unstick.checks.helm import manifests
from kubectl_unstick.checks.helm.records import UnreadableRecordError
from kubectl_unstick.checks.helm.releases import Release, owns
from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.view import View, recording
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.health import Verdict, health_of
from kubectl_unstick.kube.workloads import job_state
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import CannotTellError, UnstickError
from kubectl_unstick.model.findings import Finding, State, walk
from kubectl_unstick.model.kinds import JOB
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.options import Purpose
from kubectl_unstick.model.steps import EarlierSteps
from kubectl_unstick.model.text import Advice

_MOST_WARNINGS = 3


async def objects_of(view: View, release: Release) -> tuple[list[Object], bool]:
    """The live objects of its latest revision, and whether all could be read."""
    record = release.latest
    try:
        entries = await manifests.entries(view, record)
    except (UnstickError, UnreadableRecordError) as error:
        view.note_unread(str(record.obj.ref), record.obj.namespace, error)
        return [], False
    with recording() as failed:
        live = await manifests.live(view, entries)
    return [obj for _, obj in live if owns(release.owner, obj)], not failed


async def not_ready(context: CheckContext, obj: Object) -> list[Finding]:
    """With no steps, since naming a release is no consent to change its objects."""
    # The object is no target, and our write to a record is nothing that it could react to.
    below = replace(context, path=context.path or ("release",), earlier=EarlierSteps())
    try:
        found = await below.follow(obj)
    except (ApiError, CannotTellError) as error:
        context.view.note_unread(str(obj.ref), obj.namespace, error)
        found = [_row(obj, "it could not be checked")]
    if not found and obj.kind == JOB and not job_state(obj):
        found = [_row(obj, "it has not completed")]
    elif not found and (health := health_of(obj)).verdict is Verdict.NOT_READY:
        found = [_row(obj, str(health.signs[0]))]
    if context.purpose is Purpose.SURVEY:
        # `scan` reports such a cause by itself, with the command that does free it.
        return [_row(obj, "it is not ready", State.INFO)] if found else []
    free = Advice("to free it", context.commands.unstick(*obj.ref.words))

    def without_steps(each: Finding) -> Finding:
        if each.state is State.FIXABLE:
            each = replace(each, state=State.BLOCKED, advice=[free, *each.advice])
        return replace(each, steps=(), expects=(), needs_flag="", offer=None)

    return [each.changed(without_steps) for each in found]


def _row(obj: Object, detail: str, state: State = State.WAITING) -> Finding:
    return Finding(obj.ref, Cause.NOT_READY, state, "", detail)


def giving_way(findings: Sequence[Finding]) -> list[Finding]:
    """A dead end of theirs is no reason to leave the release locked."""

    def give_way(each: Finding) -> Finding:
        is_dead_end = each.state in (State.BLOCKED, State.LEFT)
        return replace(each, state=State.WAITING if is_dead_end else each.state, wait=None)

    return [each.changed(give_way) for each in findings]


def as_notes(findings: Sequence[Finding]) -> list[str]:
    """For a command that leaves them as they are. What only takes time gets no note."""
    notes = []
    for top in findings:
        ends = [each for _, each in walk([top]) if each.state is State.BLOCKED or each.permanent]
        for cause in ends[-1:]:
            subject = "" if cause.ref == top.ref else f"{cause.ref}: "
            notes.append(
                f"Until you correct it, the next helm will hang in the same way on {top.ref}:"
                f" {subject}{cause.detail}"
            )
    return notes[:_MOST_WARNINGS]
