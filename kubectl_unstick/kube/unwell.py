"""The pods that are not Ready, indexed once. Healthy pods are read and let go."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from kubectl_unstick.cluster.view import View
from kubectl_unstick.kube.pods import awaits_volumes, is_unwell
from kubectl_unstick.kube.storage import claim_names
from kubectl_unstick.model.errors import MALFORMED
from kubectl_unstick.model.kinds import POD
from kubectl_unstick.model.objects import Object, Ref

_KEY = "unwell pods"


class UnwellPods:
    def __init__(self, pods: Iterable[Object]) -> None:
        self._by_controller: dict[str, list[Object]] = defaultdict(list)
        self._by_claim: dict[tuple[str, str], list[Object]] = defaultdict(list)
        for pod in pods:
            self._by_controller[pod.controller.get("uid", "")].append(pod)
            # An odd pod must not spoil the index. Its own check reports it.
            with suppress(*MALFORMED):
                for name in claim_names(pod) if awaits_volumes(pod) else ():
                    self._by_claim[pod.namespace, name].append(pod)

    def of(self, controller_uid: str) -> list[Object]:
        return self._by_controller.get(controller_uid, [])

    def waiting_for(self, claim: Ref) -> list[Object]:
        """Those that name the claim and have yet to mount it, with a node or without."""
        return self._by_claim.get((claim.namespace, claim.name), [])


async def unwell_pods(view: View, namespace: str) -> UnwellPods:
    """Empty if pods could not be read. The view then notes them as unread."""
    scope = "" if view.is_focus(namespace) else namespace

    async def read() -> UnwellPods:
        pods = await view.try_pick(POD, lambda pod: pod if is_unwell(pod) else None, scope)
        return UnwellPods(pods or [])

    return await view.once((_KEY, scope), read)


async def remember_unwell(view: View, namespaces: Iterable[str], pods: Iterable[Object]) -> None:
    """For one who has just listed the pods of these namespaces."""
    index = UnwellPods(pods)

    async def known() -> UnwellPods:
        return index

    for scope in {"" if view.is_focus(name) else name for name in namespaces if name}:
        await view.once((_KEY, scope), known)
