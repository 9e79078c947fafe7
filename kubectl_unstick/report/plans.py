"""A diagnosis and its plan, as tables."""

from __future__ import annotations

import time
from collections.abc import Hashable, Iterator, Sequence

from kubectl_unstick.kube.events import quotes
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, Plan, State, also_deleted_by, in_order
from kubectl_unstick.model.options import Commands
from kubectl_unstick.model.steps import MEANINGS, Risk, risk_names
from kubectl_unstick.model.text import Aside, some
from kubectl_unstick.model.times import format_duration
from kubectl_unstick.report.equivalents import equivalent
from kubectl_unstick.report.lines import Tone, Verbatim, about, bullet, indented, marked, toned_like
from kubectl_unstick.report.tables import (
    Style,
    located,
    namespace_cell,
    objects_cell,
    spans_namespaces,
)

_MOST_REMARKS = 12


def age(findings: Sequence[Finding]) -> str:
    since = min((finding.since for finding in findings if finding.since), default=time.time() + 1)
    return format_duration(time.time() - since) if since <= time.time() else ""


def chain(style: Style, plans: Sequence[Plan]) -> list[str]:
    several = spans_namespaces(finding.ref for plan in plans for finding in plan.chain)

    def rows(findings: Sequence[Finding], depth: int) -> Iterator[list[str]]:
        for group in _folded(style, findings):
            refs, first = [finding.ref for finding in group], group[0]
            name = "  " * depth + objects_cell(refs)
            why = marked(Tone.BAD, first.detail) if first.state is State.BLOCKED else first.detail
            yield [name, namespace_cell(refs, several), age(group), first.held_by, why]
            yield from rows(_once([it for each in group for it in each.children]), depth + 1)

    tops = [finding for plan in plans for finding in plan.findings]
    headers = ("OBJECT", "NAMESPACE", "STUCK", "HELD BY", "WHY")
    return style.table(headers, list(rows(_once(tops), 0)), _link_in_words)


def _link_in_words(name: str, namespace: str, stuck: str, held_by: str, why: str) -> list[str]:
    subject = name.lstrip()
    indent = name.removesuffix(subject)
    is_news = held_by.partition(" in namespace ")[0] != subject and about(held_by, why) != why
    held = f"held by {held_by}: " if held_by and is_news else ""
    return [
        f"{indent}- {located(subject, namespace)}{stuck and f', held for {stuck}'}",
        toned_like(why, f"{indent}  {held}{why}"),
    ]


def remarks(style: Style, plans: Sequence[Plan], *, all_evidence: bool) -> list[str]:
    """The evidence and advice of each link, told once for the links that share it."""
    about: dict[tuple[str, ...], list[str]] = {}
    told: dict[Hashable, tuple[str, ...]] = {}
    findings = (finding for plan in plans for finding in plan.chain)
    # Only so many are shown, and what an object says itself must be among them.
    for finding in sorted(findings, key=lambda finding: not quotes(finding.evidence)):
        plain = finding.cause is Cause.CONTROLLER_GONE and not (all_evidence or style.wide)
        evidence = quotes(finding.evidence) if plain else finding.evidence
        lines = (
            *(f"- {line}" for line in evidence if style.wide or not isinstance(line, Aside)),
            *(f"| {line}" for line in finding.log),
            *map(bullet, finding.advice),
        )
        if _is_told_once(style, finding):
            lines = told.setdefault((finding.likeness, *finding.advice[:1]), lines)
        if lines:
            about.setdefault(lines, []).append(str(finding.ref))
    shown = list(about.items())[: None if style.wide else _MOST_REMARKS]
    blocks = [
        [f"{some(list(dict.fromkeys(names)), 3)}:", *(indented("  ", line) for line in lines)]
        for lines, names in shown
    ]
    more = [f"({len(about) - len(shown)} more with -o wide)"] if len(shown) < len(about) else []
    return [line for block in blocks for line in block] + more


def steps(style: Style, plans: Sequence[Plan]) -> list[str]:
    ordered = in_order(step for plan in plans for step in plan.steps)
    several = spans_namespaces(step.ref for step in ordered)
    rows = []
    for group in style.fold(
        ordered, lambda s: (s.action, s.summary, s.ref.kind, s.consequence, s.risks, s.waits_for)
    ):
        refs, step = [each.ref for each in group], group[0]
        later = f"once {step.waits_for}" if step.waits_for else ""
        consequence = (
            f"{step.consequence} ({later})"
            if later and step.consequence
            else later or step.consequence
        )
        risks = marked(Tone.WARNING, (", " if style.width else ",").join(risk_names(step.risks)))
        rows.append(
            [step.summary, objects_cell(refs), namespace_cell(refs, several), risks, consequence]
        )
    numbered = [[str(number), *row] for number, row in enumerate(rows, 1)]
    headers = ("STEP", "ACTION", "OBJECT", "NAMESPACE", "RISK", "CONSEQUENCE")
    return style.table(headers, numbered, _step_in_words)


def _step_in_words(
    number: str, action: str, objects: str, namespace: str, risks: str, consequence: str
) -> list[str]:
    indent = " " * len(f"{number}. ")
    return [
        "Plan:" if number == "1" else "",
        f"{number}. {located(objects, namespace)}: {action}",
        indent + consequence,
        risks and toned_like(risks, f"{indent}Risk: {risks}"),
    ]


def risks(plans: Sequence[Plan]) -> list[str]:
    names = risk_names(risk for plan in plans for risk in plan.risks)
    return [marked(Tone.WARNING, f"Risk {name}: {MEANINGS[Risk(name)]}") for name in names]


def equivalents(plans: Sequence[Plan], commands: Commands) -> list[str]:
    ordered = in_order(step for plan in plans for step in plan.steps)
    lines = [
        Verbatim(f"  {command}") for step in ordered if (command := equivalent(step, commands))
    ]
    return ["The same with kubectl:", *lines] if lines else []


def _folded(style: Style, findings: Sequence[Finding]) -> list[list[Finding]]:
    """Pods with one ailment are told once, however few they are."""
    groups: dict[Hashable, list[Finding]] = {}
    for index, group in enumerate(style.fold(findings, lambda each: each.likeness)):
        key = group[0].likeness if _is_told_once(style, group[0]) else index
        groups.setdefault(key, []).extend(group)
    return list(groups.values())


def _is_told_once(style: Style, finding: Finding) -> bool:
    return bool(finding.gist) and finding.cause.is_ailment and not style.wide


def _once(findings: Sequence[Finding]) -> list[Finding]:
    return list({(finding.ref, finding.likeness): finding for finding in findings}.values())


def also_deleted(style: Style, plans: Sequence[Plan]) -> list[str]:
    """Folded by kind, except that each grave loss is named."""
    found = also_deleted_by(plans)
    several = spans_namespaces([*(each.ref for each in found), *(plan.target for plan in plans)])
    rows = []
    for group in style.fold(
        found, lambda each: (each.ref if each.grave else each.ref.kind, each.certain)
    ):
        refs, causes = (
            [each.ref for each in group],
            dict.fromkeys(str(each.because) for each in group),
        )
        doubt = "" if group[0].certain else " (perhaps: a link could not be read)"
        rows.append(
            [objects_cell(refs), namespace_cell(refs, several), some(list(causes), 2) + doubt]
        )
    return style.table(("ALSO DELETED", "NAMESPACE", "GOES WITH"), rows, _in_words)


def _in_words(objects: str, namespace: str, cause: str) -> list[str]:
    return [f"Also deleted: {located(objects, namespace)}, with {cause}"]
