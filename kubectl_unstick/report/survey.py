"""The result of `scan`: one entry for each root cause."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import State
from kubectl_unstick.model.kinds import WEBHOOK_CONFIGURATIONS
from kubectl_unstick.model.results import Group
from kubectl_unstick.model.text import some
from kubectl_unstick.report.plans import age, risks
from kubectl_unstick.report.tables import Style, namespace_cell, paragraphs


def table(style: Style, groups: Sequence[Group]) -> list[str]:
    rows = []
    for number, group in enumerate(groups, 1):
        targets = [plan.target for plan in group.plans]
        since = age([finding for plan in group.plans for finding in plan.findings[:1]])
        for refs in [[ref] for ref in targets] if style.wide else [targets]:
            cells = [some(list(map(str, refs)), 2), namespace_cell(refs, shown=True)]
            rows.append(
                [
                    str(number),
                    group.root.cause.slug,
                    *cells,
                    since,
                    _held_by(group),
                    group.root.detail,
                ]
            )
    return style.table(("#", "CAUSE", "OBJECTS", "NAMESPACE", "STUCK", "HELD BY", "WHY"), rows)


def remedies(style: Style, groups: Sequence[Group]) -> list[str]:
    rows = [
        [str(number), line] for number, group in enumerate(groups, 1) for line in _remedy(group)
    ]
    fixable = [plan for group in groups for plan in group.plans if not plan.having(State.BLOCKED)]
    return paragraphs(style.table(("#", "TO FREE IT"), rows), risks(fixable))


def _held_by(group: Group) -> str:
    root = group.root
    return (
        f"{root.held_by} in {root.ref.name}"
        if root.cause in (Cause.DEAD_WEBHOOK, Cause.LIVE_WEBHOOK)
        and root.ref.kind in WEBHOOK_CONFIGURATIONS
        else root.held_by
    )


def _remedy(group: Group) -> list[str]:
    blocked = [finding for plan in group.plans for finding in plan.having(State.BLOCKED)]
    alike = [finding for finding in blocked if finding.cause == group.root.cause]
    # Where only another cause blocks it, that one's advice is all there is.
    told = alike[:3] or ([] if group.commands else blocked[:1])
    advice = [*group.root.advice, *(line for finding in told for line in finding.advice)]
    offers = [f"{each.purpose}, use {each.flag}" for plan in group.plans for each in plan.offers]
    return list(dict.fromkeys([*advice, *group.commands, *(offers if group.commands else ())]))
