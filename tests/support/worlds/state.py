"""A world's objects and files at one moment."""

from typing import NamedTuple
from urllib.parse import quote

from support import objects
from support.cluster import ApiError, dig
from support.worlds.model import (
    ACCOUNT,
    API,
    BINDING,
    CLAIM,
    CONTENT,
    CRD,
    CUSTOM,
    DEPLOYMENT,
    GUARDED,
    NAMESPACE,
    POD,
    ROLE,
    SERVICE,
    SET,
    VOLUME,
    WEBHOOK,
    Key,
    resource,
)


class State(NamedTuple):
    objects: dict
    # The names of the volumes whose file is still on disk.
    files: frozenset = frozenset()

    @property
    def has_pods(self):
        return bool(self.all(POD))

    @property
    def operator_runs(self):
        return self._operator_has_a_pod and all(map(self.all, (ACCOUNT, ROLE, BINDING)))

    @property
    def backend_runs(self):
        return self._operator_has_a_pod and bool(self.all(SERVICE))

    @property
    def _operator_has_a_pod(self):
        return any(
            dig(pod, "metadata.labels.app") == "operator" and not self.is_deleting(key)
            for key, pod in self.all(POD).items()
        )

    @property
    def dead_apis(self):
        return [] if self.backend_runs else list(self.all(API))

    def is_refused(self, key):
        """Its deletion, by a webhook that does not answer."""
        is_guarded = key.kind == GUARDED and dig(self.objects[key], "metadata.labels.guarded-by")
        return bool(is_guarded and self.all(WEBHOOK) and not self.backend_runs)

    def all(self, kind):
        return {key: obj for key, obj in self.objects.items() if key.kind == kind}

    def uid(self, key):
        return dig(self.objects.get(key), "metadata.uid")

    def finalizers(self, key):
        return dig(self.objects.get(key), "metadata.finalizers") or []

    def is_deleting(self, key):
        return bool(dig(self.objects.get(key), "metadata.deletionTimestamp"))

    def owners(self, key):
        """Each owner reference, with the key of its owner if that still exists."""
        by_uid = {self.uid(each): each for each in self.objects}
        references = dig(self.objects[key], "metadata.ownerReferences") or []
        return [(reference, by_uid.get(reference["uid"])) for reference in references]

    def containers(self, key):
        """Its Namespace and its CRD, whether they exist or not."""
        found = [Key(NAMESPACE, "", key.namespace)] if key.namespace else []
        if key.kind in CUSTOM:
            group = self.objects[key]["apiVersion"].split("/")[0]
            found.append(Key(CRD, "", f"{key.kind.lower()}s.{group}"))
        return found

    def content(self, key):
        return [other for other in self.objects if key in self.containers(other)]

    def blockers(self, key):
        """The dependents that its deletion in the foreground waits for."""
        return [
            other
            for other in self.objects
            for reference, owner in self.owners(other)
            if owner == key and reference.get("blockOwnerDeletion")
        ]

    def users(self, claim):
        """The pods that hold a claim."""
        return [
            key
            for key, pod in self.all(POD).items()
            for volume in dig(pod, "spec.volumes") or []
            if dig(pod, "spec.nodeName")
            and claim == (CLAIM, key.namespace, dig(volume, "persistentVolumeClaim.claimName"))
        ]

    def claim_of(self, volume):
        reference = dig(self.objects[volume], "spec.claimRef") or {}
        return Key(CLAIM, reference.get("namespace", ""), reference.get("name", ""))

    def volumes_of(self, namespace):
        return [key for key in self.all(VOLUME) if self.claim_of(key).namespace == namespace.name]

    def policy(self, volume):
        return dig(self.objects.get(volume), "spec.persistentVolumeReclaimPolicy")


def stub(world, key, **fields):
    """A manifest that identifies the object."""
    if group := world.group_of(key.kind):
        fields["apiVersion"] = f"{group}/v1"
    return objects.manifest(key.kind, key.name, key.namespace, **fields)


def type_of(world, key):
    return ".".join(filter(None, (resource(key.kind), world.group_of(key.kind))))


def observe(cluster, world, has_file):
    kinds = {key.kind for key in world.things} | ({POD} if world.all(SET) else set())
    kinds |= {crd.traits["defines"] for crd in world.all(CRD)}
    kinds |= {POD, "ReplicaSet"} if world.all(DEPLOYMENT) else set()
    found = {
        key: obj for kind in sorted(kinds) for key, obj in listed(cluster, world, kind).items()
    }
    names = [volume.key.name for volume in world.all(VOLUME)]
    # A snapshot's data lasts as long as its content does.
    snapshots = [key.name for key in found if key.kind == CONTENT]
    return State(found, frozenset([*filter(has_file, names), *snapshots]))


def listed(cluster, world, kind):
    """Across namespaces, so that what outlived its namespace is seen too."""
    if kind == CLAIM:
        # One that a rescue has made up from its volume lacks our label.
        places = [stub(world, Key(CLAIM, each.key.name, "")) for each in world.all(NAMESPACE)]
        return {Key.of(obj): obj for place in places for obj in cluster.list(place)}
    selector = f"world={world.name}"
    if kind == NAMESPACE:
        # One that is created again may lack our label.
        names = ",".join(each.key.name for each in world.all(NAMESPACE))
        selector = f"kubernetes.io/metadata.name in ({names})"
    try:
        found = cluster.list(stub(world, Key(kind, "", "")), quote(selector))
    except ApiError as error:
        if error.code != 404:  # Its CRD has gone.
            raise
        found = []
    return {Key.of(obj): obj for obj in found}
