"""A pod that is not Ready: what holds its claims, or else what ails the pod itself."""

from __future__ import annotations

import re
from dataclasses import replace

from kubectl_unstick.checks.workloads import chain, containers, revisions
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.nodes import Health, node_named
from kubectl_unstick.kube.pods import awaits_volumes, is_ready, scheduler_says, unwell_since
from kubectl_unstick.kube.storage import claim_names
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, Unread, healthy
from kubectl_unstick.model.kinds import CLAIM
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.text import Advice, excerpt
from kubectl_unstick.model.waits import WaitFor

_BY_SCHEDULER = re.compile("condition PodScheduled=|event FailedScheduling:")


async def explain(context: CheckContext, pod: Object) -> list[Finding]:
    if pod.phase == "Succeeded" or is_ready(pod):
        state = "it has succeeded" if pod.phase == "Succeeded" else "it is Ready"
        return [healthy(pod, state)]
    names = sorted(claim_names(pod)) if awaits_volumes(pod) else []
    held = [each for name in names for each in await _claim(context, pod, name)]
    if held:
        return [chain.link(context, pod, "it waits for its disk", held)]
    finding = await _ailment(context, pod)
    if not context.is_target:
        return [finding]
    if finding.cause is Cause.STARTING and context.earlier:
        return [chain.freed(context, pod, "free to start")]
    # `scan` finds the StatefulSet, for which it has a command.
    outdated = chain.in_detail(context) and await revisions.as_target(context, pod, finding)
    return [outdated or replace(finding, goal="Ready")]


async def _claim(context: CheckContext, pod: Object, name: str) -> list[Finding]:
    ref = Ref(CLAIM, pod.namespace, name)
    claim = await context.view.get(ref)
    if claim and not claim.deleting:
        return await context.follow(claim)
    if isinstance(claim, Unread):
        return []
    if claim:
        # Finishing the deletion would give the pod no disk, so that is for the user to ask for.
        cause, detail = Cause.CLAIM_DELETING, "it is Terminating, so no new pod can use it"
        advice: list[str] = [
            Advice("to keep it", context.commands.unstick(*ref.words, "--rescue")),
            Advice("to finish its deletion", context.commands.unstick(*ref.words)),
        ]
    else:
        cause, detail = Cause.CLAIM_MISSING, "it does not exist"
        advice = ["create the claim, or correct its name in the pod's template"]
    since = max(pod.created_at, (claim and claim.deleted_at) or 0)
    # A controller may be about to create it.
    finding = Finding(
        ref, cause, State.BLOCKED, str(ref), detail, since, scheduler_says(pod), advice
    )
    return [finding.unless(context.wait_for(WaitFor.CONTROLLER, since))]


async def _ailment(context: CheckContext, pod: Object) -> Finding:
    said, since = await chain.what_it_says(context, pod), unwell_since(pod)
    finding = Finding(pod.ref, Cause.UNEXPLAINED, State.BLOCKED, "", "", since, said)
    if pod.get("spec.nodeName") and pod.phase != "Failed":
        node = await node_named(context.view, pod.get("spec.nodeName"))
        if node.down or node.health is Health.MISSING:
            # Waiting is no advice: a StatefulSet's pod stays Terminating, and is not replaced.
            free = context.commands.unstick("node", node.ref.name)
            advice: list[str] = [Advice("bring the node back, or free its pods", free)]
            finding = replace(finding, cause=Cause.NODE_NOT_READY, held_by=str(node.ref))
            return replace(finding, detail=str(node), advice=advice)
    if failures := containers.failures(pod):
        return _failing(context, finding, failures)
    if pod.phase == "Failed":
        why = excerpt(pod.get("status.message") or pod.get("status.reason", "no reason is given"))
        return replace(finding, cause=Cause.FAILED, detail=f"it has failed: {why}")
    if quoted := scheduler_says(pod):
        gates = ", ".join(gate["name"] for gate in pod.get("spec.schedulingGates", []))
        return replace(
            finding,
            cause=Cause.UNSCHEDULABLE,
            held_by=f"scheduling gate {gates}" if gates else "the scheduler",
            detail="it may not be scheduled yet" if gates else "no node fits it",
            evidence=[*quoted, *(line for line in said if not _BY_SCHEDULER.match(line))],
        ).unless(context.wait_for(WaitFor.CONTROLLER, since))
    state = pod.phase if pod.get("spec.nodeName") else f"{pod.phase} with no node"
    wait = context.wait_for(WaitFor.START, since)
    if wait or containers.is_warming_up(pod):
        detail = f"it is starting: {state}"
        return replace(finding, cause=Cause.STARTING, state=State.WAITING, detail=detail, wait=wait)
    advice = [Advice("look further", context.commands.kubectl("describe", *pod.ref.words))]
    detail = f"it is {state} and not Ready, and we do not know why"
    return replace(finding, detail=detail, advice=advice)


def _failing(context: CheckContext, pod: Finding, failures: list[containers.Failure]) -> Finding:
    first = failures[0]
    logs = context.commands.kubectl("logs", *pod.ref.words, "-c", first.container)
    advice = (
        "correct the image, or its pull secret"
        if first.is_of_image
        else Advice("read its log", logs)
    )
    return replace(
        pod,
        cause=Cause.CONTAINER_FAILING,
        held_by=f"container {first.container}",
        detail=first.reason,
        evidence=[*(line for each in failures for line in each.evidence), *pod.evidence],
        advice=[advice],
    )
