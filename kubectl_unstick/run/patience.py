"""`--wait`: a target is only watched, until nothing has moved for a while and it is stuck."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Plan, State
from kubectl_unstick.model.options import NO_PROGRESS, STUCK_AFTER, Options
from kubectl_unstick.run.target import Target

# These only prepare for other steps, or save time. A plan with no more than these is healthy.
_NO_FIX = (Action.RETAIN, Action.LET_VOLUME_GO, Action.TAKE_ALONG, Action.WAKE)


class Patience:
    def __init__(self, options: Options) -> None:
        self._intent = options.intent
        self._consent = options.consent
        self._applies = options.intent.wait and not options.consent.dry_run
        self._state: object = None
        self._moved_at = float("inf")
        self._stuck: set[Target] = set()

    def only_watches(self, target: Target, now: float) -> bool:
        """Whether this round can lead to no write for it, so that GETs are enough."""
        waited = self._still_for(now) >= self._limit(target.plan)
        return self._applies and target not in self._stuck and not waited

    def take(self, targets: Sequence[Target], now: float) -> list[Target]:
        """Those that the loop may act on in this round."""
        if not self._applies:
            return list(targets)
        # A plan that was made for watching has not been tried, so it waits for the next round.
        tried = [target for target in targets if not self.only_watches(target, now)]
        chains = [each for target in targets for each in target.plan.chain]
        # One target often waits for another, so the progress of any counts for all.
        state = {(each.ref, each.held_by) for each in chains if each.since}
        in_grace = any(each.until and each.until > now for each in chains)
        if state != self._state or in_grace:
            self._state, self._moved_at = state, now
        return [target for target in tried if self._may_act(target, now, in_grace=in_grace)]

    def _may_act(self, target: Target, now: float, *, in_grace: bool) -> bool:
        if target in self._stuck:
            return True
        if in_grace or self.only_watches(target, now):
            return False
        plan = target.plan
        fix = any(step.ready and step.action not in _NO_FIX for step in plan.steps)
        if plan.due <= now and (fix or plan.having(State.BLOCKED, State.LEFT)):
            self._stuck.add(target)
            return True
        # The namespace controller sleeps for half of a grace period, also if the pod stops early.
        target.plan = _only_waking(plan)
        return bool(target.plan.steps) and self._consent.yes and self._still_for(now) >= STUCK_AFTER

    def _still_for(self, now: float) -> float:
        return max(0, now - self._moved_at)

    def _limit(self, plan: Plan) -> float:
        # A controller that we cannot see may be at work, and a cloud takes minutes.
        unseen = any(each.cause is Cause.CONTROLLER_UNKNOWN for each in plan.chain)
        return (
            NO_PROGRESS if unseen and self._intent.older_than is None else self._intent.stuck_after
        )


def _only_waking(plan: Plan) -> Plan:
    """Waking a controller sets off nothing that it would not do by itself, so no volume is kept."""
    plan = plan.changed(
        lambda each: replace(each, steps=[s for s in each.steps if s.optional], needs_flag="")
    )
    return replace(plan, also_deleted=())
