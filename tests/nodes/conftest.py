"""Tests with real containers. They share a control plane of their own, and no node.

Here `cluster` is that control plane, so `ns`, `plugin` and `disks` use it too.
"""

import os
from pathlib import Path

import pytest

from support import containers, machine, nodes
from support.objects import manifest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.nodes)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    skipped = report.skipped and not hasattr(report, "wasxfail")
    if skipped and os.environ.get("CI") == "true" and not machine.obstacle():
        report.outcome = "failed"
        report.longrepr = f"This machine can run real nodes, so CI may not skip: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def cluster(pytestconfig, tmp_path_factory):
    if reason := machine.obstacle():
        pytest.skip(reason)
    own = tmp_path_factory.getbasetemp()
    # Each worker's folder is inside that of the run.
    with nodes.shared_cluster(own.parent if hasattr(pytestconfig, "workerinput") else own) as ours:
        yield ours


@pytest.fixture
def ns(cluster, name):
    """A new namespace, whose pods go to the nodes of `real`."""
    namespace = cluster.create(containers.namespace(name))
    cluster.wait(manifest("ServiceAccount", "default", name))
    yield name
    if cluster.get(namespace):
        cluster.delete(namespace)


@pytest.fixture
def real(cluster, ns, disks):
    """Runs workloads on a new node. It asks for `disks` so that they outlast their writers."""
    site = containers.RealSite(cluster, ns)
    try:
        site.add_node()
        yield site
        print(cluster.kubectl("get", "pods,events", "-n", ns, "-o", "wide"))  # Shown on a failure.
    finally:
        for node in site.nodes:
            node.remove()
