"""The instances of a CRD, and the kinds that are stored although nobody can list them."""

from __future__ import annotations

import asyncio
from dataclasses import replace

from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import Sweep, View, content_of
from kubectl_unstick.model.kinds import CRD, Kind
from kubectl_unstick.model.objects import Object, Ref

UNSERVED = ApiError(404, "its CRD serves no version")


def crd_of(kind: Kind) -> Ref:
    return Ref(CRD, "", kind.resource)


def _kind_of(crd: Object) -> tuple[Kind, bool]:
    """With whether it is served."""
    best = min(crd.get("spec.versions"), key=lambda each: (not each["served"], not each["storage"]))
    names, namespaced = crd.get("spec.names"), crd.get("spec.scope") == "Namespaced"
    kind = Kind(crd.get("spec.group"), best["name"], names["kind"], names["plural"], namespaced)
    return kind, best["served"]


async def is_terminating(view: View, kind: Kind) -> bool:
    """By discovery, which any user may read: it drops the patch verb of a deleting CRD."""
    served = (await view.api_resources()).served.get(kind)
    return not kind.built_in and served is not None and "patch" not in served.verbs


async def instances_of(view: View, crd: Object) -> Sweep:
    kind, is_served = _kind_of(crd)
    if not is_served:
        # Its 404 would read as an empty list.
        view.note_unread(kind.resource, "", UNSERVED)
        return Sweep([], {kind: UNSERVED})
    found = await view.once(("instances", kind), lambda: view.sweep([kind], "", bool))
    # Other groups' dead APIs hide no instance.
    return Sweep(found.objects, found.failed)


async def stored_in(view: View, namespace: str) -> Sweep:
    """A namespace's content, with a gap for each kind that discovery does not even name."""
    content, hidden = await asyncio.gather(content_of(view, namespace), unserved(view))
    hidden = [kind for kind in hidden if kind.namespaced]
    for kind in hidden:
        view.note_unread(kind.resource, namespace, UNSERVED)
    return replace(content, failed={**content.failed, **dict.fromkeys(hidden, UNSERVED)})


async def unserved(view: View) -> list[Kind]:
    """The kinds whose CRD serves no version."""
    return await view.once("unserved", lambda: _unserved(view))


async def _unserved(view: View) -> list[Kind]:
    known = {kind.resource for kind in (await view.api_resources()).served}
    missing = [crd for crd in await view.objects(CRD, whole=False) or [] if crd.name not in known]
    found = await side_by_side(view.get(crd.ref) for crd in missing)
    return [kind for kind, is_served in (_kind_of(crd) for crd in found if crd) if not is_served]
