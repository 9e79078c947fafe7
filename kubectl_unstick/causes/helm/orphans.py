"""A release whose records have gone, while its objects live on."""

from __future__ import annotations

from kubectl_unstick.causes.case import Case
from kubectl_unstick.causes.helm import removal
from kubectl_unstick.causes.helm.manifests import KEEP_POLICY, says_keep
from kubectl_unstick.causes.helm.release import owns
from kubectl_unstick.model.errors import CannotTellError, NotFoundError
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Action
from kubectl_unstick.model.text import count, some

_CAUSE = "helm-orphans"


async def plan(case: Case, release: Ref) -> Plan:
    if case.intent.forget and case.past.did(Action.DELETE_RECORD):
        return Plan(release, result="records dropped")
    # By this run only: the records that an earlier one dropped may have been those of a --forget.
    if case.past.steps(Action.DELETE_RECORD):
        return Plan(release, result="uninstalled")
    found, unread = await _search(case, release)
    orphans = [obj for obj in found if not says_keep(obj.annotations)]
    kept = [str(obj.ref) for obj in found if obj not in orphans]
    notes = [f"Kept by {KEEP_POLICY}: {some(kept, 50)}"] if kept else []
    if unread and not orphans and (case.intent.uninstall or case.past.underway):
        raise CannotTellError(f"{release} has no records, but {some(unread)} could not be searched")
    if not orphans and (case.past.underway or case.past.known):
        return Plan(release, result="uninstalled", notes=notes)
    if not orphans or case.intent.forget:
        raise NotFoundError(
            f"{release.described} not found in Helm's Secret or ConfigMap driver;"
            " its SQL driver is invisible to us"
        )
    held_by, detail = (
        count(len(orphans), "orphan"),
        "its records were deleted, and its objects live on",
    )
    if case.intent.uninstall or (case.past.underway and all(obj.deleting for obj in orphans)):
        children = await removal.remove(case, orphans)
        return Plan(
            release,
            [Finding(release, _CAUSE, State.FIXABLE, held_by, detail, children=children)],
            notes=notes,
        )
    reinstall = case.commands.helm("install", release.name, "CHART", "-n", release.namespace)
    advice = [
        f"reinstall under the same name and namespace, which adopts them: {reinstall}",
        f"or delete them: {case.commands.unstick(*release.words, '--uninstall')}",
    ]
    children = [
        Finding(obj.ref, _CAUSE, State.INFO, "", "it has no Helm record") for obj in orphans
    ]
    return Plan(
        release,
        [
            Finding(
                release, _CAUSE, State.BLOCKED, held_by, detail, advice=advice, children=children
            )
        ],
    )


async def _search(case: Case, release: Ref) -> tuple[list[Object], list[str]]:
    """Its objects, and the kinds that the server failed to list."""

    def is_orphan(obj: Object) -> bool:
        # ReplicaSets inherit the annotations.
        return owns(release, obj) and not obj.owners

    label = "app.kubernetes.io/managed-by=Helm"
    everywhere = await case.view.search((await case.view.catalog()).stored(), "", is_orphan, label)
    denied = [
        kind for kind, error in everywhere.failed.items() if error.forbidden and kind.namespaced
    ]
    nearby = await case.view.search(denied, release.namespace, is_orphan, label)
    failed = {**everywhere.failed, **nearby.failed}
    unread = [kind.resource for kind, error in failed.items() if not error.forbidden]
    return everywhere.objects + nearby.objects, sorted(unread)
