"""One target on its way through the loop."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace

from kubectl_unstick.context import TargetProgress
from kubectl_unstick.model.errors import Exit
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.results import Needs, Outcome
from kubectl_unstick.model.steps import Step


@dataclass(eq=False)
class Target:
    ref: Ref
    plan: Plan
    progress: TargetProgress = field(default_factory=TargetProgress)
    # The steps that the user has been shown, with the risks that they had then.
    shown: dict[Step, Step] | None = None
    agreed: bool = False
    _attempts: Counter[Step] = field(default_factory=Counter)
    # Why its latest write did not go through.
    setback: str = ""
    # Until when its dead end may still be a passing state.
    doubt_until: float = 0
    # From its last plan that had steps, for when the goal is reached.
    notes: list[str] = field(default_factory=list)
    outcome: Outcome | None = None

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


def _by_name(step: Step) -> Step:
    """So that a run also ends when somebody keeps creating the object again."""
    return replace(step, ref=step.ref.by_name)
