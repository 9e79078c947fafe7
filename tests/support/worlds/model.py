"""What a world is made of. Nothing here talks to a cluster."""

from dataclasses import dataclass, field
from typing import NamedTuple

NAMESPACE, CRD = "Namespace", "CustomResourceDefinition"
CLAIM, VOLUME = "PersistentVolumeClaim", "PersistentVolume"
POD, SET = "Pod", "StatefulSet"
# Custom kinds: a Widget lives in a namespace, and a Gadget does not.
WIDGET, GADGET = "Widget", "Gadget"
# Only in a rich world. An operator serves an Oven's finalizer, and a webhook guards a LimitRange.
DEPLOYMENT, SERVICE, OVEN, GUARDED = "Deployment", "Service", "Oven", "LimitRange"
ACCOUNT, ROLE, BINDING = "ServiceAccount", "ClusterRole", "ClusterRoleBinding"
WEBHOOK, API = "ValidatingWebhookConfiguration", "APIService"
SNAPSHOT, CONTENT = "VolumeSnapshot", "VolumeSnapshotContent"
CUSTOM = (WIDGET, GADGET, OVEN)
# The seeds below it have caught faults, and must go on drawing the worlds that did.
FIRST_RICH_SEED = 1001
CRD_CLEANUP = "customresourcecleanup.apiextensions.k8s.io"


def resource(kind):
    return f"{kind.lower()}s"


class Key(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self):
        return f"{self.kind} {self.namespace}{'/' if self.namespace else ''}{self.name}"

    @classmethod
    def of(cls, obj):
        return cls(obj["kind"], obj["metadata"].get("namespace", ""), obj["metadata"]["name"])


RECORD = Key("Secret", "", "sh.helm.release.v1.app.v1")


@dataclass
class Thing:
    key: Key
    # Each owner, and whether this thing blocks its deletion in the foreground.
    owners: dict = field(default_factory=dict)
    # It has a finalizer that nobody serves.
    held: bool = False
    traits: dict = field(default_factory=dict)

    def __str__(self):
        facts = [f"{trait}={value}" for trait, value in self.traits.items() if value]
        facts += [
            f"owned by {owner}{'' if blocks else ' (not blocking)'}"
            for owner, blocks in self.owners.items()
        ]
        return ", ".join([str(self.key), *(["HELD"] if self.held else []), *facts])


class User(NamedTuple):
    """May do anything, apart from these."""

    denied_kind: str = ""
    denied_verbs: tuple = ()
    only_namespace: str = ""

    def __str__(self):
        if self.only_namespace:
            return f"has no rights in any namespace but {self.only_namespace}"
        if self.denied_kind:
            return f"may not {' or '.join(self.denied_verbs)} {resource(self.denied_kind)}"
        return "may do anything"


# When the kubelet confirms that a pod has stopped.
PROMPT = "stops pods at once"
SLOW = "stops no pod while the plugin runs"
LATE = "stops no pod until the plugin has run"

# Stands for a propagation policy: the pod is held, and its StatefulSet is scaled to 0.
SCALED_AWAY = "held, and scaled away"


@dataclass
class World:
    seed: int
    # It is in the name of each namespace, and of everything that is in none.
    name: str
    things: dict = field(default_factory=dict)
    # Each deleted thing, and its propagation policy.
    deletions: dict = field(default_factory=dict)
    # A deleted Namespace or CRD, from which somebody has stripped Kubernetes' own finalizer.
    forced: Key = None
    user: User = field(default_factory=User)
    kubelet: str = PROMPT

    @property
    def group(self):
        return f"{self.name}.example"

    @property
    def brand(self):
        """The operator's name. It has no word in common with another world's, or with our own."""
        return (
            self.name[0] + "".join("bcdfghklmn"[int(each)] + "a" for each in str(self.seed)) + "x"
        )

    @property
    def served_finalizer(self):
        return f"{self.group_of(OVEN)}/cool"

    @property
    def record(self):
        return next((key for key in self.things if key.name == RECORD.name), None)

    def helm_deletes(self, key):
        return key in self.things and self.things[key].traits.get("helm") == "delete"

    def group_of(self, kind):
        if kind in (SNAPSHOT, CONTENT):
            return "snapshot.storage.k8s.io"
        return {WIDGET: self.group, GADGET: self.group, OVEN: f"{self.brand}.example"}.get(kind)

    def crd_of(self, kind):
        return Key(CRD, "", f"{resource(kind)}.{self.group_of(kind)}")

    def all(self, kind):
        return [thing for key, thing in self.things.items() if key.kind == kind]

    def __str__(self):
        lines = [str(thing) for thing in self.things.values()]
        lines += [f"deleted: {key} ({policy})" for key, policy in self.deletions.items()]
        if self.forced:
            lines += [f"stripped of Kubernetes' own finalizer: {self.forced}"]
        lines += [f"the user {self.user}"]
        if self.all(POD) or self.all(SET):
            lines += [f"the kubelet {self.kubelet}"]
        return "\n".join(lines)
