"""Reads all that is left of a namespace, sorts it, and works out what had gone before."""

from __future__ import annotations

import copy
import re
import time
from collections import defaultdict

from kubectl_unstick.checks.storage.lost import claim_for
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View, required
from kubectl_unstick.goals.rescue.past import Past, before_deletion, kinds_to_save
from kubectl_unstick.goals.rescue.saved import Part, SavedNamespace
from kubectl_unstick.goals.rescue.volumes import lost_its_claim_with, volumes_of
from kubectl_unstick.kube.crds import stored_in
from kubectl_unstick.kube.pods import is_finished
from kubectl_unstick.kube.references import needs_of
from kubectl_unstick.kube.storage import BY_CLAIM_KIND, UNCLAIMED, claim_ref
from kubectl_unstick.model.findings import Unread
from kubectl_unstick.model.kinds import (
    BUDGET,
    CLAIM,
    CONFIG_MAP,
    CRON_JOB,
    EVENT,
    JOB,
    LEASE,
    NAMESPACE,
    POD,
    QUOTA,
    ROLE,
    ROLE_BINDING,
    SECRET,
    SERVICE,
    WORKLOADS,
    Kind,
)
from kubectl_unstick.model.objects import OUR_NAME, Condition, Json, Object, Ref, dig
from kubectl_unstick.model.text import some

SERVICE_ACCOUNT = Kind("", "v1", "ServiceAccount", "serviceaccounts")
_ROOT_CA = "kube-root-ca.crt"
# Every namespace has these, so one that lacks them has been emptied.
_ALWAYS_THERE = {"serviceaccount/default", f"configmap/{_ROOT_CA}"}
# The namespace controller starts 5s after a deletion. One second is left for the clocks.
_UNTOUCHED_FOR = 4.0
# From this version on, it deletes nothing else while a pod remains.
_PODS_GO_FIRST = 33
# It reports a pod that outlasts its grace period as a failure, but still waits for it.
_ONLY_PODS_ARE_LATE = re.compile(r", 1 remaining: unexpected items still remain .*Resource=pods$")
_NOT_KEPT = (f"{OUR_NAME}/woken", "kubernetes.io/service-account.uid")
_JOB_UID_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")
# The words with which a status, of any kind, tells of work that has begun or ended.
_RAN_AT = re.compile(
    r"(start(ed)?|complet(ed|ion)|finish(ed)?|stopped|end(ed)?)(at|time|timestamp)|completed|finished",
    re.IGNORECASE,
)
_ENDED = re.compile(
    r"succe(eded|ss(ful)?)|completed?|finished|done|(partially)?failed|error|aborted|cancell?ed",
    re.IGNORECASE,
)


async def capture(
    view: View, name: str, earlier: SavedNamespace | None = None, newest: int = 0
) -> SavedNamespace:
    """`earlier` is what another run saved. It saw more than we can now. `view` must be fresh.

    `newest` is the server's revision, from which a namespace that has gone is looked for.
    """
    started = time.monotonic()
    namespace = required(await view.get(Ref(NAMESPACE, "", name)))
    old = namespace if namespace and namespace.deleting else None
    content, gaps = await _content(view, name) if old else ([], [])
    read_by = view.now + time.monotonic() - started
    in_time = bool(old and not old.conditions and read_by < (old.deleted_at or 0) + _UNTOUCHED_FOR)
    untouched = bool(old and await _is_untouched(view, old, content, gaps, in_time))
    complete = (in_time and untouched) or bool(earlier and (old or earlier.restored_uid))
    past = None if complete else await before_deletion(view, name, namespace, newest)
    saved = earlier or SavedNamespace(name)
    if past and earlier and past.namespace.uid != earlier.uid:
        left = [f"what was saved of an earlier deletion, in {earlier.folder}"] * bool(earlier.uid)
        saved, earlier = SavedNamespace(name, maybe_lost=left), None
    elif earlier or (past and old and past.namespace.uid != old.uid):
        past = None
    if past:
        gaps = gaps if old else (await _content(view, name))[1]
        # The newer copy counts, except that a pod which was killed reads as finished.
        pods = [obj for obj in past.content if obj.kind == POD]
        content = list({obj.uid: obj for obj in (*past.content, *content, *pods)}.values())
        old = old or past.namespace
    if old:
        saved.uid = old.uid
        _sort(saved, [old, *content])
    if old and not earlier:
        if gaps:
            saved.maybe_lost.append(f"any objects of {some(gaps, 20)}, which we could not read")
        if not complete:
            _note_losses(saved, content, gaps, past, untouched=untouched)
    if not earlier:
        await _claims_from_volumes(view, namespace, saved, content)
    if not (old or earlier):
        saved.lost.append(
            "the namespace had gone, with its labels, ConfigMaps, Secrets and workloads,"
            " and with each volume whose policy was Delete"
        )
    return saved


async def _content(view: View, name: str) -> tuple[list[Object], list[str]]:
    # Every kind at once, for the controller is deleting them while we read.
    kinds = await kinds_to_save(view)
    lists = await side_by_side(view.objects(kind, name) for kind in kinds)
    unread = {kind.resource for kind, listed in zip(kinds, lists) if isinstance(listed, Unread)}
    gaps = unread.union((await stored_in(view, name)).gaps) - {EVENT.resource}
    return [obj for listed in lists for obj in listed or []], sorted(gaps)


def _sort(saved: SavedNamespace, objects: list[Object]) -> None:
    by_name = {str(obj.ref): obj for obj in objects}
    by_uid = {obj.uid: obj for obj in objects}
    # Kubernetes deletes a token whose ServiceAccount is missing, so we create those too.
    accounts = {account_of(obj) for obj in objects} - {""}
    for obj in sorted(objects, key=_creation_order):
        if not _comes_back(obj, by_name, by_uid):
            saved.add(_part(obj, accounts), _manifest(obj))
            metadata = {"managedFields": obj.writers, "ownerReferences": obj.owners}
            saved.metadata.setdefault(obj.ref.by_name, metadata)
    for name in sorted(accounts - {"default"}):
        bare = {"metadata": {"name": name, "namespace": saved.name}}
        saved.add(Part.STATE, Object(SERVICE_ACCOUNT, bare).manifest())


def account_of(obj: Object) -> str:
    """The ServiceAccount, if this is a Secret with a token of one."""
    is_token = obj.kind == SECRET and obj.get("type") == "kubernetes.io/service-account-token"
    return obj.annotations.get("kubernetes.io/service-account.name", "") if is_token else ""


def _creation_order(obj: Object) -> int:
    """No pod may start before what limits it, or before its account. A custom kind may run pods."""
    limits = (SERVICE_ACCOUNT, ROLE, ROLE_BINDING, QUOTA, BUDGET)
    if obj.kind in limits or obj.kind.name.endswith(("Policy", "Authentication", "LimitRange")):
        return 0
    return 3 if obj.kind in WORKLOADS else 1 if obj.kind.built_in else 2


def _comes_back(obj: Object, by_name: dict[str, Object], by_uid: dict[str, Object]) -> bool:
    """Only Kubernetes' own controllers are known to make an object again as it was."""
    owner = by_uid.get(obj.controller.get("uid", ""))
    if obj.kind in (SECRET, CONFIG_MAP):
        return obj.kind == CONFIG_MAP and obj.name == _ROOT_CA
    if obj.kind == CLAIM:
        # An ephemeral one. Any other owner would make an empty claim.
        return obj.controller.get("kind") == POD.name
    if obj.kind == SERVICE_ACCOUNT:
        changed = obj.raw.keys() - {"apiVersion", "kind", "metadata"}
        return obj.name == "default" and not (changed or obj.labels or obj.annotations)
    if obj.kind.resource == "endpoints":
        service = by_name.get(f"service/{obj.name}")
        return bool(service and service.get("spec.selector"))
    remakes = owner and owner.kind in (*WORKLOADS, SERVICE) and owner.kind != CRON_JOB
    return obj.kind == LEASE or bool(remakes and obj.kind.built_in)


def _part(obj: Object, accounts: set[str]) -> Part:
    if obj.kind == SECRET:
        return Part.SECRETS
    if (
        obj.kind in (NAMESPACE, CONFIG_MAP)
        or (obj.kind == CLAIM and obj.get("spec.volumeName"))
        or (obj.kind == SERVICE_ACCOUNT and obj.name != "default" and obj.name in accounts)
    ):
        return Part.STATE
    is_snapshot = obj.kind in BY_CLAIM_KIND and obj.kind != CLAIM
    is_made = obj.controller or any(owner["kind"] == POD.name for owner in obj.owners)
    return Part.BY_HAND if is_snapshot or is_made or _has_run(obj) else Part.REST


def _has_run(obj: Object) -> bool:
    """Created again, it would do its work a second time."""
    status = obj.get("status")
    if obj.kind == POD:
        return is_finished(obj)
    if not isinstance(status, dict) or (obj.kind.built_in and obj.kind != JOB):
        return False
    words = [status.get(key) for key in ("phase", "state", "status", "result")]
    words += [each.get("type") for each in obj.conditions if each.get("status") == "True"]
    return (
        any(value and _RAN_AT.fullmatch(key) for key, value in status.items())
        or any(_ENDED.fullmatch(str(word)) for word in words)
        or bool(obj.condition("Succeeded"))
    )


def _manifest(obj: Object) -> Json:
    """Without what belongs to the old object alone: its owners, finalizers and allocations."""
    manifest = copy.deepcopy(obj.manifest())
    metadata, spec = manifest["metadata"], manifest.get("spec", {})
    _drop(metadata, "ownerReferences", "finalizers")
    _drop(metadata.get("annotations"), *_NOT_KEPT)
    if obj.kind == SERVICE and spec.get("clusterIP") != "None" and not _was_given(obj, "clusterIP"):
        _drop(spec, "clusterIP", "clusterIPs")
    elif obj.kind == JOB and not spec.get("manualSelector"):
        _drop(spec, "selector")
        for labels in (metadata.get("labels"), dig(spec, ("template", "metadata", "labels"))):
            _drop(labels, *_JOB_UID_LABELS)
    elif obj.kind == POD:
        _drop(spec, "ephemeralContainers", *([] if _was_given(obj, "nodeName") else ["nodeName"]))
    elif obj.kind == CLAIM:
        # With these, a new claim is taken for one that has lost its volume.
        binding = [key for key in obj.annotations if key.startswith("pv.kubernetes.io/")]
        _drop(metadata.get("annotations"), *binding)
    elif obj.kind == NAMESPACE:
        manifest["spec"] = {}
    elif account_of(obj):
        # The token names the old account's uid, so Kubernetes must issue a new one.
        _drop(manifest.get("data"), "token", "ca.crt", "namespace")
    return manifest


def _was_given(obj: Object, field: str) -> bool:
    """By whoever wrote the object, and not filled in by Kubernetes."""
    return any(f"f:{field}" in (dig(each, ("fieldsV1", "f:spec")) or {}) for each in obj.writers)


def _drop(mapping: Json | None, *keys: str) -> None:
    for key in keys:
        (mapping or {}).pop(key, None)


async def _claims_from_volumes(
    view: View, namespace: Object | None, saved: SavedNamespace, content: list[Object]
) -> None:
    """A claim of which we have no copy is made up from its volume."""
    seen = {obj.name for obj in content if obj.kind == CLAIM}
    volumes: dict[Ref, list[Object]] = defaultdict(list)
    for volume in await volumes_of(view, saved.name):
        claim = claim_ref(volume) if lost_its_claim_with(namespace, volume) else None
        if claim and claim.name not in seen:
            volumes[claim.by_name].append(volume)
    for claim, found in volumes.items():
        # Somebody has already chosen the one that is reserved.
        found = [each for each in found if each.phase not in UNCLAIMED] or found
        if len(found) > 1:
            saved.ambiguous_claims[claim.name] = [each.name for each in found]
            continue
        saved.add(Part.STATE, claim_for(found[0], claim).manifest())
        if namespace and namespace.deleting:
            saved.lost.append(f"the labels and annotations of {claim}; its volume is still there")


async def _is_untouched(
    view: View, namespace: Object, content: list[Object], gaps: list[str], in_time: bool
) -> bool:
    """Whether it is proved that the deletion had taken nothing but pods when we had read all."""
    absent = _ALWAYS_THERE - {str(obj.ref) for obj in content}
    if any(f"{name.split('/')[0]}s" not in gaps for name in absent):
        return False
    if in_time:
        return True
    # Read again, because the last pod may have stopped while we were reading the other kinds.
    pods = await view.pick(POD, lambda pod: pod.uid, namespace.name)
    now = await view.get(namespace.ref, fresh=True)
    # If it fails to delete a pod, the controller goes on to the rest.
    failure = now.condition("NamespaceDeletionContentFailure") if now else Condition(status="True")
    held = failure.get("status") != "True" or _ONLY_PODS_ARE_LATE.search(failure.get("message", ""))
    return view.minor_version >= _PODS_GO_FIRST and bool(pods and held)


def _note_losses(
    saved: SavedNamespace,
    content: list[Object],
    gaps: list[str],
    past: Past | None,
    *,
    untouched: bool,
) -> None:
    """Of a run that came late."""
    if untouched:
        if not past or (POD in past.forgotten and POD.resource not in gaps):
            saved.maybe_lost.append("any pod without an owner that had stopped before this run")
        return
    doubts = {kind.resource for kind in past.forgotten}.difference(gaps) if past else set()
    if past and not doubts:
        return
    saved.maybe_lost.append(
        f"any objects of {some(sorted(doubts), 20)} that Kubernetes had deleted before this run"
        if past
        else "whatever Kubernetes had deleted before this run; it may have begun"
    )
    uids = {obj.uid for obj in content}
    kinds = {f"{obj.kind.name.lower()}/{obj.name}" for obj in content}
    owners = {
        f"{owner['kind'].lower()}/{owner['name']}"
        for obj in content
        for owner in obj.owners
        if owner["uid"] not in uids and owner["apiVersion"] in ("apps/v1", "batch/v1")
    }
    needs = (ref for obj in content for ref in needs_of(obj, SECRET, CONFIG_MAP))
    used = set(map(str, needs)) - _ALWAYS_THERE
    unread = {gap.removesuffix("s") for gap in gaps}
    absent = sorted(name for name in (owners | used) - kinds if name.split("/")[0] not in unread)
    if absent:
        saved.lost.append(f"{some(absent, 20)}, which other objects name")
