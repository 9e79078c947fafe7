"""Why helm's wait does not end: what the other checks find in a release's objects and hooks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubectl_unstick.checks import readiness
from kubectl_unstick.checks.helm import manifests
from kubectl_unstick.checks.helm.records import UnreadableRecordError
from kubectl_unstick.checks.helm.releases import Release, owns
from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.view import View, recording
from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import CannotTellError, UnstickError
from kubectl_unstick.model.findings import Finding, State, walk
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.options import Purpose
from kubectl_unstick.model.steps import EarlierSteps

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
    for each in failed:
        view.note_unread(each.resource, each.namespace, each.error)
    return [obj for _, obj in live if owns(release.owner, obj)], not failed


async def not_ready(context: CheckContext, obj: Object) -> list[Finding]:
    """With no steps, since naming a release is no consent to change its objects."""
    # The object is no target, and our write to a record is nothing that it could react to.
    below = replace(context, path=context.path or ("release",), earlier=EarlierSteps())
    try:
        found = await below.follow(obj)
    except (ApiError, CannotTellError) as error:
        context.view.note_unread(str(obj.ref), obj.namespace, error)
        found = [readiness.not_yet(obj, "it could not be checked")]
    found = found or readiness.unfinished(obj)
    if found and context.purpose is Purpose.SURVEY:
        # `scan` reports such a cause by itself, with the command that does free it.
        return [Finding(obj.ref, Cause.HELM_WAITS_FOR, State.INFO, "", "it is not ready")]
    return readiness.without_steps(context, obj, found)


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
