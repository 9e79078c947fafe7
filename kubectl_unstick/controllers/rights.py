"""Who may write a kind of object in a namespace, and how exactly their roles name it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from kubectl_unstick.cluster.view import View
from kubectl_unstick.controllers import names
from kubectl_unstick.controllers.inventory import (
    Grant,
    Inventory,
    Role,
    Workload,
    index,
    inventory,
    look_up,
    running_pods,
)
from kubectl_unstick.model.findings import Unread
from kubectl_unstick.model.kinds import Kind


class Reach(IntEnum):
    NONE = 0
    EVERY_GROUP = 1
    WHOLE_GROUP = 2
    # Its `finalizers` or `status`, and not the kind itself.
    SUBRESOURCE = 3
    KIND = 4
    # The kind with one of those, as its own controller needs.
    KIND_AND_SUBRESOURCE = 5


class Right(NamedTuple):
    grant: Grant
    reach: Reach
    # Other workloads have the same role.
    shared: bool
    handed_on: bool


class Writers(NamedTuple):
    rights: dict[Workload, Right]
    # The same workloads, by the words in their names and the projects of their API groups.
    by_word: dict[Hashable, list[Workload]]
    # Grants that name the kind or its group, to accounts as which nothing runs.
    idle: list[Grant]
    idle_words: frozenset[str]
    unread: list[str]


def reach(role: Role, kind: Kind) -> Reach:
    subresources = {f"{kind.plural}/finalizers", f"{kind.plural}/status"}
    named: set[str] = set()
    wild = Reach.NONE
    for groups, resources in role.rules:
        if kind.group in groups or "*" in groups:
            named.update(resources)
            if "*" in resources:
                wild = max(wild, Reach.WHOLE_GROUP if kind.group in groups else Reach.EVERY_GROUP)
    if kind.plural in named:
        return Reach.KIND_AND_SUBRESOURCE if named & subresources else Reach.KIND
    return Reach.SUBRESOURCE if named & subresources and not kind.built_in else wild


async def writers(view: View, kind: Kind, namespace: str) -> Writers:
    return await view.once(("writers", kind, namespace), lambda: _writers(view, kind, namespace))


async def _writers(view: View, kind: Kind, namespace: str) -> Writers:
    known = await inventory(view)
    reach_of = cache(lambda role: reach(role, kind))
    grants = [each for each in look_up(known.grants_in, ("", namespace)) if reach_of(each.role)]
    held: dict[Workload, list[Grant]] = {}
    idle, unread = [], set()
    for grant in grants:
        running = known.workloads_as.get(grant.account, [])
        if not running and "*" not in grant.account:
            pods = await running_pods(view, grant.account[0])
            running = (pods or {}).get(grant.account, [])[:1]
            if isinstance(pods, Unread):
                unread.add(f"pods in namespace {grant.account[0]}")
        for workload in running:
            held.setdefault(workload, []).append(grant)
        if not (running or kind.built_in) and reach_of(grant.role) > Reach.EVERY_GROUP:
            idle.append(grant)
    sharing = Counter(
        role
        for workload, its in held.items()
        if not names.sounds_like_helper(workload.ref.name)
        for role in {grant.role for grant in its}
    )
    rights = {
        workload: max(
            (
                Right(it, reach_of(it.role), sharing[it.role] > 1, _hands_on(known, workload, it))
                for it in its
            ),
            key=lambda right: (not right.handed_on, right.reach, not right.shared),
        )
        for workload, its in held.items()
    }
    idle_words = names.words(*(grant.account[1] for grant in idle))
    by_word = index(rights, lambda each: each.words | _projects(known, each))
    return Writers(rights, by_word, idle, idle_words, sorted(unread))


def _projects(known: Inventory, workload: Workload) -> set[str]:
    roles = {grant.role for grant in known.grants_of(workload)}
    return {names.project_of(group) for role in roles for group in role.custom_groups}


def _hands_on(known: Inventory, workload: Workload, grant: Grant) -> bool:
    """RBAC lets nobody grant what they lack, so an operator holds the roles of those it starts."""
    if "delegation" in names.tokens(grant.binding.name):
        return True
    name = grant.role.name
    is_anothers = name.endswith("-operator") and not names.words(name) <= workload.words
    return is_anothers and any(
        each.role.name.startswith(workload.ref.name) and each.role.custom_groups
        for each in known.grants_of(workload)
    )
