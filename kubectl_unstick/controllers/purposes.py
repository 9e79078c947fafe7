"""What a workload is known to be there for, which can explain its rights away."""

from __future__ import annotations

from typing import NamedTuple

from kubectl_unstick.cluster.view import View
from kubectl_unstick.controllers import catalogue, names
from kubectl_unstick.controllers.inventory import Inventory, Workload, inventory, look_up

# A product ships such roles for its users, and they name its API groups.
_FOR_USERS = ("-edit", "-editor", "-editor-role")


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
