"""A Released `Delete` volume that its driver keeps failing to destroy. Somebody wants it gone."""

from __future__ import annotations

from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers.drivers import driver_controller
from kubectl_unstick.controllers.verdict import ControllerState
from kubectl_unstick.kube.disks import Disk
from kubectl_unstick.kube.events import events_of
from kubectl_unstick.kube.storage import attachments_of, claim_ref, driver_errors, policy
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.times import parse_time

# A provisioner that fails tries again within 5 minutes.
_RECENT = 20 * 60


async def failed_deletion(context: CheckContext, volume: Object) -> Finding | None:
    if volume.phase != "Released" or policy(volume) != "Delete":
        return None
    view, disk = context.view, Disk.of(volume)
    events = [each for each in await events_of(view, volume) if each.reason == "VolumeFailedDelete"]
    errors = [
        line for each in await attachments_of(view, volume) or [] for line in driver_errors(each)
    ]
    if not (events or errors):
        return None
    driver = await driver_controller(context, disk.driver, volume.name, disk.handle)
    reports = bool(events) and events[0].time > view.now - _RECENT
    if driver.state is not ControllerState.RUNNING and not (
        reports and driver.state is not ControllerState.STOPPED
    ):
        return None
    claim = claim_ref(volume)
    keep = context.commands.unstick(
        *volume.ref.words,
        "--for",
        f"{claim.namespace}/{claim.name}" if claim else "NAMESPACE/CLAIM",
    )
    return Finding(
        volume.ref,
        Cause.VOLUME_DELETE_FAILED,
        State.BLOCKED,
        f"driver {disk.driver}",
        "its claim was deleted, but the driver keeps failing to destroy the disk",
        parse_time(volume.get("status.lastPhaseTransitionTime")),
        list(dict.fromkeys([*errors, *(each.text for each in events)]))[:3],
        [
            "mend what the driver reports; it tries again by itself",
            *driver.advice,
            f"to keep the disk instead: {keep}",
        ],
    )
