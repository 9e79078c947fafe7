"""A finalizer that only its own controller, or force, will remove."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from kubectl_unstick.causes.case import Case, until_deleted
from kubectl_unstick.causes.controllers.drivers import Disk, driver_owner
from kubectl_unstick.causes.controllers.operators import owner_of
from kubectl_unstick.causes.controllers.verdict import Life, Owner
from kubectl_unstick.causes.events import warnings
from kubectl_unstick.causes.known_finalizers import SNAPSHOT_SOURCE, Known, known
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import ATTACHMENT, VOLUME, Kind
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Action, Risk, Step, step_on
from kubectl_unstick.model.writes import Change, Edit

_SNAPSHOT = Kind("snapshot.storage.k8s.io", "v1", "VolumeSnapshot", "volumesnapshots")


@dataclass(frozen=True)
class Stake:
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


def forced(obj: Object, stakes: Sequence[Stake], remove: Remove = removal) -> list[Finding]:
    """One write for all of them, because each would fail the other's test."""
    step = replace(
        remove(obj, [stake.finalizer for stake in stakes]),
        consequence="; ".join(dict.fromkeys(stake.skips for stake in stakes)),
        risks=frozenset(risk for stake in stakes for risk in stake.risks),
    )
    return [replace(stake.finding, steps=[step]) for stake in stakes]


async def explain(
    case: Case, obj: Object, names: Sequence[str], waits_for: str = "", remove: Remove = removal
) -> list[Finding]:
    waits_for = until_deleted(obj) or waits_for
    findings, stakes = [], []
    for name in dict.fromkeys(names):
        stake = await weigh(case, obj, name)
        life = Life(stake.finding.cause)
        patient = life is not Life.GONE and case.is_young(obj.deleted_at)
        if life is Life.RUNNING:
            stake = replace(stake, finding=replace(stake.finding, expects=[remove(obj, [name])]))
        if life is Life.RUNNING and (waits_for or patient):
            findings.append(replace(stake.finding, state=State.WAITING))
        elif case.intent.finalizers and name not in case.intent.finalizers:
            detail = f"{stake.finding.detail}; --finalizer leaves it on"
            findings.append(replace(stake.finding, state=State.LEFT, detail=detail))
        else:
            stakes.append(stake)
            if life is not Life.GONE and not waits_for and _is_fresh(case, obj):
                waits_for = "it has waited for --older-than"
    for finding in forced(obj, stakes, remove) if stakes else []:
        findings.append(replace(finding, steps=[step.after(waits_for) for step in finding.steps]))
    return findings


def _is_fresh(case: Case, obj: Object) -> bool:
    return case.view.now < (case.stuck_from(obj.deleted_at) or 0)


async def weigh(case: Case, obj: Object, name: str) -> Stake:
    facts = known(obj.kind, name)
    if facts.outside or facts.by_csi_driver:
        obj = await case.view.whole(obj) or obj
    owner = await _owner(case, obj, name, facts)
    risks = {facts.risk} if facts.risk else set()
    # Kubernetes' own controller is always there, so a named risk is the whole question.
    if owner.life is not Life.GONE and not (facts.by_kubernetes and facts.risk):
        risks.add(Risk.LIVE_CONTROLLER)
    outside = facts.outside(obj) if facts.outside else ""
    skips = f"{facts.skips} ({outside})" if outside else facts.skips
    evidence = list(owner.evidence)
    if owner.life is not Life.GONE:
        evidence += await warnings(case.view, obj)
    if name == SNAPSHOT_SOURCE and (snapshot := await _unfinished_snapshot(case, obj)):
        risks.add(Risk.DATA_LOSS)
        skips = f"{skips}: {snapshot}"
    finding = Finding(
        obj.ref,
        owner.life.value,
        State.FIXABLE,
        f"finalizer {name}",
        owner.detail,
        obj.deleted_at,
        evidence,
        owner.advice,
    )
    return Stake(name, finding, skips, frozenset(risks))


async def _owner(case: Case, obj: Object, name: str, facts: Known) -> Owner:
    if name == "kubernetes":
        return Owner(Life.GONE, "no controller serves it in metadata.finalizers")
    if facts.by_kubernetes:
        advice = ["read the log of kube-controller-manager"]
        return Owner(Life.RUNNING, "Kubernetes itself serves it", advice=advice)
    if facts.by_csi_driver and obj.kind == VOLUME:
        disk = Disk.of(obj)
        return await driver_owner(case, disk.driver, obj.name, disk.handle)
    if facts.by_csi_driver and obj.kind == ATTACHMENT:
        volume = obj.get("spec.source.persistentVolumeName", "")
        return await driver_owner(case, obj.get("spec.attacher", ""), obj.name, volume)
    return await owner_of(case, obj, name, facts.aliases)


async def _unfinished_snapshot(case: Case, claim: Object) -> str:
    kind = (await case.view.catalog()).find(_SNAPSHOT.api_version, _SNAPSHOT.name)
    snapshots = await case.view.try_list(kind, claim.namespace) if kind else []
    if snapshots is None:
        return "its snapshots could not be read"
    for snapshot in snapshots:
        source = snapshot.get("spec.source.persistentVolumeClaimName")
        if source == claim.name and not snapshot.get("status.readyToUse"):
            return f"{snapshot.ref} of it is not finished"
    return ""
