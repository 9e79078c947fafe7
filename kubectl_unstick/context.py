"""What a check may use while it looks into one target, in one round."""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum

from kubectl_unstick.cluster.view import View
from kubectl_unstick.kube.owners import DEEPEST_CHAIN
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import NotFoundError
from kubectl_unstick.model.findings import Finding, Plan, State, Unread
from kubectl_unstick.model.kinds import NAMESPACE
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.options import Commands, Intent, Purpose
from kubectl_unstick.model.steps import EarlierSteps
from kubectl_unstick.model.text import Advice
from kubectl_unstick.model.waits import Wait, WaitFor


class Mode(Enum):
    READ = "sends only GETs"
    PROBE = "may send dry runs"
    WRITE = "will apply the plan, so a forbidden step is an error"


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
            advice = [Advice("start from here", context.commands.unstick(*obj.ref.words))]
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
    earlier: EarlierSteps = field(default_factory=EarlierSteps)
    # What the plan before this one aimed at. None for the first look at the target.
    earlier_goal: str | None = None
    # A write was refused that the sampled probes had let through.
    probe_all: bool = False
    # The copies that runs on this cluster saved of an object, newest first.
    saved: Callable[[Ref], Iterable[Object]] = lambda ref: ()
    purpose: Purpose = Purpose.FIX
    # It is no error if the target does not exist, or if a selection took one that does not fit.
    ignore_not_found: bool = False
    selects: bool = False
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

    @property
    def tells_unwell(self) -> bool:
        """`scan` and selections are about what is stuck, unless --unwell asks for more."""
        asked = self.intent.unwell or self.purpose is Purpose.AWAIT
        return asked or not (self.selects or self.purpose is Purpose.SURVEY)

    async def follow(self, obj: Object) -> list[Finding]:
        """What is wrong with another object as it is now, deleting or not. Told once."""
        return await self.walk.visit(self, obj, obj.deleting)

    async def follow_deletion(self, obj: Object) -> list[Finding]:
        """What holds an object that is deleting, or will hold it once it is. Told once."""
        return await self.walk.visit(self, obj, True)

    async def follow_deletions(self, objects: Iterable[Object]) -> list[Finding]:
        # In turn, so that a shared dependent always appears under the same owner.
        return [finding for obj in objects for finding in await self.follow_deletion(obj)]

    def wait_for(self, what: WaitFor, since: float | None) -> Wait | None:
        """None once that has had its time."""
        earlier, older_than = self.earlier, self.intent.stuck_after
        if what is WaitFor.CONTROLLER:
            until = max(
                math.inf if self.intent.wait or since is None else since + older_than,
                earlier.last_work + max(what.seconds, older_than),
                earlier.last(Action.EXEMPT) + WaitFor.BACKED_OFF_CONTROLLER.seconds,
            )
        elif what is WaitFor.START:
            until = max(since or 0, earlier.last_work) + max(what.seconds, older_than)
        else:
            until = (since or 0) + what.seconds
        return Wait(what, until) if self.view.now < until else None

    def is_young(self, since: float | None) -> bool:
        """Whether a controller that works may still get to it."""
        return bool(self.wait_for(WaitFor.CONTROLLER, since))

    def stuck_from(self, since: float | None) -> float | None:
        return None if since is None else since + self.intent.stuck_after

    async def is_ending(self, namespace: str, *, if_unread: bool = False) -> bool:
        """Whether a namespace is Terminating, forced away, or deleted by this plan."""
        found = await self.view.get(Ref(NAMESPACE, "", namespace), whole=False)
        if isinstance(found, Unread):
            return if_unread
        return found is None or found.deleting or found.uid in self.planned_deletions

    def gone(self, target: Ref, result: str = "deleted") -> Plan:
        """A target that we have seen before has reached its goal. Any other is not found."""
        if target.uid or self.earlier_goal is not None or self.earlier:
            return Plan(target, result=result)
        raise NotFoundError(f"{target.described} not found")


def until_deleted(obj: Object) -> str:
    """What a step on an object of a later wave waits for."""
    return "" if obj.deleting else "its deletion starts"
