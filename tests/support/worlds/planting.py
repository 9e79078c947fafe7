"""Creates a world's things in a cluster, and clears them away."""

import subprocess

from support import objects, states
from support.cluster import dig
from support.control_plane import SCHEDULER
from support.waiting import wait_for
from support.worlds import kubelet, tenants
from support.worlds.model import (
    API,
    CLAIM,
    CRD,
    DEPLOYMENT,
    GADGET,
    GUARDED,
    NAMESPACE,
    POD,
    PROMPT,
    SERVICE,
    SET,
    SNAPSHOT,
    VOLUME,
    Key,
)
from support.worlds.settling import PATIENCE, let_collector_see
from support.worlds.state import listed, stub

# etcd takes no more in one transaction.
_MOST_OPERATIONS = 128


def plant(cluster, world, disks, backend):
    """Return each object as it was created, once claims are Bound and pods run."""
    planter = _Planter(cluster, world, disks, backend)
    planter.create(CRD, NAMESPACE)
    planter.wait_for_custom_kinds()
    planter.create(VOLUME, CLAIM)
    planter.wait_until_bound()
    nodes = planter.add_nodes()
    planter.create(
        *sorted({key.kind for key in world.things} - {CRD, NAMESPACE, VOLUME, CLAIM, API})
    )
    if nodes:
        wait_for(planter.start_pods, "the pods to start", PATIENCE)
    if "down" in nodes:
        states.set_ready(cluster, nodes["down"], False)
    planter.create(API)
    for api in world.all(API):
        state = str(bool(world.all(SERVICE)))
        cluster.wait_condition(planter.made[api.key], "Available", state)
    for guarded in world.all(GUARDED) if world.all(SERVICE) else ():
        # It raises unless the webhook answers.
        cluster.delete(planter.made[guarded.key], dryRun=["All"])
    planter.link()
    return planter.made


def clear(cluster, world):
    """Straight from etcd. Stuck things keep the controllers busy, and freeing them would too."""
    keys = [key for key in cluster.etcd_keys() if world.name in key or world.brand in key]
    # Events last, so that all the rest goes at one stroke.
    keys.sort(key=lambda key: key.startswith("/registry/events/"))
    for start in range(0, len(keys), _MOST_OPERATIONS):
        operations = "".join(f"del {key}\n" for key in keys[start : start + _MOST_OPERATIONS])
        subprocess.run(
            [cluster.bin / "etcdctl", f"--endpoints={cluster.etcd}", "--command-timeout=1m", "txn"],
            input=f"\n{operations}\n\n",
            env={},
            text=True,
            check=True,
            capture_output=True,
        )


class _Planter:
    def __init__(self, cluster, world, disks, backend):
        self.cluster, self.world, self.disks, self.backend = cluster, world, disks, backend
        self.labels = {"world": world.name}
        self.made = {}

    def create(self, *kinds):
        for kind in kinds:
            for thing in self.world.all(kind):
                self.made[thing.key] = self._create(thing)

    def _create(self, thing):
        key, traits = thing.key, thing.traits
        if key.kind == VOLUME:
            namespace, claim = self._claim_of(key)
            node = self._node(traits.get("node"))
            return self.disks.volume(claim, namespace, traits["policy"], node, labels=self.labels)
        if key == self.world.record:
            members = [each for each in self.world.things.values() if "helm" in each.traits]
            documents = [stub(self.world, each.key, **tenants.marks(each)) for each in members]
            return self.cluster.create(tenants.record(key, documents, self.labels))
        marks = tenants.marks(thing)
        marks["labels"] = {**marks.get("labels", {}), **self.labels}
        manifest = stub(self.world, key, **marks)
        if key.kind in tenants.KINDS:
            tenants.fill_in(self.world, thing, manifest, self._pod_spec, self.backend)
        elif key.kind == CRD:
            kind = traits["defines"]
            scope = "Cluster" if kind == GADGET else "Namespaced"
            manifest["spec"] = objects.crd(self.world.group_of(kind), kind, scope)["spec"]
        elif key.kind == CLAIM:
            volume = f"{key.namespace}-{key.name}"
            manifest["spec"] = objects.claim_spec(key.namespace, volumeName=volume)
        elif key.kind == POD:
            manifest["spec"] = self._pod_spec(traits["node"], traits.get("claim"))
        elif key.kind == SET:
            manifest["spec"] = self._set_spec(key, traits)
        return self.cluster.create(manifest)

    def _claim_of(self, volume):
        claims = [claim.key for claim in self.world.all(CLAIM)]
        return next(key[1:] for key in claims if volume.name == f"{key.namespace}-{key.name}")

    def _node(self, word):
        return f"{self.world.name}-{word}" if word else None

    def _pod_spec(self, node, claim=None):
        patient = node == "up" and self.world.kubelet != PROMPT
        return objects.pod_spec(
            claim=claim,
            schedulerName=SCHEDULER,
            nodeSelector={"kubernetes.io/hostname": self._node(node or "gone")},
            # Or a slow run would see the pods of the dead node evicted.
            tolerations=[{"operator": "Exists"}],
            terminationGracePeriodSeconds=600 if patient else 2,
        )

    def _set_spec(self, key, traits):
        labels = {**self.labels, "app": key.name}
        return {
            "replicas": traits["replicas"],
            "podManagementPolicy": traits["order"],
            "persistentVolumeClaimRetentionPolicy": {
                when: traits[when] for when in ("whenScaled", "whenDeleted")
            },
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": self._pod_spec(traits["node"])},
            "volumeClaimTemplates": [
                {"metadata": {"name": "data"}, "spec": objects.claim_spec(key.namespace)}
            ],
        }

    def wait_for_custom_kinds(self):
        """The garbage collector looks for new kinds only every 30s."""
        defined = [crd.traits["defines"] for crd in self.world.all(CRD)]
        for kind in defined + [each.key.kind for each in self.world.all(SNAPSHOT)]:
            key = Key(kind, "" if kind == GADGET else "default", f"{self.world.name}-probe")
            let_collector_see(self.cluster, stub(self.world, key))

    def wait_until_bound(self):
        def bound():
            claims = listed(self.cluster, self.world, CLAIM).values()
            return all(dig(claim, "status.phase") == "Bound" for claim in claims)

        wait_for(bound, "the claims to be Bound", PATIENCE)

    def add_nodes(self):
        words = {thing.traits["node"] for thing in self.world.all(POD) + self._workloads()}
        return {word: kubelet.register(self.cluster, self._node(word)) for word in words if word}

    def _workloads(self):
        return self.world.all(SET) + self.world.all(DEPLOYMENT)

    def start_pods(self):
        """Return whether each pod runs, or has been turned away by the scheduler."""
        pods = listed(self.cluster, self.world, POD).values()
        for pod in pods:
            kubelet.start(self.cluster, pod)
        replicas = sum(thing.traits["replicas"] for thing in self._workloads())
        return len(pods) == len(self.world.all(POD)) + replicas and all(
            dig(pod, "status.phase") == "Running"
            or (dig(pod, "status.conditions") and not dig(pod, "spec.nodeName"))
            for pod in pods
        )

    def link(self):
        """Last, since things may own each other."""
        for key, thing in self.world.things.items():
            change = []
            if thing.owners:
                references = [
                    objects.owned_by(self.made[owner], blocks)[0]
                    for owner, blocks in thing.owners.items()
                ]
                change.append({"path": "/metadata/ownerReferences", "value": references})
            if thing.held:
                others = self.cluster.field(self.made[key], "metadata.finalizers") or []
                ours = objects.finalizer(self.world.name)
                change.append({"path": "/metadata/finalizers", "value": [*others, ours]})
            if change:
                self.cluster.patch(self.made[key], [{"op": "add", **each} for each in change])
