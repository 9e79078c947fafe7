"""A finalizer that only its own controller, or force, will remove."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from kubectl_unstick.context import CheckContext, until_deleted
from kubectl_unstick.controllers.drivers import driver_controller
from kubectl_unstick.controllers.known_finalizers import SNAPSHOT_SOURCE, Known, known
from kubectl_unstick.controllers.operators import controller_of
from kubectl_unstick.controllers.verdict import ControllerState, ControllerVerdict
from kubectl_unstick.kube.disks import Disk
from kubectl_unstick.kube.events import warnings
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.findings import Finding, State, held_by_finalizer
from kubectl_unstick.model.kinds import ATTACHMENT, VOLUME, Kind
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.writes import Change, Edit

_SNAPSHOT = Kind("snapshot.storage.k8s.io", "v1", "VolumeSnapshot", "volumesnapshots")


@dataclass(frozen=True)
class RemovalCost:
    """What forcing one finalizer would cost."""

    finalizer: str
    finding: Finding
    skips: str
    risks: frozenset[Risk]


Remove = Callable[[Object, Sequence[str]], Step]


def removal(obj: Object, names: Collection[str]) -> Step:
    left = [name for name in obj.finalizers if name not in names]
    write = Edit((Change.of(obj, ("metadata", "finalizers"), left or None),))
    return step_on(obj, Action.REMOVE_FINALIZERS, f"remove finalizer {', '.join(names)}", write)


def forced(obj: Object, costs: Sequence[RemovalCost], remove: Remove = removal) -> list[Finding]:
    """One write for all of them, because each would fail the other's test."""
    step = replace(
        remove(obj, [cost.finalizer for cost in costs]),
        consequence="; ".join(dict.fromkeys(cost.skips for cost in costs)),
        risks=frozenset(risk for cost in costs for risk in cost.risks),
    )
    return [replace(cost.finding, steps=[step]) for cost in costs]


async def explain(
    context: CheckContext,
    obj: Object,
    names: Sequence[str],
    waits_for: str = "",
    remove: Remove = removal,
) -> list[Finding]:
    waits_for = until_deleted(obj) or waits_for
    findings, costs = [], []
    for name in dict.fromkeys(names):
        cost = await weigh(context, obj, name)
        state = ControllerState(cost.finding.cause)
        patient = state is not ControllerState.GONE and context.is_young(obj.deleted_at)
        if state is ControllerState.RUNNING:
            cost = replace(cost, finding=replace(cost.finding, expects=[remove(obj, [name])]))
        if state is ControllerState.RUNNING and (waits_for or patient):
            findings.append(replace(cost.finding, state=State.WAITING))
        elif context.intent.finalizers and name not in context.intent.finalizers:
            detail = f"{cost.finding.detail}; --finalizer leaves it on"
            findings.append(replace(cost.finding, state=State.LEFT, detail=detail))
        else:
            costs.append(cost)
            if state is not ControllerState.GONE and not waits_for and _is_fresh(context, obj):
                waits_for = "it has waited for --older-than"
    for finding in forced(obj, costs, remove) if costs else []:
        findings.append(replace(finding, steps=[step.after(waits_for) for step in finding.steps]))
    return findings


def _is_fresh(context: CheckContext, obj: Object) -> bool:
    return context.view.now < (context.stuck_from(obj.deleted_at) or 0)


async def weigh(context: CheckContext, obj: Object, name: str) -> RemovalCost:
    facts = known(obj.kind, name)
    if facts.outside or facts.by_csi_driver:
        obj = await context.view.whole(obj) or obj
    owner = await _owner(context, obj, name, facts)
    risks = {facts.risk} if facts.risk else set()
    # Kubernetes' own controller is always there, so a named risk is the whole question.
    if owner.state is not ControllerState.GONE and not (facts.by_kubernetes and facts.risk):
        risks.add(Risk.LIVE_CONTROLLER)
    outside = facts.outside(obj) if facts.outside else ""
    skips = f"{facts.skips} ({outside})" if outside else facts.skips
    evidence = list(owner.evidence)
    if owner.state is not ControllerState.GONE:
        evidence += await warnings(context.view, obj)
    if name == SNAPSHOT_SOURCE and (snapshot := await _unfinished_snapshot(context, obj)):
        risks.add(Risk.DATA_LOSS)
        skips = f"{skips}: {snapshot}"
    finding = held_by_finalizer(
        obj,
        name,
        owner.state.value,
        State.FIXABLE,
        owner.detail,
        evidence=evidence,
        advice=owner.advice,
    )
    return RemovalCost(name, finding, skips, frozenset(risks))


async def _owner(context: CheckContext, obj: Object, name: str, facts: Known) -> ControllerVerdict:
    if name == "kubernetes":
        return ControllerVerdict(
            ControllerState.GONE, "no controller serves it in metadata.finalizers"
        )
    if facts.by_kubernetes:
        advice = ["read the log of kube-controller-manager"]
        return ControllerVerdict(
            ControllerState.RUNNING, "Kubernetes itself serves it", advice=advice
        )
    if facts.by_csi_driver and obj.kind == VOLUME:
        disk = Disk.of(obj)
        return await driver_controller(context, disk.driver, obj.name, disk.handle)
    if facts.by_csi_driver and obj.kind == ATTACHMENT:
        volume = obj.get("spec.source.persistentVolumeName", "")
        return await driver_controller(context, obj.get("spec.attacher", ""), obj.name, volume)
    return await controller_of(context, obj, name, facts.aliases)


async def _unfinished_snapshot(context: CheckContext, claim: Object) -> str:
    kind = (await context.view.api_resources()).find(_SNAPSHOT.api_version, _SNAPSHOT.name)
    snapshots = await context.view.try_list(kind, claim.namespace) if kind else []
    if snapshots is None:
        return "its snapshots could not be read"
    for snapshot in snapshots:
        source = snapshot.get("spec.source.persistentVolumeClaimName")
        if source == claim.name and not snapshot.get("status.readyToUse"):
            return f"{snapshot.ref} of it is not finished"
    return ""
