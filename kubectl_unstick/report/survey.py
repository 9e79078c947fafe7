"""The result of `scan`: one entry for each root cause."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_unstick.model.findings import State
from kubectl_unstick.model.results import Group
from kubectl_unstick.model.text import some
from kubectl_unstick.report.plans import age
from kubectl_unstick.report.tables import Style


def table(style: Style, groups: Sequence[Group]) -> list[str]:
    rows = []
    for number, group in enumerate(groups, 1):
        targets = [plan.target for plan in group.plans]
        names = [f"{ref.namespace}/{ref}".lstrip("/") for ref in targets]
        since = age([finding for plan in group.plans for finding in plan.findings[:1]])
        for cell in names if style.wide else [some(names, 3)]:
            rows.append(
                [str(number), group.root.cause, cell, since, _held_by(group), group.root.detail]
            )
    return style.table(("#", "CAUSE", "OBJECTS", "STUCK", "HELD BY", "WHY"), rows)


def remedies(style: Style, groups: Sequence[Group]) -> list[str]:
    rows = [
        [str(number), line] for number, group in enumerate(groups, 1) for line in _remedy(group)
    ]
    return style.table(("#", "TO FREE IT"), rows)


def _held_by(group: Group) -> str:
    root = group.root
    return (
        f"{root.held_by} in {root.ref.name}"
        if root.held_by.startswith("webhook ")
        else root.held_by
    )


def _remedy(group: Group) -> list[str]:
    blocked = [finding for plan in group.plans for finding in plan.having(State.BLOCKED)]
    advice = [*group.root.advice, *(line for finding in blocked[:3] for line in finding.advice)]
    return list(dict.fromkeys([*advice, *group.commands]))
