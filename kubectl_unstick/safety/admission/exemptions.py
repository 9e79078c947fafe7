"""The narrowest exemption from a webhook, and the leftovers that go on blocking other objects."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.webhooks import Webhook, all_webhooks, is_leftover
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.kinds import NAMESPACE, WEBHOOK_CONFIGURATIONS
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.text import Advice, count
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
        namespace = await context.view.get(Ref(NAMESPACE, "", name))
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


def remove_command(context: CheckContext, configurations: Iterable[Ref]) -> str:
    return context.commands.unstick(*(ref.words[0] for ref in configurations), "--remove")


async def left_with(view: View, dead: Collection[Ref]) -> list[Ref]:
    """The leftover configurations among these, and those that call the same missing Services."""
    hooks = await all_webhooks(view)
    services = {hook.backend.service for hook in hooks if hook.configuration.ref in dead}
    kin = dict.fromkeys(
        hook.configuration
        for hook in hooks
        if hook.fails_closed and hook.backend.service in services
    )
    return [each.ref for each in kin if await is_leftover(view, each)]


async def with_leftovers(context: CheckContext, plan: Plan) -> Plan:
    """Names each configuration that calls the missing Service of a webhook in the plan's way."""
    dead = {each.ref for each in plan.chain if each.cause is Cause.DEAD_WEBHOOK}
    if not dead or plan.target.kind in WEBHOOK_CONFIGURATIONS:
        return plan
    left = await left_with(context.view, dead)
    if not left:
        return plan
    remove = remove_command(context, left)
    note = Advice(
        f"Leftover webhooks still block other writes: {', '.join(map(str, left))}. Their Services"
        " have gone. If their product was uninstalled, remove them",
        remove,
    )

    def advise(finding: Finding) -> Finding:
        if finding.cause is not Cause.DEAD_WEBHOOK or finding.ref not in left:
            return finding
        advice = Advice("or, if it was uninstalled, remove what is left of it", remove)
        # Once the exemption works, no later plan tells of the webhook.
        steps = [replace(step, afterwards=(note,)) for step in finding.steps]
        return replace(
            finding, advice=[*finding.advice[:1], advice, *finding.advice[1:]], steps=steps
        )

    return replace(plan.changed(advise), notes=[*plan.notes, note])
