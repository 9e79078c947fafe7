"""A claim, volume or attachment as the target: the chain around it."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks.storage.describe import describe_volume
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube import storage
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Offer, Plan
from kubectl_unstick.model.kinds import ATTACHMENT, CLAIM, VOLUME
from kubectl_unstick.model.objects import Object

_RESCUE = Offer("if the deletion was a mistake", "--rescue")


async def with_chain(context: CheckContext, obj: Object, plan: Plan) -> Plan:
    if obj.kind not in (CLAIM, VOLUME, ATTACHMENT) or plan.result:
        return plan
    volume = obj if obj.kind == VOLUME else await storage.volume_of(context.view, obj)
    if obj.deleting and volume and volume.phase == "Bound" and obj.kind != ATTACHMENT:
        plan = replace(
            plan, findings=[replace(finding, offer=_RESCUE) for finding in plan.findings]
        )
    if volume is None or any(finding.cause is Cause.VOLUME for finding in plan.chain):
        return plan
    return plan.plus([await describe_volume(context, volume)])
