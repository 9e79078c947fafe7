"""Applies the ready steps of a round in order. A target stops at its first step that fails."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from kubectl_unstick.model.errors import Exit
from kubectl_unstick.model.findings import in_order
from kubectl_unstick.model.results import Status
from kubectl_unstick.model.steps import Step
from kubectl_unstick.run.session import Session
from kubectl_unstick.run.target import Target
from kubectl_unstick.run.writer import Result, Writer


async def apply_round(session: Session, writer: Writer, targets: Sequence[Target]) -> None:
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
        results = await writer.apply(going)
        for step, result in results.items():
            for target in wanted_by[step]:
                if not _take(session, target, step, result):
                    halted.add(target)


def _stages(steps: list[Step]) -> Iterator[list[Step]]:
    for _, group in groupby(steps, key=lambda step: step.order):
        waiting = list(group)
        while waiting:
            stage = {step.ref: step for step in reversed(waiting)}
            waiting = [step for step in waiting if stage[step.ref] is not step]
            yield list(reversed(stage.values()))


def _take(session: Session, target: Target, step: Step, result: Result) -> bool:
    """Whether the target's later steps may follow."""
    target.count_attempt(step)
    target.setback = result.why
    if result.status is Status.APPLIED or step.optional:
        target.progress.add(step, session.cluster.client.now())
        session.report.note(step.afterwards.splitlines())
        return True
    if result.status is Status.UNKNOWN:
        target.end(
            Exit.CANNOT_TELL, f'"{step.summary}" was sent, and could not be read back: {result.why}'
        )
    elif result.status is Status.FAILED and target.progress.probe_all and target.attempts(step) > 1:
        target.end(Exit.ERROR, f'cannot "{step.summary}" on {step.ref.described}: {result.why}')
    elif result.status is Status.FAILED:
        # The next plan finds out who refuses, and why.
        target.progress.probe_all = True
    return False
