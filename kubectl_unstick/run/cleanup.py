"""What ends every run, however it ends: what it borrowed goes back, and kept volumes are listed."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import required
from kubectl_unstick.kube.pods import is_ready, pods_selected
from kubectl_unstick.kube.storage import VOLUME_KINDS, Disk
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.kinds import VOLUME
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.results import KeptVolume, Status
from kubectl_unstick.model.steps import Step
from kubectl_unstick.model.text import Advice
from kubectl_unstick.model.writes import Unexempt
from kubectl_unstick.run.journal import Journal, JournalError
from kubectl_unstick.run.session import Session
from kubectl_unstick.run.writer import Writer
from kubectl_unstick.safety import extra_replica
from kubectl_unstick.safety.admission.exemptions import restoration
from kubectl_unstick.safety.retain import destroy_command

_PAUSES = (0, 0.2, 0.5, 1, 2, 4)


class _Loan(NamedTuple):
    """A change that must not outlast its run."""

    ref: Ref
    run: str
    what: str
    # The step that takes it back, or None once the object is without it.
    take_back: Callable[[Object], Step | None]


async def give_back(
    session: Session,
    journal: Journal,
    exemptions: Iterable[tuple[Ref, str]],
    agreed: Iterable[Step],
) -> bool:
    """Each exemption is a webhook configuration and a run. Returns whether all has gone back."""
    loans = [_exemption(*each) for each in exemptions]
    agreed = list(agreed)

    def drop_replica(workload: Object) -> Step | None:
        is_marked = extra_replica.LABEL in workload.labels
        return extra_replica.drop(workload, agreed) if is_marked else None

    for ref in dict.fromkeys(step.ref for step in agreed if step.action is Action.DROP_REPLICA):
        await _spare_the_first_replica(session, journal, ref)
        loans += [_Loan(ref, session.run, it, drop_replica) for it in ("extra replica", "label")]
    complete = True
    for loan in dict.fromkeys(loans):
        try:
            problem = await _take_back(session, journal, loan)
        except JournalError:
            # A full disk must not leave a webhook exempted.
            problem = await _take_back(session, Journal(None, loan.run, {}), loan)
        if problem:
            undo = session.options.commands.unstick("undo", loan.run, "--yes")
            session.report.error = UnstickError(
                Advice(f"our {loan.what} is still in {loan.ref}: {problem}. Remove it", undo)
            )
            complete = False
    return complete


def _exemption(ref: Ref, run: str) -> _Loan:
    def unexempt(configuration: Object) -> Step | None:
        return None if Unexempt(run).holds(configuration) else restoration(configuration, run)

    return _Loan(ref, run, "exemption", unexempt)


async def _spare_the_first_replica(session: Session, journal: Journal, ref: Ref) -> None:
    """If this fails, the count goes back all the same."""
    view = session.cluster.view()
    with suppress(ApiError, JournalError):
        workload = await view.get(ref)
        if not (workload and extra_replica.LABEL in workload.labels):
            return
        listed = await pods_selected(view, ref.namespace, workload.get("spec.selector")) or []
        pods = [pod for pod in listed if extra_replica.is_of(workload, pod) and not pod.deleting]
        if workload.get("spec.replicas") == len(pods) == 2 and all(map(is_ready, pods)):
            second = max(pods, key=lambda pod: pod.created_at)
            await Writer(session, journal).apply({extra_replica.goes_first(second): []})


async def _take_back(session: Session, journal: Journal, loan: _Loan) -> str:
    problem = ""
    for pause in _PAUSES:
        await asyncio.sleep(pause)
        try:
            obj = await session.cluster.client.get(loan.ref.by_name)
        except ApiError as error:
            return str(error)
        step = loan.take_back(obj) if obj else None
        if step is None:
            return ""
        result = (await Writer(session, journal).apply({step: []}))[step]
        if result.status is Status.APPLIED:
            return ""
        problem = result.why
    return problem


async def list_kept(session: Session, retained: Iterable[Object]) -> None:
    """`retained` are the volumes and snapshot contents, as they were before we set Retain."""
    view, report = session.cluster.view(), session.report

    async def describe(before: Object) -> KeptVolume | None:
        kind = VOLUME_KINDS[before.kind]
        volume: Object | None = before
        with suppress(ApiError):
            volume = required(await view.get(before.ref.by_name))
            if volume and kind.policy(volume) != "Retain":
                return None
        disk, claim = Disk.of(before), kind.claim_of(before)
        destroy = disk.cloud_command(delete=True) if before.kind == VOLUME else ""
        if volume:
            destroy = destroy_command(session.options.commands, before.ref)
        owner = f"{claim.namespace}/{claim.name}" if claim else ""
        return KeptVolume(before.name, owner, disk.driver, disk.handle, destroy)

    unique = {each.ref.by_name: each for each in retained}
    for ref, kept in zip(unique, await side_by_side(map(describe, unique.values()))):
        if kept:
            (report.kept_volumes if ref.kind == VOLUME else report.kept_snapshots).append(kept)
