"""Every check, in one table. `why`, `scan`, `--all` and the guided command all read it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import NamedTuple

from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.backends import is_dead_api
from kubectl_unstick.kube.nodes import is_unwell
from kubectl_unstick.kube.pods import may_be_held
from kubectl_unstick.kube.storage import UNCLAIMED
from kubectl_unstick.kube.workloads import lacks_pods
from kubectl_unstick.model import kinds
from kubectl_unstick.model.errors import MALFORMED
from kubectl_unstick.model.findings import Finding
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
    kinds: tuple[Kind, ...]
    # A cheap test on the whole object, with no request. Only suspects are checked.
    suspect: Callable[[Object], object]
    # "module:function", under checks/. It is imported on first use, to keep start-up quick.
    function: str
    # It is asked about an object that is no suspect too, if that is named or followed.
    for_any_target: bool = False
    # It decides for itself when the object's other finalizers may go.
    weighs_finalizers: bool = False

    @property
    def explain(self) -> Explain:
        module, _, name = self.function.partition(":")
        explain: Explain = getattr(import_module(f"{__package__}.{module}"), name)
        return explain


CHECKS = (
    # What holds a deletion.
    Check((kinds.POD,), is_deleting, "pods:explain"),
    Check(
        (kinds.NAMESPACE,), is_deleting, "namespaces.terminating:explain", weighs_finalizers=True
    ),
    Check((kinds.NODE,), is_deleting, "nodes.node:explain_deletion", weighs_finalizers=True),
    Check((kinds.CRD,), is_deleting, "crds:explain", weighs_finalizers=True),
    Check((kinds.CLAIM,), is_deleting, "storage.claims:explain"),
    Check((kinds.VOLUME,), is_deleting, "storage.volumes:explain", weighs_finalizers=True),
    Check((kinds.ATTACHMENT,), is_deleting, "storage.attachments:explain", weighs_finalizers=True),
    Check((kinds.ATTRIBUTES_CLASS,), is_deleting, "storage.attribute_classes:explain"),
    # The ways to be stuck without being deleted.
    Check((kinds.CLAIM,), lambda claim: claim.phase == "Lost", "storage.lost:explain"),
    Check(
        (kinds.CLAIM,),
        lambda claim: claim.phase not in ("Bound", "Lost"),
        "storage.pending:explain",
    ),
    Check((kinds.CLAIM,), never, "storage.bound:explain", for_any_target=True),
    Check((kinds.CLAIM,), never, "storage.holders:explain", for_any_target=True),
    Check(
        (kinds.VOLUME,),
        lambda volume: volume.phase in UNCLAIMED,
        "storage.released:explain",
        for_any_target=True,
    ),
    Check((kinds.ATTACHMENT,), always, "storage.attachments:explain_stranded"),
    Check((kinds.API_SERVICE,), is_dead_api, "apiservices:explain"),
    Check(kinds.WEBHOOK_CONFIGURATIONS, always, "webhooks:explain"),
    Check((kinds.POD,), may_be_held, "workloads.pod:explain", for_any_target=True),
    Check(kinds.POD_CONTROLLERS, lacks_pods, "workloads.controllers:explain", for_any_target=True),
    Check(
        (kinds.DEPLOYMENT,),
        lambda deployment: extra_replica.LABEL in deployment.labels,
        "nodes.lone_replica:explain_left_over",
    ),
    Check((kinds.NODE,), is_unwell, "nodes.node:explain", for_any_target=True),
)


def checks_of(kind: Kind, *, deletion: bool) -> list[Check]:
    return [
        check
        for check in CHECKS
        if kind in check.kinds and (check.suspect is is_deleting) == deletion
    ]


def inspected_kinds() -> list[Kind]:
    """Those that can be stuck without being deleted, so that their metadata is not enough."""
    found = (kind for check in CHECKS if check.suspect is not is_deleting for kind in check.kinds)
    return list(dict.fromkeys(found))


def is_suspect(obj: Object) -> bool:
    try:
        return obj.deleting or any(
            check.suspect(obj) for check in checks_of(obj.kind, deletion=False)
        )
    except MALFORMED:
        # Its check meets the same fault, and reports it.
        return True
