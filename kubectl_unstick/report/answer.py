"""The lines that come before the evidence: the deepest cause, and what to do."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import Exit
from kubectl_unstick.model.findings import Finding, Plan, Remedy, State, in_order, walk
from kubectl_unstick.model.kinds import RELEASE, Kind
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.results import Outcome
from kubectl_unstick.model.steps import risk_names
from kubectl_unstick.model.text import count, prefixed, some
from kubectl_unstick.planning.grouping import roots
from kubectl_unstick.report.lines import Tone, about, marked

_MOST_STEPS = 2
# To start a stopped controller is gentler than any of our steps. A drain may have to stop for them.
_ADVICE_FIRST = (Cause.CONTROLLER_STOPPED, Cause.DISRUPTION_BUDGET)


def of(outcome: Outcome) -> str:
    """For JSON: the same lines as one string, with nothing that a container wrote."""
    if not (outcome.plan and outcome.plan.findings):
        return str(outcome.text)
    # A run that ended stuck has tried its fix, or could not.
    fixable = outcome.needs or outcome.exit is not Exit.STUCK
    return "\n".join(_lines([outcome.plan], fix=bool(fixable), log=False))


def with_fix(plans: Sequence[Plan]) -> list[str]:
    """Above a plan."""
    return _lines(plans, fix=True, log=True)


def without_fix(plans: Sequence[Plan]) -> list[str]:
    """Above what a run left stuck, or what has no plan."""
    return _lines(plans, fix=False, log=True)


def causes(plan: Plan) -> list[Finding]:
    """The ends of its chains, the most telling first.

    To `scan` a crash loop is no cause. To somebody who asks about one thing, it is the answer.
    """
    found = [each for root in roots(plan) for each in _ailments([root]) or [root]]
    found = list({id(each): each for each in (*found, *_ailments(plan.findings))}.values())
    branch = {id(each): index for index, top in enumerate(plan.findings) for _, each in walk([top])}
    return sorted(found, key=lambda each: (*_rank(each), branch[id(each)]))


def _ailments(findings: Sequence[Finding]) -> list[Finding]:
    """The deepest ones. A real cause below an ailment is a root of its own."""
    telling = [
        each
        for _, each in walk(findings)
        if each.cause.is_ailment
        and _is_telling(each)
        and not any(_is_telling(below) for _, below in walk(each.children))
    ]
    ailing = walk(top for top in findings if top.cause.is_ailment)
    return telling or [each for _, each in ailing if _is_vague(each) and not each.children]


def _is_vague(finding: Finding) -> bool:
    """It tells less than whatever waits for it."""
    return finding.cause in (Cause.NOT_READY, Cause.STARTING) and not finding.held_by


def _is_telling(finding: Finding) -> bool:
    return finding.state is not State.INFO and not _is_vague(finding)


def _rank(finding: Finding) -> tuple[bool, bool, bool]:
    # The user has mended the pod's trouble already, so the news is that this has not arrived.
    is_news = finding.cause is Cause.SPEC_WITHHELD
    return not is_news, _is_vague(finding), finding.state is not State.BLOCKED


def _lines(plans: Sequence[Plan], *, fix: bool, log: bool) -> list[str]:
    found = sorted((each for plan in plans for each in causes(plan)), key=_rank)
    if not found:
        return []
    first = found[0]
    alike = [each for each in found if each.likeness == first.likeness]
    # An object that only waits beside a fault is no second cause.
    told = (it for it in found if it.cause is not Cause.STATUS_NOT_READY or it.state is first.state)
    lines = [_cause(alike, len({(each.cause, each.held_by) for each in told}) - 1)]
    if log and (wrote := next((each.log for each in alike if each.log), ())):
        lines.append(f"It last wrote: {wrote[-1]}")
    possible = [plan for plan in plans if fix and plan.is_on_offer]
    if steps := _fix(possible, first.ref):
        # Our steps cure neither a workload's own trouble, nor what a helm has waited for.
        is_left = first.cause.is_ailment or any(each.target.kind == RELEASE for each in plans)
        leads = (is_left and not first.steps) or first.cause in _ADVICE_FIRST
        has_remedy = any(isinstance(each, Remedy) for each in first.advice[:1])
        advice = _advice(first) if leads or has_remedy else ""
        return [*lines, *([marked(Tone.WARNING, advice)] if advice else []), steps]
    blocked = [finding for plan in plans for finding in plan.having(State.BLOCKED)]
    adviser = next((each for each in (first, *(blocked or found)) if each.advice), first)
    advice = _advice(adviser)
    if all(plan.needs_administrator for plan in plans) and not (blocked and advice):
        return [*lines, marked(Tone.WARNING, "It needs an administrator: see the last lines")]
    if blocked and not adviser.refers_on:
        return [
            *lines,
            marked(Tone.BAD, prefixed("No safe fix. ", advice) if advice else "No safe fix."),
        ]
    return [*lines, *([marked(Tone.WARNING, advice)] if advice else [])]


def _cause(alike: Sequence[Finding], others: int) -> str:
    first, more = alike[0], len({each.ref for each in alike}) - 1
    subject = f"{first.ref} and {more} more" if more else str(first.ref)
    held = f" {'are' if more else 'is'} held by {first.held_by}" if first.finalizer else ""
    below = f" ({count(others, 'more cause')} below)" if others else ""
    is_guessed = all(each.below_a_guess for each in alike) and "(a guess" not in first.detail
    guess = " (found by a guess)" if is_guessed else ""
    return marked(Tone.STRONG, f"Cause: {about(subject + held, first.detail)}{guess}{below}")


def _fix(plans: Sequence[Plan], cause: Ref) -> str:
    steps = in_order(step for plan in plans for step in plan.steps)
    needed = [step for step in steps if not step.optional] or steps
    alike: dict[tuple[str, Kind], list[Ref]] = {}
    for step in needed:
        alike.setdefault((step.summary, step.ref.kind), []).append(step.ref)
    if not alike:
        return ""
    # A bare verb, such as "delete", needs its object.
    told = [
        summary
        if refs == [cause] and " " in summary
        else f"{summary} ({some(list(map(str, refs)), 1)})"
        for (summary, _), refs in alike.items()
    ]
    what = ", then ".join(told) if len(told) <= _MOST_STEPS else "the plan below"
    risks = risk_names(risk for step in steps for risk in step.risks)
    if risks:
        return marked(Tone.WARNING, f"Fix: {what}. Risk: {', '.join(risks)}")
    return marked(Tone.GOOD, f"Fix: {what}")


def _advice(finding: Finding) -> str:
    advice = finding.advice
    # Indented lines are a manifest, which is too long for here.
    has_manifest = any(line.startswith(" ") for line in advice[1:2])
    return prefixed("What to do: ", "see below" if has_manifest else advice[0]) if advice else ""
