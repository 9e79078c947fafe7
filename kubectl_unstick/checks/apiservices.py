"""A dead APIService as the target. It is only named, since we never start a target's deletion."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.blockers.apiservices import describe
from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.objects import Object


async def explain(context: CheckContext, service: Object) -> list[Finding]:
    finding = await describe(context, service)
    delete = f"or delete it: {context.commands.kubectl('delete', *service.ref.words)}"
    return [replace(finding, state=State.BLOCKED, advice=[*finding.advice, delete])]
