"""From a plan's steps to everything that Kubernetes will then delete.

Each rule adds what goes with one object, and they are repeated until nothing is added. A link that
cannot be read is taken to lead on. `Retain`, the risks and the plan on screen all read the result.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field

from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.view import Sweep, side_by_side
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.crds import crd_of, instances_of, is_terminating
from kubectl_unstick.kube.owners import owner_ref
from kubectl_unstick.kube.protections import ORPHAN
from kubectl_unstick.kube.statefulsets import drops_claim, is_out_of_range
from kubectl_unstick.kube.storage import UNCLAIMED, claim_names, volume_ref
from kubectl_unstick.kube.stores import BY_HANDLE, STORES, served, stores_in
from kubectl_unstick.model.actions import Effect
from kubectl_unstick.model.findings import Plan, State
from kubectl_unstick.model.kinds import (
    API_SERVICE,
    ATTACHMENT,
    CLAIM,
    CRD,
    EVENT,
    NAMESPACE,
    NODE,
    POD,
    RELEASE,
    REPLICATION_CONTROLLER,
    RUN,
    STATEFUL_SET,
    Kind,
)
from kubectl_unstick.model.objects import Object, Ref, selects
from kubectl_unstick.model.steps import Step
from kubectl_unstick.model.writes import Edit
from kubectl_unstick.safety.fallout.ownership import dependents, ownership
from kubectl_unstick.safety.fallout.pending import is_going, loses_its_owners


@dataclass(eq=False)
class Fallout:
    # Every object that goes, with the one that takes it along. What the plan itself names has None.
    deleted: dict[Ref, tuple[Object, Ref | None]] = field(default_factory=dict)
    # Those of them that we only assume to go, since a link to them could not be read.
    assumed: set[Ref] = field(default_factory=set)
    # The volumes and snapshot contents that lose their claim or snapshot, or go themselves.
    stores: dict[Ref, None] = field(default_factory=dict)
    # The places, such as "claims in namespace shop", behind which more data may be lost.
    unread: dict[str, None] = field(default_factory=dict)


async def fallout_of(context: CheckContext, plan: Plan) -> Fallout:
    steps = [step for step in plan.steps if step.action.effect is not Effect.HARMLESS]
    if not steps:
        return Fallout()
    scopes = {step.ref.scope_name for step in steps}
    if len(scopes) == 1 and all(_stays_inside(step) for step in steps):
        # Many targets may be in one Terminating namespace, and each sets off the same.
        name = scopes.pop()
        if await context.is_ending(name):
            return await context.view.once(
                ("fallout", name), lambda: _Cascade(context).of_namespace(name)
            )
    return await _Cascade(context).of(plan, steps)


def _stays_inside(step: Step) -> bool:
    return bool(step.ref.scope_name) and step.action.effect is Effect.UNBLOCKS


class _Cascade:
    def __init__(self, context: CheckContext) -> None:
        self._context = context
        self._view = context.view
        self._result = Fallout()
        self._uids: set[str] = set()
        self._queue: deque[Object] = deque()
        # The owners whose `orphan` finalizer the plan removes.
        self._unorphaned: set[Ref] = set()
        # The namespaces, with "" for the cluster, whose unread links have been followed.
        self._doubted: set[str] = set()

    async def of_namespace(self, name: str) -> Fallout:
        self._add(await self._namespace(name), None)
        return await self._settle()

    async def of(self, plan: Plan, steps: list[Step]) -> Fallout:
        # The plan waits for these, so its steps are meant to free them.
        awaited = [each.ref for each in plan.chain if each.state is not State.INFO and each.since]
        seen = {step.ref: step.seen for step in steps if step.seen}
        real = [ref for ref in dict.fromkeys(awaited) if ref.kind not in (RELEASE, RUN)]
        unseen = await side_by_side(self._try_read(ref) for ref in real if ref not in seen)
        self._add_all([obj for obj in unseen if obj and obj.deleting], None)
        for step in steps:
            await self._start(step)
        return await self._settle()

    async def _start(self, step: Step) -> None:
        obj = step.seen or await self._namespace(step.ref.name)
        if obj.kind in STORES:
            self._result.stores[obj.ref.by_name] = None
        if isinstance(step.write, Edit) and _drops_orphan(step.write):
            self._unorphaned.add(obj.ref)
        if step.action.effect is Effect.STOPS_PODS:
            await (self._pods_on(obj) if obj.kind == NODE else self._scale_down(obj, step))
        elif step.action.effect is Effect.DELETES or await is_going(
            self._context, obj, if_unread=False
        ):
            self._add(obj, None)

    async def _settle(self) -> Fallout:
        while self._queue:
            # A wave at a time, so that the view can answer many reads with one list.
            wave, self._queue = self._queue, deque()
            await side_by_side(map(self._follow, wave))
        return self._result

    def _add(self, obj: Object, because: Ref | None) -> None:
        if obj.ref not in self._result.deleted:
            self._result.deleted[obj.ref] = obj, because
            self._uids.add(obj.uid)
            self._queue.append(obj)
            if because in self._result.assumed:
                self._result.assumed.add(obj.ref)

    def _assume(self, objects: Iterable[Object], because: Ref) -> None:
        for obj in objects:
            if obj.ref not in self._result.deleted:
                self._result.assumed.add(obj.ref)
                self._add(obj, because)

    def _add_all(self, objects: Iterable[Object], because: Ref | None) -> None:
        for obj in objects:
            self._add(obj, because)

    async def _follow(self, obj: Object) -> None:
        if obj.kind in _RULES:
            await _RULES[obj.kind](self, obj)
        if obj.kind in BY_HANDLE:
            await self._store_of(obj)
        if obj.kind in STORES:
            self._result.stores[obj.ref.by_name] = None
        await self._what_waits_for(obj)
        # What is in a namespace can own only its neighbours, which may be going anyway.
        if not await self._namespace_goes(obj):
            await self._dependents_of(obj)

    # Downwards: what goes with an object.

    async def _dependents_of(self, owner: Object) -> None:
        if not owner.uid or (ORPHAN in owner.finalizers and owner.ref not in self._unorphaned):
            return
        for obj in await dependents(self._context, owner):
            if await loses_its_owners(self._context, obj, self._uids):
                self._add(obj, owner.ref)
        if owner.namespace not in self._doubted:
            self._doubted.add(owner.namespace)
            known = await ownership(self._context, owner.namespace)
            for namespace in [owner.namespace] if owner.namespace else known.unsure:
                self._assume(known.unsure.get(namespace, []), owner.ref)
            for kind in known.unread:
                await self._every_store(kind, owner.namespace)

    async def _content(self, namespace: Object) -> None:
        content = await self._view.content(namespace.name)
        self._add_all((obj for obj in content.objects if obj.kind != EVENT), namespace.ref)
        for kind in BY_HANDLE.keys() & content.failed.keys():
            await self._every_store(kind, namespace.name)

    async def _instances(self, crd: Object) -> None:
        whole = await self._view.try_get(crd.ref)
        instances = await instances_of(self._view, whole) if whole else Sweep()
        self._add_all(instances.objects, crd.ref)
        # Unread instances may own claims. Those hang on an unread link, as `ownership` finds.
        for kind in BY_HANDLE.keys() & instances.failed.keys():
            await self._every_store(kind, "")

    async def _pods_on(self, node: Object) -> None:
        pods = await self._view.try_pick(
            POD, lambda pod: pod if pod.get("spec.nodeName") == node.name else None
        )
        self._add_all(pods or [], node.ref)
        if pods is None:
            await self._claims_of_unread_pods("", node.ref)

    async def _scale_down(self, workload: Object, step: Step) -> None:
        assert isinstance(step.write, Edit)
        replicas = next(each.after for each in step.write.changes if not each.is_guard)
        selector = workload.get("spec.selector")
        selector = (
            {"matchLabels": selector} if workload.kind == REPLICATION_CONTROLLER else selector
        )
        pods = await self._view.try_list(POD, workload.namespace)
        if pods is None:
            await self._claims_of_unread_pods(workload.namespace, workload.ref)
        for pod in pods or []:
            stays = workload.kind == STATEFUL_SET and not is_out_of_range(
                workload, pod.name, replicas
            )
            if selects(selector, pod.labels) and not stays:
                self._add(pod, workload.ref)
        claims = await self._claims(workload.namespace)
        self._add_all(
            (each for each in claims if drops_claim(workload, each.name, replicas)), workload.ref
        )

    async def _store_of(self, handle: Object) -> None:
        kind = BY_HANDLE[handle.kind]
        whole = handle if handle.whole else await self._view.try_get(handle.ref)
        if whole is None and self._view.was_unread(handle.ref):
            await self._every_store(handle.kind, handle.namespace)
        name = kind.name_in(whole) if whole else ""
        for current in await served(self._view, [kind.kind]) if name else []:
            ref = Ref(current, "", name)
            self._result.stores[ref] = None
            store = await self._view.try_get(ref)
            destroyed = (
                self._context.intent.delete_volumes and store and kind.policy(store) == "Delete"
            )
            if store and (store.deleting or destroyed):
                self._add(store, handle.ref)

    # Upwards: the deletions that were waiting for an object.

    async def _what_waits_for(self, obj: Object) -> None:
        if obj.namespace and await self._namespace_goes(obj):
            self._add(await self._namespace(obj.namespace), obj.ref)
        refs = [await owner_ref(self._view, obj, reference) for reference in obj.owners]
        refs += [crd_of(obj.kind)] if await is_terminating(self._view, obj.kind) else []
        for ref in filter(None, refs):
            if ref.uid in self._uids and ref.uid:
                continue
            above = await self._try_read(ref)
            if above and above.deleting:
                self._add(above, obj.ref)
            elif above is None and self._view.was_unread(ref):
                self._assume([_stand_in(ref)], obj.ref)

    async def _claims_of(self, pod: Object) -> None:
        if await self._namespace_goes(pod):
            return
        whole = pod if pod.whole else await self._view.try_get(pod.ref)
        if whole is None and self._view.was_unread(pod.ref):
            await self._claims_of_unread_pods(pod.namespace, pod.ref)
        for name in claim_names(whole) if whole else ():
            ref = Ref(CLAIM, pod.namespace, name)
            claim = await self._view.try_get(ref)
            if claim and await is_going(self._context, claim, if_unread=False):
                self._add(claim, pod.ref)
            elif claim is None and self._view.was_unread(ref):
                await self._every_store(CLAIM, pod.namespace)

    async def _volume_of(self, attachment: Object) -> None:
        """A provisioner destroys a Released disk as soon as it has detached."""
        whole = await self._view.try_get(attachment.ref)
        ref = volume_ref(whole) if whole else None
        volume = await self._view.try_get(ref) if ref else None
        if ref and (volume is None or volume.phase != "Bound"):
            self._result.stores[ref] = None

    async def _terminating_namespaces(self, service: Object) -> None:
        """A dead APIService holds them all."""
        namespaces = await self._view.try_list(NAMESPACE, whole=False)
        self._add_all((each for each in namespaces or [] if each.deleting), service.ref)

    # What we could not read.

    async def _claims_of_unread_pods(self, namespace: str, because: Ref) -> None:
        for claim in await self._claims(namespace):
            if claim.deleting or any(reference["kind"] == POD.name for reference in claim.owners):
                self._assume([claim], because)

    async def _claims(self, namespace: str) -> list[Object]:
        claims = await self._view.try_list(CLAIM, namespace)
        if claims is None:
            await self._every_store(CLAIM, namespace)
        return claims or []

    async def _every_store(self, unread: Kind, namespace: str) -> None:
        """Behind a kind that we could not list. Across the cluster, that is too many to touch."""
        for kind in [BY_HANDLE[unread]] if unread in BY_HANDLE else STORES.values():
            stores = await stores_in(self._view, kind.kind, namespace)
            fragile = [
                each
                for each in stores or []
                if kind.policy(each) != "Retain" and each.phase not in UNCLAIMED
            ]
            if stores is None or (fragile and not namespace):
                where = f"namespace {namespace}" if namespace else "the cluster"
                self._result.unread[f"the {unread.plural} of {where}"] = None
            else:
                self._result.stores.update(dict.fromkeys(each.ref.by_name for each in fragile))

    async def _namespace_goes(self, obj: Object) -> bool:
        if not obj.namespace:
            return False
        # A Terminating namespace deletes its claims only once its pods have gone.
        if await self._context.is_ending(obj.namespace, if_unread=obj.kind == POD):
            return True
        return (await self._namespace(obj.namespace)).ref in self._result.deleted

    async def _namespace(self, name: str) -> Object:
        ref = Ref(NAMESPACE, "", name)
        return await self._try_read(ref) or _stand_in(ref)

    async def _try_read(self, ref: Ref) -> Object | None:
        try:
            return await self._view.metadata(ref)
        except ApiError as error:
            if error.unreachable:
                raise
            self._view.note_unread(ref.kind.resource, ref.namespace, error)
            return None


_RULES: dict[Kind, Callable[[_Cascade, Object], Awaitable[None]]] = {
    NAMESPACE: _Cascade._content,
    CRD: _Cascade._instances,
    NODE: _Cascade._pods_on,
    POD: _Cascade._claims_of,
    ATTACHMENT: _Cascade._volume_of,
    API_SERVICE: _Cascade._terminating_namespaces,
}


def _drops_orphan(edit: Edit) -> bool:
    return any(
        change.path == ("metadata", "finalizers")
        and ORPHAN in (change.before or [])
        and ORPHAN not in (change.after or [])
        for change in edit.changes
    )


def _stand_in(ref: Ref) -> Object:
    """For an object that has gone or is unread, which we must take to be deleting."""
    metadata = {"name": ref.name, "namespace": ref.namespace, "uid": ref.uid}
    return Object(ref.kind, {"metadata": {**metadata, "deletionTimestamp": "unknown"}}, whole=False)
