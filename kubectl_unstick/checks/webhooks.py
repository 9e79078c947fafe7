"""A webhook configuration whose Service has gone, or in which a killed run left its exemption."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.webhooks import is_leftover, webhooks_in
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, Offer, State
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.text import Advice
from kubectl_unstick.model.times import parse_run_time
from kubectl_unstick.safety.admission.exemptions import dead_webhook, left_with, remove_command

_REMOVE = Offer("if it was uninstalled, to remove what is left of it", "--remove")


async def explain(context: CheckContext, configuration: Object) -> list[Finding]:
    leftover = await is_leftover(context.view, configuration)
    hooks, findings = webhooks_in(configuration), []
    for run in sorted({run for hook in hooks for run in hook.exempting_runs}):
        advice: list[str] = [
            Advice("remove the exemption", context.commands.unstick("undo", run, "--yes"))
        ]
        detail = "a run that was killed left its exemption behind"
        findings.append(
            Finding(
                configuration.ref,
                Cause.ABANDONED_EXEMPTION,
                State.BLOCKED,
                f"run {run}",
                detail,
                parse_run_time(run),
                advice=advice,
            )
        )
    for hook in hooks:
        if trouble := await hook.backend.trouble(context.view):
            finding = dead_webhook(hook, trouble)
            # Its other webhooks may be at work.
            kin = await left_with(context.view, [configuration.ref])
            way_out = (
                remove_command(context, dict.fromkeys([*kin, configuration.ref]))
                if leftover
                else context.commands.kubectl("edit", *configuration.ref.words)
            )
            advice = [
                *finding.advice,
                Advice("or, if it was uninstalled, remove what is left of it", way_out),
            ]
            offer = _REMOVE if leftover else None
            if not hook.fails_closed:
                detail = "its backend is gone, but its failurePolicy is Ignore"
                finding = replace(finding, detail=detail, harmless=True)
            state = State.BLOCKED if hook.fails_closed else State.INFO
            findings.append(
                replace(
                    finding, state=state, since=configuration.created_at, advice=advice, offer=offer
                )
            )
    return findings
