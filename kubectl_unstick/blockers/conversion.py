"""Objects that the server cannot convert, and so cannot read. No fix is safe, so we only advise."""

from __future__ import annotations

from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.view import Sweep
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.backends import Backend
from kubectl_unstick.kube.crds import crd_of
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.text import compact


async def explain_all(context: CheckContext, sweep: Sweep) -> list[Finding]:
    failed = sweep.failed.items()
    return [
        await explain(context, kind, error) for kind, error in failed if error.conversion_failed
    ]


async def explain(context: CheckContext, kind: Kind, error: ApiError) -> Finding:
    ref = crd_of(kind)
    crd = await context.view.try_get(ref)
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
        f"failing that, save the objects at a stored version, which still reads: {save}",
        f"then set the conversion to None: {patch}",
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
        "objects are still stored in that version, which the CRD no longer has",
        evidence=[str(error)],
        advice=[f"put the version back without serving it, then run this again: {patch}"],
    )
