"""A step of a plan, and the risks that it needs consent for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property

from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.writes import Request, Write


class Risk(str, Enum):
    LIVE_CONTROLLER = "live-controller"
    LEAK = "leak"
    WEBHOOK = "webhook"
    APISERVICE = "apiservice"
    LIVE_WEBHOOK = "live-webhook"
    IN_USE = "in-use"
    ORPHANS = "orphans"
    NODE_DOWN = "node-down"
    DATA_LOSS = "data-loss"


# Scripts rely on --force never meaning more than these.
FORCE = frozenset({Risk.LIVE_CONTROLLER, Risk.LEAK, Risk.WEBHOOK, Risk.APISERVICE})

MEANINGS = {
    Risk.LIVE_CONTROLLER: "overrules an owner that runs, is stopped, or could not be checked",
    Risk.LEAK: "may leave a load balancer, disk or machine behind, outside the cluster",
    Risk.WEBHOOK: "exempts the blocked objects from a dead webhook until the run ends",
    Risk.APISERVICE: "deletes a dead APIService",
    Risk.LIVE_WEBHOOK: "exempts the blocked objects from a working webhook, which may be a policy",
    Risk.IN_USE: "stops, deletes or unprotects something that is in use",
    Risk.ORPHANS: "leaves objects behind: in etcd, or without their Helm record or controller",
    Risk.NODE_DOWN: "takes your word that the node is off, or its disk detached",
    Risk.DATA_LOSS: "can destroy stored data or give it away",
}


def risk_names(risks: Iterable[Risk]) -> list[str]:
    chosen = set(risks)
    return [risk.value for risk in Risk if risk in chosen]


def allow_flag(risks: Iterable[Risk]) -> list[str]:
    names = risk_names(risks)
    return ["--allow", ",".join(names)] if names else []


@dataclass(frozen=True)
class Step:
    action: Action
    ref: Ref
    summary: str
    consequence: str = field(default="", compare=False)
    # None for a step that only needs consent.
    write: Write | None = field(default=None, compare=False)
    risks: frozenset[Risk] = field(default=frozenset(), compare=False)
    # The object as it was diagnosed.
    seen: Object | None = field(default=None, compare=False, repr=False)
    # What must happen first. Such a step is shown and agreed now, and applied in a later round.
    waits_for: str = field(default="", compare=False)
    # Orders the steps of one action.
    rank: int = field(default=0, compare=False)
    # Shown instead of the request, where that holds data which must not be printed.
    command: str = field(default="", compare=False)
    # Told to the user at the end, if the step was applied.
    afterwards: tuple[str, ...] = field(default=(), compare=False)
    # What it may leave behind outside the cluster, such as an ARN, for somebody to clean up.
    leaks: tuple[str, ...] = field(default=(), compare=False)
    # Tells apart two steps on one object whose summaries read the same.
    variant: str = field(default="", repr=False)

    @property
    def order(self) -> tuple[int, int]:
        return self.action.position, self.rank

    @property
    def ready(self) -> bool:
        return not self.waits_for

    @property
    def optional(self) -> bool:
        """Waking a controller only saves time."""
        return self.action is Action.WAKE

    def after(self, event: str) -> Step:
        return replace(self, waits_for=event) if event and self.ready else self

    @property
    def request(self) -> Request:
        assert self.write is not None
        return self.write.request(self.ref, self.seen)


def step_on(
    obj: Object,
    action: Action,
    summary: str,
    write: Write | None,
    consequence: str = "",
    risks: Iterable[Risk] = (),
    *,
    waits_for: str = "",
    afterwards: str = "",
) -> Step:
    return Step(
        action,
        obj.ref,
        summary,
        consequence,
        write,
        frozenset(risks),
        obj,
        waits_for,
        afterwards=(afterwards,) if afterwards else (),
    )


@dataclass(frozen=True)
class EarlierSteps:
    """What was done for a target before the plan at hand. For `why` and `scan`, nothing."""

    # By this run, each with its time.
    applied: tuple[Step, ...] = ()
    times: tuple[float, ...] = ()
    # By a run that was cut off, and that this one carries on.
    inherited: frozenset[Action] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.applied or self.inherited)

    def plus(self, steps: Sequence[Step], now: float) -> EarlierSteps:
        return replace(
            self, applied=(*self.applied, *steps), times=self.times + (now,) * len(steps)
        )

    def of(self, action: Action) -> list[Step]:
        return [step for step in self.applied if step.action is action]

    def did(self, action: Action) -> bool:
        """By this run, or by the one that it carries on."""
        return action in self.inherited or action in self._latest

    def last(self, *actions: Action) -> float:
        return max((self._latest.get(action, 0) for action in actions), default=0)

    @property
    def started(self) -> float:
        return self.times[0] if self.times else 0

    @cached_property
    def last_work(self) -> float:
        """When the last step was applied that did more than wake a controller."""
        return self.last(*(action for action in self._latest if action is not Action.WAKE))

    @cached_property
    def _latest(self) -> dict[Action, float]:
        return {step.action: time for step, time in zip(self.applied, self.times)}
