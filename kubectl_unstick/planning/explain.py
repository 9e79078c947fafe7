"""Runs the checks that the registry has for an object, and those that apply to any kind."""

from __future__ import annotations

from kubectl_unstick.blockers import dependents, finalizers, lost_delete
from kubectl_unstick.checks.registry import checks_of
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.protections import FOREGROUND, ORPHAN, foreign_finalizers
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding
from kubectl_unstick.model.objects import Object


async def explain(context: CheckContext, obj: Object, as_deletion: bool) -> list[Finding]:
    checks = checks_of(obj.kind, deletion=as_deletion)
    whole = await context.view.whole(obj) if checks else obj
    if whole is None:
        return []
    findings = []
    for check in checks:
        if as_deletion or check.suspect(whole) or check.for_any_target:
            findings += await check.explain(context, whole)
    if not as_deletion:
        return [each for each in findings if context.is_target or each.cause is not Cause.SETTLED]
    findings += await _dependents(context, whole)
    if any(check.weighs_finalizers for check in checks):
        return findings or await lost_delete.explain(context, whole)
    stopping = any(finding.until for finding in findings if finding.ref == obj.ref)
    waits_for = "its grace period ends" if stopping else ""
    findings += await finalizers.explain(context, whole, foreign_finalizers(whole), waits_for)
    return findings or await lost_delete.explain(context, whole)


async def _dependents(context: CheckContext, obj: Object) -> list[Finding]:
    if ORPHAN in obj.finalizers:
        return await dependents.explain_orphan(context, obj)
    if FOREGROUND in obj.finalizers or (obj.uid == context.foreground and not obj.deleting):
        return await dependents.explain_foreground(context, obj)
    return []
