"""Steps that the user may not take: skipped, put off, or an error before anything is written."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.context import CheckContext, Mode
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.errors import ForbiddenError
from kubectl_unstick.model.findings import Finding, Plan
from kubectl_unstick.model.kinds import NAMESPACE
from kubectl_unstick.model.steps import Step
from kubectl_unstick.safety import retain
from kubectl_unstick.safety.admission.probes import Reason, Refusal


def within_rights(context: CheckContext, plan: Plan, refused: dict[Step, Refusal]) -> Plan:
    # The objects of a namespace do not depend on each other, so we get as far as we may.
    in_parts = plan.target.kind == NAMESPACE
    other_work = in_parts and any(
        step.ready and step.action is Action.REMOVE_FINALIZERS and step not in refused
        for step in plan.steps
    )

    def change(finding: Finding) -> Finding:
        steps = []
        for step in finding.steps:
            refusal = refused.get(step)
            if refusal and step.optional:
                finding = replace(finding, caveat=f'Skipping "{step.summary}": {refusal.said}')
            elif refusal is None or refusal.reason is not Reason.FORBIDDEN:
                steps.append(step)
            elif (
                step.action is Action.RETAIN
                and context.mode is Mode.WRITE
                and not context.intent.rescue
            ):
                return retain.unprotected(
                    context, step.ref, f"we may not set Retain: {refusal.said}"
                )
            elif context.mode is not Mode.WRITE:
                # `why` and a dry run show the plan to a user who could not apply it, too.
                caveat = f"Not tried, so a webhook may be in the way too: {refusal.said}"
                finding = replace(finding, caveat=caveat)
                steps.append(step)
            elif other_work or (in_parts and not step.ready):
                steps.append(step.after("we are allowed to"))
            else:
                raise ForbiddenError(refusal.said)
        return replace(finding, steps=steps)

    return plan.changed(change)
