"""A deleting pod waits for its kubelet, so its node decides what is safe."""

import pytest

from support import objects, states
from support.objects import finalizer, manifest


@pytest.mark.slow  # The collector takes up to a minute.
def test_pod_on_a_missing_node_is_left_to_the_pod_collector(cluster, plugin, ns):
    pod = cluster.create_deleting(objects.pod("stray", ns, node=f"{ns}-missing"))

    plugin.now(f"pod stray -n {ns} --yes").mentions(f"{ns}-missing")

    assert cluster.get(pod) is None
    assert not cluster.our_writes(ns)


def test_pod_on_a_ready_node_gets_what_was_seen_and_no_guess(cluster, plugin, ns):
    states.add_node(cluster, f"{ns}-node")
    pod = cluster.create_deleting(objects.pod("hung", ns, node=f"{ns}-node"))
    cluster.create(objects.warning(pod, "FailedKillPod", "the runtime does not answer"))

    result = plugin.now(f"pod hung -n {ns} --yes --force --allow node-down,in-use", code=3)

    result.mentions(f"{ns}-node", "the runtime does not answer")
    assert not cluster.our_writes(ns)


def test_pod_on_a_dead_node_needs_node_down_and_spares_its_neighbours(cluster, plugin, ns):
    node = states.add_node(cluster, f"{ns}-node", ready=False)
    cluster.create(objects.pod("worker", ns, node=f"{ns}-node"))
    cluster.create(manifest("Secret", "login", ns))
    neighbour = cluster.create(objects.pod(f"{ns}-neighbour", "default", node=f"{ns}-node"))
    cluster.delete(objects.namespace(ns))
    cluster.wait(manifest("Pod", "worker", ns), "metadata.deletionTimestamp")

    plugin.now(f"ns {ns} --yes --force", code=4).mentions("node-down", f"{ns}-node")
    assert not cluster.our_writes(ns)

    plugin.now(f"ns {ns} --yes --allow node-down")

    assert cluster.is_erased(ns)
    assert cluster.is_untouched(neighbour)
    assert "out-of-service" not in str(cluster.field(node, "spec.taints"))


def test_pod_held_by_both_a_dead_node_and_a_finalizer(cluster, plugin, ns):
    states.add_node(cluster, ns, ready=False)
    pod = cluster.create_deleting(objects.pod("worker", ns, node=ns, finalizers=[finalizer(ns)]))

    plugin.now(f"pod worker -n {ns} --yes --allow node-down")

    assert cluster.get(pod) is None
