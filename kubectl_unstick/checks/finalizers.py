"""A finalizer that only its own controller, or force, will remove."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from kubectl_unstick.cluster.view import View, in_full, required
from kubectl_unstick.context import CheckContext, until_deleted
from kubectl_unstick.controllers import catalogue
from kubectl_unstick.controllers.cleanup import skipped_cleanup, with_status
from kubectl_unstick.controllers.deletion_protection import deletion_protection
from kubectl_unstick.controllers.failures import newest_failure, stock_advice
from kubectl_unstick.controllers.operators import controller_of
from kubectl_unstick.controllers.verdict import (
    ControllerState,
    ControllerVerdict,
    driver_controller,
)
from kubectl_unstick.kube.events import Quote, own_words, warnings
from kubectl_unstick.kube.owners import foreign_finalizers
from kubectl_unstick.kube.pods import awaits_kubelet, is_finished
from kubectl_unstick.kube.storage import Disk, volume_ref
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.config import Rule
from kubectl_unstick.model.findings import Finding, State, Unread, held_by_finalizer
from kubectl_unstick.model.kinds import (
    ATTACHMENT,
    CLAIM,
    NAMESPACE,
    POD,
    SNAPSHOT,
    VOLUME,
    WORKLOADS,
    Kind,
)
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.text import some
from kubectl_unstick.model.waits import WaitFor
from kubectl_unstick.model.writes import Change, Delete, Edit

_MOST_FAILURES = 5


@dataclass(frozen=True)
class RemovalCost:
    """What forcing one finalizer would cost."""

    finalizer: str
    finding: Finding
    skips: str
    risks: frozenset[Risk]
    leaks: tuple[str, ...] = ()
    controller: ControllerState = ControllerState.GONE

    def under(self, rule: Rule) -> RemovalCost:
        """A team's rule adds to what we know, and takes nothing away."""
        if rule == Rule(self.finalizer):
            return self
        known = self.skips != catalogue.Row().skips or not rule.skips
        return replace(
            self,
            finding=replace(self.finding, advice=[*rule.advice, *self.finding.advice]),
            skips="; ".join(filter(None, (rule.skips, self.skips if known else ""))),
            risks=self.risks | rule.risk,
        )


Remove = Callable[[Object, Sequence[str]], Step]


def removal(obj: Object, names: Collection[str]) -> Step:
    left = [name for name in obj.finalizers if name not in names]
    write = Edit((Change.of(obj, ("metadata", "finalizers"), left or None),))
    return step_on(obj, Action.REMOVE_FINALIZERS, f"remove finalizer {', '.join(names)}", write)


def forced(
    obj: Object, costs: Sequence[RemovalCost], remove: Remove = removal, waits_for: str = ""
) -> list[Finding]:
    """One write for all of them, because each would fail the other's test."""
    names = [cost.finalizer for cost in costs]
    skips, risks = [cost.skips for cost in costs], {risk for cost in costs for risk in cost.risks}
    for name in names:
        restrained = catalogue.row_for(obj.kind, name).restrains
        if restrained in obj.finalizers and restrained not in names:
            skips.append(f"the controller of {restrained} is then free to delete what it manages")
            risks.add(Risk.DATA_LOSS)
    step = replace(
        remove(obj, names),
        consequence="; ".join(dict.fromkeys(skips)),
        risks=frozenset(risks),
        leaks=tuple(dict.fromkeys(leak for cost in costs for leak in cost.leaks)),
        waits_for=waits_for,
    )
    return [replace(cost.finding, steps=[step]) for cost in costs]


async def explain_foreign(context: CheckContext, obj: Object) -> list[Finding]:
    """Those that Kubernetes does not lift by itself."""
    stopping = obj.kind == POD and awaits_kubelet(obj) and (obj.deleted_at or 0) > context.view.now
    waits_for = "its grace period ends" if stopping else ""
    return await explain(context, obj, foreign_finalizers(obj), waits_for)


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
        state = cost.controller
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
            if state is not ControllerState.GONE and not waits_for and is_fresh(context, obj):
                waits_for = "it has waited for --older-than"
    return findings + (forced(obj, costs, remove, waits_for) if costs else [])


def is_fresh(context: CheckContext, obj: Object) -> bool:
    return context.view.now < (context.stuck_from(obj.deleted_at) or 0)


async def weigh(context: CheckContext, obj: Object, name: str) -> RemovalCost:
    obj = await with_status(context, obj)
    row, cleanup = catalogue.row_for(obj.kind, name), skipped_cleanup(obj, name)
    owner = await _owner(context, obj, name, row.served_by)
    need = await need_for(context.view, obj, name)
    if need and need.risk is None and not deletion_protection(obj):
        stale = held_by_finalizer(obj, name, Cause.FINALIZER_STALE, State.FIXABLE, need.said)
        cost = RemovalCost(name, stale, "nothing needs it", frozenset(), controller=owner.state)
        return cost.under(context.intent.config.rule_for(name))
    detail, risks = owner.detail, {cleanup.risk} if cleanup.risk else set()
    # Kubernetes' own controller is always there, so a named risk is the whole question.
    if owner.state is not ControllerState.GONE and not (
        row.served_by == catalogue.KUBERNETES and row.risk
    ):
        risks.add(Risk.LIVE_CONTROLLER)
    named = str(Disk.of(obj)) if obj.kind == VOLUME and row.risk else some(cleanup.leaks)
    skips = f"{cleanup.skips} ({named})" if named else cleanup.skips
    if need and need.risk:
        risks.add(need.risk)
        detail, skips = f"{need.said}; {detail}", f"{skips}: {need.said}"
    # Other checks read the status of these two, which says nothing of a finalizer.
    said = [] if obj.kind in (NAMESPACE, POD) else own_words(obj)
    if protection := deletion_protection(obj):
        risks.add(Risk.LIVE_CONTROLLER)
        detail = f"it says that its deletion is protected; {detail}"
        is_quoted = any(protection.partition(": ")[2] in line for line in said)
        said += [] if is_quoted and protection.startswith("status") else [protection]
    said += await warnings(context.view, obj)
    finding = held_by_finalizer(
        obj,
        name,
        owner.state.value,
        State.FIXABLE,
        detail,
        evidence=[*map(Quote, said), *owner.evidence],
        advice=owner.advice,
    )
    is_down = owner.state in (ControllerState.GONE, ControllerState.STOPPED)
    finding = await with_failure(context, obj, finding, leads=not is_down)
    cost = RemovalCost(name, finding, skips, frozenset(risks), cleanup.leaks, owner.state)
    return cost.under(context.intent.config.rule_for(name))


async def with_failure(
    context: CheckContext, obj: Object, finding: Finding, *, leads: bool = True
) -> Finding:
    """The newest failure since the deletion is the answer, unless nobody is left to try again."""
    failure = await newest_failure(context, obj)
    if not failure:
        return finding
    if leads:
        detail = _WithFailure(f"{failure.rstrip('.')}; {finding.detail}")
        advice = [*await stock_advice(context, obj, failure), *finding.advice]
    else:
        detail = _WithFailure(f"{finding.detail}; it last reported {failure}")
        advice = [*finding.advice]
    detail.without = finding.detail
    return replace(finding, detail=detail, advice=advice)


class _WithFailure(str):
    without: str


def with_few_failures(findings: Sequence[Finding]) -> list[Finding]:
    """Messages differ by object, and only alike details fold. The rest stay in the evidence."""
    told: dict[str, set[str]] = defaultdict(set)

    def shortened(finding: Finding) -> Finding:
        if not isinstance(finding.detail, _WithFailure):
            return finding
        details = told[finding.held_by]
        if len(details) < _MOST_FAILURES:
            details.add(finding.detail)
        is_told = finding.detail in details
        return finding if is_told else replace(finding, detail=finding.detail.without)

    return list(map(shortened, findings))


async def _owner(
    context: CheckContext, obj: Object, name: str, served_by: str
) -> ControllerVerdict:
    if name == "kubernetes":
        return ControllerVerdict(
            ControllerState.GONE, "no controller serves it in metadata.finalizers"
        )
    if served_by == catalogue.KUBERNETES:
        advice = ["read the log of kube-controller-manager"]
        return ControllerVerdict(
            ControllerState.RUNNING, "Kubernetes itself serves it", advice=advice
        )
    driver = await _driver(context, obj) if served_by == catalogue.CSI_DRIVER else None
    has_rule = context.intent.config.rule_for(name).controller
    if driver and not (has_rule and driver.state is ControllerState.GONE):
        return driver
    return await controller_of(context, obj, name)


async def _driver(context: CheckContext, obj: Object) -> ControllerVerdict | None:
    if obj.kind == ATTACHMENT:
        name = obj.get("spec.source.persistentVolumeName", "")
        return await driver_controller(context, obj.get("spec.attacher", ""), obj.name, name)
    ref = volume_ref(obj) if obj.kind == CLAIM else None
    volume = await context.view.get(ref) if ref else obj
    if not volume or volume.kind != VOLUME:
        return None
    disk = Disk.of(volume)
    return await driver_controller(context, disk.driver, volume.name, disk.handle)


class Need(NamedTuple):
    said: str
    # None if we have proof that nothing needs the finalizer.
    risk: Risk | None


def _snapshots(snapshot: Object, claim: Object) -> bool:
    source = snapshot.get("spec.source.persistentVolumeClaimName")
    return source == claim.name and not snapshot.get("status.readyToUse")


def _copies(claim: Object, obj: Object) -> bool:
    source = claim.get("spec.dataSourceRef") or claim.get("spec.dataSource", {})
    named = (source.get("kind"), source.get("namespace") or claim.namespace, source.get("name"))
    return named == (obj.kind.name, obj.namespace, obj.name) and claim.phase in ("", "Pending")


def _belongs(pod: Object, group: Object) -> bool:
    return pod.get("spec.schedulingGroup.podGroupName") == group.name and not is_finished(pod)


class _Guard(NamedTuple):
    kind: Kind
    needs: Callable[[Object, Object], bool]
    says: str
    risk: Risk
    # What holds if none needs it. Only for a finalizer that has no other job.
    stale: str = ""


_COPY = _Guard(
    CLAIM,
    _copies,
    "{} is still being copied from it",
    Risk.DATA_LOSS,
    "no claim is being copied from it",
)
_REFERENCE_GRANT = Kind("gateway.networking.k8s.io", "v1beta1", "ReferenceGrant", "referencegrants")
_GUARDS = {
    "snapshot.storage.kubernetes.io/pvc-as-source-protection": _Guard(
        SNAPSHOT,
        _snapshots,
        "{} of it is not finished",
        Risk.DATA_LOSS,
        "no snapshot is being taken of it",
    ),
    "snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection": _COPY,
    "provisioner.storage.kubernetes.io/cloning-protection": _COPY,
    "provisioner.storage.kubernetes.io/volumesnapshot-as-source-protection": _COPY,
    "scheduling.k8s.io/podgroup-protection": _Guard(POD, _belongs, "{} still uses it", Risk.IN_USE),
}


async def need_for(view: View, obj: Object, finalizer: str) -> Need | None:
    guard = _GUARDS.get(finalizer)
    if guard is None:
        return None
    # A claim may copy from another namespace, if a ReferenceGrant there lets it.
    grants = await _listed(view, _REFERENCE_GRANT, obj.namespace) if guard is _COPY else []
    others = await _listed(view, guard.kind, "") if grants != [] else []
    is_proof = not isinstance(others, Unread)
    others = others or await _listed(view, guard.kind, obj.namespace)
    if isinstance(others, Unread):
        return Need(f"the {guard.kind.plural} that may need it could not be read", guard.risk)
    if needing := [str(other.ref) for other in others if guard.needs(other, obj)]:
        return Need(guard.says.format(some(needing)), guard.risk)
    is_stale = guard.stale and is_proof and obj.kind in (CLAIM, SNAPSHOT)
    return Need(f"{guard.stale}, so the finalizer is stale", None) if is_stale else None


async def _listed(view: View, kind: Kind, namespace: str) -> list[Object] | Unread:
    served = (await view.api_resources()).find(kind.api_version, kind.name)
    return await view.objects(served, namespace) if served else []


async def explain_without_any(context: CheckContext, obj: Object) -> list[Finding]:
    """For an object that is deleting, though nothing that we know of holds it."""
    lost = await _lost_delete(context, obj)
    if lost or not (obj.deleting and context.is_target):
        return lost
    obj = await in_full(context.view, obj) or obj
    said = [*own_words(obj), *await warnings(context.view, obj)]
    finding = Finding(
        obj.ref,
        Cause.UNKNOWN,
        State.BLOCKED,
        "",
        "it is Terminating, for no reason that we know",
        obj.deleted_at,
        [f"finalizers: {', '.join(obj.finalizers) or '<none>'}", *said],
    )
    finding = await with_failure(context, obj, finding)
    # The server may be between its last finalizer and the removal.
    return [finding.unless(context.wait_for(WaitFor.CONTROLLER, obj.deleted_at))]


async def _lost_delete(context: CheckContext, obj: Object) -> list[Finding]:
    """The server marks an object, and then removes it. That second write can be lost."""
    if not obj.deleting or obj.finalizers or obj.get("metadata.deletionGracePeriodSeconds"):
        return []
    # The namespace controller sends its own deletes again. The garbage collector does not.
    if not context.is_target and obj.namespace and await context.is_ending(obj.namespace):
        return []
    whole = required(await in_full(context.view, obj))
    if whole is None:
        return []
    finding = Finding(
        obj.ref,
        Cause.LOST_DELETE,
        State.FIXABLE,
        "a lost delete",
        "it has no finalizer and no grace period left, but the server has not removed it",
        obj.deleted_at,
        [*own_words(whole), *await warnings(context.view, obj)],
    )
    # The server may be between its two writes.
    wait = context.wait_for(WaitFor.CONTROLLER, obj.deleted_at)
    risks = [Risk.IN_USE] if obj.kind in WORKLOADS else []
    step = step_on(obj, Action.DELETE, "delete it again", Delete(), "it is removed", risks)
    return [replace(finding, steps=[step]).unless(wait)]
