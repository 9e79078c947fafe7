"""From a webhook that does not answer on to its backend, which that very webhook may block."""

from __future__ import annotations

import json
from dataclasses import replace

from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.webhooks import Webhook, all_webhooks, called_for
from kubectl_unstick.kube.workloads import replicas
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import DAEMON_SET, DEPLOYMENT, POD, STATEFUL_SET
from kubectl_unstick.model.objects import Object, selects
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.writes import Create, Exempt
from kubectl_unstick.safety.admission import exemptions
from kubectl_unstick.safety.waking import wake

# A first wake-up can come before the exemption has taken effect.
_WAKE_EVERY = 3.0
_TIME_TO_WORK = 30.0


async def explain(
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
    start = [] if backends[0].kind == DAEMON_SET else [f"to start it: {scale}"]
    detail = f"its backend {backends[0].ref.described} is set to run no pod"
    return replace(finding, detail=detail, advice=[*start, *refusal.advice])


def _recovered(context: CheckContext, creator: Object, finding: Finding) -> Finding:
    """If this run has brought the backend up, the creator may only be backing off."""
    progress = context.progress
    if not progress.steps(Action.EXEMPT):
        return finding
    if sum(step.ref == creator.ref for step in progress.applied) > _TIME_TO_WORK / _WAKE_EVERY:
        return finding
    return replace(finding, state=State.WAITING, steps=_wake_now_and_then(context, creator))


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
        advice = f"this server cannot exempt single pods; anything wider is yours to decide: {edit}"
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
    if context.view.now < context.progress.last(Action.EXEMPT) + _TIME_TO_WORK:
        steps = _wake_now_and_then(context, creator)
        return replace(finding, state=State.WAITING, advice=[], steps=steps)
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


def _wake_now_and_then(context: CheckContext, creator: Object) -> list[Step]:
    due = context.view.now > context.progress.last(Action.WAKE) + _WAKE_EVERY
    return [_wake(context, creator)] if due else []


def _creation(creator: Object) -> Step:
    """The write that the controller makes. It is only matched against rules, and never sent."""
    metadata = {"name": creator.name, "labels": _pod_labels(creator)}
    pod = Object(POD, {"metadata": {**metadata, "namespace": creator.namespace}})
    return step_on(pod, Action.CREATE, "create", Create(pod.raw))


def _pod_labels(workload: Object) -> dict[str, str]:
    return dict(workload.get("spec.template.metadata.labels", {}))


async def _serves(context: CheckContext, workload: Object, hook: Webhook) -> bool:
    ref = hook.backend.service
    service = (
        await context.view.try_get(ref) if ref and ref.namespace == workload.namespace else None
    )
    selector = service.get("spec.selector") if service else None
    return bool(selector) and selects({"matchLabels": selector}, _pod_labels(workload))


async def _workloads_behind(context: CheckContext, hook: Webhook) -> list[Object]:
    async def find(namespace: str) -> list[Object]:
        return [
            workload
            for kind in (DEPLOYMENT, STATEFUL_SET, DAEMON_SET)
            for workload in await context.view.try_list(kind, namespace) or []
            if not workload.deleting and await _serves(context, workload, hook)
        ]

    service = hook.backend.service
    if service is None:
        return []
    return await context.view.once(("backends", service), lambda: find(service.namespace))
