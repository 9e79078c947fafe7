"""A release whose records have gone, while its objects live on."""

from __future__ import annotations

from kubectl_unstick.checks.helm import removal
from kubectl_unstick.checks.helm.manifests import KEEP_POLICY, says_keep
from kubectl_unstick.checks.helm.release import owns
from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import CannotTellError, NotFoundError
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.text import count, some


async def plan(context: CheckContext, release: Ref) -> Plan:
    if context.intent.forget and context.progress.did(Action.DELETE_RECORD):
        return Plan(release, result="records dropped")
    # By this run only: the records that an earlier one dropped may have been those of a --forget.
    if context.progress.steps(Action.DELETE_RECORD):
        return Plan(release, result="uninstalled")
    found, unread = await _search(context, release)
    orphans = [obj for obj in found if not says_keep(obj.annotations)]
    kept = [str(obj.ref) for obj in found if obj not in orphans]
    notes = [f"Kept by {KEEP_POLICY}: {some(kept, 50)}"] if kept else []
    if unread and not orphans and (context.intent.uninstall or context.progress.underway):
        raise CannotTellError(f"{release} has no records, but {some(unread)} could not be searched")
    if not orphans and (context.progress.underway or context.progress.known):
        return Plan(release, result="uninstalled", notes=notes)
    if not orphans or context.intent.forget:
        raise NotFoundError(
            f"{release.described} not found in Helm's Secret or ConfigMap driver;"
            " its SQL driver is invisible to us"
        )
    held_by, detail = (
        count(len(orphans), "orphan"),
        "its records were deleted, and its objects live on",
    )
    if context.intent.uninstall or (
        context.progress.underway and all(obj.deleting for obj in orphans)
    ):
        children = await removal.remove(context, orphans)
        return Plan(
            release,
            [
                Finding(
                    release, Cause.HELM_ORPHANS, State.FIXABLE, held_by, detail, children=children
                )
            ],
            notes=notes,
        )
    reinstall = context.commands.helm("install", release.name, "CHART", "-n", release.namespace)
    advice = [
        f"reinstall under the same name and namespace, which adopts them: {reinstall}",
        f"or delete them: {context.commands.unstick(*release.words, '--uninstall')}",
    ]
    children = [
        Finding(obj.ref, Cause.HELM_ORPHANS, State.INFO, "", "it has no Helm record")
        for obj in orphans
    ]
    return Plan(
        release,
        [
            Finding(
                release,
                Cause.HELM_ORPHANS,
                State.BLOCKED,
                held_by,
                detail,
                advice=advice,
                children=children,
            )
        ],
    )


async def _search(context: CheckContext, release: Ref) -> tuple[list[Object], list[str]]:
    """Its objects, and the kinds that the server failed to list."""

    def is_orphan(obj: Object) -> bool:
        # ReplicaSets inherit the annotations.
        return owns(release, obj) and not obj.owners

    label = "app.kubernetes.io/managed-by=Helm"
    everywhere = await context.view.search(
        (await context.view.api_resources()).stored(), "", is_orphan, label
    )
    denied = [
        kind for kind, error in everywhere.failed.items() if error.forbidden and kind.namespaced
    ]
    nearby = await context.view.search(denied, release.namespace, is_orphan, label)
    failed = {**everywhere.failed, **nearby.failed}
    unread = [kind.resource for kind, error in failed.items() if not error.forbidden]
    return everywhere.objects + nearby.objects, sorted(unread)
