"""Random cordoned nodes, each with a namespace of its own. A seed always draws the same one."""

import contextlib
import random

from support import objects, reports, states
from support.cluster import ApiError, dig
from support.objects import manifest
from support.waiting import wait_for

DAY = 86400
# With the last of these, the end depends on whether another node has room.
HARMLESS = [
    "plain",
    "roomy_budget",
    "scratch",
    "finished",
    "daemon",
    "foreign_daemon",
    "mirror",
    "job",
    "sick_but_allowed",
    "one_at_a_time",
]
OBSTACLES = [
    "tight_budget",
    "guarded",
    "held",
    "uncountable",
    "bare",
    "long_grace",
    "dead_eviction_webhook",
    "dead_delete_webhook",
    "finalizer",
    "sick",
    "two_budgets",
]


def guard_policy(name):
    """Refuses the eviction of pods called guarded-*, in namespaces whose names start with ours."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    test = f"!(request.namespace.startsWith('{name}') && request.name.startsWith('guarded'))"
    spec = {
        "matchConstraints": {"resourceRules": [{**rule, "resources": ["pods/eviction"]}]},
        "validations": [{"expression": test, "message": "its operator moves it"}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    return [
        manifest("ValidatingAdmissionPolicy", name, spec=spec),
        manifest("ValidatingAdmissionPolicyBinding", name, spec=binding),
    ]


class Drain:
    def __init__(self, cluster, prefix, seed):
        dice = random.Random(seed)
        self.cluster, self.name = cluster, f"{prefix}-{seed}"
        drawn = dice.sample(HARMLESS, dice.randint(1, 3)) + dice.sample(OBSTACLES, seed % 10 == 0)
        # In turn, so that 22 seeds have every obstacle.
        drawn += [] if seed % 2 else [OBSTACLES[seed // 2 % len(OBSTACLES)]]
        self.parts = sorted(set(drawn))
        self.has_room_elsewhere = dice.random() < 0.6
        # What outlives the namespace.
        self.made = []
        self._places, self._pods, self._budgets = {}, 0, []

    def build(self):
        cluster = self.cluster
        cluster.create(objects.namespace(self.name))
        node = states.add_node(cluster, self.name)
        self.made += [node, states.add_node(cluster, f"{self.name}-b")]
        last = [getattr(self, f"_{part}")(part.replace("_", "-")) for part in self.parts]
        wait_for(lambda: self.play_kubelet() >= self._pods, f"the pods of {self.name}")
        for budget, healthy in self._budgets:
            budget = cluster.wait(cluster.create(budget), "status.conditions")
            if healthy:
                cluster.wait(budget, "status.currentHealthy", healthy)
        cluster.patch(node, {"spec": {"unschedulable": True}})
        for step in filter(None, last):
            step()

    def play_kubelet(self, pods=None):
        """And the scheduler. Returns how many pods had started already."""
        pods = states.pods_in(self.cluster, self.name) if pods is None else pods
        for pod in pods:
            with contextlib.suppress(ApiError):
                self._move_on(pod)
        return sum(dig(pod, "status.phase") != "Pending" for pod in pods)

    def _move_on(self, pod):
        app = pod["metadata"]["labels"]["app"]
        if dig(pod, "metadata.deletionTimestamp"):
            if dig(pod, "metadata.deletionGracePeriodSeconds") == 1:
                states.confirm_stopped(self.cluster, pod)
        elif not dig(pod, "spec.nodeName"):
            first = self._places.get(app)
            if first or self.has_room_elsewhere:
                target = {"kind": "Node", "name": self.name + (first.pop() if first else "-b")}
                binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": target}
                self.cluster.request("POST", f"/api/v1/namespaces/{self.name}/bindings", binding)
        elif dig(pod, "status.phase") == "Pending":
            report = reports.crashing if app.startswith("sick") else reports.running
            report = reports.finished if app == "finished" else report
            self.cluster.set_status(pod, **report(pod))

    def _deployment(self, app, here=1, elsewhere=0, finalizers=(), grace=1, **spec):
        self._places[app] = [""] * here + ["-b"] * elsewhere
        self._pods += here + elsewhere
        pod = objects.pod_spec(terminationGracePeriodSeconds=grace, **spec)
        deployment = objects.workload("Deployment", app, self.name, here + elsewhere, pod)
        deployment["spec"]["template"]["metadata"]["finalizers"] = list(finalizers)
        self.cluster.create(deployment)

    def _pod(self, app, **metadata):
        self._pods += 1
        pod = objects.pod(app, self.name, self.name, labels={"app": app})
        pod["metadata"].update(metadata)
        self.cluster.create(pod)

    def _budget(self, app, healthy, name="", **rule):
        spec = {"selector": {"matchLabels": {"app": app}}, **rule}
        self._budgets += [
            (manifest("PodDisruptionBudget", name or app, self.name, spec=spec), healthy)
        ]

    def _evict(self, app):
        (pod,) = self.cluster.list(manifest("Pod", "", self.name), f"app={app}")
        self.cluster.delete(pod)
        self.play_kubelet()

    def _webhook(self, app, resource, operation):
        hooks = objects.webhooks(f"{self.name}-{app}", self.name, resource, [operation])
        if resource == "pods":
            hooks["webhooks"][0]["objectSelector"] = {"matchLabels": {"app": app}}
        self.made.append(self.cluster.create(hooks))
        self._deployment(app)

    # The parts. One may return what is to happen after the cordon.

    def _plain(self, app):
        self._deployment(app, 2)

    def _roomy_budget(self, app):
        self._deployment(app, 1, 1)
        self._budget(app, 2, minAvailable=1)

    def _scratch(self, app):
        self._deployment(app, volumes=[{"name": "spool", "emptyDir": {}}])

    def _finished(self, app):
        self._pod(app)

    def _daemon(self, app):
        self._pods += 1
        spec = objects.pod_spec(self.name, tolerations=[{"operator": "Exists"}])
        daemon_set = objects.workload("DaemonSet", app, self.name, pod=spec)
        del daemon_set["spec"]["replicas"]
        self.cluster.create(daemon_set)

    def _mirror(self, app):
        self._pod(app, annotations={"kubernetes.io/config.mirror": "hash"})

    def _job(self, app):
        self._places[app] = [""]
        self._pods += 1
        spec = objects.pod_spec(restartPolicy="Never", terminationGracePeriodSeconds=1)
        template = {"metadata": {"labels": {"app": app}}, "spec": spec}
        self.cluster.create(manifest("Job", app, self.name, spec={"template": template}))

    def _sick_but_allowed(self, app):
        self._deployment(app)
        self._budget(app, 0, minAvailable=1, unhealthyPodEvictionPolicy="AlwaysAllow")

    def _one_at_a_time(self, app):
        self._deployment(app, 2)
        self._budget(app, 2, maxUnavailable=1)

    def _tight_budget(self, app):
        self._deployment(app)
        self._budget(app, 1, minAvailable=1)

    def _sick(self, app):
        self._deployment(app)
        self._budget(app, 0, minAvailable=1)

    def _two_budgets(self, app):
        self._roomy_budget(app)
        self._budget(app, 2, "second", maxUnavailable=1)

    def _uncountable(self, app):
        self._job(app)
        self._budget(app, 0, maxUnavailable=1)

    def _bare(self, app):
        self._pod(app)

    def _foreign_daemon(self, app):
        # The garbage collector cannot look this owner up, so the pod stays.
        owner = {"apiVersion": "gone.invalid/v1", "kind": "DaemonSet", "name": app, "uid": "0"}
        self._pod(app, ownerReferences=[{**owner, "controller": True}])

    def _guarded(self, app):
        self._deployment(app)

    def _dead_eviction_webhook(self, app):
        self._webhook(app, "pods/eviction", "CREATE")

    def _dead_delete_webhook(self, app):
        self._webhook(app, "pods", "DELETE")

    def _finalizer(self, app):
        self._deployment(app, finalizers=[objects.finalizer(self.name)])

    def _held(self, app):
        self._finalizer(app)
        return lambda: self._evict(app)

    def _long_grace(self, app):
        self._deployment(app, grace=DAY)
        return lambda: self._evict(app)
