"""One target on its way through the loop, and whether its latest plan ends its run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.errors import Exit
from kubectl_unstick.model.findings import Finding, Plan, Standing, State, could_not_read
from kubectl_unstick.model.kinds import RELEASE
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.results import Needs, Outcome
from kubectl_unstick.model.steps import EarlierSteps, Step
from kubectl_unstick.model.times import format_duration
from kubectl_unstick.model.waits import LONGEST_WAIT_FOR_AGE, WaitFor

_ATTEMPTS = 5


@dataclass(eq=False)
class Target:
    ref: Ref
    # The latest. Before the first round it is empty.
    plan: Plan = field(init=False)
    # These three are for its next plan. `CheckContext` describes them.
    earlier: EarlierSteps = field(default_factory=EarlierSteps)
    earlier_goal: str | None = None
    probe_all: bool = False
    # The steps that the user has been shown, with the risks that they had then.
    shown: dict[Step, Step] | None = None
    agreed: bool = False
    _attempts: Counter[Step] = field(default_factory=Counter)
    # Why its latest write did not go through.
    setback: str = ""
    # From its last plan that had steps, for when the goal is reached.
    notes: list[str] = field(default_factory=list)
    outcome: Outcome | None = None

    def __post_init__(self) -> None:
        self.plan = Plan(self.ref)

    @property
    def news(self) -> list[Step]:
        """The steps that need consent. Once there is some, waking a controller needs no more."""
        shown = self.shown or {}
        return [
            step
            for step in self.plan.steps
            if not (step in shown and step.risks <= shown[step].risks)
            and not (step.optional and self.agreed)
        ]

    @property
    def ready_steps(self) -> list[Step]:
        return [step for step in self.plan.steps if step.ready]

    @property
    def retries(self) -> int:
        tried = (self.attempts(step) for step in self.ready_steps if not step.optional)
        return max(tried, default=0)

    def attempts(self, step: Step) -> int:
        return self._attempts[_by_name(step)]

    def count_attempt(self, step: Step) -> None:
        self._attempts[_by_name(step)] += 1

    def end(self, exit: Exit, text: str, needs: Needs | None = None) -> None:
        stuck = exit in (Exit.STUCK, Exit.NEEDS_CONSENT)
        self.outcome = Outcome(self.ref, exit, text, self.plan if stuck else None, needs)

    def dead_end(self, now: float) -> tuple[Exit, str] | None:
        plan, earlier = self.plan, self.earlier
        if blocked := plan.having(State.BLOCKED):
            return Exit.STUCK, f"{plan.dead_end}: {_tell(plan, blocked[0])}"
        for step in self.ready_steps:
            if not step.optional and self.attempts(step) >= _ATTEMPTS:
                why = self.setback or "something keeps undoing it"
                return (
                    Exit.ERROR if self.setback else Exit.STUCK,
                    f'gave up on "{step.summary}" after {_ATTEMPTS} tries: {why}',
                )
        left = plan.having(State.LEFT)
        if left and not plan.has_work:
            later = any(
                step.ref != plan.target and step.action is not Action.UNEXEMPT
                for step in plan.steps
            )
            last_write = max(earlier.started, earlier.last_work)
            if not (later and now < last_write + WaitFor.NEXT_WAVE.seconds):
                return Exit.STUCK, f"still stuck: {_tell(plan, left[0])}"
        return None


def fine(plan: Plan, text: str) -> Outcome:
    """For a plan that has found nothing to do. It is exit 0 only if no read was missing."""
    if plan.exit is not Exit.OK or not plan.unread:
        return Outcome(plan.target, plan.exit, text)
    seen = f" As far as we can see: {text}" if text else ""
    doubt = f"cannot tell whether {plan.target.described} is stuck"
    return Outcome(plan.target, Exit.CANNOT_TELL, f"{doubt}: {could_not_read(plan.unread)}.{seen}")


def too_young(plan: Plan, now: float) -> str:
    """Why we will not wait for it to count as stuck."""
    left = plan.due - now
    if left <= (0 if plan.target.kind == RELEASE else LONGEST_WAIT_FOR_AGE):
        return ""
    if any(finding.grace_ends for finding in plan.chain):
        return (
            "waiting, not stuck: a grace period, and then --older-than,"
            f" end in {format_duration(left)}"
        )
    live = "; its helm may still be at work" if plan.target.kind == RELEASE else ""
    return (
        f"too young to count as stuck for another {format_duration(left)}{live} (see --older-than)"
    )


def young_locks(plans: Iterable[Plan], now: float) -> list[str]:
    """Notes. Even a young lock refuses the next helm, so it is named and not only counted."""
    return [
        f"{plan.target.described}: {each.held_by}: {each.detail}"
        for plan in plans
        if plan.target.kind == RELEASE and plan.standing(now) is Standing.YOUNG
        for each in plan.findings[:1]
    ]


def awaited(plan: Plan) -> str:
    """What a plan without work is waiting for."""
    holders = plan.having(State.WAITING, State.FIXABLE)
    # Steps that are all put off wait for one of the other findings.
    holders.sort(key=lambda each: bool(each.steps) and not any(it.ready for it in each.steps))
    waiting = [each for each in holders if not each.children] or holders
    return _tell(plan, waiting[0]) if waiting else f"until {plan.goal}"


def _tell(plan: Plan, finding: Finding) -> str:
    subject = "" if finding.ref.by_name == plan.target.by_name else f"{finding.ref}: "
    held_by = f"{finding.held_by}: " if finding.finalizer else ""
    return f"{subject}{held_by}{finding.detail}"


def _by_name(step: Step) -> Step:
    """So that a run also ends when somebody keeps creating the object again."""
    return replace(step, ref=step.ref.by_name)
