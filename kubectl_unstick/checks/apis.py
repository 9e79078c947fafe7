"""An API that cannot be read: a dead APIService, a conversion that fails, or a corrupt object."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.view import Sweep
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.crds import crd_of
from kubectl_unstick.kube.events import conditions
from kubectl_unstick.kube.webhooks import Backend, is_dead_api
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, Unread
from kubectl_unstick.model.kinds import API_SERVICE, METRICS_GROUPS, Kind
from kubectl_unstick.model.objects import Object, Ref, dig
from kubectl_unstick.model.steps import Risk, step_on
from kubectl_unstick.model.text import Advice, compact, excerpt
from kubectl_unstick.model.times import parse_time
from kubectl_unstick.model.writes import Change, Delete

_IF_CORRUPT = (
    "if an encryption key or a KMS plugin was removed, put it back: the object is then whole again",
    "failing that, restore it from a backup of etcd",
    "as a last resort, an administrator can delete it with the option"
    " ignoreStoreReadErrorWithClusterBreakingPotential; that skips its finalizers, so we never do",
)


async def explain_apiservice(context: CheckContext, service: Object) -> list[Finding]:
    finding = await _dead_api(context, service)
    delete = Advice("or delete it", context.commands.kubectl("delete", *service.ref.words))
    return [replace(finding, state=State.BLOCKED, advice=[*finding.advice, delete])]


async def dead_apis(context: CheckContext, content: Sweep) -> list[Finding]:
    """The dead APIs that keep the namespace controller from finishing."""
    # Discovery can still list an API whose backend has just died.
    silent = [
        (kind.group, kind.version) for kind, error in content.failed.items() if error.code == 503
    ]
    findings = []
    for group, version in sorted({*content.dead_apis, *silent}):
        ref = Ref(API_SERVICE, "", f"{version}.{group}")
        service = await context.view.get(ref)
        if service and service.get("spec.service") and not service.deleting:
            findings.append(await _holding(context, service))
        elif service and service.deleting:
            findings += await context.follow_deletion(service)
        elif isinstance(service, Unread):
            state = State.INFO if group in METRICS_GROUPS else State.LEFT
            detail = "it does not answer, and we may not read it"
            findings.append(Finding(ref, Cause.DEAD_APISERVICE, state, str(ref), detail))
    return findings


async def _holding(context: CheckContext, service: Object) -> Finding:
    finding = await _dead_api(context, service)
    if service.get("spec.group") in METRICS_GROUPS:
        return replace(finding, detail=f"{finding.detail}; a metrics API stores nothing")
    if not is_dead_api(service):
        return replace(finding, state=State.WAITING, detail="it does not answer, but is Available")
    write = Delete(guards=(Change.guard(service, "spec"), Change.guard(service, "status")))
    consequence = "its API goes, and what its backend stored is not cleaned up"
    step = step_on(service, Action.DELETE, "delete", write, consequence, [Risk.APISERVICE])
    return replace(finding, state=State.FIXABLE, steps=[step])


async def _dead_api(context: CheckContext, service: Object) -> Finding:
    backend = Backend.of(service.get("spec"))
    return Finding(
        service.ref,
        Cause.DEAD_APISERVICE,
        State.INFO,
        str(service.ref),
        await backend.trouble(context.view) or f"{backend} does not answer",
        parse_time(service.condition("Available").get("lastTransitionTime")),
        conditions(service),
        [f"restore {backend}"],
    )


async def failed_conversions(context: CheckContext, sweep: Sweep) -> list[Finding]:
    failed = sweep.failed.items()
    return [
        await failed_conversion(context, kind, error)
        for kind, error in failed
        if error.conversion_failed
    ]


async def failed_conversion(context: CheckContext, kind: Kind, error: ApiError) -> Finding:
    ref = crd_of(kind)
    crd = await context.view.get(ref)
    if error.dropped_version:
        return _dropped_version(context, crd.ref if crd else ref, error)
    backend = Backend.of(crd.get("spec.conversion.webhook.clientConfig", {}) if crd else {})
    stored = crd.get("status.storedVersions", [kind.version])[0] if crd else kind.version
    save = context.commands.kubectl(
        "get", f"{kind.plural}.{stored}.{kind.group}", "-A", "-o", "yaml"
    )
    no_conversion = compact({"spec": {"conversion": {"strategy": "None", "webhook": None}}})
    patch = context.commands.kubectl("patch", *ref.words, "--type=merge", "-p", no_conversion)
    advice = [
        f"restore the webhook at {backend}",
        Advice("failing that, save the objects at a stored version, which still reads", save),
        Advice("then set the conversion to None", patch),
        "warning: with None, any write in any namespace relabels an object without converting it",
    ]
    return Finding(
        crd.ref if crd else ref,
        Cause.DEAD_CONVERSION_WEBHOOK,
        State.BLOCKED,
        f"conversion webhook at {backend}",
        await backend.trouble(context.view) or "it does not answer",
        evidence=[str(error)],
        advice=advice,
    )


def _dropped_version(context: CheckContext, crd: Ref, error: ApiError) -> Finding:
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {
        "name": error.dropped_version,
        "served": False,
        "storage": False,
        "schema": {"openAPIV3Schema": schema},
    }
    operation = compact([{"op": "add", "path": "/spec/versions/-", "value": version}])
    patch = context.commands.kubectl("patch", *crd.words, "--type=json", "-p", operation)
    return Finding(
        crd,
        Cause.CRD_VERSION_DROPPED,
        State.BLOCKED,
        f"version {error.dropped_version} of {crd.name}",
        f"objects are still stored in version {error.dropped_version}, which the CRD no longer has",
        evidence=[str(error)],
        advice=[Advice("put the version back without serving it, then run this again", patch)],
    )


def corruptions(holder: Ref, content: Sweep) -> list[Finding]:
    """`holder` is the namespace or the CRD that waits for the content to go."""
    return [
        corruption(holder, kind, error) for kind, error in content.failed.items() if error.corrupt
    ]


def corruption(ref: Ref, kind: Kind, error: ApiError) -> Finding:
    causes = dig(error.status, ("details", "causes")) or []
    keys = [excerpt(f"{each.get('field', '')}: {each.get('message', '')}") for each in causes[:5]]
    return Finding(
        ref,
        Cause.CORRUPT_OBJECT,
        State.BLOCKED,
        f"corrupt {kind.resource}",
        "the server cannot read what it has stored",
        evidence=[str(error), *keys],
        advice=_IF_CORRUPT,
    )
