"""Read, diagnose, plan, consent, save, write, verify: again until every target has an outcome.

All targets move in step, so that they share one view of the cluster and one question.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence

from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import Mode
from kubectl_unstick.model.errors import Exit, NotApplicableError, NotFoundError, UnstickError
from kubectl_unstick.model.options import NO_PROGRESS
from kubectl_unstick.model.times import format_duration
from kubectl_unstick.planning.guards import Planner
from kubectl_unstick.run import consent, verdicts, waiting
from kubectl_unstick.run.patience import Patience
from kubectl_unstick.run.selection import is_left_out
from kubectl_unstick.run.session import Session
from kubectl_unstick.run.stages import apply_round
from kubectl_unstick.run.target import Target
from kubectl_unstick.run.writer import Writer

_FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 8.0
_SECOND_LOOK = 3.0


class Loop:
    def __init__(
        self, session: Session, planner: Planner, writer: Writer, targets: Sequence[Target]
    ) -> None:
        self._session = session
        self._options = session.options
        self._planner = planner
        self._writer = writer
        self._targets = targets
        self._patience = Patience(session.options)
        self._progress: object = None
        self._progress_at = time.monotonic()
        self._pause = _FIRST_PAUSE
        self._gives_up = session.options.timeout is None and not session.options.intent.wait

    @property
    def _active(self) -> list[Target]:
        return _open(self._targets)

    async def run(self) -> None:
        while self._active:
            view = self._session.cluster.view()
            view.focus_on(target.ref.scope_name for target in self._active)
            await side_by_side(self._diagnose(view, target) for target in self._active)
            self._session.report.unread.update(view.unread)
            taken = self._patience.take(self._active, view.now)
            if await self._wait_for_age(view.now) or await self._look_again(taken):
                continue
            self._end_dead_ends(taken, view.now)
            if await consent.obtain(self._session, _open(taken)):
                # The user may have taken any time to answer.
                self._progress = None
                continue
            self._check_progress()
            if working := [target for target in _open(taken) if target.ready_steps]:
                await self._write(working)
            elif self._active:
                await self._wait()

    def give_up(self, why: str) -> None:
        for target in self._active:
            self._session.report.add([target.plan.without_steps()])
            awaited = verdicts.awaited(target.plan) if target.plan.findings else "for the server"
            young = self._is_young(target, self._session.cluster.client.now())
            if young and not self._options.intent.wait:
                awaited = "for it to count as stuck (see --older-than)"
            target.end(Exit.STUCK, f"{why}; still waiting: {awaited}")

    async def _diagnose(self, view: View, target: Target) -> None:
        session, progress = self._session, target.progress
        mode = Mode.PROBE if self._options.consent.dry_run else Mode.WRITE
        mode = Mode.READ if self._patience.only_watches(target, view.now) else mode
        try:
            target.plan = await session.plan(self._planner, view, target.ref, mode, progress)
        except UnstickError as error:
            self._fail(target, error)
            return
        plan, first = target.plan, not progress.known
        # From here on, only this very object is the target.
        target.ref, progress.known = (target.ref if target.ref.uid else plan.target), True
        session.report.note(plan.caveats)
        if first and await is_left_out(session, view, plan):
            target.end(Exit.OK, "")
            return
        session.alert(plan.alerts)
        if plan.result:
            seconds = view.now - progress.started if progress.applied else 0
            took = f" (after {format_duration(seconds)})" if seconds >= 1 else ""
            session.report.note(plan.notes or target.notes)
            target.end(plan.exit, plan.result + took)
        elif not (progress.applied or self._options.intent.wait) and (
            why := verdicts.too_young(plan, view.now)
        ):
            session.report.add([plan])
            target.end(Exit.STUCK, why)
        else:
            target.notes = list(plan.notes)

    def _fail(self, target: Target, error: UnstickError) -> None:
        if isinstance(error, NotFoundError) and self._options.ignore_not_found:
            target.end(Exit.OK, "not found")
        elif isinstance(error, NotApplicableError) and self._options.selection.selects:
            target.end(Exit.OK, "")
        elif isinstance(error, ApiError) and target.progress.applied:
            target.end(
                Exit.CANNOT_TELL, f"steps were applied, but the result cannot be verified: {error}"
            )
        else:
            target.end(error.exit_code, str(error))

    async def _wait_for_age(self, now: float) -> bool:
        young = [each.plan for each in self._active if self._is_young(each, now)]
        if not young or self._options.consent.dry_run or self._options.intent.wait:
            return False
        left = min(plan.due for plan in young) - now
        self._session.frontend.progress(
            f"waiting {format_duration(left)} for {young[0].target} to count as stuck"
            " (--older-than)"
        )
        await waiting.until_changed(self._session.cluster, young, min(left, _LONGEST_PAUSE))
        return True

    @staticmethod
    def _is_young(target: Target, now: float) -> bool:
        return target.shown is None and target.plan.due > now

    async def _look_again(self, targets: list[Target]) -> bool:
        """A dead end that may be a passing state must last a moment before it ends a target."""
        now = time.monotonic()
        for target in targets:
            doubtful = verdicts.may_pass(target)
            target.doubt_until = (target.doubt_until or now + _SECOND_LOOK) if doubtful else 0
        plans = [target.plan for target in targets if target.doubt_until > now]
        if plans:
            await waiting.until_changed(self._session.cluster, plans, _SECOND_LOOK)
        return bool(plans)

    def _end_dead_ends(self, targets: list[Target], now: float) -> None:
        for target in targets:
            if ending := verdicts.dead_end(target, now):
                self._session.report.add([target.plan.without_steps()])
                target.end(*ending)

    def _check_progress(self) -> None:
        state = {
            (each.ref, each.cause, each.held_by) for t in self._active for each in t.plan.chain
        }
        if state != self._progress:
            self._progress, self._progress_at, self._pause = state, time.monotonic(), _FIRST_PAUSE
        elif any(each.until for t in self._active if t.plan.ageless for each in t.plan.chain):
            # A rescue that gave up during a grace period would lose the Secrets.
            self._progress_at = time.monotonic()
        elif self._gives_up and time.monotonic() > self._progress_at + NO_PROGRESS:
            self.give_up(f"no progress for {format_duration(NO_PROGRESS)} (see --timeout)")

    async def _write(self, targets: list[Target]) -> None:
        # A write that failed is tried again, but not at once.
        await asyncio.sleep(0.1 * (2 ** max(target.retries for target in targets) - 1))
        await apply_round(self._session, self._writer, targets)

    async def _wait(self) -> None:
        plans = [target.plan for target in self._active]
        others = f" (and {len(plans) - 1} more)" if len(plans) > 1 else ""
        self._session.frontend.progress(
            f"waiting for {plans[0].target}{others}: {verdicts.awaited(plans[0])}"
        )
        await waiting.until_changed(self._session.cluster, plans, self._pause)
        self._pause = min(_LONGEST_PAUSE, self._pause * 2)


def _open(targets: Sequence[Target]) -> list[Target]:
    return [target for target in targets if target.outcome is None]
