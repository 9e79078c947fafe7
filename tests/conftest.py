"""Fixtures. All tests share one control plane, and keep apart by a random name each."""

import contextlib
import random
import secrets
import signal
import sys
from fnmatch import fnmatchcase
from pathlib import Path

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
_UNIT_TESTS = Path(__file__).parent / "unit"
# Tiers that are slow as a whole, by the ids of their tests. A single test takes the marker.
_SLOW = (
    "tests/bundle/*",
    "tests/checks/helm/test_agreement.py::*",
    # The same test runs with Helm 4.
    "tests/checks/helm/*[[]helm3]",
    "tests/cluster/test_limits.py::*",
    "tests/controllers/test_kopf.py::*",
    "tests/loop/test_kills.py::*",
    "tests/manual/test_access.py::*",
    "tests/nodes/*",
    "tests/planning/test_growth.py::*",
)
# Exceptions to that, and to the rule that a test with a control plane of its own is slow.
_NEVER_SLOW = (
    # No other test deletes an APIService.
    "tests/checks/test_apiservices.py::*",
    # These only read the built file, and any new import can break them.
    "*::test_is_small_and_pure",
    "*::test_left_out_packages_have_no_new_use",
)
# It takes minutes, and would otherwise run alone at the end.
_LONGEST = "test_kept_worlds_pass"


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run the slow tests too")


def pytest_configure(config):
    # Under nohup the plugin would inherit "ignore", and outlive the SIGHUP that a test sends it.
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)
    config.addinivalue_line("markers", "slow: runs only with --all, with -m or by its path")
    config.addinivalue_line("markers", "nodes: needs real kubelets and containers; it is slow")


# A wrapper, so that it marks before -m looks, and leaves out after all others have marked.
@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in filter(_is_slow, items):
        item.add_marker(pytest.mark.slow)
    yield
    items.sort(key=lambda item: item.name != _LONGEST)
    named = config.args_source == pytest.Config.ArgsSource.ARGS
    if not (named or config.getoption("all") or config.getoption("markexpr")):
        config.hook.pytest_deselected(items=[each for each in items if _is_slow(each)])
        items[:] = [each for each in items if not _is_slow(each)]


def _is_slow(item):
    def among(patterns):
        return any(fnmatchcase(item.nodeid, pattern) for pattern in patterns)

    marked = any(map(item.get_closest_marker, ("slow", "nodes")))
    by_rule = among(_SLOW) or "private_plane" in item.fixturenames
    return marked or (by_rule and not among(_NEVER_SLOW))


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
    paths = (Path(argument).resolve() for argument in node.config.args)
    if not all(path.is_relative_to(_UNIT_TESTS.resolve()) for path in paths):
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
