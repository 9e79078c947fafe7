"""Fixtures. All tests share one control plane, and keep apart by a random name each."""

import contextlib
import random
import secrets
import sys

import pytest

from support import bundle, objects, snapshots, tools
from support.cluster import Cluster
from support.control_plane import ControlPlane
from support.disks import Disks
from support.plugin import Plugin
from support.storage import Storage
from support.volume_watch import VolumeWatch
from support.workloads import Site

_SHARED_FOLDER = pytest.StashKey()


def _shared_folder(config):
    """Start the shared control plane on first use, unless this is a worker that was given one."""
    if hasattr(config, "workerinput"):
        return config.workerinput["control_plane"]
    if _SHARED_FOLDER not in config.stash:
        plane = ControlPlane().__enter__()
        config.add_cleanup(plane.stop)
        # They change what a user with few rights may do, so no test may add them halfway.
        snapshots.install(plane.cluster)
        # Here, while the cores are free: nearly every test waits for it.
        bundle.built_project(plane.cluster)
        config.stash[_SHARED_FOLDER] = str(plane.folder)
    return config.stash[_SHARED_FOLDER]


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["control_plane"] = _shared_folder(node.config)


@pytest.fixture(scope="session")
def cluster(pytestconfig):
    return Cluster(_shared_folder(pytestconfig))


@pytest.fixture(scope="session")
def project(pytestconfig):
    """A copy of the project, built."""
    return bundle.built_project(Cluster(_shared_folder(pytestconfig)))


@pytest.fixture
def name():
    """Put it in the name of everything that is not inside the test's own namespace."""
    return f"t{secrets.token_hex(4)}"


@pytest.fixture
def dice():
    """Seeded, so that a failure repeats."""
    return random.Random(8)


@pytest.fixture
def ns(cluster, name):
    """A new namespace, called `name`."""
    cluster.create(objects.namespace(name))
    return name


@pytest.fixture
def plugin_for(project, tmp_path_factory):
    """Make a Plugin for a cluster. Unless a command is given, it is the built file."""

    def make(cluster, command=None):
        # The folder is short: the path of a Unix socket has a limit.
        folder = tmp_path_factory.mktemp("p")
        plugin = Plugin(cluster, folder, command or [sys.executable, bundle.zipapp(project)])
        if not command:
            plugin.env["XDG_CACHE_HOME"] = str(project.parent / "cache")
        return stack.enter_context(plugin)

    with contextlib.ExitStack() as stack:
        yield make


@pytest.fixture
def plugin(cluster, plugin_for):
    return plugin_for(cluster)


@pytest.fixture
def private_plane(request):
    """A control plane for one test that would disturb others. Its parameter is the version."""
    with ControlPlane(getattr(request, "param", tools.KUBERNETES)) as plane:
        yield plane


@pytest.fixture
def private_cluster(private_plane):
    return private_plane.cluster


@pytest.fixture
def private_plugin(private_cluster, plugin_for):
    return plugin_for(private_cluster)


@pytest.fixture
def storage(cluster, ns):
    """Builds volumes, and fails the test if one is ever Released with policy Delete."""
    with VolumeWatch(cluster, ns) as watch:
        yield Storage(cluster, ns, watch)


@pytest.fixture
def disks(cluster):
    """Builds volumes that hold a real file."""
    with Disks(cluster) as made:
        yield made


@pytest.fixture
def site(cluster, ns):
    """Builds workloads, and nodes that only they are scheduled on."""
    return Site(cluster, ns)


def pytest_configure(config):
    config.addinivalue_line("markers", "nodes: runs real containers, on real kubelets")
