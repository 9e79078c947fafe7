"""The helm commands that carry on from a failed revision. Only those that will work are named."""

from __future__ import annotations

from kubectl_unstick.checks.helm import hooks, manifests
from kubectl_unstick.checks.helm.conflicts import conflicts_of
from kubectl_unstick.checks.helm.manifests import Entry
from kubectl_unstick.checks.helm.records import Record, UnreadableRecordError
from kubectl_unstick.checks.helm.release import Release, owns
from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.text import some


async def next_steps(context: CheckContext, release: Release) -> list[str]:
    if release.owner != release.ref:
        return [
            f"Its objects are in namespace {release.owner.namespace}, and the helm command looks"
            " for them beside the records. Go on with the tool that installed it"
        ]
    name, latest = release.ref.name, release.latest
    upgrade = release.helm(context.commands, "upgrade", "--install", name, "CHART")
    notes = [f"Next, with your chart and values: {upgrade}"]
    if latest.status == "deployed":
        return notes
    if latest.status == "failed":
        notes = await _hooks_in_the_way(context, latest) + notes
    if release.deployed:
        return notes + await _rollback(context, release, release.deployed)
    events = {event for hook in latest.hooks for event in hook.get("events") or []}
    if latest.revision == 1 and events & {"pre-install", "post-install"}:
        again = release.helm(context.commands, "install", "--replace", name, "CHART")
        notes.append(f"That skips the chart's install hooks. To run them: {again}")
    return notes


async def _hooks_in_the_way(context: CheckContext, failed: Record) -> list[str]:
    """Unlocking deletes these. A helm that failed by itself leaves them for their log."""
    try:
        found = await hooks.hooks_of(context, failed)
    except (UnstickError, UnreadableRecordError) as error:
        context.view.note_unread(str(failed.obj.ref), failed.obj.namespace, str(error))
        return []
    return [
        "First delete the hook that is left, because helm cannot replace it: "
        + context.commands.kubectl("delete", *hook.live.ref.words)
        for hook in found
        if hook.live and hook.blocks_retry and hook.deploys
    ]


async def _rollback(context: CheckContext, release: Release, target: Record) -> list[str]:
    view, latest = context.view, release.latest
    try:
        old, new = await manifests.entries(view, target), await manifests.entries(view, latest)
        conflicts = await conflicts_of(view, release, target)
    except (UnstickError, UnreadableRecordError) as error:
        view.note_unread(str(target.obj.ref), target.obj.namespace, str(error))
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
        notes = [f"Or go back: {back}"]
    if lost := [str(obj.ref) for obj in only_new if owns(release.owner, obj)]:
        notes.append(
            f"A rollback would delete what only revision {latest.revision} knows: {some(lost, 50)}"
        )
    return notes


async def _only_in(view: View, these: list[Entry], those: list[Entry]) -> list[Object]:
    known = {entry.ref for entry in those}
    return [obj for _, obj in await manifests.live(view, (e for e in these if e.ref not in known))]
