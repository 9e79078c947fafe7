"""The one policy for waiting: which targets are left alone for now, and when to look again."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Sequence
from dataclasses import replace

from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import Cluster
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Plan, State
from kubectl_unstick.model.kinds import NAMESPACE, RELEASE, RUN
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.times import format_duration
from kubectl_unstick.model.waits import NO_PROGRESS, STUCK_AFTER, WaitFor
from kubectl_unstick.run.session import Session
from kubectl_unstick.run.target import Target, awaited

# These only prepare for other steps, or save time. A plan with no more than these is healthy.
_NO_FIX = (Action.RETAIN, Action.LET_VOLUME_GO, Action.TAKE_ALONG, Action.WAKE)
# Seconds between two diagnoses, while nothing moves.
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 8.0
# Seconds between two cheap looks at whether something has moved.
_QUICKEST_POLL, _SLOWEST_POLL = 0.2, 1.0
_WATCHED_PER_PLAN = 4
_MANY_PLANS = 8


class WaitPolicy:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._intent = session.options.intent
        self._consent = session.options.consent
        # With --wait, a target is only watched until nothing has moved for a while.
        self._watches = self._intent.wait and not self._consent.dry_run
        self._stuck: set[Target] = set()
        self._second_look: dict[Target, float] = {}
        self._state: object = None
        self._moved_at = math.inf
        self._pause = _FIRST_PAUSE

    def only_watches(self, target: Target, now: float) -> bool:
        """Whether this round can lead to no write for it, so that GETs are enough."""
        # A controller that we cannot see may be at work, and a cloud takes minutes.
        unseen = any(each.cause is Cause.CONTROLLER_UNKNOWN for each in target.plan.chain)
        limit = (
            NO_PROGRESS if unseen and self._intent.older_than is None else self._intent.stuck_after
        )
        return self._watches and target not in self._stuck and self._still_for(now) < limit

    def take(self, targets: Sequence[Target], now: float) -> list[Target]:
        """Those that the loop may act on. If one has to wait for a moment, they all do."""
        # A plan that was made for watching has not been tried, so it waits for the next round.
        taken = [target for target in targets if not self.only_watches(target, now)]
        self._observe(targets, now)
        if self._watches:
            held = _in_grace(targets)
            taken = [
                it for it in taken if it in self._stuck or (not held and self._steps_in(it, now))
            ]
        if self._too_young(targets, now):
            return []
        self._second_look = {
            target: self._second_look.get(target, now + WaitFor.SECOND_LOOK.seconds)
            for target in taken
            if _may_pass(target)
        }
        return [] if any(until > now for until in self._second_look.values()) else taken

    def start_over(self) -> None:
        """The user may have taken any time to answer."""
        self._state = None

    def gives_up(self, targets: Sequence[Target], now: float) -> bool:
        # A rescue waits for a deletion for as long as --wait does.
        endless = self._intent.wait or any(_is_healthy_rescue(each.plan) for each in targets)
        has_limit = self._session.options.timeout is not None
        return not (endless or has_limit) and self._still_for(now) > NO_PROGRESS

    async def wait(self, targets: Sequence[Target], now: float) -> None:
        """Until something moves, or a wait that a finding has named is over."""
        young = self._too_young(targets, now)
        plans = young or [target.plan for target in targets]
        ends = [each.wait.until for plan in plans for each in plan.chain if each.wait]
        ends += [*self._second_look.values(), *(plan.due for plan in young)]
        if young:
            left = format_duration(min(plan.due for plan in young) - now)
            text = f"waiting {left} for {young[0].target} to count as stuck (--older-than)"
        else:
            others = f" (and {len(plans) - 1} more)" if len(plans) > 1 else ""
            text = f"waiting for {plans[0].target}{others}: {awaited(plans[0])}"
        if not self._second_look:
            self._session.frontend.progress(text)
        pause = min([self._pause, *(end - now for end in ends if end > now)])
        await until_changed(self._session.cluster, plans, pause)
        self._pause = min(_LONGEST_PAUSE, self._pause * 2)

    def _observe(self, targets: Sequence[Target], now: float) -> None:
        """One target often waits for another, so the progress of any counts for all."""
        state = (
            {(each.ref, each.held_by) for it in targets for each in it.plan.chain if each.since},
            max((target.earlier.last_work for target in targets), default=0),
        )
        if state != self._state:
            self._state, self._moved_at, self._pause = state, now, _FIRST_PAUSE
        elif self._watches and _in_grace(targets):
            self._moved_at = now

    def _still_for(self, now: float) -> float:
        return max(0, now - self._moved_at)

    def _too_young(self, targets: Sequence[Target], now: float) -> list[Plan]:
        waits = not (self._consent.dry_run or self._intent.wait)
        return [target.plan for target in targets if waits and is_young(target, now)]

    def _steps_in(self, target: Target, now: float) -> bool:
        """Whether --wait has watched it for long enough."""
        if self.only_watches(target, now):
            return False
        plan = target.plan
        fix = any(step.ready and step.action not in _NO_FIX for step in plan.steps)
        if plan.due <= now and (fix or plan.having(State.BLOCKED, State.LEFT)):
            self._stuck.add(target)
            return True
        # The namespace controller sleeps for half of a grace period, also if the pod stops early.
        target.plan = _only_waking(plan)
        return bool(target.plan.steps) and self._consent.yes and self._still_for(now) >= STUCK_AFTER


def is_young(target: Target, now: float) -> bool:
    return target.shown is None and target.plan.due > now


def _in_grace(targets: Sequence[Target]) -> bool:
    return any(each.grace_ends for target in targets for each in target.plan.chain)


def _is_healthy_rescue(plan: Plan) -> bool:
    return plan.at_any_age and any(each.since for each in plan.having(State.WAITING))


def _may_pass(target: Target) -> bool:
    """Our reads are no snapshot, and can fall between two writes of a controller or the server."""
    blocked = target.plan.having(State.BLOCKED)
    return any(target.shown is not None or each.cause is Cause.UNKNOWN for each in blocked)


def _only_waking(plan: Plan) -> Plan:
    """Waking a controller sets off nothing that it would not do by itself, so no volume is kept."""
    plan = plan.changed(
        lambda each: replace(each, steps=[s for s in each.steps if s.optional], needs_flag="")
    )
    return replace(plan, also_deleted=())


async def until_changed(cluster: Cluster, plans: Sequence[Plan], longest: float) -> None:
    """Sends a few GETs, so that no new diagnosis is made until something has moved."""
    deadline = time.monotonic() + longest
    refs = list(
        dict.fromkeys(ref for plan in plans for ref in _watched(plan, len(plans) > _MANY_PLANS))
    )
    first, pause = await _look(cluster, refs), _QUICKEST_POLL
    # What vanished since the plan was made is a change too.
    if any(ref.uid and state is None for ref, state in zip(refs, first)):
        await asyncio.sleep(_QUICKEST_POLL / 2)
        return
    while (left := deadline - time.monotonic()) > 0:
        await asyncio.sleep(min(pause, left))
        if await _look(cluster, refs) != first:
            return
        pause = min(_SLOWEST_POLL, pause * 1.05)


def _watched(plan: Plan, target_only: bool) -> list[Ref]:
    holders = (
        [] if target_only else [each.ref for each in plan.having(State.WAITING, State.FIXABLE)]
    )
    refs = [*list(dict.fromkeys(holders))[-_WATCHED_PER_PLAN:], plan.target]
    return [ref for ref in refs if ref.kind not in (RELEASE, RUN)]


async def _look(cluster: Cluster, refs: list[Ref]) -> list[object]:
    view = cluster.view()

    async def state(ref: Ref) -> object:
        try:
            obj = await view.get(ref)
        except ApiError as error:
            return error.code
        if not obj:
            return obj
        # Each pass of the namespace controller shows in the conditions.
        progress = (obj.conditions, obj.get("spec")) if obj.kind == NAMESPACE else obj.phase
        return obj.uid, obj.deleted_at, obj.finalizers, progress

    return await side_by_side(map(state, refs))
