"""The plan of `ns --rescue`. A deletion cannot be cancelled, so it is helped to its end first.

Every round starts from the cluster and from what was saved, so any later run can finish the job.
"""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import NotFoundError
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.kinds import NAMESPACE, WORKLOADS
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.salvage import Salvage
from kubectl_unstick.model.steps import Risk, Step
from kubectl_unstick.model.text import some
from kubectl_unstick.planning.rescue import claims, content, steps, summary
from kubectl_unstick.planning.rescue.capture import capture
from kubectl_unstick.planning.rescue.volumes import stores_of
from kubectl_unstick.safety.retain import protection

_IS_BACK = "the namespace is back"


async def plan(context: CheckContext, target: Ref) -> Plan:
    namespace = await context.view.get(target.by_name)
    salvage = context.progress.salvage or await capture(context.view, target.name)
    if not (salvage.manifests or salvage.doubtful):
        if namespace is None:
            raise NotFoundError(f"{target} not found, and no volume or saved copy names it")
        return Plan(target, result="not being deleted; nothing to rescue")
    is_back = namespace is not None and not namespace.deleting
    if namespace and is_back:
        findings = await _refill(context, namespace, salvage)
        if not findings:
            return await summary.result(context, target, salvage)
    else:
        findings = await _bring_back(context, target, namespace, salvage)
    stores = {volume for _, volume in claims.saved_claims(salvage)}
    if not is_back:
        stores |= {each.ref.by_name for each in await stores_of(context.view, target.name)}
    # A volume that we may not read is told of with its claim.
    kept = [each for each in await protection(context, stores) if not each.needs_flag]
    return Plan(
        target,
        [*findings, *kept],
        goal="its claims are Bound",
        ageless=True,
        alerts=await summary.alerts(context, namespace, salvage),
    )


async def _bring_back(
    context: CheckContext, target: Ref, namespace: Object | None, salvage: Salvage
) -> list[Finding]:
    manifest = steps.namespace_manifest(target.name, salvage)
    create = steps.creation(NAMESPACE, manifest, "with its old labels" if salvage.uid else "")
    planned = [
        create.after("it has gone") if namespace else await _with_leftovers(context, create),
        *await claims.reservations(context, salvage, _IS_BACK),
        *(steps.later(step, _IS_BACK) for step in content.creations(salvage)),
    ]
    if not context.progress.underway:
        planned.append(steps.saving(target, salvage, context.intent))
    finding = Finding(
        namespace.ref if namespace else target.by_name,
        Cause.DELETED_BY_MISTAKE,
        State.FIXABLE,
        "a deletion by mistake",
        "a deletion cannot be cancelled, so we create it again" if namespace else "it has gone",
        namespace.deleted_at if namespace else None,
        evidence=[f"run {salvage.earlier_run} saved it"] if salvage.earlier_run else [],
        steps=planned,
    )
    if namespace is None:
        return [finding]
    # Only its labels tell which webhooks look at it, so this must be asked while it is there.
    foreseen = await content.foreseen_exemptions(context, salvage, _IS_BACK)
    return [finding, *foreseen, *await context.follow_deletion(namespace)]


async def _with_leftovers(context: CheckContext, create: Step) -> Step:
    """A namespace that was forced away has left its content in etcd, and that comes to life."""
    left = (await context.view.content(create.ref.name)).objects
    running = [str(obj.ref) for obj in left if obj.kind in WORKLOADS and not obj.deleting]
    if not running:
        return create
    consequence = f"its leftovers start again: {some(running)}"
    return replace(create, consequence=consequence, risks=frozenset({Risk.IN_USE}))


async def _refill(context: CheckContext, namespace: Object, salvage: Salvage) -> list[Finding]:
    findings = [
        *await content.missing(context, salvage),
        *await claims.rebindings(context, salvage, namespace.name),
    ]
    relabel = steps.relabelling(namespace, steps.namespace_manifest(namespace.name, salvage))
    if relabel and not context.progress.did(Action.RELABEL):
        detail = "somebody else has created it again"
        findings.append(
            Finding(
                namespace.ref, Cause.DELETED_BY_MISTAKE, State.FIXABLE, "", detail, steps=relabel
            )
        )
    findings = await content.unrefused_first(context, namespace, findings)
    # What cannot come back ends the run, so it is told last.
    return [each for each in findings if each.state is not State.LEFT] or findings
