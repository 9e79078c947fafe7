"""What ends every run, however it ends: exemptions go, and kept volumes are listed."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.view import side_by_side
from kubectl_unstick.kube.disks import Disk
from kubectl_unstick.kube.storage import claim_ref, policy
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.results import KeptVolume, Status
from kubectl_unstick.model.writes import Unexempt
from kubectl_unstick.run.journal import Journal, JournalError
from kubectl_unstick.run.session import Session
from kubectl_unstick.run.writer import Writer
from kubectl_unstick.safety.admission.exemptions import restoration
from kubectl_unstick.safety.retain import destroy_command

_PAUSES = (0, 0.2, 0.5, 1, 2, 4)


async def remove_exemptions(
    session: Session, journal: Journal, exemptions: Iterable[tuple[Ref, str]]
) -> bool:
    """Each is a webhook configuration and a run. Returns whether all have gone."""
    complete = True
    for configuration, run in exemptions:
        try:
            problem = await _remove(session, journal, configuration, run)
        except JournalError:
            # A full disk must not leave a webhook exempted.
            problem = await _remove(session, Journal(None, run, {}), configuration, run)
        if problem:
            undo = session.options.commands.unstick("undo", run, "--yes")
            session.report.error = UnstickError(
                f"our exemption is still in {configuration}: {problem}. Remove it: {undo}"
            )
            complete = False
    return complete


async def _remove(session: Session, journal: Journal, ref: Ref, run: str) -> str:
    problem = ""
    for pause in _PAUSES:
        await asyncio.sleep(pause)
        try:
            configuration = await session.cluster.client.get(ref.by_name)
        except ApiError as error:
            return str(error)
        if configuration is None or Unexempt(run).holds(configuration):
            return ""
        step = restoration(configuration, run)
        result = (await Writer(session, journal).apply({step: []}))[step]
        if result.status is Status.APPLIED:
            return ""
        problem = result.why
    return problem


async def list_kept_volumes(session: Session, retained: Iterable[Object]) -> None:
    view = session.cluster.view()

    async def describe(before: Object) -> KeptVolume | None:
        volume: Object | None = before
        with suppress(ApiError):
            volume = await view.get(before.ref.by_name)
            if volume and policy(volume) != "Retain":
                return None
        disk, claim = Disk.of(before), claim_ref(before)
        if volume:
            destroy = destroy_command(session.options.commands, before.name)
        else:
            destroy = disk.cloud_command(delete=True)
        owner = f"{claim.namespace}/{claim.name}" if claim else ""
        return KeptVolume(before.name, owner, disk.driver, disk.handle, destroy)

    unique = {volume.name: volume for volume in retained}
    session.report.kept_volumes = list(
        filter(None, await side_by_side(map(describe, unique.values())))
    )
