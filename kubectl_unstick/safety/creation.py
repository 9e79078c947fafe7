"""Proves that an object can be created again, before the old one is let go."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.context import CheckContext, Mode
from kubectl_unstick.kube.binding import class_of, quantity
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, Unread
from kubectl_unstick.model.kinds import CLAIM, QUOTA
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Step
from kubectl_unstick.model.waits import WaitFor
from kubectl_unstick.model.writes import Create
from kubectl_unstick.safety.admission.probes import Reason, refusals


async def proved(context: CheckContext, findings: list[Finding]) -> list[Finding]:
    """With a dead end for each creation that would be refused. Webhooks are left to `review`."""
    creations = [step for each in findings for step in each.steps if step.action is Action.CREATE]
    refused = await refusals(context, creations, ())
    dead_ends, early = [], set()
    for step, refusal in refused.items():
        said = refusal.said
        if "exceeded quota" in said and (context.earlier or not step.ready):
            said = await _over_quota(context, step, said)
            early.add(step)
        if said and refusal.reason in (Reason.FORBIDDEN, Reason.OTHER):
            cause = Cause.WRITE_REFUSED
            detail = "it could not be created again, so we leave it as it is"
            advice = ["lift what refuses it, then run this again"]
            if refusal.reason is not Reason.FORBIDDEN or context.mode is Mode.WRITE:
                dead_ends.append(
                    Finding(
                        step.ref,
                        cause,
                        State.BLOCKED,
                        "the server",
                        detail,
                        evidence=[said],
                        advice=advice,
                    )
                )

    def put_off(finding: Finding) -> Finding:
        steps = [step.after("the quota is free" if step in early else "") for step in finding.steps]
        return replace(finding, steps=steps)

    return [*map(put_off, findings), *dead_ends]


async def _over_quota(context: CheckContext, step: Step, said: str) -> str:
    """The old claim still counts, so a full quota is no obstacle. One that is overdrawn is."""
    if step.ready:
        return "" if context.wait_for(WaitFor.QUOTA, context.earlier.last_work) else said
    quotas = await context.view.objects(QUOTA, step.ref.namespace)
    if isinstance(quotas, Unread):
        return said
    assert isinstance(step.write, Create)
    claim = Object(CLAIM, step.write.manifest)
    size = claim.get("spec.resources.requests.storage", "0")
    asked = {"requests.storage": size, "persistentvolumeclaims": "1"}
    asked |= {f"{class_of(claim)}.storageclass.storage.k8s.io/{key}": asked[key] for key in asked}
    asked["count/persistentvolumeclaims"] = "1"
    for quota in quotas:
        for name, hard in quota.get("spec.hard", {}).items():
            used = quota.get("status.used", {}).get(name, "0")
            if name in asked and max(quantity(used), quantity(asked[name])) > quantity(hard):
                return f"{quota.ref} allows {name}={hard}, and {used} is in use with this claim"
    return ""
