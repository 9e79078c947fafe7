"""A pod that is not Ready: what holds its claims, or else what ails the pod itself."""

from __future__ import annotations

from dataclasses import replace
from urllib.parse import urlencode

from kubectl_unstick.checks import makers
from kubectl_unstick.checks.workloads import (
    chain,
    containers,
    revisions,
    sandbox,
    scheduling,
    templates,
)
from kubectl_unstick.checks.workloads.containers import Trouble
from kubectl_unstick.cluster.view import only_for_detail
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.events import events_of
from kubectl_unstick.kube.nodes import Health, node_named
from kubectl_unstick.kube.pods import (
    awaits_volumes,
    is_ready,
    keeps_crashing,
    scheduler_says,
    unwell_since,
    was_cut_off,
)
from kubectl_unstick.kube.storage import claim_names
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, Unread, healthy
from kubectl_unstick.model.kinds import CLAIM
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.options import Purpose
from kubectl_unstick.model.text import Advice, Aside, excerpt
from kubectl_unstick.model.times import parse_time
from kubectl_unstick.model.waits import WaitFor

_LOG_LINES = 5
_DEFAULT = "default-scheduler"
_GATE = "look at the controller that sets that condition"


async def explain(context: CheckContext, pod: Object) -> list[Finding]:
    if pod.phase == "Succeeded" or (is_ready(pod) and not keeps_crashing(pod, context.view.now)):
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
        cure = "create the claim, or correct its name in {template}"
        advice = await templates.advice(context, pod, cure)
    since = max(pod.created_at, (claim and claim.deleted_at) or 0)
    # A controller may be about to create it.
    finding = Finding(
        ref, cause, State.BLOCKED, str(ref), detail, since, scheduler_says(pod), advice
    )
    if claim is None:
        finding = replace(finding, children=await makers.behind(context, ref))
    return [finding.unless(context.wait_for(WaitFor.CONTROLLER, since))]


async def _ailment(context: CheckContext, pod: Object) -> Finding:
    said, since = await chain.what_it_says(context, pod), unwell_since(pod)
    finding = Finding(pod.ref, Cause.UNEXPLAINED, State.BLOCKED, "", "", since, said)
    if pod.get("spec.nodeName") and pod.phase != "Failed":
        # A node that is down explains an unready pod, but makes it no more and no less stuck.
        with only_for_detail():
            node = await node_named(context.view, pod.get("spec.nodeName"))
        if node.down or node.health is Health.MISSING:
            # Waiting is no advice: a StatefulSet's pod stays Terminating, and is not replaced.
            free = context.commands.unstick("node", node.ref.name)
            advice: list[str] = [Advice("bring the node back, or free its pods", free)]
            if node.health is Health.MISSING:
                cure = "Kubernetes deletes such a pod; correct nodeName if {template} sets it"
                advice = await templates.advice(context, pod, cure)
            finding = replace(finding, cause=Cause.NODE_NOT_READY, held_by=str(node.ref))
            return replace(finding, detail=str(node), gist=str(node), advice=advice)
    if quoted := scheduler_says(pod):
        trouble = Trouble("the scheduler", "no node fits it", "")
        trouble = (
            await scheduling.trouble(context.view, pod) if chain.in_detail(context) else trouble
        )
        finding = await _told(context, pod, finding, trouble._replace(evidence=quoted))
        wait = context.wait_for(WaitFor.CONTROLLER, since)
        return replace(finding, cause=Cause.UNSCHEDULABLE).unless(wait)
    troubles = await _troubles(context, pod)
    # Where the pod has a reason of its own, such as Evicted, its containers were only stopped.
    if pod.phase == "Failed" and (pod.get("status.reason") or not troubles):
        words = (pod.get("status.reason"), pod.get("status.message"))
        why = "its node has restarted" if _was_cut_off(pod) else "no reason is given"
        detail = f"it has failed: {excerpt(': '.join(filter(None, words)) or why)}"
        return replace(finding, cause=Cause.FAILED, detail=detail, permanent=not pod.controller)
    if not troubles:
        return _starting(context, pod, finding) or _unexplained(context, pod, finding)
    first, *others = troubles
    evidence = [*first.evidence, *(each.what + each.so_far for each in others)]
    finding = await _told(context, pod, finding, first._replace(evidence=evidence))
    if first.lacks:
        lacks = first.lacks._replace(namespace=pod.namespace)
        return replace(finding, children=await makers.behind(context, lacks, first.key))
    if first.under_way:
        return chain.starting(finding)
    return (first.may_pass and _starting(context, pod, finding)) or finding


def _starting(context: CheckContext, pod: Object, finding: Finding) -> Finding | None:
    """None once it has had its time."""
    wait = context.wait_for(WaitFor.START, finding.since)
    if not (wait or containers.is_warming_up(pod)):
        return None
    if (
        any(each.state("terminated") and not each.is_init for each in containers.of(pod))
        and finding.detail
    ):
        # Part of its work is done, so it is past its start.
        return finding.unless(wait)
    finding = chain.starting(replace(finding, detail=finding.detail or _state(pod), wait=wait))
    if not _was_cut_off(pod):
        return finding
    node = pod.get("spec.nodeName")
    again = f"it did not crash: it is starting again after node {node} restarted"
    return replace(finding, detail=again, gist=again, advice=[], log=())


def _unexplained(context: CheckContext, pod: Object, finding: Finding) -> Finding:
    advice = [Advice("look further", context.commands.kubectl("describe", *pod.ref.words))]
    detail = f"it is {_state(pod)} and not Ready, and we do not know why"
    return replace(finding, detail=detail, gist=detail, advice=advice)


def _state(pod: Object) -> str:
    return pod.phase if pod.get("spec.nodeName") else f"{pod.phase} with no node"


def _was_cut_off(pod: Object) -> bool:
    """This time, and not by some restart long before it became unwell."""
    ends = (each.end for each in containers.of(pod) if was_cut_off(each.end))
    since = unwell_since(pod) - WaitFor.START.seconds
    return any((parse_time(end.get("finishedAt")) or since) >= since for end in ends)


async def _troubles(context: CheckContext, pod: Object) -> list[Trouble]:
    view, in_detail = context.view, chain.in_detail(context)
    with only_for_detail():
        events = await events_of(view, pod) if in_detail else []
    if found := containers.troubles(pod, events, view.now):
        return [await sandbox.with_login(view, pod, it) if in_detail else it for it in found]
    if in_detail and awaits_volumes(pod) and (lacks := await sandbox.trouble(view, pod, events)):
        return [lacks]
    if not pod.get("spec.nodeName") and pod.get("spec.schedulerName", _DEFAULT) != _DEFAULT:
        name = f"scheduler {pod.get('spec.schedulerName')}"
        cure = "start that scheduler, or correct schedulerName in {template}"
        return [Trouble(name, f"its {name} has not placed it", cure, may_pass=True)]
    gates = [each["conditionType"] for each in pod.get("spec.readinessGates", [])]
    closed = [
        Trouble(
            f"readiness gate {name}", f"readiness gate {name} is not True", _GATE, may_pass=True
        )
        for name in gates
        if pod.phase == "Running" and pod.condition(name).get("status") != "True"
    ]
    # A later Normal event shows that it has got past the warning.
    latest = [it for it in events if it.time == events[0].time > view.now - chain.STALE_AFTER]
    if closed or pod.phase != "Pending" or not (latest and all(it.warning for it in latest)):
        return closed
    return [Trouble("", latest[0].text, "correct that in {template}", may_pass=True)]


async def _told(context: CheckContext, pod: Object, finding: Finding, trouble: Trouble) -> Finding:
    advice, log = await templates.advice(context, pod, trouble.cure), list(trouble.output)
    if it := trouble.logged:
        # The run that tells is the one that ended. While a new one runs, that is the previous.
        previous = bool(trouble.restarts and it.state("running"))
        words = ["logs", *pod.ref.words, "-c", it.name, *["--previous"] * previous]
        advice.append(Advice("read its log", context.commands.kubectl(*words)))
        log[:0] = await _log(context, pod, it.name, previous)
    shown = [excerpt(line, 200) for line in dict.fromkeys(log) if line.strip()][-_LOG_LINES:]
    return replace(
        finding,
        cause=Cause.POD_STALLED if trouble.may_pass else Cause.CONTAINER_FAILING,
        held_by=trouble.held_by,
        detail=trouble.what + trouble.so_far,
        gist=trouble.what,
        since=trouble.since or finding.since,
        # Once the cause is known, the pod's conditions and events only repeat it.
        evidence=[*trouble.evidence, *map(Aside, finding.evidence)],
        advice=advice,
        permanent=trouble.permanent or (pod.phase == "Failed" and not pod.controller),
        restarts=trouble.restarts,
        log=shown if context.intent.logs else (),
    )


async def _log(context: CheckContext, pod: Object, container: str, previous: bool) -> list[str]:
    """Of one pod for each controller, since its pods are told as one."""
    if not (context.intent.logs and chain.in_detail(context)) or context.purpose is Purpose.SURVEY:
        return []

    async def read() -> tuple[str, str]:
        query = {"container": container, "tailLines": _LOG_LINES, "previous": str(previous).lower()}
        return pod.uid, await context.view.log(pod.ref, urlencode(query))

    uid, text = await context.view.once(
        ("log", pod.controller.get("uid", pod.uid), container), read
    )
    # The kubelet answers so, with code 200, once it has removed the container.
    gone = text.startswith("unable to retrieve container logs")
    return text.splitlines() if uid == pod.uid and not gone else []
