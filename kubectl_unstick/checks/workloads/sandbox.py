"""A pod whose containers have yet to be created: what its volumes, env or sandbox lack."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from kubectl_unstick.checks.workloads.containers import LOG_IN, Trouble, missing, missing_in
from kubectl_unstick.cluster.view import View, only_for_detail
from kubectl_unstick.kube.events import Event
from kubectl_unstick.kube.pods import containers_in
from kubectl_unstick.model.findings import Unread
from kubectl_unstick.model.kinds import CONFIG_MAP, SECRET
from kubectl_unstick.model.objects import Json, Object, Ref, dig
from kubectl_unstick.model.text import excerpt
from kubectl_unstick.model.times import format_duration

_FAILED = ("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox", "NetworkNotReady")
# The kubelet has got past its volumes and its sandbox.
_PROGRESS = ("Pulling", "Pulled", "Created")


async def trouble(view: View, pod: Object, events: Sequence[Event]) -> Trouble | None:
    """The objects themselves say it sooner than an event does, and are never out of date."""
    present = set()
    for ref, keys in _needs(pod):
        with only_for_detail():
            absent = await _absent(view, ref, keys)
        if absent:
            return absent
        if absent is None:
            present.add(str(ref))
    # Times are whole seconds, so a tie goes to the later stage.
    stages = (*_FAILED, *_PROGRESS)
    steps = (each for each in events if each.reason in stages)
    last = max(steps, key=lambda each: (each.time, stages.index(each.reason)), default=None)
    if last and last.reason == "Pulling":
        what, so_far = excerpt(last.message), f" for {format_duration(view.now - last.time)}"
        return Trouble("the kubelet", what, "", so_far, may_pass=True, under_way=True)
    if last is None or last.reason in _PROGRESS:
        return None
    # After a real error the kubelet also reports, vaguely, that it has timed out.
    telling = (e for e in events if e.reason in _FAILED and "timed out waiting" not in e.message)
    said = next(telling, last).message
    if lacks := missing_in(said):
        if lacks.held_by not in present:
            return lacks
        what = f"{lacks.held_by} exists now, and the kubelet tries again within 2 minutes"
        return Trouble(lacks.held_by, what, "", may_pass=True, under_way=True)
    return _from_event(pod, said)


async def with_login(view: View, pod: Object, pull: Trouble) -> Trouble:
    """If the registry wants a login: the kubelet passes over a pull secret that is missing."""
    if pull.cure != LOG_IN:
        return pull
    names = [each["name"] for each in pod.get("spec.imagePullSecrets", []) if each.get("name")]
    for name in names:
        with only_for_detail():
            absent = await _absent(view, Ref(SECRET, pod.namespace, name), ())
        if absent:
            what = f"{pull.what}; its pull secret {absent.what}"
            return absent._replace(what=what, evidence=pull.evidence)
    return pull if names else pull._replace(what=f"{pull.what}; the pod has no imagePullSecrets")


def _from_event(pod: Object, said: str) -> Trouble:
    name = re.search(r'for volume "([^"]+)" ?: (.*)', said, re.S)
    if "memory limit too low" in said:
        specs = [pod.get("spec"), *containers_in(pod.get("spec"))]
        limits = (dig(each, ("resources", "limits", "memory")) for each in specs)
        what = f"it cannot start within its memory limit of {' + '.join(filter(None, limits))}"
        return Trouble("the kubelet", what, "raise resources.limits.memory in {template}")
    if not name:
        cure = f"look at the kubelet and the network plugin of node {pod.get('spec.nodeName')}"
        return Trouble("the kubelet", excerpt(said, 300), cure, may_pass=True)
    volume, why = f"volume {name[1]}", excerpt(name[2], 200)
    if key := re.search(r"non-existent (secret|config) key: (\S+)", why):
        for ref, keys in _needs(pod):
            if key[2] in keys:
                return missing(ref, key[2])
    if path := re.search(r'hostPath type check failed: (.*)|(path "[^"]+" does not exist)', why):
        node = pod.get("spec.nodeName")
        what = f"{volume} needs a local path: {path[1] or path[2]}"
        cure = "create the path on the node, or correct it in {template}"
        return Trouble(volume, what, cure, f" on node {node}")
    what, cure = f"{volume} cannot be mounted: {why}", "mend that, or the volume in {template}"
    return Trouble(volume, what, cure, may_pass=True)


async def _absent(view: View, ref: Ref, keys: Sequence[str]) -> Trouble | Unread | None:
    """We read no Secret's data, so only the kubelet tells of a key that one lacks."""
    if ref.kind == SECRET:
        secrets = await view.objects(SECRET, ref.namespace, whole=False)
        if isinstance(secrets, Unread):
            return secrets
        return None if any(each.name == ref.name for each in secrets) else missing(ref)
    found = await view.get(ref)
    if found is None or isinstance(found, Unread):
        return missing(ref) if found is None else found
    has = {*found.get("data", {}), *found.get("binaryData", {})}
    return next((missing(ref, key) for key in keys if key not in has), None)


def _needs(pod: Object) -> Iterator[tuple[Ref, list[str]]]:
    """The ConfigMaps and Secrets without which it cannot start, each with its keys."""
    places: list[Json] = []
    specs = containers_in(pod.get("spec", {}))
    mounted = {mount["name"] for each in specs for mount in each.get("volumeMounts") or []}
    # The kubelet passes over a volume that no container mounts.
    for volume in (each for each in pod.get("spec.volumes", []) if each["name"] in mounted):
        places += [volume, *(dig(volume, ("projected", "sources")) or [])]
    # An init container may create what a later container needs.
    for container in specs[:1] if pod.get("spec.initContainers") else specs:
        places += container.get("envFrom") or []
        places += [each.get("valueFrom") or {} for each in container.get("env") or []]
    for field, source in (pair for place in places for pair in place.items()):
        kind = {"configMap": CONFIG_MAP, "secret": SECRET}.get(re.sub("(Key)?Ref$", "", field))
        name = kind and (source.get("name") or source.get("secretName"))
        # Every pod mounts this one, and a controller puts it into every namespace.
        if kind and name and name != "kube-root-ca.crt" and not source.get("optional"):
            keys = [each["key"] for each in source.get("items") or [source] if "key" in each]
            yield Ref(kind, pod.namespace, name), keys
