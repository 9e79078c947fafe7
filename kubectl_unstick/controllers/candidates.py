"""Which workloads could be a finalizer's controller, and whether one of them clearly is."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers import catalogue, names
from kubectl_unstick.controllers.clues import Clues, telling_words
from kubectl_unstick.controllers.evidence import Candidate, Strength, lease_tie
from kubectl_unstick.controllers.inventory import Inventory, Lease, Workload, inventory, look_up
from kubectl_unstick.controllers.rights import Reach, Writers, writers
from kubectl_unstick.controllers.verdict import exists

MOST_SHOWN = 3
# The lead in weight that counts as clear, between equally strong evidence.
_MARGIN = 2
# A product ships such roles for its users, and they name its API groups.
_FOR_USERS = ("-edit", "-editor", "-editor-role")


class Candidates(NamedTuple):
    # The likeliest first.
    ranked: list[Candidate]
    # Those that are clearly ahead of the rest.
    leaders: list[Candidate]
    leases: list[Lease]


async def find_candidates(
    context: CheckContext, clues: Clues, namespace: str, actors: Sequence[str]
) -> Candidates:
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
    kin = look_up(able.by_word, [*words, names.project_of(clues.domain)])
    tied = dict.fromkeys([*ruled, *listed, *holders, *named, *kin])
    # Any number of workloads may write ConfigMaps. With no other tie none of them can lead,
    # so a few are enough to show that the controller is not known.
    is_common = clues.kind.built_in and not clues.framework
    rest = () if is_common and clues.by_hand else (it for it in able.rights if it not in tied)
    candidates: list[Candidate] = []
    for workload in chain(tied, rest):
        if is_common and workload not in tied and len(candidates) > MOST_SHOWN:
            break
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
    return Candidates(candidates, await leaders(context, candidates), leases)


async def _catalogued(
    context: CheckContext, row: catalogue.Row
) -> tuple[list[Workload], list[Lease]]:
    known = await inventory(context.view)
    return (
        [each for each in known.workloads if is_one_of(row.controllers, each)],
        [each for each in known.leases if catalogue.matches(row.leases, [each.ref.name])],
    )


async def _could_be(
    context: CheckContext, candidate: Candidate, able: Writers, namespace: str
) -> bool:
    """True unless something shows that it is there for another purpose."""
    clues, workload, right = candidate.clues, candidate.workload, candidate.right
    if candidate.by_rule:
        return True
    if right is None:
        return await _could_be_without_right(context, candidate, able, namespace)
    if candidate.rank[0] is Strength.STRONG:
        return True
    is_kin = bool(candidate.shared_words) or (
        not clues.owns(clues.kind.group) and any(map(clues.is_related, candidate.groups))
    )
    if clues.kind.built_in and clues.by_hand and not (is_kin or clues.framework):
        return False
    purpose = await purpose_of(context.view, workload)
    is_another = right.handed_on or (purpose.catalogued and right.reach < Reach.KIND)
    # We know what the controller is called, and this is not it.
    if clues.row.controllers and is_another:
        return False
    if is_kin or _is_of_the_kinds_project(candidate, purpose):
        return True
    # Any operator may have added a finalizer that names nobody, besides its other work.
    if (clues.kind.built_in and not clues.domain) or clues.manager in workload.programs:
        return not purpose.catalogued
    if right.reach > Reach.EVERY_GROUP and not clues.kind.built_in:
        # Knative may write cert-manager's kinds. But one operator can also serve two projects.
        has_name = clues.row.controllers or clues.manager_words & (clues.words | clues.kind_words)
        return not (has_name and any(purpose))
    # An account that is left over shows what the controller was called.
    has_name = clues.row.controllers or able.idle_words & (clues.words | clues.manager_words)
    return not (has_name or any(purpose))


def _is_of_the_kinds_project(candidate: Candidate, purpose: Purpose) -> bool:
    clues = candidate.clues
    if names.project_of(clues.kind.group) in clues.kind_words & candidate.workload.words:
        return True
    return any(clues.is_related(group) or group == clues.kind.group for group in purpose.groups)


async def _could_be_without_right(
    context: CheckContext, candidate: Candidate, able: Writers, namespace: str
) -> bool:
    """Its binding may have gone with the namespace, or it may not use RBAC at all."""
    workload = candidate.workload
    if candidate.is_confined and workload.made_for:
        return False
    if candidate.rank[0] is Strength.STRONG:
        return True
    is_tied = any(each.weight >= 3 and each.text for each in candidate.evidence)
    is_named = candidate.bears_the_name and names.sounds_like_controller(workload.ref.name)
    if candidate.is_stranger or not (is_tied or is_named):
        return False
    if not candidate.places and candidate.clues.kind.group in candidate.groups:
        # It serves other kinds of the group. So it is a sibling of one whose role names this kind.
        own = (it for it, right in able.rights.items() if not right.handed_on)
        exact = [it for it in own if able.rights[it].reach is Reach.KIND_AND_SUBRESOURCE]
        return not any([await exists(context, each) for each in exact])
    if candidate.places or not candidate.groups:
        return True
    return bool(namespace) and await context.is_ending(namespace)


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


class Purpose(NamedTuple):
    # The catalogue has it as the controller of some finalizer.
    catalogued: bool
    # The API groups whose project it is named after.
    groups: frozenset[str]


def is_one_of(patterns: tuple[str, ...], workload: Workload) -> bool:
    by_name = catalogue.matches(patterns, [workload.ref.name], workload.ref.namespace)
    return by_name or catalogue.matches(patterns, workload.parts)


async def served_groups(view: View) -> set[str]:
    async def read() -> set[str]:
        return {kind.group for kind in (await view.api_resources()).served}

    return await view.once("served groups", read)


async def purpose_of(view: View, workload: Workload) -> Purpose:
    return await view.once(("purpose", workload), lambda: _purpose(view, workload))


async def _purpose(view: View, workload: Workload) -> Purpose:
    known = await inventory(view)
    # Workloads that share an account are parts of one product.
    siblings = [] if workload.account[1] == "default" else known.workloads_as.get(workload.account)
    family = siblings or [workload]
    words = {word for each in family for word in each.words}
    granted = {group for grant in known.grants_of(workload) for group in grant.role.custom_groups}
    groups = {
        group
        for group in filter(names.is_custom, granted | await served_groups(view))
        if (project := names.words(names.project_of(group))) and project <= words
    }
    return Purpose(
        any(is_one_of(catalogue.any_controller(), each) for each in family),
        frozenset(groups or _groups_of_namesakes(known, family)),
    )


def _groups_of_namesakes(known: Inventory, family: list[Workload]) -> set[str]:
    roles = look_up(known.roles_by_word, names.words(*(each.ref.name for each in family)))
    return {it for role in roles if role.name.endswith(_FOR_USERS) for it in role.custom_groups}
