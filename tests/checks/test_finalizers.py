"""Whose finalizer it is decides whether it may be forced."""

import pytest

from support import access, objects, states
from support.controller import Operator
from support.objects import finalizer, held, manifest


@pytest.fixture
def operator(cluster, ns):
    return Operator(cluster, ns)


class TestOwners:
    def test_kubernetes_has_no_controller_on_a_config_map(self, cluster, plugin, ns):
        notes = cluster.create_deleting(held("notes", ns, finalizers=["kubernetes"]))

        plugin.now(f"configmap notes -n {ns} --yes")

        assert cluster.get(notes) is None

    def test_owner_that_is_gone_needs_only_yes(self, cluster, plugin, ns, operator):
        widget = operator.deleting_widget()

        plugin.now(f"why {operator.type} one -n {ns}", code=3).mentions(operator.finalizer)
        assert not cluster.our_writes(ns)

        plugin.now(f"{operator.type}/one -n {ns} --yes")
        assert cluster.get(widget) is None

    def test_stopped_owner_is_named_and_never_started(self, cluster, plugin, ns, operator):
        deployment = operator.install(replicas=0)
        widget = operator.deleting_widget()
        line = f"{operator.type} one -n {ns} --yes"

        plugin.now(line, code=4).mentions("live-controller", operator.name, operator.home, "scale")
        assert not cluster.our_writes(ns)

        plugin.now(f"{line} --allow live-controller")
        assert cluster.get(widget) is None
        assert cluster.field(deployment, "spec.replicas") == 0

    def test_running_owner_is_shown_with_its_warning_and_log(self, cluster, plugin, ns, operator):
        operator.install(replicas=1)
        widget = operator.deleting_widget()
        cluster.create(objects.warning(widget, "CleanupFailed", "the bucket is not empty"))

        refused = plugin.now(f"{operator.type} one -n {ns} --yes", code=4)

        refused.mentions("live-controller", operator.name, "logs", "the bucket is not empty")
        assert not cluster.our_writes(ns)

    def test_slow_controller_is_not_overruled(self, cluster, plugin, ns, operator):
        widget = operator.widget()
        with operator.running():
            states.terminate(cluster, ns)

            plugin.now(f"{operator.type} one -n {ns} --yes", code=4).mentions("live-controller")
            plugin.now(f"ns {ns} --yes", code=4).mentions("live-controller")
            plugin(f"patch-finalizers {operator.type} one -n {ns} --yes", code=4)

            operator.may_finish.set()
            cluster.wait_gone(widget)

        assert operator.cleaned_up == ["one"]
        assert not cluster.our_writes(ns)

    def test_owner_whose_own_namespace_is_terminating_is_gone(self, cluster, plugin, ns, operator):
        deployment = operator.install(replicas=0)
        cluster.patch(deployment, {"metadata": {"finalizers": [finalizer(ns, "linger")]}})
        cluster.delete(objects.namespace(operator.home))
        widget = operator.deleting_widget()

        plugin.now(f"{operator.type} one -n {ns} --yes")

        assert cluster.get(widget) is None
        states.strip_finalizers(cluster, deployment)

    def test_right_to_write_config_maps_makes_nobody_an_owner(self, cluster, plugin, ns):
        account = {"kind": "ServiceAccount", "name": f"bystander-{ns[::-1]}", "namespace": ns}
        cluster.create(manifest("ServiceAccount", account["name"], ns))
        access.grant(cluster, account, [access.rule(["configmaps"], ["patch"], [""])], ns)
        pod = objects.pod_spec(serviceAccountName=account["name"])
        cluster.create(objects.workload("Deployment", "bystander", ns, pod=pod))
        notes = cluster.create_deleting(held("notes", ns))

        plugin.now(f"cm notes -n {ns} --yes")

        assert cluster.get(notes) is None

    def test_owner_that_cannot_be_checked_needs_live_controller(self, cluster, plugin, ns):
        env = {"KUBECONFIG": access.restricted_kubeconfig(cluster, ns, ns, [access.rule()])}
        notes = cluster.create_deleting(held("notes", ns))

        refused = plugin.now("cm notes --yes -o json", code=4, env=env).mentions("live-controller")
        assert refused.json["unread"]

        plugin.now("cm notes --yes --allow live-controller", env=env)
        assert cluster.get(notes) is None


class TestWellKnown:
    def test_load_balancer_needs_leak_and_shows_its_address(self, cluster, plugin, ns):
        service = held(
            "front",
            ns,
            "Service",
            finalizers=["service.kubernetes.io/load-balancer-cleanup"],
            spec={"type": "LoadBalancer", "ports": [{"port": 443}]},
        )
        cluster.create(service)
        cluster.set_status(service, loadBalancer={"ingress": [{"ip": "127.0.0.42"}]})
        cluster.delete(service)

        plugin.now(f"svc front -n {ns} --yes", code=4).mentions("leak", "127.0.0.42")
        assert not cluster.our_writes(ns)

        plugin.now(f"svc front -n {ns} --yes --allow leak")
        assert cluster.get(service) is None

    @pytest.mark.parametrize(
        ("guard", "risk", "shown"),
        [
            ("finalizer.managedresource.crossplane.io", "leak", ["bucket-7"]),
            ("elbv2.k8s.aws/resources", "leak", []),
            ("ceph.rook.io/disaster-protection", "data-loss", []),
        ],
    )
    def test_guard_needs_its_risk(self, cluster, plugin, ns, operator, guard, risk, shown):
        annotations = {"crossplane.io/external-name": "bucket-7"}
        thing = operator.deleting_widget(finalizers=[guard], annotations=annotations)
        line = f"{operator.type} one -n {ns} --yes"

        plugin.now(line, code=4).mentions(risk, *shown)
        plugin.now(f"{line} --allow {risk}")

        assert cluster.get(thing) is None


def test_half_deleted_object_is_deleted_again(cluster, plugin, ns):
    crd = states.install_crd(cluster, objects.domain(ns))
    status = {"conditions": [{"type": "Ready", "status": "False", "message": "out of ink"}]}
    widget = cluster.create(objects.instance(crd, "one", ns, status=status))
    states.half_delete(cluster, widget)
    cluster.create(objects.warning(widget, "Jammed", "paper jam"))

    result = plugin.now(f"{crd['metadata']['name']} one -n {ns} --yes")

    result.mentions("lost delete", "out of ink", "paper jam")
    assert cluster.get(widget) is None
    assert [each.verb for each in cluster.our_writes(ns)] == ["delete"]
