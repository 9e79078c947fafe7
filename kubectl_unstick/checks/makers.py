"""From something that is missing, to the custom resource that may be meant to create it."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View, only_for_detail
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.health import Verdict, health_of, is_plainly_well
from kubectl_unstick.kube.owners import surveyed
from kubectl_unstick.kube.references import Making, making
from kubectl_unstick.model.findings import Finding, State, walk
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.options import Purpose

_MOST_TRIED = 3
# `wait` asks again and again, so it lists only the likeliest kinds.
_MOST_KINDS, _MOST_KINDS_AWAITING = 100, 10
_LIKELY = ("secret", "certificate", "config", "credential", "user", "cluster")


async def behind(context: CheckContext, missing: Ref, key: str = "") -> list[Finding]:
    """What ails its likeliest maker. With `key`, only that is missing."""
    if not (context.tells_unwell and missing.namespace):
        return []
    lack = f"key {key} is not in {missing}" if key else f"{missing} does not exist"

    def as_guess(each: Finding) -> Finding:
        # A guess must not end a `wait`.
        each = replace(each, permanent=False, restarts=0)
        said = each.detail.partition(" (a guess")[0]
        marked = f"{said} (a guess: this may be why {lack})"
        return each if each.children else replace(each, detail=marked)

    most = _MOST_KINDS_AWAITING if context.purpose is Purpose.AWAIT else _MOST_KINDS
    with only_for_detail():
        unready = await _unready(context.view, missing.namespace, most)
        odds = {it: making(it, missing) for it in unready if it.uid not in context.path}
        likeliest = sorted(filter(odds.get, odds), key=lambda it: -odds[it])[:_MOST_TRIED]
        for maker in likeliest:
            # Each that lacks it tells of the maker, so that they are grouped.
            found = await replace(context, walk=context.walk.afresh()).follow(maker)
            if found and (odds[maker] is Making.SAID or not _lacks_it_too(found, missing)):
                return [each.changed(as_guess) for each in found if each.state is not State.INFO]
    return []


def _lacks_it_too(findings: list[Finding], missing: Ref) -> bool:
    return any(it.ref == missing or it.held_by == str(missing) for _, it in walk(findings))


def _is_unready(obj: Object) -> bool:
    if obj.kind.built_in or obj.deleting or is_plainly_well(obj):
        return False
    return health_of(obj).verdict in (Verdict.NOT_READY, Verdict.NO_STATUS)


async def _unready(view: View, namespace: str, most: int) -> list[Object]:
    async def read() -> list[Object]:
        if suspects := await surveyed(view):
            return list(filter(_is_unready, suspects.by_namespace.get(namespace, [])))
        resources = await view.api_resources()
        kinds = [it for it in resources.stored() if it.namespaced and not it.built_in]
        kinds = [it for it in kinds if it in resources.with_status]
        kinds.sort(key=lambda it: [word not in it.plural for word in _LIKELY])
        lists = await side_by_side(
            view.pick(kind, lambda it: it if _is_unready(it) else None, namespace)
            for kind in kinds[:most]
        )
        return [obj for listed in lists for obj in listed or []]

    return await view.once(("unready", namespace), read)
