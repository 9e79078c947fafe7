"""The links of the storage chain, as findings that only inform."""

from __future__ import annotations

from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers.drivers import driver_controller
from kubectl_unstick.kube.disks import Disk
from kubectl_unstick.kube.events import warnings
from kubectl_unstick.kube.nodes import node_named
from kubectl_unstick.kube.storage import attachments_of, driver_errors, policy
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.text import excerpt


async def describe_volume(context: CheckContext, volume: Object) -> Finding:
    disk = Disk.of(volume)
    evidence = await warnings(context.view, volume)
    advice: list[str] = []
    if volume.get("status.message"):
        evidence.append(excerpt(f"status: {volume.get('status.message')}"))
    if volume.get("spec.csi"):
        owner = await driver_controller(context, disk.driver, volume.name, disk.handle)
        evidence.append(f"driver {disk.driver}: {owner.detail}")
        advice += owner.advice
    if disk.cloud_command():
        advice.append(f"check the disk in the cloud: {disk.cloud_command()}")
    attachments = await attachments_of(context.view, volume) or []
    return Finding(
        volume.ref,
        Cause.VOLUME,
        State.INFO,
        "",
        f"{volume.phase}, {policy(volume)}, {disk}",
        evidence=evidence,
        advice=advice,
        children=[
            await _attachment(context, each)
            for each in attachments
            if not context.walk.has_told(each)
        ],
    )


async def describe_node(context: CheckContext, attachment: Object) -> Finding:
    node = await node_named(context.view, attachment.get("spec.nodeName"))
    return Finding(node.ref, Cause.NODE, State.INFO, "", str(node))


async def _attachment(context: CheckContext, attachment: Object) -> Finding:
    return Finding(
        attachment.ref,
        Cause.ATTACHMENT,
        State.INFO,
        "",
        "attached" if attachment.get("status.attached") else "not attached",
        attachment.deleted_at,
        driver_errors(attachment),
        children=[await describe_node(context, attachment)],
    )
