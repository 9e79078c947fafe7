"""What a check may use while it looks into one target, in one round."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum

from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.view import View
from kubectl_unstick.kube.owners import DEEPEST_CHAIN
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import NotFoundError
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.kinds import NAMESPACE
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.options import Commands, Intent, Purpose
from kubectl_unstick.model.steps import Step

# How long a working controller gets to react to our own write, whatever --older-than says.
_PATIENCE = 10.0
# One that a webhook refused has backed off.
_PATIENCE_AFTER_EXEMPTION = 90.0


class Mode(Enum):
    READ = "sends only GETs"
    PROBE = "may send dry runs"
    WRITE = "will apply the plan, so a forbidden step is an error"


@dataclass
class TargetProgress:
    """What has been done for a target so far."""

    # By this run, with the time of its first step and of the last of each action.
    applied: list[Step] = field(default_factory=list)
    started: float = 0
    times: dict[Action, float] = field(default_factory=dict)
    # By a run that was cut off, and that this one carries on.
    inherited: set[Action] = field(default_factory=set)
    # An earlier round found it, so it has not always been missing.
    known: bool = False
    # A write was refused that the sampled probes had let through.
    probe_all: bool = False

    @property
    def underway(self) -> bool:
        return bool(self.applied or self.inherited)

    @property
    def last_work(self) -> float:
        """When the last step was applied that did more than wake a controller."""
        return self.last(*(action for action in self.times if action is not Action.WAKE))

    def add(self, step: Step, now: float) -> None:
        self.applied.append(step)
        self.started = self.started or now
        self.times[step.action] = now

    def did(self, action: Action) -> bool:
        return action in self.inherited or bool(self.steps(action))

    def last(self, *actions: Action) -> float:
        return max((self.times.get(action, 0) for action in actions), default=0)

    def steps(self, action: Action) -> list[Step]:
        return [step for step in self.applied if step.action is action]


class Walk:
    """The objects that one plan has told of. It is all that changes while a plan is made."""

    def __init__(
        self, explain: Callable[[CheckContext, Object, bool], Awaitable[list[Finding]]]
    ) -> None:
        # Passed in, because checks lead to each other in circles.
        self._explain = explain
        self._told: set[tuple[str, bool]] = set()

    def afresh(self) -> Walk:
        return Walk(self._explain)

    def has_told(self, obj: Object) -> bool:
        return not self._told.isdisjoint({(obj.uid, True), (obj.uid, False)})

    async def visit(self, context: CheckContext, obj: Object, as_deletion: bool) -> list[Finding]:
        if (obj.uid, as_deletion) in self._told:
            return []
        self._told.add((obj.uid, as_deletion))
        if len(context.path) >= DEEPEST_CHAIN:
            detail = f"the chain goes on past our limit of {DEEPEST_CHAIN} links"
            advice = [f"start from here: {context.commands.unstick(*obj.ref.words)}"]
            return [Finding(obj.ref, Cause.TOO_DEEP, State.BLOCKED, "", detail, advice=advice)]
        return await self._explain(
            replace(context, path=(*context.path, obj.uid)), obj, as_deletion
        )


@dataclass(frozen=True)
class CheckContext:
    view: View
    intent: Intent
    commands: Commands
    mode: Mode
    walk: Walk
    run: str = ""
    progress: TargetProgress = field(default_factory=TargetProgress)
    # The copies that runs on this cluster saved of an object, newest first.
    saved: Callable[[Ref], Iterable[Object]] = lambda ref: ()
    purpose: Purpose = Purpose.FIX
    # The uids from the target down to here.
    path: Sequence[str] = ()
    # The uids of objects that the plan itself deletes.
    planned_deletions: frozenset[str] = frozenset()
    # The uid of an object that the garbage collector will delete in the foreground.
    foreground: str = ""

    @property
    def is_target(self) -> bool:
        """Whether the object at hand is the target, and not one that a check has followed."""
        return len(self.path) == 1

    async def follow(self, obj: Object) -> list[Finding]:
        """What is wrong with another object as it is now, deleting or not. Told once."""
        return await self.walk.visit(self, obj, obj.deleting)

    async def follow_deletion(self, obj: Object) -> list[Finding]:
        """What holds an object that is deleting, or will hold it once it is. Told once."""
        return await self.walk.visit(self, obj, True)

    async def follow_deletions(self, objects: Iterable[Object]) -> list[Finding]:
        # In turn, so that a shared dependent always appears under the same owner.
        return [finding for obj in objects for finding in await self.follow_deletion(obj)]

    def is_young(self, since: float | None) -> bool:
        """Whether a controller that works may still get to it."""
        if self.intent.wait or since is None or self.view.now < since + self.intent.stuck_after:
            return True
        return self.view.now < max(
            self.progress.last_work + max(_PATIENCE, self.intent.stuck_after),
            self.progress.last(Action.EXEMPT) + _PATIENCE_AFTER_EXEMPTION,
        )

    def stuck_from(self, since: float | None) -> float | None:
        return None if since is None else since + self.intent.stuck_after

    async def is_ending(self, namespace: str, *, if_unread: bool = False) -> bool:
        """Whether a namespace is Terminating, forced away, or deleted by this plan."""
        try:
            found = await self.view.metadata(Ref(NAMESPACE, "", namespace))
        except ApiError as error:
            if error.forbidden:
                return if_unread
            raise
        return found is None or found.deleting or found.uid in self.planned_deletions

    def gone(self, target: Ref, result: str = "deleted") -> Plan:
        """A target that we have seen before has reached its goal. Any other is not found."""
        if target.uid or self.progress.known or self.progress.underway:
            return Plan(target, result=result)
        raise NotFoundError(f"{target.described} not found")


def until_deleted(obj: Object) -> str:
    """What a step on an object of a later wave waits for."""
    return "" if obj.deleting else "its deletion starts"
