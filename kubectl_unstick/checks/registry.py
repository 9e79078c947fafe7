"""Every check, in one table. `why`, `scan`, `--all` and the guided command all read it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import NamedTuple

from kubectl_unstick.cluster.view import in_full, required
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.nodes import is_unwell
from kubectl_unstick.kube.pods import may_be_held
from kubectl_unstick.kube.storage import UNCLAIMED
from kubectl_unstick.kube.webhooks import is_dead_api
from kubectl_unstick.kube.workloads import forbids_runs, lacks_pods
from kubectl_unstick.model import kinds
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Object
from kubectl_unstick.safety import extra_replica

Explain = Callable[[CheckContext, Object], Awaitable[list[Finding]]]


def is_deleting(obj: Object) -> bool:
    """A check with this test is also asked what will hold an object that is about to be deleted."""
    return obj.deleting


def always(obj: Object) -> bool:
    return True


def never(obj: Object) -> bool:
    return False


class Check(NamedTuple):
    # With none, it is for every kind.
    kinds: tuple[Kind, ...]
    # A cheap test on the whole object, with no request. Only suspects are checked.
    suspect: Callable[[Object], object]
    # "module:function", under checks/. It is imported on first use, to keep start-up quick.
    function: str
    # It is asked about an object that is no suspect too, if that is named or followed.
    for_any_target: bool = False
    # It decides for itself when the object's other finalizers may go.
    weighs_finalizers: bool = False
    # It is asked only if the rows above it have found nothing.
    last_resort: bool = False


@cache
def load(function: str) -> Explain:
    module, _, name = function.partition(":")
    explain: Explain = getattr(import_module(f"{__package__}.{module}"), name)
    return explain


ANY_KIND: tuple[Kind, ...] = ()
_FINALIZERS = "finalizers:explain_foreign"

CHECKS = (
    # What holds a deletion.
    Check((kinds.POD,), is_deleting, "pods:explain"),
    Check((kinds.NAMESPACE,), is_deleting, "namespaces:explain", weighs_finalizers=True),
    Check((kinds.NODE,), is_deleting, "nodes.drain:explain_deletion", weighs_finalizers=True),
    Check((kinds.CRD,), is_deleting, "crds:explain", weighs_finalizers=True),
    Check((kinds.CLAIM,), is_deleting, "storage.claims:explain"),
    Check((kinds.VOLUME,), is_deleting, "storage.volumes:explain_deletion", weighs_finalizers=True),
    Check((kinds.ATTACHMENT,), is_deleting, "storage.attachments:explain", weighs_finalizers=True),
    Check((kinds.ATTRIBUTES_CLASS,), is_deleting, "storage.claims:explain_attributes_class"),
    Check(ANY_KIND, is_deleting, "dependents:explain"),
    Check(ANY_KIND, is_deleting, _FINALIZERS),
    Check(ANY_KIND, is_deleting, "finalizers:explain_without_any", last_resort=True),
    # The ways to be stuck without being deleted.
    Check((kinds.CLAIM,), lambda claim: claim.phase == "Lost", "storage.lost:explain"),
    Check(
        (kinds.CLAIM,),
        lambda claim: claim.phase not in ("Bound", "Lost"),
        "storage.pending:explain",
    ),
    Check((kinds.CLAIM,), never, "storage.bound:explain_binding", for_any_target=True),
    Check((kinds.CLAIM,), never, "storage.bound:explain_holders", for_any_target=True),
    Check(
        (kinds.VOLUME,),
        lambda volume: volume.phase in UNCLAIMED,
        "storage.volumes:explain_released",
        for_any_target=True,
    ),
    Check((kinds.ATTACHMENT,), always, "storage.attachments:explain_stranded"),
    Check((kinds.API_SERVICE,), is_dead_api, "apis:explain_apiservice"),
    Check(kinds.WEBHOOK_CONFIGURATIONS, always, "webhooks:explain"),
    Check((kinds.POD,), may_be_held, "workloads.pod:explain", for_any_target=True),
    Check(kinds.POD_CONTROLLERS, lacks_pods, "workloads.controllers:explain", for_any_target=True),
    Check((kinds.CRON_JOB,), forbids_runs, "cron_jobs:explain", for_any_target=True),
    Check(
        (kinds.DEPLOYMENT,),
        lambda deployment: extra_replica.LABEL in deployment.labels,
        "nodes.lone_replica:explain_left_over",
    ),
    Check((kinds.SERVICE,), never, "services:explain", for_any_target=True),
    Check((kinds.NODE,), is_unwell, "nodes.drain:explain", for_any_target=True),
    Check((kinds.POD, *kinds.POD_CONTROLLERS), never, "withheld:explain", for_any_target=True),
    Check(ANY_KIND, never, "status.walk:explain", for_any_target=True, last_resort=True),
)


@cache
def checks_of(kind: Kind, *, deletion: bool) -> list[Check]:
    found = [
        check
        for check in CHECKS
        if kind in (check.kinds or [kind]) and (check.suspect is is_deleting) == deletion
    ]
    weighed = any(check.weighs_finalizers for check in found)
    return [check for check in found if not (weighed and check.function == _FINALIZERS)]


async def explain(context: CheckContext, obj: Object, as_deletion: bool) -> list[Finding]:
    """Runs the rows that fit an object."""
    checks = checks_of(obj.kind, deletion=as_deletion)
    # The rows for any kind start from the metadata, so a namespace's content costs no request.
    whole = required(await in_full(context.view, obj)) if any(it.kinds for it in checks) else obj
    if whole is None:
        return []
    findings: list[Finding] = []
    for check in checks:
        is_due = as_deletion or check.for_any_target or check.suspect(whole)
        if is_due and not (check.last_resort and findings):
            findings += await load(check.function)(context, whole)
    if as_deletion:
        return findings
    if findings and findings[-1].cause is Cause.SPEC_WITHHELD:
        findings[:-1] = (_without_advice_on(findings[-1].held_by, it) for it in findings[:-1])
    told = (each for each in findings if context.is_target or each.cause is not Cause.SETTLED)
    return list(map(_over_its_children, told))


def _without_advice_on(owner: str, finding: Finding) -> Finding:
    """The user has changed that one already."""
    return finding.changed(
        lambda each: replace(each, advice=[it for it in each.advice if owner not in it])
    )


def _over_its_children(finding: Finding) -> Finding:
    """A check that offers a fix has seen the dead ends below it, so those do not veto the fix."""
    if finding.state is not State.FIXABLE or not finding.steps:
        return finding

    def give_way(below: Finding) -> Finding:
        return replace(below, state=State.WAITING) if below.state is State.BLOCKED else below

    return finding.changed(give_way)


@cache
def inspected_kinds() -> list[Kind]:
    """Those that can be stuck without being deleted, so that their metadata is not enough."""
    checks = (check for check in CHECKS if check.suspect not in (is_deleting, never))
    return list(dict.fromkeys(kind for check in checks for kind in check.kinds))


def is_suspect(obj: Object) -> bool:
    try:
        return obj.deleting or any(
            check.suspect(obj) for check in checks_of(obj.kind, deletion=False)
        )
    except Exception:
        # A bug of ours must not hide the other objects. This one's check meets it, and reports it.
        return True
