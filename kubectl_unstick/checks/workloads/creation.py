"""A controller whose pods the API server refuses: by a quota, a webhook or a policy."""

from __future__ import annotations

import re
from dataclasses import replace

from kubectl_unstick.checks.workloads import backends
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.events import events_of
from kubectl_unstick.kube.workloads import replicas
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import QUOTA, REPLICA_SET
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.text import excerpt
from kubectl_unstick.model.times import parse_time
from kubectl_unstick.safety.waking import wake_command

_QUOTA = re.compile(r"(exceeded|failed) quota: ([a-z0-9.-]+)")
_FAILED_CALL = re.compile(r'failed calling webhook "([^"]+)"')
_DENIED = re.compile(r'admission webhook "([^"]+)" denied')
_POLICY = re.compile(r"""AdmissionPolicy '([^']+)'|violates (PodSecurity "[^"]+")""")


async def explain(context: CheckContext, workload: Object, creator: Object) -> list[Finding]:
    """`creator` is the workload itself, or a ReplicaSet of a Deployment."""
    said, since = await _last_refusal(context, creator)
    if not said:
        return []
    # A rollout that moves on despite the refusals has not been waiting all that time.
    progress = workload.condition("Progressing")
    moved = parse_time(progress.get("lastUpdateTime")) if progress.get("status") == "True" else None
    retry = wake_command(context, creator.ref)
    refusal = Finding(
        creator.ref,
        Cause.WRITE_REFUSED,
        State.BLOCKED,
        "the server",
        "it refuses to create the pods",
        max(since, moved or 0),
        [excerpt(said)],
        [f"once that is mended, the controller tries again within 17 minutes, or at once: {retry}"],
    )
    if quota := _QUOTA.search(said):
        return [await _quota(context, refusal, Ref(QUOTA, creator.namespace, quota[2]), quota[1])]
    if failed := _FAILED_CALL.search(said):
        return [await backends.explain(context, creator, refusal, failed[1], said)]
    if denied := _DENIED.search(said):
        return [replace(refusal, cause=Cause.LIVE_WEBHOOK, held_by=f"webhook {denied[1]}")]
    if policy := _POLICY.search(said):
        held_by = policy[2] or f"policy {policy[1]}"
        return [replace(refusal, cause=Cause.ADMISSION_POLICY, held_by=held_by)]
    return [refusal]


async def _last_refusal(context: CheckContext, creator: Object) -> tuple[str, float]:
    """The server's words, and since when. Only a ReplicaSet keeps them in its status."""
    counts = replicas(creator)
    if counts.existing >= counts.wanted:
        return "", 0
    if creator.kind == REPLICA_SET:
        failure = creator.condition("ReplicaFailure")
        said = failure.get("message", "") if failure.get("reason") == "FailedCreate" else ""
        return said, parse_time(failure.get("lastTransitionTime")) or creator.created_at
    events = await events_of(context.view, creator)
    created = next((each.time for each in events if each.reason == "SuccessfulCreate"), 0)
    # Times are whole seconds. With pods still missing, a tie goes to the refusal.
    refusals = [each for each in events if each.reason == "FailedCreate" and each.time >= created]
    if not refusals or "already exists" in refusals[0].text:
        return "", 0
    return refusals[0].text, max(created, creator.created_at)


async def _quota(context: CheckContext, refusal: Finding, ref: Ref, how: str) -> Finding:
    quota = await context.view.try_get(ref)
    used = quota.get("status.used", {}) if quota else {}
    limits = quota.get("spec.hard", {}) if quota else {}
    now = ", ".join(f"{name} {used.get(name, 0)} of {hard}" for name, hard in limits.items())
    if quota is None and not context.view.was_unread(ref):
        detail, advice = "it refused the pods, and has been deleted since", []
    elif how == "exceeded":
        detail = "the pods would exceed it"
        advice = [f"free some of it, or raise it: {context.commands.kubectl('edit', *ref.words)}"]
    else:
        detail = "the pods do not set all that it counts"
        advice = ["set those requests and limits in the pod's template"]
    return replace(
        refusal,
        cause=Cause.QUOTA,
        held_by=ref.described,
        detail=detail,
        evidence=[*refusal.evidence, *([excerpt(f"in use now: {now}")] if now else [])],
        advice=[*advice, *refusal.advice],
    )
