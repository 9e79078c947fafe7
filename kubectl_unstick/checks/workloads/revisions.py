"""The unready pods that block a rollout or a scale-down, because their controller leaves them."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks import unready_pods
from kubectl_unstick.checks.workloads import containers
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.owners import owner
from kubectl_unstick.kube.pods import unwell_pods
from kubectl_unstick.kube.workloads import is_observed, replicas
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, has_real_cause
from kubectl_unstick.model.kinds import DAEMON_SET, STATEFUL_SET
from kubectl_unstick.model.objects import Json, Object
from kubectl_unstick.model.text import Advice

_REVISION = "controller-revision-hash"
# A DaemonSet does not say its revision, but it and its pods count its templates.
_GENERATION = "pod-template-generation"
_WANTED_GENERATION = "deprecated.daemonset.template.generation"


async def with_fix(
    context: CheckContext, workload: Object, unwell: list[Object], found: list[Finding]
) -> list[Finding]:
    """`found` is what the checks of its unwell pods have found."""
    if workload.kind not in (STATEFUL_SET, DAEMON_SET) or not is_observed(workload):
        return found
    # A deletion cannot cure a dead node, and a new template cannot free a disk that is held.
    ailments = {each.ref: each for each in found if each.cause is not Cause.NODE_NOT_READY}
    blockers = [
        (pod, _is_surplus(workload, pod, ailments[pod.ref]), "it does not come back")
        for pod in _surplus(workload, unwell)
        if pod.ref in ailments
    ] or [
        (pod, _is_outdated(workload, pod, ailments[pod.ref]), _comes_back(workload, pod))
        for pod in _outdated(workload, unwell)
        if pod.ref in ailments and not has_real_cause([ailments[pod.ref]])
    ]
    new = (pod for pod in unwell if unready_pods.is_replacement(context, pod))
    starting = next((f"{pod.ref} has started" for pod in new if pod.phase == "Pending"), "")
    fixes = {each.ref: each for each in await unready_pods.deletions(context, blockers, starting)}
    # The pod that goes first leads the answer.
    found = [*fixes.values(), *(each for each in found if each.ref not in fixes)]
    ours = {step.ref for step in context.earlier.of(Action.DELETE)}
    if not any(pod.ref in ours for pod in unwell):
        return found
    # Nothing is a dead end while a pod that we deleted is still stopping.
    return [replace(each, state=State.WAITING) if each.cause.is_ailment else each for each in found]


def _surplus(workload: Object, unwell: list[Object]) -> list[Object]:
    """The controller starts at the highest pod, but removes an unready one only if it is lowest."""
    if workload.kind != STATEFUL_SET or workload.get("spec.podManagementPolicy") == "Parallel":
        return []
    counts, stuck = replicas(workload), []
    highest = counts.existing - 1
    for pod in sorted(unwell, key=_ordinal, reverse=True)[:-1]:
        if _index(workload, pod) < max(highest, counts.wanted):
            break
        highest -= 1
        stuck += [] if pod.deleting else [pod]
    return stuck


def _outdated(workload: Object, unwell: list[Object]) -> list[Object]:
    """Those that their controller will never replace, if a new pod could do better."""
    if workload.get("spec.updateStrategy.type") == "OnDelete":
        left_alone = sorted(unwell, key=_ordinal)
    elif workload.kind == STATEFUL_SET and workload.get("spec.podManagementPolicy") != "Parallel":
        # It goes up the ordinals, and stops at the first pod that is not Ready.
        left_alone = sorted(unwell, key=_ordinal)[:1]
    else:
        return []
    failing = {_revision(workload, pod) for pod in unwell if containers.failures(pod)}
    return [
        pod
        for pod in left_alone
        if (wanted := _wanted(workload, pod))
        and _revision(workload, pod) not in ("", wanted)
        and (workload.kind == DAEMON_SET or _index(workload, pod) < replicas(workload).wanted)
        and not (pod.deleting or wanted in failing or _keeps_bad_image(workload, pod))
    ]


def _is_surplus(workload: Object, pod: Object, ailment: Finding) -> Finding:
    detail = f"the scale-down is stuck: {workload.ref} removes {pod.ref} only once it is Ready"
    return _blocking(ailment, Cause.SURPLUS_POD, str(workload.ref), detail, "scaled down")


def _is_outdated(workload: Object, pod: Object, ailment: Finding) -> Finding:
    why = f"its {workload.kind.name} replaces no pod until it is Ready"
    if workload.get("spec.updateStrategy.type") == "OnDelete":
        why = "under OnDelete nothing replaces it"
    held_by, detail = f"revision {_revision(workload, pod)}", f"{pod.ref} is outdated, and {why}"
    return _blocking(ailment, Cause.OUTDATED_POD, held_by, detail, f"{pod.name} is back")


def _blocking(ailment: Finding, cause: Cause, held_by: str, detail: str, goal: str) -> Finding:
    subject = "" if ailment.held_by in ailment.detail else f"{ailment.held_by}: "
    evidence = [subject + ailment.detail, *ailment.evidence]
    return Finding(
        ailment.ref,
        cause,
        State.BLOCKED,
        held_by,
        detail,
        evidence=evidence,
        goal=goal,
        permanent=ailment.permanent,
        restarts=ailment.restarts,
        log=ailment.log,
    )


def _comes_back(workload: Object, pod: Object) -> str:
    return f"it comes back on revision {_wanted(workload, pod)}"


async def as_target(context: CheckContext, pod: Object, ailment: Finding) -> Finding | None:
    """A guided command never deletes its target, so it names the command that does."""
    if pod.controller.get("kind") not in (STATEFUL_SET.name, DAEMON_SET.name):
        return None
    workload = await owner(context.view, pod, pod.controller)
    if not workload:
        return None
    unwell = (await unwell_pods(context.view, pod.namespace)).of(workload.uid)
    (finding,) = await with_fix(context, workload, unwell, [ailment])
    if finding is ailment or not finding.steps:
        return None
    advice = [
        Advice("to delete the pod, see this plan", context.commands.unstick(*workload.ref.words))
    ]
    return replace(finding, state=State.BLOCKED, steps=[], advice=advice)


def came_back(context: CheckContext, stateful_set: Object, unwell: list[Object]) -> str:
    """What to say of a pod that we deleted, once a new one has its name and the right revision."""
    deleted = {step.ref.name: step.ref.uid for step in context.earlier.of(Action.DELETE)}
    for pod in unwell:
        wanted = _wanted(stateful_set, pod)
        if deleted.get(pod.name, pod.uid) != pod.uid and pod.labels.get(_REVISION) == wanted:
            return f"{pod.ref} is back on revision {wanted}"
    return ""


def _revision(workload: Object, pod: Object) -> str:
    return pod.labels.get(_GENERATION if workload.kind == DAEMON_SET else _REVISION, "")


def _wanted(workload: Object, pod: Object) -> str:
    """The revision from which the controller would create this pod again."""
    if workload.kind == DAEMON_SET:
        return workload.annotations.get(_WANTED_GENERATION, "")
    strategy = workload.get("spec.updateStrategy", {})
    kept = 0 if strategy.get("type") == "OnDelete" else workload.get("status.currentReplicas", 0)
    if rolling := strategy.get("rollingUpdate"):
        kept = rolling.get("partition", 0)
    which = "current" if _index(workload, pod) < kept else "update"
    return str(workload.get(f"status.{which}Revision", ""))


def _ordinal(pod: Object) -> int:
    suffix = pod.name.rpartition("-")[2]
    return int(suffix) if suffix.isdecimal() else 0


def _index(stateful_set: Object, pod: Object) -> int:
    return _ordinal(pod) - int(stateful_set.get("spec.ordinals.start", 0))


def _keeps_bad_image(workload: Object, pod: Object) -> bool:
    """As after `rollout restart`, which makes a new revision and cures nothing."""
    template, spec = workload.get("spec.template.spec", {}), pod.get("spec", {})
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
