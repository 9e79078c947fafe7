"""From a plan's steps to everything that Kubernetes will then delete.

Each rule adds what goes with one object, and they are repeated until nothing is added. `Retain`,
the risks and the plan on screen all read the result.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.protections import ORPHAN
from kubectl_unstick.kube.stores import STORES
from kubectl_unstick.model import kinds
from kubectl_unstick.model.actions import Effect
from kubectl_unstick.model.findings import Plan, State
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Step
from kubectl_unstick.model.writes import Change, Edit
from kubectl_unstick.safety.fallout import below, waiting
from kubectl_unstick.safety.fallout.pending import is_going
from kubectl_unstick.safety.fallout.tally import Fallout, Tally

Rule = Callable[[Tally, Object], Awaitable[None]]

_RULES: dict[kinds.Kind, tuple[Rule, ...]] = {
    kinds.NAMESPACE: (below.content,),
    kinds.CRD: (below.instances,),
    kinds.NODE: (below.pods_on,),
    kinds.POD: (waiting.claims_of, waiting.scale_down_behind),
    kinds.CLAIM: (below.store_of, waiting.source_of),
    kinds.SNAPSHOT: (below.store_of, waiting.source_of),
    kinds.GROUP_SNAPSHOT: (below.store_of,),
    kinds.ATTACHMENT: (waiting.volume_of,),
    kinds.API_SERVICE: (waiting.terminating_namespaces,),
}
_FOR_EVERY_KIND: tuple[Rule, ...] = (waiting.above, below.dependents_of)


async def fallout_of(context: CheckContext, plan: Plan) -> Fallout:
    steps = [step for step in plan.steps if step.action.effect is not Effect.HARMLESS]
    if not steps:
        return Fallout()
    scopes = {step.ref.scope_name for step in steps}
    if len(scopes) == 1 and all(map(_stays_inside, steps)) and await context.is_ending(*scopes):
        # Many targets may be in one Terminating namespace, and each sets off the same.
        return await context.view.once(
            ("fallout", *scopes), lambda: _of_namespace(Tally(context), steps[0])
        )
    return await _of_plan(Tally(context), plan, steps)


def _stays_inside(step: Step) -> bool:
    unblocks = step.action.effect is Effect.UNBLOCKS
    return bool(step.ref.scope_name) and unblocks and not _drops_orphan(step)


async def _of_namespace(tally: Tally, step: Step) -> Fallout:
    because = step.ref if step.ref.namespace else None
    tally.add([await tally.namespace(step.ref.scope_name)], because)
    return await _settle(tally)


async def _of_plan(tally: Tally, plan: Plan, steps: list[Step]) -> Fallout:
    # The plan waits for these, so its steps are meant to free them.
    awaited = {each.ref: None for each in plan.chain if each.state is not State.INFO and each.since}
    seen = {step.ref for step in steps if step.seen}
    unseen = await side_by_side(
        tally.read(ref)
        for ref in awaited
        if ref not in seen and ref.kind not in (kinds.RELEASE, kinds.RUN)
    )
    tally.add([obj for obj in unseen if obj and obj.deleting], None)
    for step in steps:
        await _start(tally, step)
    return await _settle(tally)


async def _start(tally: Tally, step: Step) -> None:
    obj = step.seen or await tally.namespace(step.ref.name)
    if obj.kind in STORES:
        tally.expose(obj.ref)
    if _drops_orphan(step):
        tally.unorphaned.add(obj.ref)
    if step.action.effect is Effect.STOPS_PODS and obj.kind == kinds.NODE:
        await below.pods_on(tally, obj)
    elif step.action.effect is Effect.STOPS_PODS:
        for change in _changes(step, "spec", "replicas"):
            await below.replicas_past(tally, obj, change.after)
    elif step.action.effect is Effect.DELETES or await is_going(
        tally.context, obj, if_unread=False
    ):
        tally.add([obj], None)


async def _settle(tally: Tally) -> Fallout:
    async def follow(obj: Object) -> None:
        if obj.kind in STORES:
            tally.expose(obj.ref)
        for rule in (*_RULES.get(obj.kind, ()), *_FOR_EVERY_KIND):
            await rule(tally, obj)

    while tally.fresh:
        # A wave at a time, so that the view can answer many reads with one list.
        wave, tally.fresh = tally.fresh, []
        await side_by_side(map(follow, wave))
    return tally.fallout


def _drops_orphan(step: Step) -> bool:
    return any(
        ORPHAN in (change.before or []) and ORPHAN not in (change.after or [])
        for change in _changes(step, "metadata", "finalizers")
    )


def _changes(step: Step, *path: str) -> list[Change]:
    changes = step.write.changes if isinstance(step.write, Edit) else ()
    return [each for each in changes if each.path == path and not each.is_guard]
