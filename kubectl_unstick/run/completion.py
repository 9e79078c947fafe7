"""What the cluster adds to shell completion: kinds, namespaces and the names of stuck objects."""

from __future__ import annotations

from kubectl_unstick.cluster.view import View
from kubectl_unstick.model.kinds import NAMESPACE
from kubectl_unstick.planning.survey import suspects_of
from kubectl_unstick.run.selection import kind_named


async def types(view: View) -> list[str]:
    return [kind.resource for kind in (await view.api_resources()).stored()]


async def namespaces(view: View) -> list[str]:
    return [obj.name for obj in await view.objects(NAMESPACE, whole=False)]


async def stuck_names(view: View, typed: str, namespace: str) -> list[str]:
    return [
        ref.name for ref in await suspects_of(view, await kind_named(view, typed), namespace, "")
    ]
