"""Real krew, with an index in a local git repository and the archive on a loopback web server."""

import functools
import http.server
import os
import shutil
import sys
import threading
from pathlib import Path

import pytest

from kubectl_unstick import __version__
from support import bundle, tools

KREW = "v0.4.3"
NEXT_VERSION = "99.0.0"

pytestmark = pytest.mark.skipif(
    not shutil.which("go") and os.environ.get("CI") != "true",
    reason="left out the krew tests: building krew needs Go on PATH",
)


def install_krew(folder):
    package = f"sigs.k8s.io/krew/cmd/krew@{KREW}"
    bundle.run("go", "install", package, env={**os.environ, "GOBIN": folder, "CGO_ENABLED": "0"})


@pytest.fixture
def kubectl(cluster, plugin_for):
    """kubectl for a user who has krew and no plugin yet."""
    krew = bundle.made_once(tools.CACHE / f"krew-{KREW}", install_krew) / "krew"
    user = plugin_for(cluster, command=[cluster.bin / "kubectl"])
    (user.bin / "kubectl-unstick").unlink()
    (user.bin / "kubectl-krew").symlink_to(krew)
    (user.bin / "git").symlink_to(shutil.which("git"))
    folders = [user.home / ".krew/bin", user.bin, cluster.bin]
    (user.bin / "python3").symlink_to(Path(sys.executable).resolve())
    user.env.update(
        PATH=os.pathsep.join([*map(str, folders), os.defpath]),
        # krew would otherwise look for its own releases, and may clone the public index.
        KREW_NO_UPGRADE_CHECK="1",
        KREW_DEFAULT_INDEX_URI=user.home / "no-default-index",
    )
    return user


@pytest.fixture
def project(project, tmp_path):
    return shutil.copytree(project, tmp_path / "project")


@pytest.fixture
def dist_url(project):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=project)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/dist/"
        server.shutdown()


def publish(project, url, index):
    bundle.build(project, "--base-url", url, "--index", index)
    bundle.commit_all(index)


def test_own_index_from_install_to_uninstall(cluster, kubectl, project, dist_url, name, tmp_path):
    index = tmp_path / "index"
    publish(project, dist_url, index)
    assert "placeholder" not in (index / "plugins/unstick.yaml").read_text().lower()
    assert "uri: https://placeholder.invalid/" in (project / "krew-manifest.yaml").read_text()

    kubectl("krew index add team", index)
    kubectl("krew install team/unstick")
    assert kubectl("unstick --version").stdout == f"kubectl-unstick {__version__}\n"
    bundle.make_stuck(cluster, name)
    kubectl(f"unstick ns {name} --yes --older-than 0s")
    bundle.assert_freed(cluster, name)

    version_file = project / "kubectl_unstick/__init__.py"
    version_file.write_text(version_file.read_text().replace(__version__, NEXT_VERSION))
    publish(project, dist_url, index)
    assert len(list(project.glob("dist/*.tar.gz"))) == 1
    kubectl("krew upgrade")
    assert kubectl("unstick --version").stdout == f"kubectl-unstick {NEXT_VERSION}\n"

    kubectl("krew uninstall unstick")
    kubectl("unstick --version", code=1).mentions("unknown command")


def test_manifest_and_archive_need_no_server(kubectl, project):
    [archive] = project.glob("dist/*.tar.gz")
    kubectl("krew install --manifest", project / "krew-manifest.yaml", "--archive", archive)
    assert kubectl("unstick --version").stdout == f"kubectl-unstick {__version__}\n"
    assert (kubectl.home / f".krew/store/unstick/v{__version__}/LICENSE").exists()
