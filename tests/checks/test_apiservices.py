"""One dead APIService holds every deleted namespace, so each test has a cluster to itself."""

import pytest

from support import objects, states
from support.objects import held, manifest


@pytest.fixture
def cluster(private_cluster):
    return private_cluster


def test_dead_backend_is_named_and_deleting_it_needs_apiservice(cluster, plugin, ns):
    api = cluster.create(objects.api_service(objects.domain(ns), "departed"))
    cluster.wait_condition(api, "Available", "False")
    states.terminate(cluster, ns, "NamespaceDeletionDiscoveryFailure")

    refused = plugin.now(f"ns {ns} --yes", code=4)
    refused.mentions(api["metadata"]["name"], "departed", "apiservice")
    plugin(f"finalize-namespace {ns} --yes", code=4).mentions("orphans")
    assert not cluster.our_writes()

    plugin.now(f"ns {ns} --yes --allow apiservice")

    assert cluster.is_erased(ns)
    assert cluster.get(api) is None
    assert "departed" in plugin.saved_text()
    assert "namespaces/finalize" not in {each.resource for each in cluster.our_writes()}


def test_dead_metrics_api_is_left_alone_and_the_emptied_namespace_finalized(cluster, plugin, ns):
    api = cluster.create(objects.api_service("metrics.k8s.io", "metrics-server"))
    cluster.wait_condition(api, "Available", "False")
    cluster.create(manifest("Secret", "login", ns))
    cluster.create(held("notes", ns))
    states.terminate(cluster, ns, "NamespaceDeletionDiscoveryFailure")

    plugin.now(f"ns {ns} --yes").mentions("v1beta1.metrics.k8s.io")

    assert cluster.is_erased(ns)
    assert cluster.is_untouched(api)
