"""From a plan's steps to everything that Kubernetes will then delete.

Each rule adds what goes with one object, and they are repeated until nothing is added. A link that
cannot be read is taken to lead on. `Retain`, the risks and the plan on screen all read the result.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import Sweep, content_of, in_full
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.crds import crd_of, instances_of, is_terminating
from kubectl_unstick.kube.owners import ORPHAN, owner_ref
from kubectl_unstick.kube.pods import pods_selected
from kubectl_unstick.kube.storage import (
    BY_CLAIM_KIND,
    UNCLAIMED,
    VOLUME_KINDS,
    claim_names,
    served,
    volume_ref,
    volumes_in,
)
from kubectl_unstick.kube.webhooks import is_dead_api
from kubectl_unstick.kube.workloads import drops_claim, is_out_of_range
from kubectl_unstick.model import kinds
from kubectl_unstick.model.actions import Action, Effect
from kubectl_unstick.model.findings import Plan, State, Unread
from kubectl_unstick.model.kinds import (
    CLAIM,
    EVENT,
    NAMESPACE,
    POD,
    REPLICATION_CONTROLLER,
    SNAPSHOT,
    STATEFUL_SET,
    Kind,
)
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Step
from kubectl_unstick.model.writes import Change, Edit
from kubectl_unstick.safety.fallout.ownership import (
    dependents,
    is_going,
    loses_its_owners,
    ownership,
)


@dataclass(eq=False)
class Fallout:
    # Every object that goes, with the one that takes it along. What the plan itself names has None.
    deleted: dict[Ref, tuple[Object, Ref | None]] = field(default_factory=dict)
    # Those of them that we only assume to go, since a link to them could not be read.
    assumed: set[Ref] = field(default_factory=set)
    # The volumes and snapshot contents that lose their claim or snapshot, or go themselves.
    volumes: set[Ref] = field(default_factory=set)
    # The places, such as "the claims of namespace shop", behind which more data may be lost.
    unread: set[str] = field(default_factory=set)

    def causes(self, ref: Ref) -> list[Ref]:
        """From the object itself up to the one that was named, and that takes it along."""
        chain = [ref]
        while because := self.deleted.get(chain[-1], (None, None))[1]:
            chain.append(because)
        return chain


class Cascade:
    def __init__(self, context: CheckContext) -> None:
        self.context = context
        self.view = context.view
        self.fallout = Fallout()
        self.uids: set[str] = set()
        # Found, but not yet followed.
        self.fresh: list[Object] = []
        # The owners whose `orphan` finalizer the plan removes.
        self.unorphaned: set[Ref] = set()
        # The namespaces, with "" for the cluster, whose unread links have been followed.
        self.unread_followed: set[str] = set()

    def add(self, objects: Iterable[Object], because: Ref | None, *, assumed: bool = False) -> None:
        for obj in objects:
            if obj.ref not in self.fallout.deleted:
                self.fallout.deleted[obj.ref] = obj, because
                self.uids.add(obj.uid)
                self.fresh.append(obj)
                if assumed or because in self.fallout.assumed:
                    self.fallout.assumed.add(obj.ref)

    def expose(self, volume: Ref) -> None:
        self.fallout.volumes.add(volume.by_name)

    async def namespace_goes(self, obj: Object) -> bool:
        if not obj.namespace:
            return False
        # A Terminating namespace deletes its claims only once its pods have gone.
        if await self.context.is_ending(obj.namespace, if_unread=obj.kind == POD):
            return True
        return (await self.namespace(obj.namespace)).ref in self.fallout.deleted

    async def namespace(self, name: str) -> Object:
        ref = Ref(NAMESPACE, "", name)
        return await self.view.get(ref, whole=False) or stand_in(ref)


def stand_in(ref: Ref) -> Object:
    """For an object that has gone or is unread, which we must take to be deleting."""
    metadata = {"name": ref.name, "namespace": ref.namespace, "uid": ref.uid}
    return Object(ref.kind, {"metadata": {**metadata, "deletionTimestamp": "unknown"}}, whole=False)


async def dependents_of(cascade: Cascade, owner: Object) -> None:
    if not owner.uid or (ORPHAN in owner.finalizers and owner.ref not in cascade.unorphaned):
        return
    # What is in a namespace can own only its neighbours, which may be going anyway.
    if await cascade.namespace_goes(owner):
        return
    for obj in await dependents(cascade.context, owner):
        if await loses_its_owners(cascade.context, obj, cascade.uids):
            cascade.add([obj], owner.ref)
    await behind_owners(cascade, owner)


async def content(cascade: Cascade, namespace: Object) -> None:
    await _add_sweep(cascade, await content_of(cascade.view, namespace.name), namespace.ref)


async def instances(cascade: Cascade, crd: Object) -> None:
    # Unread instances may own claims. Those hang on an unread link, as `ownership` finds.
    if whole := await cascade.view.get(crd.ref):
        await _add_sweep(cascade, await instances_of(cascade.view, whole), crd.ref)


async def _add_sweep(cascade: Cascade, sweep: Sweep, container: Ref) -> None:
    cascade.add((obj for obj in sweep.objects if obj.kind != EVENT), container)
    for kind in BY_CLAIM_KIND.keys() & sweep.failed.keys():
        await behind_kind(cascade, kind, container.scope_name)


async def pods_on(cascade: Cascade, node: Object) -> None:
    pods = await cascade.view.pick(
        POD,
        lambda pod: pod if pod.get("spec.nodeName") == node.name else None,
        fields=f"spec.nodeName={node.name}",
    )
    cascade.add(pods or [], node.ref)
    if isinstance(pods, Unread):
        await behind_pods(cascade, "", node.ref)


async def replicas_past(cascade: Cascade, workload: Object, replicas: int) -> None:
    """Their pods, scheduled or not, and their claims if the retention policy says so."""
    selector = workload.get("spec.selector")
    if workload.kind == REPLICATION_CONTROLLER:
        selector = {"matchLabels": selector}
    pods = await pods_selected(cascade.view, workload.namespace, selector)
    if isinstance(pods, Unread):
        await behind_pods(cascade, workload.namespace, workload.ref)
    for pod in pods or []:
        stays = workload.kind == STATEFUL_SET and not is_out_of_range(workload, pod.name, replicas)
        if not stays:
            cascade.add([pod], workload.ref)
    claims = await claims_in(cascade, workload.namespace)
    cascade.add(
        (each for each in claims if drops_claim(workload, each.name, replicas)), workload.ref
    )


async def volume_behind(cascade: Cascade, claim: Object) -> None:
    """The volume of a claim, or the content of a snapshot."""
    kind, view = BY_CLAIM_KIND[claim.kind], cascade.view
    whole = await in_full(view, claim)
    if isinstance(whole, Unread):
        await behind_kind(cascade, claim.kind, claim.namespace)
    name = kind.name_in(whole) if whole else ""
    for current in await served(view, [kind.kind]) if name else []:
        ref = Ref(current, "", name)
        volume = await view.get(ref)
        holder = kind.claim_of(volume) if volume else None
        # Any claim can name a volume that is somebody else's.
        if holder and holder.uid and holder.by_name != claim.ref.by_name:
            continue
        cascade.expose(ref)
        destroyed = (
            cascade.context.intent.delete_volumes and volume and kind.policy(volume) == "Delete"
        )
        if volume and (volume.deleting or destroyed):
            cascade.add([volume], claim.ref)


async def above(cascade: Cascade, obj: Object) -> None:
    """Its namespace, its CRD and its owners."""
    view = cascade.view
    if await cascade.namespace_goes(obj):
        cascade.add([await cascade.namespace(obj.namespace)], obj.ref)
    refs = [await owner_ref(view, obj, reference) for reference in obj.owners]
    refs += [crd_of(obj.kind)] if await is_terminating(view, obj.kind) else []
    for ref in filter(None, refs):
        if ref.uid and ref.uid in cascade.uids:
            continue
        found = await view.get(ref, whole=False)
        if found and found.deleting:
            cascade.add([found], obj.ref)
        elif isinstance(found, Unread):
            cascade.add([stand_in(ref)], obj.ref, assumed=True)


async def claims_of(cascade: Cascade, pod: Object) -> None:
    if await cascade.namespace_goes(pod):
        return
    whole = await in_full(cascade.view, pod)
    if isinstance(whole, Unread):
        await behind_pods(cascade, pod.namespace, pod.ref)
    for name in claim_names(whole) if whole else ():
        await _if_going(cascade, Ref(CLAIM, pod.namespace, name), pod)


async def scale_down_behind(cascade: Cascade, pod: Object) -> None:
    """A StatefulSet stops one pod at a time, so the others may be waiting for this one."""
    for reference in pod.owners:
        if reference["kind"] != STATEFUL_SET.name or await cascade.namespace_goes(pod):
            continue
        ref = Ref(STATEFUL_SET, pod.namespace, reference["name"], reference["uid"])
        workload = await cascade.view.get(ref)
        if isinstance(workload, Unread):
            await behind_pods(cascade, pod.namespace, pod.ref)
        elif workload:
            wanted = workload.get("spec.replicas", 1)
            surplus = workload.get("status.replicas", 0) > wanted
            if surplus or is_out_of_range(workload, pod.name, wanted):
                await replicas_past(cascade, workload, wanted)


async def source_of(cascade: Cascade, copy: Object) -> None:
    """A claim or snapshot is held while a clone, restore or snapshot of it is unfinished."""
    if await cascade.namespace_goes(copy):
        return
    whole = await in_full(cascade.view, copy)
    if not whole or whole.phase == "Bound" or whole.get("status.readyToUse"):
        return
    source = whole.get("spec.dataSource") or {
        "kind": CLAIM.name,
        "name": whole.get("spec.source.persistentVolumeClaimName"),
    }
    for kind in await served(cascade.view, [CLAIM, SNAPSHOT]):
        if source["kind"] == kind.name and source["name"]:
            await _if_going(cascade, Ref(kind, copy.namespace, source["name"]), copy)


async def _if_going(cascade: Cascade, ref: Ref, holder: Object) -> None:
    claim = await cascade.view.get(ref)
    if claim and await is_going(cascade.context, claim, if_unread=False):
        cascade.add([claim], holder.ref)
    elif isinstance(claim, Unread):
        await behind_kind(cascade, ref.kind, ref.namespace)


async def volume_of(cascade: Cascade, attachment: Object) -> None:
    """A provisioner destroys a Released disk as soon as it has detached."""
    whole = await cascade.view.get(attachment.ref)
    ref = volume_ref(whole) if whole else None
    volume = await cascade.view.get(ref) if ref else None
    if ref and (not volume or volume.phase != "Bound"):
        cascade.expose(ref)
        cascade.add([volume] if volume and volume.deleting else [], attachment.ref)


async def terminating_namespaces(cascade: Cascade, service: Object) -> None:
    """A dead APIService holds them all."""
    whole = await in_full(cascade.view, service)
    if whole and not is_dead_api(whole):
        return
    namespaces = await cascade.view.objects(NAMESPACE, whole=False)
    cascade.add((each for each in namespaces or [] if each.deleting), service.ref)


async def behind_owners(cascade: Cascade, owner: Object) -> None:
    """Whatever hangs on an unread owner may hang on this one."""
    if owner.namespace in cascade.unread_followed:
        return
    cascade.unread_followed.add(owner.namespace)
    known = await ownership(cascade.context, owner.namespace)
    for namespace in [owner.namespace] if owner.namespace else known.unsure:
        cascade.add(known.unsure.get(namespace, []), owner.ref, assumed=True)
    for kind in known.unread:
        await behind_kind(cascade, kind, owner.namespace)


async def behind_pods(cascade: Cascade, namespace: str, because: Ref) -> None:
    for claim in await claims_in(cascade, namespace):
        if claim.deleting or any(reference["kind"] == POD.name for reference in claim.owners):
            cascade.add([claim], because, assumed=True)


async def claims_in(cascade: Cascade, namespace: str) -> list[Object]:
    claims = await cascade.view.objects(CLAIM, namespace)
    if isinstance(claims, Unread):
        await behind_kind(cascade, CLAIM, namespace)
    return claims or []


async def behind_kind(cascade: Cascade, unread: Kind, namespace: str) -> None:
    """Every volume that it could lead to. Across the cluster, that is too many to touch."""
    for kind in [BY_CLAIM_KIND[unread]] if unread in BY_CLAIM_KIND else VOLUME_KINDS.values():
        volumes = await volumes_in(cascade.view, kind.kind, namespace)
        fragile = [
            each
            for each in volumes or []
            if kind.policy(each) != "Retain" and each.phase not in UNCLAIMED
        ]
        if isinstance(volumes, Unread) or (fragile and not namespace):
            where = f"namespace {namespace}" if namespace else "the cluster"
            cascade.fallout.unread.add(f"the {unread.plural} of {where}")
        else:
            for each in fragile:
                cascade.expose(each.ref)


Rule = Callable[[Cascade, Object], Awaitable[None]]

_RULES: dict[kinds.Kind, tuple[Rule, ...]] = {
    kinds.NAMESPACE: (content,),
    kinds.CRD: (instances,),
    kinds.NODE: (pods_on,),
    kinds.POD: (claims_of, scale_down_behind),
    kinds.CLAIM: (volume_behind, source_of),
    kinds.SNAPSHOT: (volume_behind, source_of),
    kinds.GROUP_SNAPSHOT: (volume_behind,),
    kinds.ATTACHMENT: (volume_of,),
    kinds.API_SERVICE: (terminating_namespaces,),
}
_FOR_EVERY_KIND: tuple[Rule, ...] = (above, dependents_of)


async def fallout_of(context: CheckContext, plan: Plan) -> Fallout:
    steps = [step for step in plan.steps if step.action.effect is not Effect.HARMLESS]
    if not steps:
        return Fallout()
    scopes = {step.ref.scope_name for step in steps}
    if len(scopes) == 1 and all(map(_stays_inside, steps)) and await context.is_ending(*scopes):
        # Many targets may be in one Terminating namespace, and each sets off the same.
        return await context.view.once(
            ("fallout", *scopes), lambda: _of_namespace(Cascade(context), steps[0])
        )
    return await _of_plan(Cascade(context), plan, steps)


async def fallout_of_deleting(context: CheckContext, objects: Iterable[Object]) -> Fallout:
    cascade = Cascade(context)
    cascade.add(objects, None)
    return await _settle(cascade)


def _stays_inside(step: Step) -> bool:
    unblocks = step.action.effect is Effect.UNBLOCKS
    return bool(step.ref.scope_name) and unblocks and not _drops_orphan(step)


async def _of_namespace(cascade: Cascade, step: Step) -> Fallout:
    because = step.ref if step.ref.namespace else None
    cascade.add([await cascade.namespace(step.ref.scope_name)], because)
    return await _settle(cascade)


async def _of_plan(cascade: Cascade, plan: Plan, steps: list[Step]) -> Fallout:
    # The plan waits for these, so its steps are meant to free them.
    awaited = {each.ref: None for each in plan.chain if each.state is not State.INFO and each.since}
    seen = {step.ref for step in steps if step.seen}
    unseen = await side_by_side(
        cascade.view.get(ref, whole=False)
        for ref in awaited
        if ref not in seen and ref.kind not in (kinds.RELEASE, kinds.RUN)
    )
    cascade.add([obj for obj in unseen if obj and obj.deleting], None)
    for step in steps:
        await _start(cascade, step)
    return await _settle(cascade)


async def _start(cascade: Cascade, step: Step) -> None:
    obj = step.seen or await cascade.namespace(step.ref.name)
    if obj.kind in VOLUME_KINDS:
        cascade.expose(obj.ref)
    if _drops_orphan(step):
        cascade.unorphaned.add(obj.ref)
    if step.action.effect is Effect.STOPS_PODS and obj.kind == kinds.NODE:
        await pods_on(cascade, obj)
    elif step.action.effect is Effect.STOPS_PODS:
        for change in _changes(step, "spec", "replicas"):
            await replicas_past(cascade, obj, change.after)
    elif step.action is Action.SET_CLAIM_REF and not obj.deleting:
        # If it goes with an owner, that must be shown and agreed to. The step does not name it.
        return
    elif step.action.effect is Effect.DELETES or await is_going(
        cascade.context, obj, if_unread=False
    ):
        cascade.add([obj], None)


async def _settle(cascade: Cascade) -> Fallout:
    async def follow(obj: Object) -> None:
        if obj.kind in VOLUME_KINDS:
            cascade.expose(obj.ref)
        for rule in (*_RULES.get(obj.kind, ()), *_FOR_EVERY_KIND):
            await rule(cascade, obj)

    while cascade.fresh:
        # A wave at a time, so that the view can answer many reads with one list.
        wave, cascade.fresh = cascade.fresh, []
        await side_by_side(map(follow, wave))
    return cascade.fallout


def _drops_orphan(step: Step) -> bool:
    return any(
        ORPHAN in (change.before or []) and ORPHAN not in (change.after or [])
        for change in _changes(step, "metadata", "finalizers")
    )


def _changes(step: Step, *path: str) -> list[Change]:
    changes = step.write.changes if isinstance(step.write, Edit) else ()
    return [each for each in changes if each.path == path and not each.is_guard]
