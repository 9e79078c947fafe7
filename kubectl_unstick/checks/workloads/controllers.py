"""A Deployment, ReplicaSet, StatefulSet, DaemonSet or Job that lacks Ready pods."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from kubectl_unstick.checks.workloads import chain, creation, revisions, templates
from kubectl_unstick.cluster.view import only_for_detail
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.events import conditions, events_of
from kubectl_unstick.kube.nodes import node_named
from kubectl_unstick.kube.pods import awaits_volumes, unwell_pods
from kubectl_unstick.kube.storage import claim_names
from kubectl_unstick.kube.workloads import is_healthy, is_observed, job_state, replicas
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, has_real_cause, healthy
from kubectl_unstick.model.kinds import DAEMON_SET, DEPLOYMENT, JOB, POD, REPLICA_SET, STATEFUL_SET
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.text import Advice
from kubectl_unstick.model.times import parse_time
from kubectl_unstick.model.waits import WaitFor
from kubectl_unstick.safety import extra_replica

_FAILED_PODS_SHOWN = 3
_KUEUE = "kueue.x-k8s.io"
_QUEUE = f"{_KUEUE}/queue-name"
_NO_NODE = "no node fits its nodeSelector, affinity and tolerations"
_LIMITS = {"BackoffLimitExceeded": "backoffLimit", "DeadlineExceeded": "activeDeadlineSeconds"}


async def explain(context: CheckContext, workload: Object) -> list[Finding]:
    if workload.kind == JOB and job_state(workload):
        return [await _ended_job(context, workload)]
    # Our own replica is taken back first. It may be all that is not Ready.
    if context.is_target and extra_replica.LABEL in workload.labels:
        return []
    counts = replicas(workload)
    if is_healthy(workload) and not await _may_flap(context, workload):
        unplaced = workload.kind == DAEMON_SET and not counts.wanted
        return [healthy(workload, f"{counts}{f': {_NO_NODE}' * unplaced}")]
    context.view.read_ahead(unwell_pods, workload.namespace)
    if chain.in_detail(context):
        context.view.read_ahead(events_of, workload)
    creators, uids = [workload], [workload.uid]
    if workload.kind == DEPLOYMENT:
        owned = await _replica_sets(context, workload)
        creators, uids = list(filter(None, owned.values())), list(owned)
        context.view.remember(creators)
    index = await unwell_pods(context.view, workload.namespace)
    pods = [pod for uid in uids for pod in index.of(uid)]
    flapping = [pod for uid in uids for pod in index.flapping.get(uid, [])]
    crashes = [each for pod in flapping for each in await context.follow(pod)]
    if is_healthy(workload):
        detail = f"{counts}, but only between crashes"
        return [
            chain.link(context, workload, detail, crashes)
            if crashes
            else healthy(workload, str(counts))
        ]
    found = [each for one in creators for each in await creation.explain(context, workload, one)]
    found += await revisions.with_fix(context, workload, pods, await _pods(context, workload, pods))
    found = await templates.with_undo(context, workload, pods + flapping, found + crashes)
    back = workload.kind == STATEFUL_SET and revisions.came_back(context, workload, pods)
    if back and all(each.cause in (Cause.STARTING, Cause.UNSCHEDULABLE) for each in found):
        return [chain.freed(context, workload, back)]
    if workload.get("spec.paused") and (counts.outdated or not found):
        resume = context.commands.kubectl("rollout", "resume", *workload.ref.words)
        found.append(_on_hold(workload, "its rollout is paused", resume))
    finding = chain.link(context, workload, str(counts), found) if found else None
    if finding and (finding.cause is Cause.SETTLED or has_real_cause(found)):
        return [finding]
    said = await chain.what_it_says(context, workload)
    return [replace(finding or await _no_pod_to_blame(context, workload), evidence=said)]


async def _may_flap(context: CheckContext, workload: Object) -> bool:
    """A controller's counts do not show a pod that is Ready between its crashes."""
    if not (chain.in_detail(context) and replicas(workload).ready):
        return False
    return bool((await unwell_pods(context.view, workload.namespace)).flapping)


async def _pods(context: CheckContext, workload: Object, pods: list[Object]) -> list[Finding]:
    progressing = _makes_progress(workload, pods)
    findings, waited_for = [], set()
    for pod in pods:
        if pod.deleting:
            findings += await _stopping(context, pod)
            continue
        # A claim is told once, so a second pod that waits for it would seem to have no reason.
        claims = frozenset(claim_names(pod)) if awaits_volumes(pod) else None
        if claims and claims in waited_for:
            continue
        waited_for.add(claims)
        for finding in await context.follow(pod):
            if progressing and finding.cause is Cause.UNEXPLAINED:
                detail = "it is starting, and the rollout is making progress"
                finding = replace(finding, cause=Cause.STARTING, state=State.WAITING, detail=detail)
            elif progressing and finding.cause is Cause.POD_STALLED:
                finding = chain.starting(finding)
            findings.append(finding)
    return findings


async def _stopping(context: CheckContext, pod: Object) -> list[Finding]:
    held = [] if context.is_young(pod.deleted_at) else await context.follow_deletion(pod)
    finding = Finding(pod.ref, Cause.NOT_READY, State.WAITING, "", "it is stopping")
    if held or not chain.in_detail(context):
        return held or [finding]
    # It is too young for a fix, but we can already say that it will not go soon.
    is_slow = (pod.deleted_at or 0) > context.view.now + WaitFor.START.seconds
    with only_for_detail():
        node = pod.get("spec.nodeName")
        if node and (is_slow or (await node_named(context.view, node)).may_be_off):
            # Another check may still tell of this pod in full, as the holder of a disk.
            held = await replace(context, walk=context.walk.afresh()).follow_deletion(pod)
    told = (replace(finding, held_by=it.held_by, detail=it.detail, advice=it.advice) for it in held)
    return [next(told, finding)]


def _makes_progress(workload: Object, unwell: list[Object]) -> bool:
    """Some new pods are Ready, and the Deployment's own deadline has not passed."""
    rolling = workload.condition("Progressing").get("reason") == "ReplicaSetUpdated"
    unready = sum(not pod.deleting for pod in unwell)
    return bool(rolling and workload.get("status.updatedReplicas", 0) > unready)


async def _no_pod_to_blame(context: CheckContext, workload: Object) -> Finding:
    counts = replicas(workload)
    moves = (each.get("lastUpdateTime") for each in workload.conditions)
    times = map(parse_time, (*moves, *(writer.get("time") for writer in workload.writers)))
    since = max(filter(None, times), default=workload.created_at)
    finding = Finding(workload.ref, Cause.NOT_READY, State.WAITING, "", "", since, goal="Ready")
    if workload.kind == JOB and workload.get("status.failed"):
        detail = f"{counts}; it tries again after each failure"
        return replace(finding, detail=detail, children=await _failed_pods(context, workload))
    wait = context.wait_for(WaitFor.START, since)
    if wait or _makes_progress(workload, []):
        return replace(finding, wait=wait, detail=f"{counts}; its controller is at work")
    if (await unwell_pods(context.view, workload.namespace)).unread:
        why = "its pods could not be read"
    elif is_observed(workload):
        why = "we do not know why"
    else:
        why = "kube-controller-manager has not seen its latest change"
    return replace(finding, cause=Cause.UNEXPLAINED, state=State.BLOCKED, detail=f"{counts}; {why}")


async def _ended_job(context: CheckContext, job: Object) -> Finding:
    if job_state(job) == "Complete":
        return healthy(job, "it has completed")
    if job_state(job) == "Suspended":
        return await _suspended(context, job)
    failure = job.condition("Failed")
    field = _LIMITS.get(failure.get("reason", ""))
    limit = (
        f" ({field} is {job.get(f'spec.{field}')})" if job.get(f"spec.{field}") is not None else ""
    )
    return Finding(
        job.ref,
        Cause.FAILED,
        State.BLOCKED,
        "",
        f"it has failed, and starts no more pods: {failure.get('reason')}{limit}",
        permanent=True,
        advice=["mend the cause, then delete the Job and create it again"],
        evidence=await chain.what_it_says(context, job),
        children=await _failed_pods(context, job),
    )


async def _suspended(context: CheckContext, job: Object) -> Finding:
    """A queue or an operator creates its Jobs suspended, and resumes them in their turn."""
    resume = context.commands.kubectl("patch", *job.ref.words, "-p", '{"spec":{"suspend":false}}')
    finding = replace(_on_hold(job, "it is suspended", resume), permanent=False)
    if not (queue := job.labels.get(_QUEUE)):
        return finding
    # Kueue would suspend it again.
    workloads = context.commands.kubectl("describe", f"workloads.{_KUEUE}", "-n", job.namespace)
    kind = (await context.view.api_resources()).find(f"{_KUEUE}/v1beta1", "Workload")
    with only_for_detail():
        queued = await context.view.objects(kind, job.namespace) if kind else []
    own = (it for it in queued or [] if it.controller.get("uid") == job.uid)
    why = "".join(f": {line}" for each in own for line in conditions(each)[:1])
    return replace(
        finding,
        state=State.WAITING,
        detail=f"it is suspended until Kueue admits it from queue {queue}{why}",
        advice=[Advice("see what it waits for", workloads)],
    )


def _on_hold(workload: Object, detail: str, resume: str) -> Finding:
    advice = [Advice("to resume it", resume)]
    return Finding(
        workload.ref, Cause.ROLLOUT_PAUSED, State.BLOCKED, "", detail, advice=advice, permanent=True
    )


async def _failed_pods(context: CheckContext, job: Object) -> list[Finding]:
    view, scope = context.view, context.view.scope_for(job.namespace)

    async def index() -> dict[str | None, list[Object]]:
        by_owner = defaultdict(list)
        failed = await view.pick(POD, lambda it: it if it.phase == "Failed" else None, scope)
        for pod in failed or []:
            by_owner[pod.controller.get("uid")].append(pod)
        return by_owner

    pods = await view.once(("failed pods", scope), index) if chain.in_detail(context) else {}
    latest = sorted(pods.get(job.uid, []), key=lambda pod: -pod.created_at)[:_FAILED_PODS_SHOWN]
    return [each for pod in latest if not pod.deleting for each in await context.follow(pod)]


async def _replica_sets(context: CheckContext, deployment: Object) -> dict[str, Object | None]:
    """By uid. Only those that lack pods are kept whole."""
    view = context.view
    scope = view.scope_for(deployment.namespace)

    def pick(each: Object) -> tuple[str, str, Object | None]:
        return each.controller.get("uid", ""), each.uid, None if is_healthy(each) else each

    async def index() -> dict[str, dict[str, Object | None]]:
        by_owner: dict[str, dict[str, Object | None]] = defaultdict(dict)
        if scope and chain.in_detail(context):
            # The advice to go back needs this list too.
            picked = [pick(each) for each in await view.objects(REPLICA_SET, scope) or []]
        else:
            picked = await view.pick(REPLICA_SET, pick, scope) or []
        for owner, uid, replica_set in picked:
            by_owner[owner][uid] = replica_set
        return by_owner

    return (await view.once(("replica sets", scope), index)).get(deployment.uid, {})
