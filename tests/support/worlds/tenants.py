"""What a rich world adds to its chain: an operator, its webhook and API, a snapshot, a release."""

import base64
import gzip
import json
import random

from support import objects, snapshots
from support.worlds.model import (
    ACCOUNT,
    API,
    BINDING,
    CLAIM,
    CONTENT,
    CRD,
    DEPLOYMENT,
    GUARDED,
    NAMESPACE,
    OVEN,
    RECORD,
    ROLE,
    SERVICE,
    SNAPSHOT,
    WEBHOOK,
    Key,
    Thing,
)

KINDS = (
    ACCOUNT,
    ROLE,
    BINDING,
    DEPLOYMENT,
    SERVICE,
    OVEN,
    GUARDED,
    SNAPSHOT,
    CONTENT,
    WEBHOOK,
    API,
)
# It has its own label, so that no other world's webhook sees it.
GUARD = "guarded-by"


def move_in(world):
    """With dice of their own, so that the chain stays the one that the seed has always drawn."""
    dice, chain = random.Random(f"{world.seed} tenants"), list(world.things)

    def put(kind, namespace, name, **traits):
        key = Key(kind, namespace, name)
        return world.things.setdefault(key, Thing(key, traits=traits))

    def somewhere():
        """Most often where the deletion is."""
        top = next(iter(world.deletions))
        there = top.name if top.kind == NAMESPACE else top.namespace
        known = [each.key.name for each in world.all(NAMESPACE)]
        return there if there and dice.random() < 0.6 else dice.choice(known)

    def perhaps_owned(thing, share):
        above = [key for key in chain if key.namespace in ("", thing.key.namespace)]
        if dice.random() < share:
            thing.owners[dice.choice(above)] = dice.random() < 0.7

    def apart():
        return put(NAMESPACE, "", f"{world.name}-system").key.name

    if dice.random() < 0.5:
        snapshot = put(SNAPSHOT, somewhere(), "nightly")
        policy = "Delete" if dice.random() < 0.85 else "Retain"
        put(CONTENT, "", f"{snapshot.key.namespace}-nightly", policy=policy, of=snapshot.key)
        perhaps_owned(snapshot, 0.5)
    home, operator = somewhere(), f"{world.brand}-operator"
    if dice.random() < 0.75:
        home = home if dice.random() < 0.5 else apart()
        put(DEPLOYMENT, home, operator, node="up", replicas=1)
        for kind, namespace in ((ACCOUNT, home), (ROLE, ""), (BINDING, "")):
            put(kind, namespace, operator, home=home)
        put(*world.crd_of(OVEN), defines=OVEN)
        for number in range(dice.randint(1, 2)):
            perhaps_owned(put(OVEN, somewhere(), f"oven{number + 1}"), 0.4)
    has_backend = world.all(DEPLOYMENT) and dice.random() < 0.6
    if has_backend:
        put(SERVICE, home, "backend")
    if dice.random() < (0.7 if has_backend else 0.15):
        put(WEBHOOK, "", f"{world.name}-guard", home=home)
        put(GUARDED, somewhere(), "limits")
    if dice.random() < (0.07 if has_backend else 0.01):
        put(API, "", f"v1beta1.api.{world.brand}.example", home=home)
    if dice.random() < 0.4:
        _release(world, dice, put(RECORD.kind, home, RECORD.name))
    if world.all(DEPLOYMENT) and dice.random() < 0.25:
        world.deletions.setdefault(Key(NAMESPACE, "", home), "Background")


def _release(world, dice, record):
    shares = {CLAIM: 0.4, CRD: 0.2, OVEN: 0.3, "ConfigMap": 0.6, "StatefulSet": 0.5, SNAPSHOT: 0.4}
    shares |= dict.fromkeys((DEPLOYMENT, ACCOUNT, ROLE, BINDING, SERVICE), 0.7)
    shares |= dict.fromkeys((WEBHOOK, API, GUARDED), 0.4)
    for key, thing in world.things.items():
        if dice.random() < shares.get(key.kind, 0) and "set" not in thing.traits:
            thing.traits["helm"] = "keep" if dice.random() < 0.15 else "delete"
            thing.traits["release"] = record.key.namespace


def marks(thing):
    """The labels and annotations of a release's object."""
    if "helm" not in thing.traits:
        return {}
    annotations = {
        "meta.helm.sh/release-name": "app",
        "meta.helm.sh/release-namespace": thing.traits["release"],
        **({"helm.sh/resource-policy": "keep"} if thing.traits["helm"] == "keep" else {}),
    }
    return {"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": annotations}


def record(key, documents, labels, hooks=()):
    """As Helm stores a deployed release."""
    release = {
        "name": "app",
        "namespace": key.namespace,
        "version": 1,
        "hooks": hooks,
        "info": {"status": "deployed"},
        "chart": {"metadata": {"name": "app", "version": "1.0.0", "apiVersion": "v2"}},
        "manifest": "".join(f"---\n#\n{json.dumps(each)}\n" for each in documents),
    }
    packed = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(release).encode())))
    labels = {**labels, "owner": "helm", "name": "app", "status": "deployed", "version": "1"}
    data = {"release": packed.decode()}
    return objects.manifest(
        "Secret", key.name, key.namespace, labels=labels, type="helm.sh/release.v1", data=data
    )


def fill_in(world, thing, manifest, pod_spec, backend):
    """Add to a stub what its kind needs."""
    key, metadata = thing.key, manifest["metadata"]
    selector = {"world": world.name, "app": "operator"}
    service = {"name": "backend", "namespace": thing.traits.get("home"), "port": backend.port}
    if key.kind == DEPLOYMENT:
        spec = {**pod_spec("up"), "serviceAccountName": key.name}
        template = {"metadata": {"labels": selector}, "spec": spec}
        manifest["spec"] = {"selector": {"matchLabels": selector}, "template": template}
    elif key.kind == ROLE:
        resources = ["ovens", "ovens/status", "ovens/finalizers"]
        groups = [world.group_of(OVEN)]
        manifest["rules"] = [{"apiGroups": groups, "resources": resources, "verbs": ["*"]}]
    elif key.kind == BINDING:
        manifest["roleRef"] = {"kind": ROLE, "name": key.name}
        manifest["subjects"] = [
            {"kind": ACCOUNT, "name": key.name, "namespace": thing.traits["home"]}
        ]
    elif key.kind == OVEN:
        metadata["finalizers"] = [world.served_finalizer]
    elif key.kind == SERVICE:
        # Endpoints may not be on loopback. The selector says which pods stand behind it.
        manifest["spec"] = {
            "type": "ExternalName",
            "externalName": "localhost",
            "selector": selector,
        }
    elif key.kind == GUARDED:
        metadata["labels"][GUARD] = world.name
        manifest["spec"] = {"limits": []}
    elif key.kind == WEBHOOK:
        client = {"service": service, "caBundle": backend.authority}
        (hook,) = objects.webhooks(key.name, world.name, "limitranges", ["DELETE"], client)[
            "webhooks"
        ]
        del hook["namespaceSelector"]
        manifest["webhooks"] = [{**hook, "objectSelector": {"matchLabels": {GUARD: world.name}}}]
    elif key.kind == API:
        spec = objects.api_service(key.name.partition(".")[2], "backend")["spec"]
        manifest["spec"] = {**spec, "service": service}
    elif key.kind == SNAPSHOT:
        manifest["status"] = snapshots.manifests(key.name, key.namespace)[0]["status"]
    elif key.kind == CONTENT:
        spec = snapshots.manifests(thing.traits["of"].name, thing.traits["of"].namespace)[1]["spec"]
        manifest["spec"] = {**spec, "deletionPolicy": thing.traits["policy"]}
