"""The result of `scan`: one entry for each root cause, in one cluster or in many."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubectl_unstick.kube.events import quotes
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import Exit
from kubectl_unstick.model.findings import State
from kubectl_unstick.model.kinds import WEBHOOK_CONFIGURATIONS
from kubectl_unstick.model.objects import Json
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.results import Group, Report, fleet_exit_code
from kubectl_unstick.model.steps import risk_names
from kubectl_unstick.model.text import Advice, as_advice, count, some
from kubectl_unstick.report import document as single
from kubectl_unstick.report import results
from kubectl_unstick.report.lines import Tone, about, bullet, indented, marked
from kubectl_unstick.report.plans import age, risks
from kubectl_unstick.report.tables import Style, located, namespace_cell, paragraphs

_MOST_NAMES = 3
_MOST_QUOTES = 6


def entries(style: Style, groups: Sequence[Group], contexts: Sequence[str] = ()) -> list[str]:
    """For a terminal: each root cause, what it holds and what frees it."""
    blocks = (
        [*_entry(style, number, group, context), *(_under(number, line) for line in _ways(group))]
        for number, group, context in _numbered(groups, contexts)
    )
    return paragraphs(*blocks, _risks(groups))[:-1]


def headline(groups: Sequence[Group]) -> str:
    held = count(len({plan.target for group in groups for plan in group.plans}), "stuck object")
    return marked(Tone.STRONG, f"{count(len(groups), 'root cause')}, {held}")


def tables(style: Style, groups: Sequence[Group], contexts: Sequence[str] = ()) -> list[str]:
    """For a pipe: one row on each line."""
    found, said, remedies = [], [], []
    for number, group, context in _numbered(groups, contexts):
        targets, root = [plan.target for plan in group.plans], group.root
        why = [_age(group), _held_by(group) or _culprit(group), root.detail]
        for refs in [[ref] for ref in targets] if style.wide else [targets]:
            cells = [some(list(map(str, refs)), 2), namespace_cell(refs, shown=True)]
            found.append([number, context, root.cause.slug, *cells, *why])
        said += [[number, line] for line in _own_words(style, group)]
        remedies += [[number, line] for line in _remedy(group)]
    headers = ("#", "CONTEXT", "CAUSE", "OBJECTS", "NAMESPACE", "STUCK", "HELD BY", "WHY")
    return paragraphs(
        style.table(headers, found),
        style.table(("#", "THE OBJECTS SAY"), said),
        style.table(("#", "TO FREE IT"), remedies),
        _risks(groups),
    )[:-1]


def _numbered(groups: Sequence[Group], contexts: Sequence[str]) -> list[tuple[str, Group, str]]:
    return [
        (str(index + 1), group, contexts[index] if contexts else "")
        for index, group in enumerate(groups)
    ]


def _entry(style: Style, number: str, group: Group, context: str) -> list[str]:
    refs, root = [plan.target for plan in group.plans], group.root
    listed = some(list(map(str, refs)), len(refs) if style.wide else _MOST_NAMES)
    held = located(listed, namespace_cell(refs, shown=True))
    since = f" for {_age(group)}" if _age(group) else ""
    names = risk_names(risk for plan in group.fixable for risk in plan.risks)
    beyond_rights = all(plan.needs_administrator for plan in group.plans)
    dead_end = max(plan.dead_end for plan in group.plans).capitalize()
    verdict = (
        [
            marked(
                Tone.BAD,
                _under(number, "Needs an administrator" if beyond_rights else dead_end),
            )
        ]
        if not group.fixable
        else [marked(Tone.WARNING, _under(number, f"Risk: {', '.join(names)}"))] * bool(names)
    )
    subject = f"{root.ref}, {root.held_by}" if root.cause.is_ailment and root.held_by else ""
    what = about(subject or _held_by(group) or str(root.ref), root.detail)
    return [
        marked(Tone.STRONG, f"{number}. {context and f'Context {context}: '}{what}"),
        _under(number, f"Holds {count(len(refs), 'object')}{since}: {held}"),
        *(_under(number, line) for line in _own_words(style, group)),
        *verdict,
    ]


def _own_words(style: Style, group: Group) -> list[str]:
    """Each line once, with the objects that say it."""
    speakers: dict[str, dict[str, None]] = {}
    for finding in (finding for plan in group.plans for finding in plan.chain):
        if (finding.cause, finding.held_by) == (group.root.cause, group.root.held_by):
            for line in quotes(finding.evidence):
                speakers.setdefault(line, {})[str(finding.ref)] = None
    lines = [f"{some(list(names), 2)}: {line}" for line, names in speakers.items()]
    if style.wide or len(lines) <= _MOST_QUOTES:
        return lines
    return [*lines[:_MOST_QUOTES], f"({len(lines) - _MOST_QUOTES} more with -o wide)"]


def _under(number: str, line: str) -> str:
    return indented(" " * len(f"{number}. "), line)


def _age(group: Group) -> str:
    return age([finding for plan in group.plans for finding in plan.findings[:1]])


def _risks(groups: Sequence[Group]) -> list[str]:
    return risks([plan for group in groups for plan in group.fixable])


def _held_by(group: Group) -> str:
    root = group.root
    return (
        f"{root.held_by} in {root.ref.name}"
        if root.cause in (Cause.DEAD_WEBHOOK, Cause.LIVE_WEBHOOK)
        and root.ref.kind in WEBHOOK_CONFIGURATIONS
        else root.held_by
    )


def _culprit(group: Group) -> str:
    """The object at the root, unless it is among those that the entry lists."""
    ref = group.root.ref
    return "" if any(plan.target.by_name == ref.by_name for plan in group.plans) else str(ref)


def advice(title: str, group: Group) -> list[str]:
    return [title, *(indented("  ", line) for line in _ways(group))]


def _ways(group: Group) -> list[str]:
    """The remedy for a person, whose command will show its plan and ask."""
    lines: list[str] = []
    for line in _remedy(group):
        if line in group.commands[:1]:
            # Advice with no command of its own may be no alternative, such as a warning.
            has_other_way = any(as_advice(each).command for each in lines)
            lines.append("> or see the plan:" if has_other_way else "> see the plan:")
        lines.append(Advice("  ", line) if line in group.commands else bullet(line))
    return lines


def _remedy(group: Group) -> list[str]:
    blocked = [finding for plan in group.plans for finding in plan.having(State.BLOCKED)]
    alike = [finding for finding in blocked if finding.cause == group.root.cause]
    if group.root.cause.is_ailment:
        # Another object's ailment is an entry of its own.
        alike = [finding for finding in alike if finding.ref == group.root.ref]
    # Where only another cause blocks it, that one's advice is all there is.
    told = alike[:3] or ([] if group.commands else blocked[:1])
    advice = [*group.root.advice, *(line for finding in told for line in finding.advice)]
    offers = [f"{each.purpose}, use {each.flag}" for plan in group.plans for each in plan.offers]
    return list(
        dict.fromkeys(
            [
                *advice,
                *(Advice("", each) for each in group.commands),
                *(offers if group.commands else ()),
            ]
        )
    )


def document(reports: Sequence[Report], options: Options) -> Json:
    return {
        "schemaVersion": single.SCHEMA_VERSION,
        "exitCode": fleet_exit_code(reports),
        "clusters": [single.document(each, options.in_context(each.context)) for each in reports],
    }


def names(reports: Sequence[Report]) -> Iterator[Sequence[str]]:
    for report in reports:
        for outcome in report.outcomes:
            yield (*outcome.target.words, "--context", report.context)


def overview(style: Style, reports: Sequence[Report]) -> list[str]:
    groups = [group for report in reports for group in report.groups]
    contexts = [report.context for report in reports for _ in report.groups]
    if not style.width:
        return tables(style, groups, contexts)
    codes = [None if report.error else report.exit_code for report in reports]
    stuck, healthy = codes.count(Exit.STUCK), codes.count(Exit.OK)
    head = (
        f"{count(len(reports), 'cluster')}: {stuck} with something stuck,"
        f" {healthy} with nothing stuck, {len(reports) - stuck - healthy} with no answer"
    )
    return paragraphs([marked(Tone.STRONG, head)], entries(style, groups, contexts))[:-1]


def remarks(style: Style, reports: Sequence[Report]) -> list[str]:
    """For stderr. The errors come last, where they are seen."""
    notes = [
        f"{report.context}: {line}"
        for report in reports
        for line in (*results.notes(style, report), *results.caveats(style, report))
    ]
    errors = [
        line
        for report in reports
        for line in results.without_answer(report, f"context {report.context}: ")
        or [marked(Tone.BAD, f"error: context {report.context}: interrupted")] * bool(report.signal)
    ]
    return notes + errors
