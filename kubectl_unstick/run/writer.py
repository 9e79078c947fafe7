"""Sends writes: each one saved first, conditional, and read back if its fate is unknown."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kubectl_unstick.cluster.client import HEAVY_IN_FLIGHT
from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import required
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.kinds import CLAIM, VOLUME
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.results import Status
from kubectl_unstick.model.steps import Step
from kubectl_unstick.model.writes import Create, Delete, Edit
from kubectl_unstick.run.journal import Entry, Journal
from kubectl_unstick.run.session import Session

# Steps are saved this many at a time, while the earlier ones are being sent.
_BATCH = 32
_BATCHES_AT_ONCE = 3
_TIME_TO_LAND = 5.0


class Result(NamedTuple):
    status: Status
    why: str = ""


class Writer:
    def __init__(self, session: Session, journal: Journal) -> None:
        self._session = session
        self._client = session.cluster.client
        self._journal = journal
        self._slots = asyncio.Semaphore(HEAVY_IN_FLIGHT)
        self._flying: set[asyncio.Task[dict[Step, Result]]] = set()
        self._stopping = False

    async def apply(self, steps: Mapping[Step, Sequence[Ref]]) -> dict[Step, Result]:
        """Side by side, so each must be on another object. Each is given with its targets."""
        view = self._session.cluster.view()

        async def prepare(step: Step) -> Entry | Result:
            if step.write is None and step.action not in (Action.TAKE_ALONG, Action.SAVE):
                return Result(Status.APPLIED)
            try:
                before = required(await view.get(step.ref))
            except ApiError as error:
                return Result(Status.FAILED if error.forbidden else Status.STALE, str(error))
            if step.write is None:
                return Entry(step, before, steps[step])
            if step.write.applies(before) if before else isinstance(step.write, Create):
                return Entry(step, before, steps[step])
            return Result(Status.STALE, f"{step.ref} keeps changing")

        prepared = dict(zip(steps, await side_by_side(map(prepare, steps))))
        results = {step: each for step, each in prepared.items() if isinstance(each, Result)}
        self._session.report.steps.update({step: result.status for step, result in results.items()})
        entries = [each for each in prepared.values() if isinstance(each, Entry)]
        for start in range(0, len(entries), _BATCH):
            results.update(await self._until_at_most(_BATCHES_AT_ONCE - 1))
            self._flying.add(
                asyncio.ensure_future(self._save_and_send(entries[start : start + _BATCH]))
            )
            if len(entries) > _BATCH:
                self._session.frontend.progress(f"{start} of {len(entries)} writes sent")
        results.update(await self._until_at_most(0))
        return {step: results[step] for step in steps}

    async def stop(self) -> None:
        """Sends no more of what is queued, and lets what is on its way land."""
        self._stopping = True
        if self._flying:
            landed, late = await asyncio.wait(self._flying, timeout=_TIME_TO_LAND)
            for batch in late:
                batch.cancel()
            # The first error has ended the run, and the others would only repeat it.
            await asyncio.gather(*landed, return_exceptions=True)

    async def _until_at_most(self, batches: int) -> dict[Step, Result]:
        results = {}
        while len(self._flying) > batches:
            # Unlike gather, wait leaves the writes running when a signal cancels us.
            landed, _ = await asyncio.wait(self._flying, return_when=asyncio.FIRST_COMPLETED)
            for batch in landed:
                self._flying.remove(batch)
                results.update(batch.result())
        return results

    async def _save_and_send(self, batch: list[Entry]) -> dict[Step, Result]:
        results = await asyncio.gather(*map(self._send, await self._save(batch), batch))
        return {entry.step: result for entry, result in zip(batch, results)}

    async def _save(self, batch: list[Entry]) -> list[int]:
        session = self._session
        agreed, session.agreed = session.agreed, {}
        numbers = await self._journal.begin(batch, agreed)
        session.report.run = session.run
        if self._journal.is_open:
            session.report.folder = str(self._journal.folder)
        session.copies += [
            each.before for each in batch if each.before and each.before.kind in (CLAIM, VOLUME)
        ]
        return numbers

    async def _send(self, number: int, entry: Entry) -> Result:
        statuses = self._session.report.steps
        async with self._slots:
            statuses[entry.step] = Status.UNKNOWN
            result = (
                Result(Status.SKIPPED)
                if self._stopping
                else await self._exchange(entry.step, entry.before)
            )
        statuses[entry.step] = result.status
        self._journal.finish(number, result.status)
        return result

    async def _exchange(self, step: Step, before: Object | None) -> Result:
        if step.write is None:
            # It was only to be saved.
            return Result(Status.APPLIED)
        try:
            reply = Object(
                step.ref.kind, await self._client.write(step.write.request(step.ref, before))
            )
            if isinstance(step.write, Create) and step.write.delete_at_once:
                await self._client.write(Delete().request(reply.ref, None))
        except ApiError as error:
            if error.fate_unknown and not error.webhook_failed:
                return await self._read_back(step, error)
            return Result(Status.STALE if error.stale else Status.FAILED, str(error))
        if isinstance(step.write, Edit) and not step.write.holds(reply):
            return Result(Status.FAILED, "the server accepted the write, but a webhook undid it")
        return Result(Status.APPLIED)

    async def _read_back(self, step: Step, error: ApiError) -> Result:
        assert step.write is not None
        try:
            applied = step.write.holds(await self._client.get(step.ref))
        except ApiError:
            return Result(Status.UNKNOWN, str(error))
        return Result(Status.APPLIED) if applied else Result(Status.STALE, str(error))
