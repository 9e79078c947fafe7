"""Workloads in one namespace, on nodes of their own, placed by the real scheduler."""

import contextlib

from support import objects, reports, states
from support.cluster import ApiError, dig
from support.control_plane import SCHEDULER
from support.objects import manifest
from support.waiting import repeating, wait_for

HOSTNAME = "kubernetes.io/hostname"
BAD_IMAGE = "app.invalid/app:typo"


def uid(obj):
    return dig(obj, "metadata.uid")


class Site:
    def __init__(self, cluster, namespace):
        self.cluster, self.namespace = cluster, namespace

    def node(self, suffix):
        name = f"{self.namespace}-{suffix}"
        node = states.add_node(self.cluster, name)
        self.cluster.patch(node, {"metadata": {"labels": {"site": self.namespace, HOSTNAME: name}}})
        self.cluster.set_status(node, allocatable={"pods": "50", "cpu": "4", "memory": "8Gi"})
        wait_for(lambda: not self.cluster.field(node, "spec.taints"), f"{name} to take pods")
        return node

    def cordon(self, node):
        self.cluster.patch(node, {"spec": {"unschedulable": True}})

    def pod_spec(self, claim=None, image=None, **more):
        placement = {"schedulerName": SCHEDULER, "nodeSelector": {"site": self.namespace}}
        spec = objects.pod_spec(None, claim, terminationGracePeriodSeconds=1, **placement, **more)
        spec["containers"][0].update({"image": image} if image else {})
        return spec

    def workload(self, kind, name, replicas=1, pod=None, **more):
        pod = pod or self.pod_spec()
        return self.cluster.create(
            objects.workload(kind, name, self.namespace, replicas, pod, **more)
        )

    def pods(self, app):
        return self.cluster.list(manifest("Pod", "", self.namespace), f"app={app}")

    def placed(self, app, but=()):
        """Wait for a pod of the app that has a node, and is none of these."""

        def find():
            new = (pod for pod in self.pods(app) if uid(pod) not in map(uid, but))
            return next((pod for pod in new if pod["spec"].get("nodeName")), None)

        return wait_for(find, f"a pod of {app} to get a node")

    def set_image(self, workload, image):
        path = "/spec/template/spec/containers/0/image"
        self.cluster.patch(workload, [{"op": "replace", "path": path, "value": image}])

    def start(self, pod):
        """As its kubelet would: it becomes Ready, unless its image is the bad one."""
        if pod["spec"]["containers"][0]["image"] != BAD_IMAGE:
            return states.mark_running(self.cluster, pod)
        return self.cluster.set_status(pod, **reports.unpullable(pod))

    def fail(self, pod):
        return self.cluster.set_status(pod, **reports.crashing(pod))

    @contextlib.contextmanager
    def kubelet(self):
        """A context in which pods start once they have a node, and stop when they are deleted."""

        def start_pods():
            for pod in states.pods_in(self.cluster, self.namespace):
                new = (
                    pod["status"]["phase"] == "Pending" and "containerStatuses" not in pod["status"]
                )
                if new and pod["spec"].get("nodeName"):
                    with contextlib.suppress(ApiError):
                        self.start(pod)

        with repeating(start_pods), states.kubelet(self.cluster, self.namespace):
            yield

    def budget(self, app, name=None, **rule):
        spec = {"selector": {"matchLabels": {"app": app}}, **(rule or {"minAvailable": 1})}
        budget = manifest("PodDisruptionBudget", name or app, self.namespace, spec=spec)
        return self.cluster.wait(self.cluster.create(budget), "status.expectedPods")

    def eviction_error(self, pod):
        name = pod["metadata"]["name"]
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        uri = f"/api/v1/namespaces/{self.namespace}/pods/{name}/eviction?dryRun=All"
        return states.error_of(self.cluster.request, "POST", uri, body)

    # Whole states

    def lone_replica(self):
        """Return a cordoned node, a Deployment whose one pod is there, that pod, and its budget."""
        node = self.node("a")
        spec = self.pod_spec()
        spec["containers"][0]["readinessProbe"] = {"tcpSocket": {"port": 80}}
        deployment = self.workload("Deployment", "single", pod=spec)
        pod = self.start(self.placed("single"))
        self.cluster.wait(deployment, "status.readyReplicas")
        budget = self.cluster.wait(self.budget("single"), "status.currentHealthy")
        self.cordon(node)
        return node, deployment, pod, budget

    def broken_rollout(self):
        """Return a StatefulSet, its good pod db-0, and db-1 with the bad image."""
        self.node("a")
        stateful_set = self.workload("StatefulSet", "db", 2)
        with self.kubelet():
            self.cluster.wait(stateful_set, "status.readyReplicas", 2)
            self.set_image(stateful_set, BAD_IMAGE)

            def cannot_pull():
                pods = self.pods("db")
                return next((pod for pod in pods if BAD_IMAGE in str(pod["status"])), None)

            bad = wait_for(cannot_pull, "db-1 to fail")
        return stateful_set, self.cluster.get(manifest("Pod", "db-0", self.namespace)), bad

    def wedged(self):
        """As broken_rollout(), after the rollback."""
        stateful_set, good, bad = self.broken_rollout()
        self.set_image(stateful_set, good["spec"]["containers"][0]["image"])
        revision = good["metadata"]["labels"]["controller-revision-hash"]
        return self.cluster.wait(stateful_set, "status.updateRevision", revision), good, bad

    def webhook(self, operations, kind="Validating"):
        """On the pods of this namespace. It calls the Service `hook` there."""
        client = {"service": {"namespace": self.namespace, "name": "hook"}}
        hooks = objects.webhooks(self.namespace, self.namespace, "pods", operations, client, kind)
        # It must not see the namespaces that other tests have forced away.
        hooks["webhooks"][0]["objectSelector"] = {
            "matchExpressions": [{"key": "app", "operator": "In", "values": ["hook", "web"]}]
        }
        return self.cluster.create(hooks)

    def creation_error(self, **fields):
        pod = objects.pod("probe", self.namespace, labels={"app": "hook"}, **fields)
        uri = f"/api/v1/namespaces/{self.namespace}/pods?dryRun=All"
        return states.error_of(self.cluster.request, "POST", uri, pod)

    def deadlock(self):
        """Return two webhooks, their backend `hook` that they block, and `web` that waits too."""
        spec = {"selector": {"app": "hook"}, "ports": [{"port": 443}]}
        self.cluster.create(manifest("Service", "hook", self.namespace, spec=spec))
        hooks = [self.webhook(["CREATE"], kind) for kind in ("Validating", "Mutating")]
        wait_for(self.creation_error, "the webhooks to take effect")
        deployments = [self.workload("Deployment", name) for name in ("hook", "web")]
        for each in deployments:
            self.cluster.wait_condition(each, "ReplicaFailure")
        return hooks, *deployments

    def pinned(self, storage):
        """Return a StatefulSet's Pending pod, its claim, and a volume on a node that has gone."""
        self.node("a")
        volume = objects.volume(storage.volume_name, self.namespace, storage.driver)
        rule = {"key": HOSTNAME, "operator": "In", "values": [f"{self.namespace}-gone"]}
        volume["spec"]["nodeAffinity"] = {
            "required": {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}
        }
        volume = self.cluster.create(volume)
        templates = [{"metadata": {"name": "data"}, "spec": objects.claim_spec(self.namespace)}]
        self.workload("StatefulSet", "db", volumeClaimTemplates=templates)
        claim = manifest("PersistentVolumeClaim", "data-db-0", self.namespace)
        claim = self.cluster.wait(claim, "status.phase", "Bound")
        pod = manifest("Pod", "db-0", self.namespace)
        wait_for(lambda: "affinity" in str(self.cluster.field(pod, "status")), "the scheduler")
        return self.cluster.get(pod), claim, volume
