"""The lines that a terminal shows before the evidence: the root cause, and what to do."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_unstick.model.findings import Finding, Plan, State, in_order
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.steps import risk_names
from kubectl_unstick.model.text import count, prefixed, some
from kubectl_unstick.planning.grouping import roots
from kubectl_unstick.report.lines import Tone, about, marked

_MOST_STEPS = 2


def with_fix(plans: Sequence[Plan]) -> list[str]:
    """Above a plan."""
    possible = [plan for plan in plans if not plan.having(State.BLOCKED)]
    fix = _fix(possible)
    return [*_cause(plans), fix] if fix else without_fix(plans)


def without_fix(plans: Sequence[Plan]) -> list[str]:
    """Above what a run left stuck, or what has no plan."""
    blocked = [finding for plan in plans for finding in plan.having(State.BLOCKED)]
    if blocked:
        return [
            *_cause(plans),
            marked(
                Tone.BAD,
                prefixed("No safe fix. ", _advice(blocked)) if _advice(blocked) else "No safe fix.",
            ),
        ]
    advice = _advice(_causes(plans))
    return [*_cause(plans), *([marked(Tone.WARNING, advice)] if advice else [])]


def _causes(plans: Sequence[Plan]) -> list[Finding]:
    """What blocks a fix comes first."""
    causes = (each for plan in plans for root in roots(plan) for each in _ailments_under(root))
    return sorted(causes, key=lambda root: root.state is not State.BLOCKED)


def _ailments_under(root: Finding) -> list[Finding]:
    """To `scan` a crash loop is no cause. To somebody who names the workload, it is the answer."""
    below = root.children if root.cause.is_ailment else ()
    return [each for child in below for each in _ailments_under(child)] or [root]


def _cause(plans: Sequence[Plan]) -> list[str]:
    causes = _causes(plans)
    if not causes:
        return []
    root, others = causes[0], len({(each.cause, each.held_by) for each in causes}) - 1
    held = f" is held by {root.held_by}" if root.finalizer else ""
    more = f" ({count(others, 'more cause')} below)" if others else ""
    return [marked(Tone.STRONG, f"Cause: {about(f'{root.ref}{held}', root.detail)}{more}")]


def _fix(plans: Sequence[Plan]) -> str:
    steps = in_order(step for plan in plans for step in plan.steps)
    needed = [step for step in steps if not step.optional] or steps
    alike: dict[tuple[str, Kind], list[Ref]] = {}
    for step in needed:
        alike.setdefault((step.summary, step.ref.kind), []).append(step.ref)
    if not alike:
        return ""
    causes = [root.ref for root in _causes(plans)[:1]]
    # A bare verb, such as "delete", needs its object.
    told = [
        summary
        if refs == causes and " " in summary
        else f"{summary} ({some(list(map(str, refs)), 1)})"
        for (summary, _), refs in alike.items()
    ]
    what = ", then ".join(told) if len(told) <= _MOST_STEPS else "the plan below"
    risks = risk_names(risk for step in steps for risk in step.risks)
    if risks:
        return marked(Tone.WARNING, f"Fix: {what}. Risk: {', '.join(risks)}")
    return marked(Tone.GOOD, f"Fix: {what}")


def _advice(findings: Sequence[Finding]) -> str:
    advice = next((each.advice for each in findings if each.advice), ())
    # Advice of several lines belongs together.
    return (
        prefixed("What to do: ", advice[0] if len(advice) == 1 else "see below") if advice else ""
    )
