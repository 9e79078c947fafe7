"""Read, diagnose, plan, consent, save, write, verify: again until every target has an outcome.

All targets move in step, so that they share one view of the cluster and one question.
"""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import Mode
from kubectl_unstick.model.errors import Exit, UnstickError
from kubectl_unstick.model.findings import in_order
from kubectl_unstick.model.results import Status
from kubectl_unstick.model.steps import Step
from kubectl_unstick.model.text import Advice, as_advice
from kubectl_unstick.model.times import format_duration
from kubectl_unstick.model.waits import NO_PROGRESS
from kubectl_unstick.planning.planner import Planner
from kubectl_unstick.run import consent
from kubectl_unstick.run.selection import left_out
from kubectl_unstick.run.session import Session
from kubectl_unstick.run.target import Target, awaited, fine, too_young
from kubectl_unstick.run.waiting import WaitPolicy, is_young
from kubectl_unstick.run.writer import Result, Writer


class Loop:
    def __init__(
        self, session: Session, planner: Planner, writer: Writer, targets: Sequence[Target]
    ) -> None:
        self._session = session
        self._options = session.options
        self._planner = planner
        self._writer = writer
        self._targets = targets
        self._policy = WaitPolicy(session)

    @property
    def _active(self) -> list[Target]:
        return _open(self._targets)

    async def run(self) -> None:
        session, policy = self._session, self._policy
        while self._active:
            view = session.cluster.view()
            view.focus_on(target.ref.scope_name for target in self._active)
            await side_by_side(self._diagnose(view, target) for target in self._active)
            session.report.unread.update(view.unread)
            taken = policy.take(self._active, view.now)
            for target in taken:
                if ending := target.dead_end(view.now):
                    session.report.add([target.plan.without_steps()])
                    target.end(*ending)
            if await consent.obtain(session, _open(taken)):
                policy.start_over()
            elif policy.gives_up(self._active, view.now):
                self.give_up(f"no progress for {format_duration(NO_PROGRESS)} (see --timeout)")
            elif working := [target for target in _open(taken) if target.ready_steps]:
                # A write that failed is tried again, but not at once.
                await asyncio.sleep(0.1 * (2 ** max(target.retries for target in working) - 1))
                await apply_round(session, self._writer, working)
            elif self._active:
                await policy.wait(self._active, view.now)

    def give_up(self, why: str) -> None:
        for target in self._active:
            self._session.report.add([target.plan.without_steps()])
            what = awaited(target.plan) if target.plan.findings else "for the server"
            young = is_young(target, self._session.cluster.client.now())
            if young and not self._options.intent.wait:
                what = "for it to count as stuck (see --older-than)"
            target.end(Exit.STUCK, f"{why}; still waiting: {what}")

    async def _diagnose(self, view: View, target: Target) -> None:
        session, earlier = self._session, target.earlier
        mode = Mode.PROBE if self._options.consent.dry_run else Mode.WRITE
        mode = Mode.READ if self._policy.only_watches(target, view.now) else mode
        try:
            plan = target.plan = await session.plan(self._planner, view, target, mode)
        except UnstickError as error:
            if isinstance(error, ApiError) and earlier.applied:
                unverified = f"steps were applied, but the result cannot be verified: {error}"
                target.end(Exit.CANNOT_TELL, unverified)
            else:
                target.end(error.exit_code, str(error))
            return
        is_first, target.earlier_goal = target.earlier_goal is None, plan.goal
        # From here on, only this very object is the target.
        target.ref = target.ref if target.ref.uid else plan.target
        session.report.note(plan.caveats)
        if is_first and (outcome := await left_out(session, view, plan)):
            target.outcome = outcome
            return
        session.alert(plan.alerts)
        if plan.result:
            seconds = view.now - earlier.started if earlier.applied else 0
            took = f" (after {format_duration(seconds)})" if seconds >= 1 else ""
            session.report.note(plan.notes or target.notes)
            result = as_advice(plan.result)
            target.outcome = fine(plan, Advice(result.text + took, result.command))._replace(
                target=target.ref
            )
        elif not (earlier.applied or self._options.intent.wait) and (
            why := too_young(plan, view.now)
        ):
            session.report.add([plan])
            target.end(Exit.STUCK, why)
        else:
            target.notes = list(plan.notes)


async def apply_round(session: Session, writer: Writer, targets: Sequence[Target]) -> None:
    """Applies the ready steps in order. A target stops at its first step that fails."""
    wanted_by: dict[Step, list[Target]] = {}
    for target in targets:
        for step in target.ready_steps:
            wanted_by.setdefault(step, []).append(target)
    halted: set[Target] = set()
    for stage in _stages(in_order(wanted_by)):
        # A shared step waits for all its targets: it could release what one has not protected.
        going = {}
        for step in stage:
            if halted.isdisjoint(wanted_by[step]):
                going[step] = [target.ref for target in wanted_by[step]]
            elif not step.optional:
                halted.update(wanted_by[step])
        applied: dict[Target, list[Step]] = defaultdict(list)
        for step, result in (await writer.apply(going)).items():
            for target in wanted_by[step]:
                if _went_through(target, step, result):
                    applied[target].append(step)
                    session.report.note(step.afterwards)
                else:
                    halted.add(target)
        for target, steps in applied.items():
            target.earlier = target.earlier.plus(steps, session.cluster.client.now())


def _open(targets: Sequence[Target]) -> list[Target]:
    return [target for target in targets if target.outcome is None]


def _stages(steps: list[Step]) -> Iterator[list[Step]]:
    for _, group in groupby(steps, key=lambda step: step.order):
        waiting = list(group)
        while waiting:
            stage = {step.ref: step for step in reversed(waiting)}
            waiting = [step for step in waiting if stage[step.ref] is not step]
            yield list(reversed(stage.values()))


def _went_through(target: Target, step: Step, result: Result) -> bool:
    """Whether the target's later steps may follow."""
    target.count_attempt(step)
    target.setback = result.why
    if result.status is Status.APPLIED or step.optional:
        return True
    if result.status is Status.UNKNOWN:
        target.end(
            Exit.CANNOT_TELL, f'"{step.summary}" was sent, and could not be read back: {result.why}'
        )
    elif result.status is Status.FAILED and target.probe_all and target.attempts(step) > 1:
        target.end(Exit.ERROR, f'cannot "{step.summary}" on {step.ref.described}: {result.why}')
    elif result.status is Status.FAILED:
        # The next plan finds out who refuses, and why.
        target.probe_all = True
    return False
