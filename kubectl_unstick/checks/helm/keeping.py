"""What Helm keeps must outlive its neighbours, so a neighbour that would take it along stays."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from kubectl_unstick.checks.helm import removal
from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.actions import Effect
from kubectl_unstick.model.findings import Plan, walk
from kubectl_unstick.model.kinds import CLAIM
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Risk, Step
from kubectl_unstick.safety.fallout.cascade import fallout_of
from kubectl_unstick.safety.fallout.tally import Fallout


async def spare(
    context: CheckContext, release: Ref, owned: list[Object], kept: Iterable[Object]
) -> tuple[list[Object], list[str]]:
    """Those of `owned` that may be deleted, and a note on each of the others."""
    safe, notes = {obj.uid for obj in kept if not obj.deleting}, []
    while victims := await _victims(context, release, owned, safe):
        notes += [
            f"Left {ref}, because deleting it would harm {victim.described}, which helm keeps"
            for ref, victim in victims.items()
        ]
        safe |= {obj.uid for obj in owned if obj.ref in victims and not obj.deleting}
        owned = [obj for obj in owned if obj.ref not in victims]
    return owned, notes


async def _victims(
    context: CheckContext, release: Ref, going: list[Object], safe: set[str]
) -> dict[Ref, Ref]:
    """For each object whose deletion would cost one that is to stay, that one."""
    # Only a trial, so the real plan must still be able to tell of these objects.
    trial = replace(
        context, walk=context.walk.afresh(), planned_deletions=frozenset(o.uid for o in going)
    )
    fallout = await fallout_of(trial, Plan(release, [removal.deletion_of(obj) for obj in going]))
    refs = {obj.ref for obj in going}
    lost = (ref for ref in fallout.deleted if ref.uid in safe and ref not in fallout.assumed)
    victims = {_first_cause(fallout, ref): ref for ref in lost}
    victims = {ref: victim for ref, victim in victims.items() if ref in refs}
    doomed = {ref.uid for ref in (*fallout.deleted, *refs)}
    for obj in going:
        for _, holder in walk(await trial.follow_deletion(obj)):
            for step in holder.steps:
                if step.action.effect in (Effect.DELETES, Effect.STOPS_PODS) and (
                    step.ref.uid in safe or (step.ref.uid not in doomed and _is_harm(obj, step))
                ):
                    victims.setdefault(obj.ref, step.ref)
    return victims


def _first_cause(fallout: Fallout, ref: Ref) -> Ref:
    while because := fallout.deleted.get(ref, (None, None))[1]:
        ref = because
    return ref


def _is_harm(freed: Object, step: Step) -> bool:
    """To somebody else's object. Once a deletion hangs on their pod, `in-use` may stop the pod."""
    in_use = Risk.IN_USE in step.risks and bool(step.ref.namespace)
    return in_use and (step.ref.kind == CLAIM or not freed.deleting)
