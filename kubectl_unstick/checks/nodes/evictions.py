"""What would refuse or hold the evictions of a node's pods. The node need not be cordoned.

The yardstick is `kubectl drain --ignore-daemonsets --delete-emptydir-data`, with any flags
that `what-if` was given.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace

from kubectl_unstick.checks import finalizers
from kubectl_unstick.checks.nodes import disruption, lone_replica
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import only_for_detail
from kubectl_unstick.context import CheckContext, Mode
from kubectl_unstick.kube import budgets
from kubectl_unstick.kube.nodes import (
    drained_since,
    is_drained_by_autoscaler,
    is_drained_by_karpenter,
    pods_on,
    slow_to_stop,
)
from kubectl_unstick.kube.owners import foreign_finalizers
from kubectl_unstick.kube.pods import is_finished
from kubectl_unstick.kube.webhooks import called_for
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import CannotTellError
from kubectl_unstick.model.findings import Finding, State, Unread, walk
from kubectl_unstick.model.kinds import DAEMON_SET, JOB
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Step, step_on
from kubectl_unstick.model.text import Advice
from kubectl_unstick.model.times import format_duration, parse_duration, parse_time
from kubectl_unstick.model.writes import Delete, Evict
from kubectl_unstick.safety.admission import exemptions, probes
from kubectl_unstick.safety.admission.probes import Reason, Refusal

_DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
_MIRROR = "kubernetes.io/config.mirror"
_JOB_TRACKING = "batch.kubernetes.io/job-tracking"
# A pod with more of its grace period left than this holds the drain.
_SHORT_GRACE = 2 * 60


@dataclass
class Outlook:
    """The drain ends if there is no blocker and no doubt."""

    # All that the drain evicts, or waits for.
    pods: list[Object]
    blockers: list[Finding] = field(default_factory=list)
    # What its end depends on, and that we cannot foresee.
    doubts: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    # The server did not say whether it would take some eviction.
    is_unproven: bool = False


async def outlook(context: CheckContext, node: Object) -> Outlook:
    """It sends dry runs, unless the context may only read."""
    flags = context.intent.pasted
    here = await pods_on(context.view, node.name, flags.pod_selector)
    if isinstance(here, Unread):
        raise CannotTellError(f"cannot tell what holds {node.ref}: its pods are unread")
    found = Outlook([pod for pod in here if not (stays(pod) or _is_skipped(context, pod))])
    found.blockers, moving = await lone_replica.carry_on(context, node, found.pods)
    # An autoscaler deletes a finished pod with the node, and gives up on one that does not stop.
    by_kubectl = not is_drained_by_autoscaler(node)
    asked = [pod for pod in found.pods if by_kubectl or not (pod.deleting or is_finished(pod))]
    write, what = (Delete(), "deletion") if flags.disable_eviction else (Evict(), "eviction")
    refusals = await side_by_side(_ask(context, pod, write, found) for pod in asked)
    refused = dict(zip(asked, refusals))
    budgeted: dict[Object, list[Object]] = defaultdict(list)
    leaving = []
    for pod in found.pods:
        selecting = [] if flags.disable_eviction else await budgets.budgets_of(context.view, pod)
        refusal = refused.get(pod)
        if pod.deleting and not 0 < (pod.deleted_at or 0) - context.view.now <= _SHORT_GRACE:
            found.blockers += [] if node.deleting else await context.follow_deletion(pod)
        elif left := _protected_for(context, node, pod, found):
            found.blockers.append(_protected(context, node, pod, left))
        elif refusal and refusal.reason in probes.BY_ADMISSION:
            found.blockers.append(await _refused(context, node, pod, refusal, what))
        elif len(selecting) > 1:
            found.blockers.append(disruption.selected_twice(node, pod, selecting))
        else:
            if selecting and pod not in moving:
                budgeted[selecting[0]].append(pod)
            if refusal and all(budgets.lets_go(each, pod) for each in selecting):
                found.doubts.append(f"the {what} of {pod.ref} is not proven: {refusal.said}")
                found.is_unproven = True
            leaving.append(pod)
    for budget, pods in budgeted.items():
        if held := [pod for pod in pods if not budgets.lets_go(budget, pod)]:
            found.blockers.append(await disruption.explain(context, node, budget, held))
        elif doubt := disruption.doubt(budget, pods):
            found.doubts.append(doubt)
    # `scan` tells of what is stuck now, and a node may be cordoned with no drain in mind.
    named: list[Finding] = []
    if context.mode is not Mode.READ and not node.deleting:
        later = await side_by_side(_once_evicted(context, node, pod, found) for pod in leaving)
        named += [each for findings in later for each in findings]
        named += await _refused_by_kubectl(context, here) if by_kubectl else []
    found.blockers = _in_proportion(context, found.blockers, named)
    found.doubts, found.remarks = sorted(set(found.doubts)), sorted(set(found.remarks))
    return found


def stays(pod: Object) -> bool:
    return _MIRROR in pod.annotations or (is_daemon(pod) and not is_finished(pod))


def _is_skipped(context: CheckContext, pod: Object) -> bool:
    """A Terminating pod that kubectl would remove at once, or stop waiting for."""
    flags, left = context.intent.pasted, (pod.deleted_at or 0) - context.view.now
    gives_up = flags.skip_wait_for_delete_timeout > 0 and left <= _SHORT_GRACE
    return pod.deleting and (gives_up or (flags.grace_period == 0 and not pod.finalizers))


def is_daemon(pod: Object) -> bool:
    """kubectl evicts the pod of another group's DaemonSet, such as OpenKruise's."""
    owner = pod.controller.get("apiVersion"), pod.controller.get("kind")
    return owner == (DAEMON_SET.api_version, DAEMON_SET.name)


def _in_proportion(
    context: CheckContext, blockers: list[Finding], named: list[Finding]
) -> list[Finding]:
    """What we can only name must neither veto a fix, nor hide another cause."""
    others = [each for each in blockers if not each.grace_ends]
    if any(each.steps for _, each in walk(blockers)) or (others and context.earlier.applied):
        named = [replace(each, state=State.WAITING) for each in named]
    if others or named:
        # Or the whole node would be too young to count as stuck.
        blockers = [replace(each, wait=None) if each.grace_ends else each for each in blockers]
    # One dead webhook refuses many pods.
    return list({(it.ref, it.cause, it.held_by): it for it in (*blockers, *named)}.values())


# What the server says


async def _ask(
    context: CheckContext, pod: Object, write: Evict | Delete, found: Outlook
) -> Refusal | None:
    """None if it would go through, or if we may not ask and nothing is in sight to refuse it."""
    step = step_on(pod, Action.EVICT if isinstance(write, Evict) else Action.DELETE, "", write)
    if context.mode is not Mode.READ and isinstance(write, Delete):
        with only_for_detail():
            if not await _is_watched(context, step):
                return None
    refusal = await probes.verdict(context, step)
    if refusal and refusal.reason is Reason.FORBIDDEN and not await _is_watched(context, step):
        found.remarks.append("we may not try evictions, but no webhook or policy looks at them")
        return None
    return refusal


async def _is_watched(context: CheckContext, step: Step) -> bool:
    return bool(await called_for(context.view, step)) or await probes.has_policy(context, step)


async def _refused(
    context: CheckContext, node: Object, pod: Object, refusal: Refusal, what: str
) -> Finding:
    """An exemption ends with our run, and the drain comes after that. So we offer none."""
    since, said = drained_since(node), [refusal.said] if refusal.said else []
    if refusal.reason is Reason.DEAD_WEBHOOK and refusal.hooks:
        hook = refusal.hooks[0]
        dead = exemptions.dead_webhook(hook, await hook.backend.trouble(context.view))
        evidence = [f"it blocks the {what} of pods such as {pod.ref.described}", *said]
        return replace(dead, state=State.BLOCKED, since=since, evidence=evidence)
    by = f"webhook {refusal.hooks[0].name}" if refusal.hooks else "a webhook"
    by = "an admission policy" if refusal.reason is Reason.POLICY else by
    advice = ["do what it says, or ask its owner. Some operators then move the pod themselves"]
    detail = f"its {what} is refused: {refusal.said}"
    return Finding(pod.ref, refusal.reason.value, State.BLOCKED, by, detail, since, (), advice)


async def _once_evicted(
    context: CheckContext, node: Object, pod: Object, found: Outlook
) -> list[Finding]:
    """The drain also waits until the pod has gone."""
    found.doubts += filter(None, [slow_to_stop(pod, context.intent.pasted.grace_period)])
    if context.intent.pasted.skip_wait_for_delete_timeout > 0:
        return []
    findings = []
    refusal = None if is_finished(pod) else await _ask(context, pod, Delete(grace=0), found)
    for_everybody = refusal and not any(hook.conditions for hook in refusal.hooks)
    if refusal and refusal.reason is Reason.DEAD_WEBHOOK and for_everybody:
        findings.append(await _refused(context, node, pod, refusal, "final delete"))
    elif refusal:
        # We ask as the user, and the kubelet may get another answer.
        found.doubts.append(f"the kubelet may not be able to delete {pod.ref}: {refusal.said}")
    own = _JOB_TRACKING if pod.controller.get("kind") == JOB.name else ""
    names = [name for name in foreign_finalizers(pod) if name != own]
    for held in await finalizers.explain(context, pod, names) if names else ():
        if held.cause in (Cause.CONTROLLER_GONE, Cause.CONTROLLER_STOPPED):
            advice = ["start the drain, and run this again when the pod is Terminating"]
            detail = f"it will hold the pod after its eviction: {held.detail}"
            held = replace(held, state=State.BLOCKED, detail=detail, advice=advice, wait=None)
            findings.append(replace(held, steps=(), expects=(), children=()))
        else:
            found.doubts.append(f"{pod.ref} goes only when {held.held_by} is removed")
    return findings


# What the program that drains says


async def _refused_by_kubectl(context: CheckContext, pods: list[Object]) -> list[Finding]:
    findings = []
    for pod in pods:
        if is_finished(pod) or _MIRROR in pod.annotations or context.walk.has_told(pod):
            continue
        if context.intent.pasted.skip_wait_for_delete_timeout > 0 and _is_skipped(context, pod):
            continue
        if not pod.controller:
            why = "it has no controller"
        elif not is_daemon(pod):
            continue
        elif await context.view.get(Ref(DAEMON_SET, pod.namespace, pod.controller["name"])) is None:
            why = "its DaemonSet does not exist"
        else:
            continue
        detail = f"{why}, so kubectl drain refuses to start"
        advice = ["nothing would create it again. If it may go for good, drain with --force"]
        findings.append(Finding(pod.ref, Cause.BARE_POD, State.BLOCKED, "", detail, advice=advice))
    return findings


def _protected_for(context: CheckContext, node: Object, pod: Object, found: Outlook) -> float:
    """From Karpenter. The annotation is "true", or a duration from the pod's start."""
    value, now = pod.annotations.get(_DO_NOT_DISRUPT, ""), context.view.now
    started = parse_time(pod.get("status.startTime")) or now
    left = float("inf") if value == "true" else started + (parse_duration(value) or -started) - now
    if left <= 0 or pod.deleting or is_finished(pod):
        return 0
    if is_drained_by_karpenter(node):
        return left
    found.remarks.append(f"Karpenter would wait for {pod.ref} ({_DO_NOT_DISRUPT})")
    return 0


def _protected(context: CheckContext, node: Object, pod: Object, left: float) -> Finding:
    lift = context.commands.kubectl("annotate", *pod.ref.words, f"{_DO_NOT_DISRUPT}-")
    until = "until it ends" if left == float("inf") else f"for another {format_duration(left)}"
    return Finding(
        pod.ref,
        Cause.DO_NOT_DISRUPT,
        State.BLOCKED,
        f"annotation {_DO_NOT_DISRUPT}",
        f"Karpenter leaves the pod alone {until}",
        drained_since(node),
        advice=[Advice("if its owner agrees that it may be stopped", lift)],
    )
