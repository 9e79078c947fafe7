"""A controller whose pods the API server refuses: by a quota, a webhook or a policy."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from fractions import Fraction

from kubectl_unstick.checks.workloads import chain, containers, templates
from kubectl_unstick.cluster.view import only_for_detail
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.binding import quantity
from kubectl_unstick.kube.events import events_of, rejections_of
from kubectl_unstick.kube.webhooks import Webhook, all_webhooks, called_for
from kubectl_unstick.kube.workloads import replicas
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import (
    DAEMON_SET,
    DEPLOYMENT,
    POD,
    QUOTA,
    REPLICA_SET,
    STATEFUL_SET,
)
from kubectl_unstick.model.objects import Object, Ref, selects
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.text import Advice, excerpt
from kubectl_unstick.model.times import parse_time
from kubectl_unstick.model.waits import WaitFor
from kubectl_unstick.model.writes import Create, Exempt
from kubectl_unstick.safety.admission import exemptions
from kubectl_unstick.safety.waking import wake, wake_command

_QUOTA = re.compile(r"(exceeded|failed) quota: ([a-z0-9.-]+)(.*)")
_LIMIT_RANGE = re.compile(r"(usage|ratio) per (Container|Pod) is")
_PREAMBLE = re.compile(r'^.*?[Pp]ods? "[^"]*" is (forbidden|invalid): |^Error creating: ')
_FAILED_CALL = re.compile(r'failed calling webhook "([^"]+)"')
_DENIED = re.compile(r'admission webhook "([^"]+)" denied')
_POLICY = re.compile(r"""AdmissionPolicy '([^']+)'|violates (PodSecurity "[^"]+")""")
_MOST_WAKES = 10
_MANY_REJECTIONS, _STILL_REJECTED = 3, 60


async def explain(context: CheckContext, workload: Object, creator: Object) -> list[Finding]:
    """`creator` is the workload itself, or a ReplicaSet of a Deployment."""
    said, since = await _last_refusal(context, creator)
    if not said:
        return await _rejected(context, workload, creator)
    # A rollout that moves on despite the refusals has not been waiting all that time.
    progress = workload.condition("Progressing")
    moved = parse_time(progress.get("lastUpdateTime")) if progress.get("status") == "True" else None
    # Without the pod's name, which is new at each try.
    why = excerpt(_PREAMBLE.sub("", said), 250)
    retry = wake_command(context, creator.ref)
    refusal = Finding(
        creator.ref,
        Cause.WRITE_REFUSED,
        State.BLOCKED,
        "the server",
        f"its pods are refused: {why}",
        max(since, moved or 0),
        [excerpt(said)],
        [
            Advice(
                "once that is mended, the controller tries again within 17 minutes, or at once",
                retry,
            )
        ],
    )
    if quota := _QUOTA.search(said):
        return [await _quota(context, workload, refusal, quota[2], quota[3])]
    if failed := _FAILED_CALL.search(said):
        return [await _dead_webhook(context, creator, refusal, failed[1], said)]
    cure = "correct that in {template}"
    if lacks := containers.missing_in(said):
        detail, cure = f"{lacks.what}, so no pod can be created", lacks.cure
        refusal = replace(refusal, held_by=lacks.held_by, detail=detail)
    elif denied := _DENIED.search(said):
        refusal = replace(refusal, cause=Cause.LIVE_WEBHOOK, held_by=f"webhook {denied[1]}")
    elif policy := _POLICY.search(said):
        held_by = policy[2] or f"policy {policy[1]}"
        refusal = replace(refusal, cause=Cause.ADMISSION_POLICY, held_by=held_by)
        if policy[2]:
            # Each broken rule is followed by a long explanation, which the evidence has.
            rules = re.sub(r" \(.*?(\)(?=, |$)|$)", "", said.partition(f"{held_by}: ")[2])
            detail = f"its pods violate {held_by}: {excerpt(rules)}"
            refusal = replace(refusal, detail=detail, permanent=True)
    elif _LIMIT_RANGE.search(said):
        detail = f"a LimitRange refuses its pods: {why}"
        cure = "correct the requests and limits in {template}, or change the LimitRange"
        refusal = replace(refusal, held_by="a LimitRange", detail=detail, permanent=True)
    else:
        refusal = replace(refusal, permanent=" is invalid: " in said)
        cure = cure if refusal.permanent or " is forbidden: " in said else ""
    advice = await templates.advice(context, workload, cure)
    return [replace(refusal, advice=[*advice, *refusal.advice])]


async def _rejected(context: CheckContext, workload: Object, creator: Object) -> list[Finding]:
    """Its controller replaces each such pod at once, so the one that we see is always new."""
    if not chain.in_detail(context):
        return []
    with only_for_detail():
        events = await rejections_of(context.view, creator)
    # A node that has just started may turn a few away.
    recent = [each for each in events if context.view.now - each.time < _STILL_REJECTED]
    if len(events) < _MANY_REJECTIONS or not recent:
        return []
    detail = f"the node rejects each new pod: {excerpt(recent[0].message, 250)}"
    advice = await templates.advice(context, workload, "correct that in {template}")
    finding = Finding(creator.ref, Cause.FAILED, State.BLOCKED, "the kubelet", detail)
    return [replace(finding, since=events[-1].time, advice=advice)]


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
    return refusals[0].message, max(created, creator.created_at)


async def _quota(
    context: CheckContext, workload: Object, refusal: Finding, name: str, said: str
) -> Finding:
    """`said` is the rest of the server's words, after the quota's name."""
    ref = Ref(QUOTA, workload.namespace, name)
    quota = await context.view.get(ref)
    used = quota.get("status.used", {}) if quota else {}
    limits = quota.get("spec.hard", {}) if quota else {}
    now = ", ".join(f"{name} {used.get(name, 0)} of {hard}" for name, hard in limits.items())
    asked, taken, hard = (_amounts(said, word) for word in ("requested", "used", "limited"))
    advice: list[str]
    if quota is None:
        detail, advice, permanent = "it refused the pods, and has been deleted since", [], False
    elif "must specify" in said:
        detail, permanent = f"{ref} refuses the pods: they {excerpt(said.strip(': '), 200)}", True
        advice = await templates.advice(context, workload, "set those in {template}")
    else:
        lacks = (
            f"a pod asks for {key}={asked.get(key)}, and {_left(most, taken.get(key, '0'))}"
            f" of {most} is left"
            for key, most in hard.items()
        )
        detail = ": ".join(filter(None, (f"the pods would exceed {ref}", "; ".join(lacks))))
        # No other pod's end can make room for one that is larger than the whole quota.
        permanent = any(
            quantity(amount) > quantity(limits.get(key, amount)) for key, amount in asked.items()
        )
        edit = context.commands.kubectl("edit", *ref.words)
        advice = [Advice("ask for less, free some of the quota, or raise it", edit)]
    return replace(
        refusal,
        cause=Cause.QUOTA,
        held_by=ref.described,
        detail=detail,
        permanent=permanent,
        evidence=[*refusal.evidence, *([excerpt(f"in use now: {now}")] if now else [])],
        advice=[*advice, *refusal.advice],
    )


def _amounts(said: str, word: str) -> dict[str, str]:
    """From "used: cpu=1,memory=1Gi, limited: ..."."""
    listed = re.search(rf"{word}: (\S+)", said)
    return dict(re.findall(r"([^,=]+)=([^,]+)", listed[1])) if listed else {}


def _left(hard: str, used: str) -> str:
    left = max(Fraction(), quantity(hard) - quantity(used))
    units = ("Gi", "Mi", "Ki", "", "m") if "i" in hard + used else ("G", "M", "", "m")
    unit = next((each for each in units if left % quantity(f"1{each}") == 0), "m")
    return f"{left // quantity(f'1{unit}')}{unit}" if left else "nothing"


async def _dead_webhook(
    context: CheckContext, creator: Object, refusal: Finding, name: str, said: str
) -> Finding:
    """`said` is how the server refused the creator's pods, when it failed to call this webhook."""
    refusal = replace(refusal, cause=Cause.DEAD_WEBHOOK, held_by=f"webhook {name}")
    named = [hook for hook in await all_webhooks(context.view) if hook.name == name]
    # Names repeat between configurations.
    hook = next((each for each in named if each.backend.address in said), None)
    hook = hook or next(iter(named), None)
    if hook is None:
        return replace(refusal, detail="the last call to it failed; we see no such webhook now")
    trouble = await hook.backend.trouble(context.view)
    dead = exemptions.dead_webhook(hook, trouble)
    finding = replace(
        refusal, ref=dead.ref, detail=dead.detail, advice=[*dead.advice, *refusal.advice]
    )
    backends = [] if trouble else await _workloads_behind(context, hook)
    if not backends:
        return finding
    if any(replicas(each).ready for each in backends):
        finding = replace(finding, detail=f"the last call failed, though {backends[0].ref} runs")
        return _recovered(context, creator, finding)
    if await _serves(context, creator, hook):
        own = next((each for each in backends if each.uid in context.path), creator)
        return await _deadlock(context, creator, own, finding, hook)
    children = [each for backend in backends for each in await context.follow(backend)]
    if children:
        detail = f"{hook.backend} has no Ready pod"
        return replace(finding, state=State.WAITING, detail=detail, advice=[], children=children)
    if any(context.walk.has_told(each) and replicas(each).wanted for each in backends):
        return replace(finding, detail=f"its backend {backends[0].ref.described} has no Ready pod")
    scale = context.commands.kubectl("scale", *backends[0].ref.words, "--replicas=1")
    start = [] if backends[0].kind == DAEMON_SET else [Advice("to start it", scale)]
    detail = f"its backend {backends[0].ref.described} is set to run no pod"
    return replace(finding, detail=detail, advice=[*start, *refusal.advice])


def _recovered(context: CheckContext, creator: Object, finding: Finding) -> Finding:
    """If this run has brought the backend up, the creator may only be backing off."""
    if not context.earlier.of(Action.EXEMPT):
        return finding
    if sum(step.ref == creator.ref for step in context.earlier.applied) > _MOST_WAKES:
        return finding
    return replace(finding, state=State.WAITING, steps=[_wake(context, creator)])


async def _deadlock(
    context: CheckContext, creator: Object, backend: Object, finding: Finding, failing: Webhook
) -> Finding:
    finding = replace(
        finding,
        cause=Cause.WEBHOOK_DEADLOCK,
        detail=f"it blocks the pods of its own backend, {backend.ref.described}",
    )
    if 0 < context.view.minor_version < exemptions.FIRST_MINOR_VERSION:
        edit = context.commands.kubectl("edit", *finding.ref.words)
        advice: str = Advice(
            "this server cannot exempt single pods; anything wider is yours to decide", edit
        )
        return replace(finding, advice=[advice, *finding.advice[1:]])
    # One backend often serves a mutating and a validating webhook, and each refuses in its turn.
    called = await called_for(context.view, _creation(creator))
    own = [each for each in called if each.fails_closed and await _serves(context, creator, each)]
    steps = [
        step
        for hook in dict.fromkeys([failing, *own])
        for step in _exemption(context, hook, creator)
    ]
    if steps:
        steps.append(_wake(context, creator))
        return replace(finding, state=State.FIXABLE, advice=[], steps=steps)
    if wait := context.wait_for(WaitFor.WEBHOOK_BACKEND, context.earlier.last(Action.EXEMPT)):
        return replace(finding.unless(wait), advice=[], steps=[_wake(context, creator)])
    users = " or ".join(_users(creator))
    advice = f"the exemption is for user {users}; your controller manager may have another name"
    detail = f"{finding.detail}, despite our exemption"
    return replace(finding, detail=detail, advice=[advice])


def _exemption(context: CheckContext, hook: Webhook, creator: Object) -> list[Step]:
    """Anybody can write an owner reference, so the user must be the controller too."""
    terms = (
        'request.operation == "CREATE" && request.resource.resource == "pods"',
        '(!has(request.subResource) || request.subResource == "")',
        f"has(request.namespace) && request.namespace == {json.dumps(creator.namespace)}",
        "has(request.userInfo.username)",
        f"request.userInfo.username in {json.dumps(_users(creator))}",
        "has(object.metadata.ownerReferences)",
        f"object.metadata.ownerReferences.exists(owner, owner.uid == {json.dumps(creator.uid)})",
    )
    write = Exempt(hook.name, context.run, f"!({' && '.join(terms)})")
    if write.holds(hook.configuration):
        return []
    summary = f"exempt the new pods of {creator.ref}"
    consequence = f"from webhook {hook.name}"
    step = step_on(hook.configuration, Action.EXEMPT, summary, write, consequence, [Risk.WEBHOOK])
    return [
        replace(step, variant=f"{hook.name} {creator.uid}"),
        exemptions.restoration(hook.configuration, context.run).after("the run ends"),
    ]


def _users(creator: Object) -> list[str]:
    """With --use-service-account-credentials, each controller has an account of its own."""
    stem = "daemon-set" if creator.kind == DAEMON_SET else creator.kind.name.lower()
    return [
        "system:kube-controller-manager",
        f"system:serviceaccount:kube-system:{stem}-controller",
    ]


def _wake(context: CheckContext, creator: Object) -> Step:
    return replace(wake(context, creator), risks=frozenset({Risk.WEBHOOK}))


def _creation(creator: Object) -> Step:
    """The write that the controller makes. It is only matched against rules, and never sent."""
    metadata = {"name": creator.name, "labels": _pod_labels(creator)}
    pod = Object(POD, {"metadata": {**metadata, "namespace": creator.namespace}})
    return step_on(pod, Action.CREATE, "create", Create(pod.raw))


def _pod_labels(workload: Object) -> dict[str, str]:
    return dict(workload.get("spec.template.metadata.labels", {}))


async def _serves(context: CheckContext, workload: Object, hook: Webhook) -> bool:
    ref = hook.backend.service
    service = await context.view.get(ref) if ref and ref.namespace == workload.namespace else None
    selector = service.get("spec.selector") if service else None
    return bool(selector) and selects({"matchLabels": selector}, _pod_labels(workload))


async def _workloads_behind(context: CheckContext, hook: Webhook) -> list[Object]:
    async def find(namespace: str) -> list[Object]:
        return [
            workload
            for kind in (DEPLOYMENT, STATEFUL_SET, DAEMON_SET)
            for workload in await context.view.objects(kind, namespace) or []
            if not workload.deleting and await _serves(context, workload, hook)
        ]

    service = hook.backend.service
    if service is None:
        return []
    return await context.view.once(("backends", service), lambda: find(service.namespace))
