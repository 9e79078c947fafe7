"""The cluster once a plan's fallout has gone: what loses its controller, or its backend."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers import catalogue
from kubectl_unstick.controllers.candidates import find_candidates, purpose_of
from kubectl_unstick.controllers.clues import Clues
from kubectl_unstick.controllers.inventory import Grant, Inventory, Workload, inventory
from kubectl_unstick.controllers.operators import controller_of
from kubectl_unstick.controllers.rights import Reach, reach, writers
from kubectl_unstick.controllers.verdict import ControllerState, driver_controller
from kubectl_unstick.kube.owners import ORPHAN, foreign_finalizers
from kubectl_unstick.kube.pods import is_finished, pods_selected
from kubectl_unstick.kube.storage import Disk
from kubectl_unstick.kube.webhooks import Backend, all_webhooks
from kubectl_unstick.model import kinds
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.forecast import Prediction
from kubectl_unstick.model.kinds import NAMESPACE, Kind
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.safety.fallout.cascade import Fallout

_PARTS_OF_A_CONTROLLER = {
    *(kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET, NAMESPACE, kinds.SERVICE_ACCOUNT),
    *(kinds.ROLE, kinds.ROLE_BINDING, kinds.CLUSTER_ROLE, kinds.CLUSTER_ROLE_BINDING),
}


class Break(NamedTuple):
    """Something that stops working."""

    prediction: Prediction
    # The workload, account, role or Service that it cannot do without.
    lost: Ref
    # One that nobody will remove any more.
    finalizer: str = ""


class Aftermath:
    def __init__(self, context: CheckContext, fallout: Fallout) -> None:
        self._context = context
        self._view = context.view
        self.fallout = fallout
        self.gone = {ref.by_name: obj for ref, (obj, _) in fallout.deleted.items()}
        self.nodes = {str(ref) for ref in self.gone if ref.kind == kinds.NODE}
        self._losing_pods = {
            ref.namespace
            for ref, obj in self.gone.items()
            if ref.kind == kinds.POD and self._is_not_replaced(obj)
        }
        # Most deletions touch no controller, and then need no right to look for one.
        self._hits_controllers = bool(self._losing_pods) or any(
            ref.kind in _PARTS_OF_A_CONTROLLER for ref in self.gone
        )

    def goes(self, ref: Ref) -> bool:
        return ref.by_name in self.gone or Ref(NAMESPACE, "", ref.namespace) in self.gone

    async def breaks(self) -> list[Break]:
        """Among the objects that stay."""
        stranded, backends = await asyncio.gather(self._stranded(), self.lost_backends())
        return stranded + [each for each in backends if not self.goes(each.prediction.ref)]

    async def lost_controller(self, obj: Object, finalizer: str) -> Break | None:
        likely = await self._serving(obj, finalizer) if self._hits_controllers else []
        lost = [await self._disabling(workload, obj) for workload in likely]
        # Any number of workloads may write a built-in kind, so the first of them is no clue.
        if not (lost and lost[0] and (all(lost) or not obj.kind.built_in)):
            return None
        fate = "goes" if lost[0] == likely[0].ref else f"loses {lost[0]}"
        detail = f"finalizer {finalizer}: its controller, {likely[0].ref.described}, {fate}"
        told = Prediction(obj.ref, Cause.CONTROLLER_GOES, detail, certain=all(lost))
        return Break(told, lost[0], finalizer)

    async def _serving(self, obj: Object, finalizer: str) -> list[Workload]:
        """Its controller or, if that is not known, what could be it. The likeliest is first."""
        context, served_by = self._context, catalogue.row_for(obj.kind, finalizer).served_by
        if served_by == catalogue.KUBERNETES:
            return []
        if served_by == catalogue.CSI_DRIVER and obj.kind in (kinds.VOLUME, kinds.ATTACHMENT):
            whole = await self._view.get(obj.ref) or obj
            driver = whole.get("spec.attacher") or Disk.of(whole).driver
            return list(filter(None, [(await driver_controller(context, driver)).workload]))
        verdict = await controller_of(context, obj, finalizer)
        if verdict.workload or verdict.state is not ControllerState.UNKNOWN:
            return list(filter(None, [verdict.workload]))
        asked = Clues.of(obj, finalizer), obj.namespace
        found = await self._view.once(asked, lambda: find_candidates(context, *asked, ()))
        return [each.workload for each in found.ranked]

    async def _disabling(self, workload: Workload, obj: Object) -> Ref | None:
        """What goes, and leaves the workload unable to write this object."""
        grants = [
            grant
            for grant in (await inventory(self._view)).grants_of(workload)
            if grant.binding.namespace in ("", obj.namespace) and reach(grant.role, obj.kind)
        ]
        revoked = list(map(self._revoking, grants))
        return self._stopping(workload) or (revoked[0] if revoked and all(revoked) else None)

    def _stopping(self, workload: Workload) -> Ref | None:
        deleted = self.gone.get(workload.ref.by_name)
        keeps_pods = deleted and ORPHAN in deleted.finalizers
        account = Ref(kinds.SERVICE_ACCOUNT, *workload.account)
        if self.goes(workload.ref) and not keeps_pods:
            return workload.ref
        return account if self.goes(account) else None

    def _revoking(self, grant: Grant) -> Ref | None:
        roles = (
            Ref(kinds.ROLE, grant.binding.namespace, grant.role.name),
            Ref(kinds.CLUSTER_ROLE, "", grant.role.name),
        )
        return next(filter(self.goes, (grant.binding, *roles)), None)

    async def _stranded(self) -> list[Break]:
        def keep(obj: Object) -> bool:
            has_controller = foreign_finalizers(obj) or not obj.kind.built_in
            return bool(has_controller) and not self.goes(obj.ref)

        places = await self._places_served() if self._hits_controllers else {}
        everywhere = places.get("", set())
        sweeps = await side_by_side(
            self._view.sweep(listed - everywhere if namespace else listed, namespace, keep)
            for namespace, listed in sorted(places.items())
        )
        found = await side_by_side(self._strand(obj) for each in sweeps for obj in each.objects)
        return list(filter(None, found))

    async def _places_served(self) -> dict[str, set[Kind]]:
        """By namespace, the kinds that a workload which stops may be the controller of."""
        known, stored = await inventory(self._view), (await self._view.api_resources()).stored()
        reached = cache(lambda role: [kind for kind in stored if reach(role, kind)])
        places: dict[str, set[Kind]] = defaultdict(set)
        for grant in known.grants:
            scope = grant.binding.namespace
            if self._falls_idle(known, grant) and not self.goes(Ref(NAMESPACE, "", scope)):
                places[scope].update(it for it in reached(grant.role) if it.namespaced or not scope)
        for workload in filter(self._stopping, known.workloads):
            groups = (await purpose_of(self._view, workload)).groups
            places[""].update(kind for kind in stored if kind.group in groups)
        return {scope: listed - {kinds.EVENT} for scope, listed in places.items() if listed}

    def _falls_idle(self, known: Inventory, grant: Grant) -> bool:
        running = known.workloads_as.get(grant.account)
        if self._revoking(grant) or self.goes(Ref(kinds.SERVICE_ACCOUNT, *grant.account)):
            return True
        return (
            any(map(self._stopping, running)) if running else grant.account[0] in self._losing_pods
        )

    async def _strand(self, obj: Object) -> Break | None:
        for finalizer in foreign_finalizers(obj):
            if found := await self.lost_controller(obj, finalizer):
                return found
        # With no finalizer to go by, all that we know is who is meant to write its kind.
        named = await meant_to_write(self._view, obj)
        lost = [await self._disabling(workload, obj) for workload in named]
        if not (lost and lost[0] and all(lost)):
            return None
        detail = f"{named[0].ref.described} stops, and no other workload has a role for its kind"
        return Break(Prediction(obj.ref, Cause.CONTROLLER_GOES, detail, certain=False), lost[0])

    async def lost_backends(self) -> list[Break]:
        """Also of the webhooks, CRDs and APIServices that go themselves."""
        if not await self._view.once(("loses a service", self), self._loses_a_service):
            return []
        found = []
        for ref, backend, effect in await self._view.once("backends", self._backends):
            if lost := await self.lost_backend(backend):
                fate = "goes" if lost == backend.service else "loses all its pods"
                detail = f"{backend} {fate}, so {effect}"
                found.append(Break(Prediction(ref, Cause.BACKEND_GOES, detail), lost))
        return found

    async def _loses_a_service(self) -> bool:
        """If none stops answering, we need no right to see who calls it."""
        if any(ref.kind == kinds.SERVICE for ref in self.gone):
            return True
        for namespace in sorted(self._losing_pods):
            services = await self._view.objects(kinds.SERVICE, namespace) or []
            self._view.remember(services)
            for service in services:
                if await self.lost_backend(Backend(service.ref, "")):
                    return True
        return False

    async def _backends(self) -> list[tuple[Ref, Backend, str]]:
        def at(path: str) -> Callable[[Object], tuple[Ref, Backend] | None]:
            return lambda obj: (obj.ref, Backend.of(obj.get(path))) if obj.get(path) else None

        hooks, conversions, apis = await asyncio.gather(
            all_webhooks(self._view),
            self._view.pick(kinds.CRD, at("spec.conversion.webhook.clientConfig")),
            self._view.pick(kinds.API_SERVICE, at("spec")),
        )
        fates = {True: "refuses every request that it is called for", False: "is skipped"}
        return [
            *(
                (it.configuration.ref, it.backend, f"webhook {it.name} {fates[it.fails_closed]}")
                for it in hooks
            ),
            *(
                (*it, "its objects cannot be converted between versions")
                for it in conversions or []
            ),
            *((*it, "its API fails, and no namespace can finish deleting") for it in apis or []),
        ]

    async def lost_backend(self, backend: Backend) -> Ref | None:
        """Its Service, or else one of the last pods behind that."""
        ref = backend.service
        if ref is None or ref.by_name in self.gone:
            return ref
        service = await self._view.get(ref) if ref.namespace in self._losing_pods else None
        if not (service and service.get("spec.selector")):
            return None
        selector = {"matchLabels": service.get("spec.selector")}
        selected = await pods_selected(self._view, ref.namespace, selector) or []
        pods = [pod for pod in selected if not is_finished(pod)]
        return pods[0].ref if pods and all(map(self._is_not_replaced, pods)) else None

    def _is_not_replaced(self, pod: Object) -> bool:
        """A ReplicaSet that goes alone is made again, as is a pod."""
        owner = pod.controller
        if not (owner and self.goes(pod.ref)):
            return self.goes(pod.ref)
        kind = next((it for it in kinds.WORKLOADS if it.name == owner["kind"]), None)
        if kind is None:
            return True
        above = self.gone.get(Ref(kind, pod.namespace, owner["name"]))
        return above is not None and self._is_not_replaced(above)


async def meant_to_write(view: View, obj: Object) -> list[Workload]:
    """The workloads whose roles name a custom object's kind or group."""
    rights = {} if obj.kind.built_in else (await writers(view, obj.kind, obj.namespace)).rights
    return [workload for workload, right in rights.items() if right.reach > Reach.EVERY_GROUP]
