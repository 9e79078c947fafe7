"""Whether a target's latest plan ends its run."""

from __future__ import annotations

from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import Exit
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.kinds import RELEASE
from kubectl_unstick.model.options import LONGEST_WAIT_FOR_AGE
from kubectl_unstick.model.times import format_duration
from kubectl_unstick.run.target import Target

_ATTEMPTS = 5
# Timestamps are cut to whole seconds.
_SLACK = 2.0
# How long steps of a later wave are waited for, when the goal itself is out of reach.
_NEXT_WAVE = 15.0


def too_young(plan: Plan, now: float) -> str:
    """Why we will not wait for it to count as stuck."""
    left = plan.due - now
    if left <= (0 if plan.target.kind == RELEASE else LONGEST_WAIT_FOR_AGE + _SLACK):
        return ""
    if any(finding.until for finding in plan.chain):
        return (
            "waiting, not stuck: a grace period, and then --older-than,"
            f" end in {format_duration(left)}"
        )
    live = "; its helm may still be at work" if plan.target.kind == RELEASE else ""
    return (
        f"too young to count as stuck for another {format_duration(left)}{live} (see --older-than)"
    )


def may_pass(target: Target) -> bool:
    """Our reads are no snapshot, and can fall between two writes of a controller or the server."""
    blocked = target.plan.having(State.BLOCKED)
    return any(target.shown is not None or each.cause is Cause.UNKNOWN for each in blocked)


def dead_end(target: Target, now: float) -> tuple[Exit, str] | None:
    plan = target.plan
    if blocked := plan.having(State.BLOCKED):
        return Exit.STUCK, f"no safe fix: {_tell(plan, blocked[0])}"
    for step in target.ready_steps:
        if not step.optional and target.attempts(step) >= _ATTEMPTS:
            why = target.setback or "something keeps undoing it"
            return (
                Exit.ERROR if target.setback else Exit.STUCK,
                f'gave up on "{step.summary}" after {_ATTEMPTS} tries: {why}',
            )
    left = plan.having(State.LEFT)
    if left and not plan.has_work:
        later = any(
            step.ref != plan.target and step.action is not Action.UNEXEMPT for step in plan.steps
        )
        last_write = max(target.progress.started, target.progress.last_work)
        if not (later and now < last_write + _NEXT_WAVE):
            return Exit.STUCK, f"still stuck: {_tell(plan, left[0])}"
    return None


def awaited(plan: Plan) -> str:
    """What a plan without work is waiting for."""
    holders = plan.having(State.WAITING, State.FIXABLE)
    waiting = [each for each in holders if not each.children] or holders
    return _tell(plan, waiting[0]) if waiting else f"until {plan.goal}"


def _tell(plan: Plan, finding: Finding) -> str:
    subject = "" if finding.ref.by_name == plan.target.by_name else f"{finding.ref}: "
    held_by = f"{finding.held_by}: " if finding.finalizer else ""
    return f"{subject}{held_by}{finding.detail}"
