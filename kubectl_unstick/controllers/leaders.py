"""Whether the evidence is clear enough to name a candidate as the controller."""

from __future__ import annotations

from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers import names
from kubectl_unstick.controllers.evidence import Candidate, Strength
from kubectl_unstick.controllers.purposes import purpose_of, served_groups
from kubectl_unstick.controllers.rights import Reach

# The lead in weight that counts as clear, between equally strong evidence.
_MARGIN = 2


async def leaders(context: CheckContext, candidates: list[Candidate]) -> list[Candidate]:
    """`candidates` are in the order of their rank. Several can lead, as shards do."""
    candidates = [it for it in candidates if it.by_rule or not (it.is_confined or it.is_stranger)]
    if not candidates:
        return []
    strength, weight = candidates[0].rank
    level = [it for it in candidates if it.rank > (strength, weight - _MARGIN)]
    if strength >= Strength.STRONG:
        return level if len({bool(each.workload.ready) for each in level}) == 1 else []
    clear = strength is Strength.MEDIUM and len(level) == 1 and await _fits(context, level[0])
    return level if clear else []


async def _fits(context: CheckContext, candidate: Candidate) -> bool:
    """Medium evidence names a workload only if nothing points to another."""
    clues, workload = candidate.clues, candidate.workload
    if candidate.is_helper or (candidate.extent is Reach.SUBRESOURCE and clues.row.controllers):
        return False
    # The program that added the finalizer has a name, and it is not this one's.
    missing = clues.manager_words - workload.words
    if missing & (clues.kind_words | names.words(clues.finalizer)):
        return False
    if missing and not candidate.shared_words:
        return False
    # `chains.tekton.dev` on a kind of `tekton.dev` is an add-on's.
    below = clues.domain.endswith(f".{clues.kind.group}")
    if below and names.words(clues.domain) - clues.kind_words - workload.words:
        return False
    if not clues.is_native and not clues.kind.built_in and _is_other_program(candidate):
        return False
    if candidate.shared_words or (not clues.is_native and any(map(clues.owns, candidate.groups))):
        return True
    if clues.framework and clues.framework in workload.programs:
        return True
    purpose, served = await purpose_of(context.view, workload), await served_groups(context.view)
    if any(purpose) and clues.kind.group not in purpose.groups:
        return False
    if not clues.is_native and (clues.by_hand or any(map(clues.owns, served))):
        return False
    if candidate.extent is Reach.KIND_AND_SUBRESOURCE or candidate.leases:
        return True
    return any(map(names.sounds_like_controller, workload.names))


def _is_other_program(candidate: Candidate) -> bool:
    """Crossplane's core may write what its providers serve, and they write as `provider`."""
    return (
        names.sounds_like_controller(candidate.clues.manager)
        and not candidate.runs_the_manager
        and not names.sounds_like_controller(candidate.workload.ref.name)
    )
