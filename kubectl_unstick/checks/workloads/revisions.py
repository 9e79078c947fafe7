"""A StatefulSet that waits for a pod of an old revision to be Ready before it replaces that pod."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks.workloads import containers
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.owners import owner
from kubectl_unstick.kube.pods import unwell_pods, unwell_since
from kubectl_unstick.kube.workloads import is_observed
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import STATEFUL_SET
from kubectl_unstick.model.objects import Json, Object
from kubectl_unstick.model.steps import Risk, step_on
from kubectl_unstick.model.text import Advice
from kubectl_unstick.model.writes import Change, Delete

_REVISION = "controller-revision-hash"
# A new template can cure these. It cannot cure a dead node or a disk that is held.
_OF_THE_TEMPLATE = (
    Cause.CONTAINER_FAILING,
    Cause.POD_STALLED,
    Cause.UNSCHEDULABLE,
    Cause.STARTING,
    Cause.UNEXPLAINED,
)


def wedging_pod(stateful_set: Object, unwell: list[Object]) -> Object | None:
    """The controller goes up the ordinals, and stops at the first pod that is not Ready."""
    if (
        not (unwell and is_observed(stateful_set))
        or stateful_set.get("spec.podManagementPolicy") == "Parallel"
        or stateful_set.get("spec.updateStrategy.type") == "OnDelete"
    ):
        return None
    first = min(unwell, key=_ordinal)
    wanted = _wanted(stateful_set, first)
    if first.deleting or not wanted or first.labels.get(_REVISION) in (None, wanted):
        return None
    if _index(stateful_set, first) >= stateful_set.get("spec.replicas", 1):
        return None
    fails_too = any(
        pod.labels.get(_REVISION) == wanted and containers.failures(pod) for pod in unwell
    )
    return None if fails_too or _keeps_bad_image(stateful_set, first) else first


def outdated(stateful_set: Object, pod: Object, ailment: Finding) -> Finding:
    """`ailment` is what the pod's own check has found."""
    if ailment.cause not in _OF_THE_TEMPLATE:
        return ailment
    wanted = _wanted(stateful_set, pod)
    still_unwell = Delete(guards=(Change.guard(pod, "status", "conditions"),))
    consequence = f"it comes back on revision {wanted}"
    return replace(
        ailment,
        cause=Cause.OUTDATED_POD,
        state=State.FIXABLE,
        held_by=f"revision {pod.labels[_REVISION]}",
        detail=f"{pod.ref} is outdated, and its StatefulSet replaces no pod until it is Ready",
        since=unwell_since(pod),
        evidence=[": ".join(filter(None, (ailment.held_by, ailment.detail))), *ailment.evidence],
        advice=[],
        steps=[step_on(pod, Action.DELETE, "delete", still_unwell, consequence, [Risk.IN_USE])],
        goal=f"{pod.name} is back",
    )


async def as_target(context: CheckContext, pod: Object, ailment: Finding) -> Finding | None:
    """A guided command never deletes its target, so it names the command that does."""
    if pod.controller.get("kind") != STATEFUL_SET.name:
        return None
    stateful_set = await owner(context.view, pod, pod.controller)
    if not stateful_set or stateful_set.kind != STATEFUL_SET:
        return None
    unwell = (await unwell_pods(context.view, pod.namespace)).of(stateful_set.uid)
    wedging = wedging_pod(stateful_set, unwell)
    finding = outdated(stateful_set, pod, ailment) if wedging and wedging.ref == pod.ref else None
    if finding is None or not finding.steps:
        return None
    advice = [Advice("to replace it", context.commands.unstick(*stateful_set.ref.words))]
    return replace(finding, state=State.BLOCKED, steps=[], advice=advice)


def came_back(context: CheckContext, stateful_set: Object, unwell: list[Object]) -> str:
    """What to say of a pod that we deleted, once a new one has its name and the right revision."""
    deleted = {step.ref.name: step.ref.uid for step in context.earlier.of(Action.DELETE)}
    for pod in unwell:
        wanted = _wanted(stateful_set, pod)
        if deleted.get(pod.name, pod.uid) != pod.uid and pod.labels.get(_REVISION) == wanted:
            return f"{pod.ref} is back on revision {wanted}"
    return ""


def _wanted(stateful_set: Object, pod: Object) -> str:
    """The revision from which the controller would create this pod again."""
    rolling = stateful_set.get("spec.updateStrategy.rollingUpdate")
    kept = rolling.get("partition", 0) if rolling else stateful_set.get("status.currentReplicas", 0)
    which = "current" if _index(stateful_set, pod) < kept else "update"
    return str(stateful_set.get(f"status.{which}Revision", ""))


def _ordinal(pod: Object) -> int:
    suffix = pod.name.rpartition("-")[2]
    return int(suffix) if suffix.isdecimal() else 0


def _index(stateful_set: Object, pod: Object) -> int:
    return _ordinal(pod) - int(stateful_set.get("spec.ordinals.start", 0))


def _keeps_bad_image(stateful_set: Object, pod: Object) -> bool:
    """As after `rollout restart`, which makes a new revision and cures nothing."""
    template, spec = stateful_set.get("spec.template.spec", {}), pod.get("spec", {})
    if any(
        each not in spec.get("imagePullSecrets", [])
        for each in template.get("imagePullSecrets", [])
    ):
        return False
    new, old = _images(template), _images(spec)
    bad = (each.container for each in containers.failures(pod) if each.is_of_image)
    return any(new.get(name) == old.get(name) for name in bad)


def _images(spec: Json) -> dict[str, str]:
    listed = [*spec.get("initContainers", []), *spec.get("containers", [])]
    return {container["name"]: container.get("image") for container in listed}
