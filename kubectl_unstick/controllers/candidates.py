"""Which workloads could be a finalizer's controller, and whether one clearly leads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers import catalogue, names
from kubectl_unstick.controllers.clues import Clues, telling_words
from kubectl_unstick.controllers.evidence import Candidate, Strength, lease_tie
from kubectl_unstick.controllers.inventory import Inventory, Lease, Workload, inventory, look_up
from kubectl_unstick.controllers.rights import Reach, Writers, reach, writers
from kubectl_unstick.controllers.verdict import exists

# The lead in weight that counts as clear, between equally strong evidence.
_MARGIN = 2


class Lineup(NamedTuple):
    # The likeliest first.
    candidates: list[Candidate]
    # Those that lead the rest. Several do if each has strong evidence, as shards have.
    leaders: list[Candidate]
    leases: list[Lease]


class _Purpose(NamedTuple):
    """What a workload is known to be there for."""

    catalogued: bool
    # The API groups whose project it is named after.
    groups: frozenset[str]


async def line_up(
    context: CheckContext, clues: Clues, namespace: str, actors: Sequence[str]
) -> Lineup:
    known = await inventory(context.view)
    able = await writers(context.view, clues.kind, namespace)
    listed, leases = await context.view.once(
        ("catalogued", clues.row), lambda: _catalogued(context, clues.row)
    )
    domains = filter(None, (clues.domain, clues.domain.partition(".")[2]))
    words = sorted(clues.words.union(clues.manager_words, *map(telling_words, actors)))
    leases = [*leases, *look_up(known.leases_by_word, [*words, *domains])]
    leases = [lease for lease in dict.fromkeys(leases) if lease_tie(clues, lease)]
    home, _, name = context.intent.config.rule_for(clues.finalizer).controller.partition("/")
    ruled = [each for each in known.workloads_named.get(name, []) if each.ref.namespace == home]
    holders = (holder for lease in leases for holder in known.holders_of(lease))
    named = look_up(known.workloads_by_word, words)
    candidates = []
    for workload in dict.fromkeys([*ruled, *listed, *holders, *able.rights, *named]):
        candidate = Candidate(
            clues,
            workload,
            able.rights.get(workload),
            known.grants_of(workload),
            known.leases_held_by.get(workload, []),
            actors,
            workload in ruled,
        )
        if await _could_be(context, candidate, able, namespace) and await exists(context, workload):
            candidates.append(candidate)
    candidates.sort(key=lambda each: each.rank, reverse=True)
    return Lineup(candidates, await _leaders(context, candidates), leases)


async def _catalogued(
    context: CheckContext, row: catalogue.Row
) -> tuple[list[Workload], list[Lease]]:
    known = await inventory(context.view)
    return (
        [each for each in known.workloads if _is_one_of(row.controllers, each)],
        [each for each in known.leases if catalogue.matches(row.leases, [each.ref.name])],
    )


def _is_one_of(patterns: tuple[str, ...], workload: Workload) -> bool:
    by_name = catalogue.matches(patterns, [workload.ref.name], workload.ref.namespace)
    return by_name or catalogue.matches(patterns, workload.parts)


async def _could_be(
    context: CheckContext, candidate: Candidate, able: Writers, namespace: str
) -> bool:
    """True unless something shows that it is there for another purpose."""
    clues, right = candidate.clues, candidate.right
    if candidate.by_rule:
        return True
    if right is None:
        return await _could_be_without_right(context, candidate, namespace)
    if candidate.rank[0] is Strength.STRONG:
        return True
    is_kin = bool(candidate.shared_words) or (
        not clues.owns(clues.kind.group) and any(map(clues.is_related, candidate.groups))
    )
    if clues.kind.built_in and clues.by_hand and not (is_kin or clues.framework):
        return False
    purpose = await _purpose(context, candidate)
    # We know what the controller is called, and this is another.
    if clues.row.controllers and (purpose.catalogued or right.handed_on):
        return False
    if is_kin or candidate.workload.words & clues.kind_words & {names.project_of(clues.kind.group)}:
        return True
    if clues.kind.built_in and not clues.domain:
        return not purpose.catalogued
    if any(clues.is_related(group) or group == clues.kind.group for group in purpose.groups):
        return True
    if right.reach > Reach.EVERY_GROUP and not clues.kind.built_in:
        return not _is_guest(candidate, purpose)
    # Its product names its parts after itself, and this is not one of them.
    is_named = clues.row.controllers or able.idle_words & (clues.words | clues.manager_words)
    return not (is_named or purpose.catalogued or purpose.groups)


def _is_guest(candidate: Candidate, purpose: _Purpose) -> bool:
    """Whether it only uses the kind, as Knative uses cert-manager's.

    One operator can serve two projects' groups, so the controller's own name must be known too.
    """
    clues = candidate.clues
    has_name = clues.row.controllers or clues.manager_words & (clues.words | clues.kind_words)
    return bool(has_name and (purpose.catalogued or purpose.groups))


async def _could_be_without_right(
    context: CheckContext, candidate: Candidate, namespace: str
) -> bool:
    """Its binding may have gone with the namespace, or it may not use RBAC at all."""
    clues, workload = candidate.clues, candidate.workload
    is_tied = any(each.weight >= 3 and each.text for each in candidate.evidence)
    if not (
        is_tied or (candidate.bears_the_name and names.sounds_like_controller(workload.ref.name))
    ):
        return False
    places = {it.binding.namespace for it in candidate.grants if reach(it.role, clues.kind)}
    is_ending = bool(namespace) and await context.is_ending(namespace)
    if places == {workload.ref.namespace} and not clues.kind.built_in:
        # It serves its own namespace, as the copy of another tenant does.
        return is_ending and not workload.owned
    if places or not candidate.groups or clues.kind.group in candidate.groups:
        return True
    # Its roles are for other kinds. Two products can share a name, as postgres-operators do.
    is_kin = any(map(clues.is_related, candidate.groups))
    if candidate.rank[0] is Strength.STRONG:
        return is_kin or is_ending
    return is_kin and is_ending


async def _purpose(context: CheckContext, candidate: Candidate) -> _Purpose:
    key = ("purpose", candidate.workload)
    return await context.view.once(key, lambda: _find_purpose(context, candidate))


async def _served_groups(view: View) -> set[str]:
    async def read() -> set[str]:
        return {kind.group for kind in (await view.api_resources()).served}

    return await view.once("served groups", read)


async def _find_purpose(context: CheckContext, candidate: Candidate) -> _Purpose:
    known, workload = await inventory(context.view), candidate.workload
    served = await _served_groups(context.view)
    family = (
        [workload]
        if workload.account[1] == "default"
        else known.workloads_as.get(workload.account, [])
    )
    words = frozenset[str]().union(workload.words, *(each.words for each in family))
    groups = {
        group
        for group in filter(names.is_custom, served | candidate.groups)
        if (project := names.words(names.project_of(group))) and project <= words
    }
    return _Purpose(
        any(_is_one_of(catalogue.any_controller(), each) for each in family),
        frozenset(groups or _groups_of_namesakes(known, family)),
    )


def _groups_of_namesakes(known: Inventory, family: list[Workload]) -> set[str]:
    """A product ships roles for its users, such as NAME-edit, that name its API groups."""
    roles = look_up(known.roles_by_word, names.words(*(each.ref.name for each in family)))
    for_users = (role for role in roles if role.name.endswith(("-edit", "-editor", "-editor-role")))
    return {group for role in for_users for group in role.custom_groups}


async def _leaders(context: CheckContext, candidates: list[Candidate]) -> list[Candidate]:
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
    extent = candidate.right.reach if candidate.right else Reach.NONE
    if names.sounds_like_helper(workload.ref.name) or (
        extent is Reach.SUBRESOURCE and clues.row.controllers
    ):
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
    purpose, served = await _purpose(context, candidate), await _served_groups(context.view)
    if any(purpose) and clues.kind.group not in purpose.groups:
        return False
    if not clues.is_native and (clues.by_hand or any(map(clues.owns, served))):
        return False
    if extent is Reach.KIND_AND_SUBRESOURCE or candidate.leases:
        return True
    return any(map(names.sounds_like_controller, workload.names))


def _is_other_program(candidate: Candidate) -> bool:
    """Crossplane's core may write what its providers serve, and they write as `provider`."""
    return (
        names.sounds_like_controller(candidate.clues.manager)
        and not candidate.runs_the_manager
        and not names.sounds_like_controller(candidate.workload.ref.name)
    )
