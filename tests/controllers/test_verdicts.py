"""Installations that make a controller look gone, or make another look like it."""

import pytest

from support import access, objects, states
from support.controller import Operator, lease
from support.objects import held, manifest
from support.plugin import NOW
from support.waiting import wait_for

WRITE = [*access.READ, "update", "patch"]


class Site:
    """Workloads in namespace `home`, with rights in the test's namespace only."""

    def __init__(self, cluster, plugin, ns):
        self.cluster, self.plugin, self.ns = cluster, plugin, ns
        self.home = cluster.create(objects.namespace(f"{ns}-ops"))["metadata"]["name"]
        self.group = objects.domain(ns)

    def grant(self, account, resources, group=None, role=None):
        role, rule = role or account, access.rule(resources, WRITE, [group or self.group])
        subject = {"kind": "ServiceAccount", "name": account, "namespace": self.home}
        reference = {"apiGroup": access.RBAC, "kind": "Role", "name": role}
        self.cluster.create(manifest("Role", role, self.ns, rules=[rule]))
        self.cluster.create(
            manifest("RoleBinding", role, self.ns, roleRef=reference, subjects=[subject])
        )

    def deploy(self, name, account=None, replicas=1):
        pod = objects.pod_spec(serviceAccountName=account or name)
        self.cluster.create(manifest("ServiceAccount", name, self.home))
        made = self.cluster.create(objects.workload("Deployment", name, self.home, replicas, pod))
        if replicas:
            pods = manifest("Pod", "", self.home)
            (pod,) = wait_for(lambda: self.cluster.list(pods, f"app={name}"), "its pod")
            states.mark_running(self.cluster, pod)
            self.cluster.wait(made, "status.readyReplicas")

    def hold(self, finalizer, manager, kind="Widget", **fields):
        crd = states.install_crd(self.cluster, self.group, kind=kind)
        instance = objects.instance(crd, "one", self.ns, finalizers=[finalizer], **fields)
        return self.cluster.create_deleting(instance, manager)

    def fix(self, obj, flags="", code=0):
        target = f"{obj['kind']}.{self.group}/one -n {self.ns}"
        result = self.plugin.now(f"{target} --yes {flags}", code=code)
        assert (self.cluster.get(obj) is None) == (code == 0)
        return result


@pytest.fixture
def site(cluster, plugin, ns):
    return Site(cluster, plugin, ns)


def test_operator_with_every_right_and_no_lease(site, ns):
    site.grant(ns, ["*"], "*")
    site.deploy(ns)
    widget = site.hold(f"widgets.{site.group}/external-resources", f"{ns}-server")

    site.fix(widget, code=4).mentions(f"runs: deployment/{ns}")


def test_finalizer_with_a_dot_that_is_no_domain(site):
    site.grant("predict-controller-manager", ["widgets"])
    site.deploy("predict-controller-manager")
    widget = site.hold("widget.finalizers", "manager")

    site.fix(widget, code=4).mentions("runs: deployment/predict-controller-manager")


def test_word_in_common_makes_no_owner(site):
    site.deploy("queue-cluster-operator")
    widget = site.hold(f"cluster.{site.group}", "manager")

    assert "queue-cluster-operator" not in site.fix(widget).output


def test_other_product_is_only_a_candidate(site, ns):
    site.grant("scaler", ["widgets"])
    site.deploy("scaler")
    widget = site.hold(objects.finalizer(ns), "widget-controller")

    (finding,) = site.fix(widget, "-o json", code=4).json["findings"]

    assert finding["cause"] == "controller-unknown"
    assert "deployment/scaler" in finding["detail"]


def test_ready_sibling_does_not_hide_a_stopped_controller(site):
    site.grant("alert-controller", ["widgets"])
    site.deploy("alert-controller")
    site.deploy("bundle-controller", "alert-controller", replicas=0)
    widget = site.hold(f"finalizers.{site.group}", "bundle-controller")

    site.fix(widget, code=4).mentions("scale deployment.apps/bundle-controller", "--replicas=1")


def test_operator_that_only_hands_the_right_on(site):
    site.grant("strimzi-cluster-operator", ["kafkas"])
    site.grant("strimzi-cluster-operator", ["kafkatopics"], role="strimzi-entity-operator")
    site.deploy("strimzi-cluster-operator")
    topic = site.hold("strimzi.io/topic-operator", "fabric8-kubernetes-client", "KafkaTopic")

    assert "strimzi-cluster-operator" not in site.fix(topic).output


def test_machine_belongs_to_its_provider_and_leaks_its_instance(site):
    instance = "aws:///us-east-1a/i-0123"
    for name, resources in (("capi", ["*"]), ("capa", ["awsmachines"])):
        site.grant(f"{name}-controller-manager", resources)
        site.deploy(f"{name}-controller-manager")
    guard = "awsmachine.infrastructure.cluster.x-k8s.io"
    machine = site.hold(guard, "manager", "AWSMachine", spec={"providerID": instance})

    refused = site.fix(machine, "--allow live-controller", code=4)
    refused.mentions("logs deployment.apps/capa-controller-manager", "leak", instance)

    done = site.fix(machine, "--allow live-controller,leak -o json")
    assert [leak for step in done.json["steps"] for leak in step["leaks"]] == [instance]


def test_controllers_in_a_providers_control_plane(cluster, plugin, ns, site):
    cluster.create(lease("ingress-gce-neg-lock", site.home, "master_1a2b"))
    cluster.create(held("neg", ns, finalizers=["networking.gke.io/neg-finalizer"]), "glbc")
    guards = [f"cnrm.cloud.google.com/{name}" for name in ("finalizer", "deletion-defender")]
    cluster.create(held("database", ns, finalizers=guards), "cnrm-controller-manager")
    states.terminate(cluster, ns)

    plan = plugin.now(f"ns {ns} --yes -o json", code=4).json

    assert {step["object"]["name"]: step["risks"] for step in plan["steps"] if step["risks"]} == {
        "neg": ["live-controller", "leak"],
        "database": ["leak"],
    }
    assert not cluster.our_writes(ns)


def test_claim_that_is_being_cloned(cluster, plugin, ns):
    guard = "provisioner.storage.kubernetes.io/cloning-protection"
    origin = {"dataSource": {"kind": "PersistentVolumeClaim", "name": "source"}}
    cluster.create(objects.claim("copy", ns, ns, spec=origin))
    source = cluster.create_deleting(objects.claim("source", ns, ns, finalizers=[guard]))

    refused = plugin.now(f"pvc source -n {ns} --yes --force", code=4)

    refused.mentions("persistentvolumeclaim/copy", "data-loss")
    assert guard in cluster.field(source, "metadata.finalizers")


def test_never_holds_against_every_flag(cluster, plugin, ns, tmp_path):
    rules = tmp_path / "rules.yaml"
    rule = f"- name: {objects.domain(ns)}/*\r\n  never: true\r\n  runbook: ask the bakers\r\n"
    rules.write_bytes(f"\ufefffinalizers:\r\n{rule}".encode())
    cluster.create(held("notes", ns))
    states.terminate(cluster, ns)

    for target in (f"ns {ns}", f"patch-finalizers cm notes -n {ns}"):
        plugin.now(f"{target} --yes --force --config {rules}", code=3).mentions("ask the bakers")

    assert not cluster.our_writes(ns)


def test_objects_own_words_are_wherever_consent_is_given_or_recorded(cluster, plugin, ns):
    operator, words = Operator(cluster, ns), "final backup still running"
    widget = operator.widget()
    cluster.patch(widget, {"status": {"message": words}})
    cluster.delete(widget)
    event = objects.warning(widget, "Busy", "do not remove the finalizer")
    cluster.create({**event, "lastTimestamp": "2020-01-01T00:00:00Z"})
    line = f"{operator.type} one -n {ns} {NOW}"

    told = [
        plugin(line, code=4),
        plugin(f"{line} --dry-run"),
        plugin.on_terminal(line, columns=200).answer("n").finish(4),
        plugin.now(f"scan -n {ns}", code=3),
        plugin.now(f"scan -n {ns} -o json", code=3),
        plugin.on_terminal(f"scan -n {ns} {NOW}", columns=200).finish(3),
        done := plugin(f"{line} --yes -o json"),
        plugin(f"history {done.json['run']} -o markdown"),
    ]

    for result in told:
        result.mentions("no sign of its controller", words, "do not remove the finalizer")
