"""A webhook configuration whose Service has gone, or in which a killed run left its exemption."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.webhooks import is_leftover, webhooks_in
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import NotApplicableError
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Risk, step_on
from kubectl_unstick.model.text import some
from kubectl_unstick.model.times import parse_run_time
from kubectl_unstick.model.writes import Change, Delete
from kubectl_unstick.safety.admission.exemptions import dead_webhook
from kubectl_unstick.safety.leftover_webhooks import left_with, remove_command


async def explain(context: CheckContext, configuration: Object) -> list[Finding]:
    leftover = await is_leftover(context.view, configuration)
    if context.intent.remove:
        return [_removal(configuration, leftover)]
    hooks, findings = webhooks_in(configuration), []
    for run in sorted({run for hook in hooks for run in hook.exempting_runs}):
        advice = [f"remove the exemption: {context.commands.unstick('undo', run, '--yes')}"]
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
                f"or, if it was uninstalled, remove what is left of it: {way_out}",
            ]
            if not hook.fails_closed:
                detail = "its backend is gone, but its failurePolicy is Ignore"
                finding = replace(finding, detail=detail, harmless=True)
            state = State.BLOCKED if hook.fails_closed else State.INFO
            findings.append(
                replace(finding, state=state, since=configuration.created_at, advice=advice)
            )
    return findings


def _removal(configuration: Object, leftover: bool) -> Finding:
    if not leftover:
        raise NotApplicableError(
            "--remove is only for a webhook configuration whose Services have all gone,"
            f" and we cannot show that of {configuration.ref}"
        )
    hooks = webhooks_in(configuration)
    write = Delete(guards=(Change.guard(configuration, "webhooks"),))
    consequence = "its webhooks check nothing from now on; undo creates it again"
    return Finding(
        configuration.ref,
        Cause.DEAD_WEBHOOK,
        State.FIXABLE,
        f"webhook {some([hook.name for hook in hooks])}",
        f"{some(list(dict.fromkeys(str(hook.backend) for hook in hooks)))} does not exist",
        configuration.created_at,
        steps=[step_on(configuration, Action.DELETE, "delete", write, consequence, [Risk.WEBHOOK])],
    )
