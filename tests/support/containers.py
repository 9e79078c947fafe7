"""Busybox workloads in one namespace, on real nodes that run no other test's pods.

real.deployment("web", "echo hello; sleep 1000")
assert real.logs(real.ready("web")) == "hello\\n"

real.pod("hog", pod_spec(container("exit 3", resources={...}), restartPolicy="Never"))
real.waiting("api", "CrashLoopBackOff")

A workload's pods have the label app=NAME, and the waits find them by it.
"""

from pathlib import Path

from support import objects
from support.cluster import dig, path
from support.nodes import IMAGE, Node
from support.objects import manifest
from support.waiting import wait_for

# Process 1 of a container ignores SIGTERM, unless it has a trap.
IDLE = "trap 'exit 0' TERM; sleep 1000000 & wait"
DEAF = "sleep 1000000"
SERVE = "trap 'exit 0' TERM; httpd -f -p 8080 -h /tmp & wait"
SERVING = {"tcpSocket": {"port": 8080}, "periodSeconds": 1}


def container(script=IDLE, name="main", **fields):
    return {"name": name, "image": IMAGE, "command": ["sh", "-c", script], **fields}


def pod_spec(*containers, claim=None, grace=1, **fields):
    """Each container may be just its script. The first has the claim at /data."""
    first, *others = (container(each) if isinstance(each, str) else each for each in containers)
    if claim:
        first = {**first, "volumeMounts": [{"name": "data", "mountPath": "/data"}]}
        fields["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
    return {"containers": [first, *others], "terminationGracePeriodSeconds": grace, **fields}


def namespace(name):
    """Its pods go only to nodes that have its label, whoever creates them."""
    selector = {"scheduler.alpha.kubernetes.io/node-selector": f"site={name}"}
    return objects.namespace(name, annotations=selector)


def read(volume, name):
    """What a pod has written to /data/NAME on a volume from `disks`, or "" if it has not."""
    file = Path(dig(volume, "spec.hostPath.path"), name)
    return file.read_text() if file.exists() else ""


def is_ready(pod):
    conditions = dig(pod, "status.conditions") or []
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def statuses(pod):
    status = pod["status"]
    return [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]


class RealSite:
    """Wherever it takes a `pod`, give a script, a container() or a pod_spec()."""

    def __init__(self, cluster, namespace):
        self.cluster, self.namespace = cluster, namespace
        self.nodes = []

    # Nodes

    @property
    def node(self):
        """The first, which has every pod until there is another."""
        return self.nodes[0]

    def add_node(self):
        number = len(self.nodes) + 1
        node = Node(self.cluster, f"{self.namespace}-{number}", {"site": self.namespace}, number)
        self.nodes.append(node)
        node.power_on()
        return node

    # Workloads

    def pod(self, name, pod=IDLE, **fields):
        fields = {"labels": {"app": name}, "spec": _whole(pod), **fields}
        return self.cluster.create(manifest("Pod", name, self.namespace, **fields))

    def deployment(self, name, pod=IDLE, **spec):
        return self._workload("Deployment", name, pod, spec)

    def stateful_set(self, name, pod=IDLE, **spec):
        return self._workload("StatefulSet", name, pod, spec)

    def job(self, name, pod, **spec):
        pod = {"restartPolicy": "Never", **_whole(pod)}
        spec["template"] = {"metadata": {"labels": {"app": name}}, "spec": pod}
        return self.cluster.create(manifest("Job", name, self.namespace, spec=spec))

    def budget(self, app, **rule):
        spec = {"selector": {"matchLabels": {"app": app}}, **(rule or {"minAvailable": 1})}
        budget = manifest("PodDisruptionBudget", app, self.namespace, spec=spec)
        return self.cluster.wait(self.cluster.create(budget), "status.expectedPods")

    def set_script(self, workload, script):
        """Roll out a revision whose first container runs this."""
        where = "/spec/template/spec/containers/0/command/2"
        return self.cluster.patch(workload, [{"op": "replace", "path": where, "value": script}])

    def _workload(self, kind, name, pod, spec):
        workload = objects.workload(kind, name, self.namespace, pod=_whole(pod), **spec)
        return self.cluster.create(workload)

    # What the kubelet reports

    def pods(self, app):
        return self.cluster.list(manifest("Pod", "", self.namespace), f"app={app}")

    def wait(self, app, test, what="to change"):
        """Return a pod of the app, once test(pod) is true of one."""
        return wait_for(lambda: next(filter(test, self.pods(app)), None), f"a pod of {app} {what}")

    def ready(self, app, but=None):
        """Return a Ready pod of the app that is not being deleted, and is not the pod `but`."""

        def serves(pod):
            is_new = pod["metadata"]["uid"] != dig(but, "metadata.uid")
            return is_new and is_ready(pod) and not dig(pod, "metadata.deletionTimestamp")

        return self.wait(app, serves, "to be Ready")

    def waiting(self, app, reason):
        """Return a pod of the app with a container that waits for this reason."""

        def waits(pod):
            return any(dig(each, "state.waiting.reason") == reason for each in statuses(pod))

        return self.wait(app, waits, f"to be in {reason}")

    def event(self, obj, reason):
        """Return an event of the object with this reason, once there is one."""
        about = f"involvedObject.uid={obj['metadata']['uid']},reason={reason}"
        uri = f"/api/v1/events?fieldSelector={about}"
        return wait_for(lambda: self.cluster.request("GET", uri)["items"], f"{reason} event")[-1]

    def logs(self, pod, container="main"):
        return self.cluster.kubectl("get", "--raw", f"{path(pod)}/log?container={container}")

    def run(self, pod, script):
        """Run it in the pod's first container, and return its output."""
        name = pod["metadata"]["name"]
        return self.cluster.kubectl("exec", "-n", self.namespace, name, "--", "sh", "-c", script)


def _whole(pod):
    return pod if isinstance(pod, dict) and "containers" in pod else pod_spec(pod)
