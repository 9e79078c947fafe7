"""From the words on the command line to targets, as kubectl reads them."""

from __future__ import annotations

from kubectl_unstick.causes.survey import suspects_of
from kubectl_unstick.cluster.view import View
from kubectl_unstick.model.errors import UsageError
from kubectl_unstick.model.kinds import RELEASE, Kind
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.options import Selection


async def resolve(view: View, selection: Selection, namespace: str) -> list[Ref]:
    refs = []
    for typed, name in selection.named():
        kind = await kind_named(view, typed)
        if selection.type and kind != await kind_named(view, selection.type):
            raise UsageError(
                f"this command takes the names of {selection.type} objects, not {typed}/{name}"
            )
        if name:
            refs.append(Ref(kind, namespace if kind.namespaced else "", name))
        else:
            scope = "" if selection.all_namespaces else namespace
            refs += await suspects_of(view, kind, scope, selection.labels)
    return list(dict.fromkeys(refs))


async def kind_named(view: View, typed: str) -> Kind:
    return RELEASE if typed.lower() == "helm" else (await view.catalog()).resolve(typed)
