"""An exemption frees one object. What an uninstall left behind goes on blocking the others."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.webhooks import all_webhooks, is_leftover
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, Plan
from kubectl_unstick.model.kinds import WEBHOOK_CONFIGURATIONS
from kubectl_unstick.model.objects import Ref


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
    note = (
        f"Leftover webhooks still block other writes: {', '.join(map(str, left))}. Their Services"
        f" have gone. If their product was uninstalled, remove them: {remove}"
    )

    def advise(finding: Finding) -> Finding:
        if finding.cause is not Cause.DEAD_WEBHOOK or finding.ref not in left:
            return finding
        advice = f"or, if it was uninstalled, remove what is left of it: {remove}"
        # Once the exemption works, no later plan tells of the webhook.
        steps = [replace(step, afterwards=note) for step in finding.steps]
        return replace(
            finding, advice=[*finding.advice[:1], advice, *finding.advice[1:]], steps=steps
        )

    return replace(plan.changed(advise), notes=[*plan.notes, note])
