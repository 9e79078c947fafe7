"""Reads all that is left of a namespace, and works out what had gone before."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from kubectl_unstick.checks.storage.restore import claim_for
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View
from kubectl_unstick.kube import reapply
from kubectl_unstick.kube.crds import stored_in
from kubectl_unstick.kube.storage import UNCLAIMED, claim_ref
from kubectl_unstick.kube.stores import BY_HANDLE
from kubectl_unstick.model.kinds import CLAIM, CONFIG_MAP, EVENT, NAMESPACE, SECRET
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.salvage import Part, Salvage
from kubectl_unstick.model.text import some
from kubectl_unstick.planning.rescue.volumes import lost_its_claim_with, stores_of

# Every namespace has these, so one that lacks them has been emptied.
_ALWAYS_THERE = {"serviceaccount/default", "configmap/kube-root-ca.crt"}
# The fields by which a pod names another object.
_REFERENCES = {
    "configMap": "configmap",
    "configMapRef": "configmap",
    "configMapKeyRef": "configmap",
    "secret": "secret",
    "secretRef": "secret",
    "secretKeyRef": "secret",
}


async def capture(view: View, name: str, earlier: Salvage | None = None) -> Salvage:
    """`earlier` is what a run saved that was cut off. It saw more than we can now."""
    namespace = await view.get(Ref(NAMESPACE, "", name))
    salvage = earlier or Salvage(namespace.uid if namespace and namespace.deleting else "")
    if namespace and namespace.deleting:
        content, gaps = await _content(view, name)
        salvage.add(Part.STATE, {**reapply.manifest_of(namespace), "spec": {}})
        _sort(salvage, content)
        salvage.lost += [] if earlier else _missing(content, gaps)
    elif namespace is None and not earlier:
        salvage.lost.append(
            "the namespace had gone, with its labels, ConfigMaps, Secrets and workloads,"
            " and with each volume whose policy was Delete"
        )
    if not earlier:
        await _claims_from_volumes(view, name, namespace, salvage)
    return salvage


async def _content(view: View, name: str) -> tuple[list[Object], list[str]]:
    # Every kind at once, for the controller is deleting them while we read.
    stored = (await view.api_resources()).stored()
    kinds = [kind for kind in stored if kind.namespaced and kind != EVENT]
    kinds.sort(key=lambda kind: kind not in (SECRET, CONFIG_MAP, CLAIM))
    lists = await side_by_side(view.try_list(kind, name) for kind in kinds)
    unread = {kind.resource for kind, listed in zip(kinds, lists) if listed is None}
    gaps = unread.union((await stored_in(view, name)).gaps) - {EVENT.resource}
    return [obj for listed in lists for obj in listed or []], sorted(gaps)


def _sort(salvage: Salvage, content: list[Object]) -> None:
    neighbours = {str(obj.ref): obj for obj in content}
    # A pod or a token is refused until its ServiceAccount exists.
    for obj in sorted(content, key=lambda obj: obj.kind.resource != "serviceaccounts"):
        if not reapply.comes_back(obj, neighbours):
            salvage.add(_part(obj), reapply.manifest_of(obj))
    held = (each["metadata"]["name"] for each in salvage.of(Part.SECRETS))
    salvage.secrets = sorted({*salvage.secrets, *held})


def _part(obj: Object) -> Part:
    if obj.kind == SECRET and not reapply.is_token(obj):
        return Part.SECRETS
    if obj.kind == CONFIG_MAP or (obj.kind == CLAIM and obj.get("spec.volumeName")):
        return Part.STATE
    is_snapshot = obj.kind in BY_HANDLE and obj.kind != CLAIM
    return Part.BY_HAND if is_snapshot or reapply.has_run(obj) else Part.REST


async def _claims_from_volumes(
    view: View, name: str, namespace: Object | None, salvage: Salvage
) -> None:
    """A claim that has gone already is made up from its volume."""
    seen = {each["metadata"]["name"] for each in salvage.of(*Part, kind=CLAIM.name)}
    there = await view.try_list(CLAIM, name) if namespace else []
    # An ephemeral claim is there but not saved. In a new namespace, one may be waiting for us.
    seen |= {each.name for each in there or [] if namespace and namespace.deleting}
    volumes: dict[Ref, list[Object]] = defaultdict(list)
    for volume in await stores_of(view, name):
        claim = claim_ref(volume) if lost_its_claim_with(namespace, volume) else None
        if claim and claim.name not in seen:
            volumes[claim.by_name].append(volume)
    for claim, found in volumes.items():
        # Somebody has already chosen the one that is reserved.
        found = [each for each in found if each.phase not in UNCLAIMED] or found
        if len(found) > 1:
            salvage.doubtful[claim.name] = [each.name for each in found]
            continue
        salvage.add(Part.STATE, claim_for(found[0], claim).manifest())
        if namespace and namespace.deleting:
            salvage.lost.append(f"the labels and annotations of {claim}; its volume is still there")


def _missing(content: list[Object], gaps: list[str]) -> list[str]:
    there = {str(obj.ref) for obj in content}
    uids = {obj.uid for obj in content}
    kinds = {f"{obj.kind.name.lower()}/{obj.name}" for obj in content}
    owners = {
        f"{owner['kind'].lower()}/{owner['name']}"
        for obj in content
        for owner in obj.owners
        if owner["uid"] not in uids and owner["apiVersion"] in ("apps/v1", "batch/v1")
    }
    used = {name for obj in content for name in _named_in(obj.get("spec"))}
    unread = {gap.removesuffix("s") for gap in gaps}
    absent = sorted(name for name in (owners | used) - kinds if name.split("/")[0] not in unread)
    lost = []
    if any(name not in there and name.split("/")[0] not in unread for name in _ALWAYS_THERE):
        lost.append("whatever Kubernetes had deleted before this run; it had already begun")
    if absent:
        lost.append(f"{some(absent, 20)}, which other objects name")
    if gaps:
        lost.append(f"any objects of {some(gaps, 20)}, which we could not read")
    return lost


def _named_in(value: object) -> Iterator[str]:
    """The ConfigMaps and Secrets that a pod, or a template of one, cannot start without."""
    if isinstance(value, list):
        for item in value:
            yield from _named_in(item)
    fields: Json = value if isinstance(value, dict) else {}
    for key, item in fields.items():
        if key in _REFERENCES and isinstance(item, dict) and not item.get("optional"):
            name = item.get("name") or item.get("secretName")
            elsewhere = "namespace" in item or name == "kube-root-ca.crt"
            yield from [f"{_REFERENCES[key]}/{name}"] if name and not elsewhere else []
        else:
            yield from _named_in(item)
