"""An operator: what its installation leaves in a cluster, and a live loop that does its work."""

import sys
import threading
from datetime import datetime, timezone
from pathlib import Path

from support import access, objects, states
from support.cluster import dig
from support.processes import Tethered
from support.waiting import repeating

HANDLERS = Path(__file__).with_name("kopf_operator.py")


def start_kopf(operator, folder):
    return Tethered(
        [sys.executable, "-m", "kopf", "run", "--standalone", "-n", operator.namespace, HANDLERS],
        folder / "kopf.log",
        env={"KUBECONFIG": str(operator.cluster.kubeconfig), "WIDGET_GROUP": operator.group},
    )


class Operator:
    """Owns the Widgets of one test. It starts as nothing but their CRD."""

    def __init__(self, cluster, namespace, **crd):
        self.cluster, self.namespace = cluster, namespace
        self.name = f"{namespace}-operator"
        self.home = f"{namespace}-system"
        self.group = objects.domain(namespace)
        self.type = f"widgets.{self.group}"
        self.finalizer = objects.finalizer(namespace)
        self.crd = states.install_crd(cluster, self.group, **crd)
        # The live loop's cleanup takes until the test sets this.
        self.may_finish = threading.Event()
        self.cleaned_up = []

    def widget(self, name="one", **fields):
        fields = {"finalizers": [self.finalizer], **fields}
        widget = objects.instance(self.crd, name, self.namespace, **fields)
        return self.cluster.create(widget, manager=self.name)

    def deleting_widget(self, name="one", **fields):
        widget = self.widget(name, **fields)
        self.cluster.delete(widget)
        return widget

    def install(self, replicas):
        """Create its ServiceAccount, RBAC and Deployment, and return the Deployment."""
        cluster = self.cluster
        cluster.create(objects.namespace(self.home))
        cluster.create(objects.manifest("ServiceAccount", self.name, self.home))
        account = {"kind": "ServiceAccount", "name": self.name, "namespace": self.home}
        verbs = [*access.READ, "update", "patch"]
        access.grant(cluster, account, [access.rule(["widgets"], verbs, [self.group])])
        pod = objects.pod_spec(serviceAccountName=self.name)
        deployment = cluster.create(
            objects.workload("Deployment", self.name, self.home, replicas, pod)
        )
        if replicas:
            states.run_pods(cluster, deployment)
        return deployment

    def running(self):
        """A context in which it works from outside the cluster: only its Lease shows."""
        leader = lease(f"leader.{self.group}", "kube-system", self.name)
        self.cluster.create(leader, manager=self.name)

        def work():
            self.cluster.patch(leader, {"spec": {"renewTime": _now()}}, manager=self.name)
            if self.may_finish.is_set():
                self._clean_up()

        return repeating(work)

    def _clean_up(self):
        for widget in self.cluster.list(objects.instance(self.crd, "", self.namespace)):
            if dig(widget, "metadata.deletionTimestamp"):
                self.cleaned_up.append(widget["metadata"]["name"])
                self.cluster.patch(widget, {"metadata": {"finalizers": None}}, manager=self.name)


def lease(name, namespace, holder):
    """A Lease that was renewed just now."""
    spec = {"holderIdentity": holder, "leaseDurationSeconds": 120, "renewTime": _now()}
    return objects.manifest("Lease", name, namespace, spec=spec)


def _now():
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
