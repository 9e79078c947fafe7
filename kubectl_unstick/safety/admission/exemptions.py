"""The narrowest exemption from a webhook: a matchCondition that is harmless if abandoned."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace

from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.webhooks import Webhook
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import NAMESPACE
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.text import count
from kubectl_unstick.model.writes import Exempt, Unexempt

FIRST_MINOR_VERSION = 28
# Past this, the content of a Terminating namespace is named by its age instead.
_MANY_UIDS = 100


async def exemption(
    context: CheckContext, hook: Webhook, refs: Sequence[Ref], action: Action, risk: Risk
) -> list[Step]:
    """No step if this run's exemption for them is already in place."""
    write = Exempt(hook.name, context.run, await _expression(context, refs))
    if write.holds(hook.configuration):
        return []
    summary = f"exempt {refs[0] if len(refs) == 1 else count(len(refs), 'object')}"
    consequence = f"from webhook {hook.name}"
    step = step_on(hook.configuration, action, summary, write, consequence, [risk])
    step = replace(step, variant=f"{hook.name} {write.expression}")
    return [step, restoration(hook.configuration, context.run).after("the run ends")]


def restoration(configuration: Object, run: str) -> Step:
    step = step_on(configuration, Action.UNEXEMPT, "remove the exemption", Unexempt(run))
    return replace(step, variant=run)


def dead_webhook(hook: Webhook, trouble: str) -> Finding:
    detail = trouble or f"{hook.backend} does not answer"
    advice = [f"restore {hook.backend}"]
    return Finding(
        hook.configuration.ref,
        Cause.DEAD_WEBHOOK,
        State.FIXABLE,
        f"webhook {hook.name}",
        detail,
        advice=advice,
    )


async def _expression(context: CheckContext, refs: Sequence[Ref]) -> str:
    """True for the requests that the webhook must still see. A JSON string is a CEL string too."""
    exempt = [_creation_of(ref) for ref in refs if not ref.uid]
    named = [ref for ref in refs if ref.uid]
    for name in sorted({ref.namespace for ref in refs} - {""}) if len(named) > _MANY_UIDS else ():
        namespace = await context.view.try_get(Ref(NAMESPACE, "", name))
        if namespace and namespace.deleting:
            named = [ref for ref in named if ref.namespace != name]
            exempt.append(_content_of(namespace))
    if named:
        uids = json.dumps(sorted(ref.uid for ref in named))
        has_uid = "oldObject != null && has(oldObject.metadata) && has(oldObject.metadata.uid)"
        exempt.append(f"{has_uid} && oldObject.metadata.uid in {uids}")
    return " && ".join(f"!({term})" for term in exempt)


def _creation_of(ref: Ref) -> str:
    terms = {
        "request.operation": "CREATE",
        "request.resource.resource": ref.kind.plural,
        "request.name": ref.name,
        **({"request.namespace": ref.namespace} if ref.namespace else {}),
    }
    return " && ".join(
        f"has({key}) && {key} == {json.dumps(value)}" for key, value in terms.items()
    )


def _content_of(namespace: Object) -> str:
    deleted = json.dumps(namespace.get("metadata.deletionTimestamp"))
    return (
        f"has(request.namespace) && request.namespace == {json.dumps(namespace.name)}"
        ' && request.operation in ["UPDATE", "DELETE"] && oldObject != null'
        f" && timestamp(oldObject.metadata.creationTimestamp) <= timestamp({deleted})"
    )
