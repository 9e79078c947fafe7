"""Real programs for the tests, put into a user cache on first use, from conda-forge or Debian."""

import asyncio
import contextlib
import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

KUBERNETES = "1.34.3"
OLD_KUBERNETES = "1.21"
HELM = {3: "3.19.0", 4: "4.2.0"}

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kubectl-unstick-tests"


def cached(name, fill):
    """Return the cache's folder of this name. On first use, fill(folder) makes it."""
    folder = CACHE / re.sub(r"[^\w.+-]", "-", name)
    # Conda writes the prefix into the files it installs, so an environment cannot be built
    # elsewhere and renamed. A marker written last tells a whole one from an interrupted one.
    complete = folder / ".complete"
    if not complete.exists():
        with locked(CACHE / "install.lock"):
            if not complete.exists():
                print(f"Installing {name} into {CACHE}", file=sys.stderr)
                shutil.rmtree(folder, ignore_errors=True)
                fill(folder)
                complete.touch()
    return folder


def conda_bin(*specs):
    """Return the bin folder of an environment that holds these packages."""
    return cached("+".join(specs), lambda prefix: asyncio.run(_install(specs, prefix))) / "bin"


def debian_root(*packages):
    """Return a folder with these packages' files. They are only unpacked, so no service starts."""
    return cached("+".join(packages), lambda root: _unpack(packages, root))


def kubernetes_bin(version=KUBERNETES):
    """Return the folder with kube-apiserver, kube-controller-manager, kubectl, etcd and etcdctl.

    UNSTICK_TEST_BINARIES names a folder to use in place of the default version.
    """
    own = os.environ.get("UNSTICK_TEST_BINARIES")
    if own and version == KUBERNETES:
        return Path(own).resolve()
    return conda_bin(f"kubernetes-server={version}", f"kubernetes-client={version}", "etcd")


def helm(major):
    return conda_bin(f"kubernetes-helm={HELM[major]}") / "helm"


def openssl():
    return conda_bin("openssl=3") / "openssl"


def jq():
    return conda_bin("jq") / "jq"


async def _install(specs, prefix):
    import rattler  # Slow to import, and needed only on the first run.

    records = await rattler.solve(
        ["conda-forge"], list(specs), virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)


def _unpack(packages, root):
    with tempfile.TemporaryDirectory() as scratch:
        # With lists of its own, apt changes nothing on the machine.
        own = (f"Dir::State::lists={scratch}", f"Dir::Cache={scratch}", "APT::Sandbox::User=root")
        apt = ["apt-get", "-qq", *(f"-o{option}" for option in own)]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "download", *packages], cwd=scratch, check=True)
        for package in Path(scratch).glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, root], check=True)


@contextlib.contextmanager
def locked(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
