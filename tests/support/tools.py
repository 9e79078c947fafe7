"""Real programs for the tests, installed from conda-forge into a user cache on first use."""

import asyncio
import contextlib
import fcntl
import os
import re
import shutil
import sys
from pathlib import Path

KUBERNETES = "1.34.3"
OLD_KUBERNETES = "1.21"
HELM = {3: "3.19.0", 4: "4.2.0"}

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kubectl-unstick-tests"


def conda_bin(*specs):
    """Return the bin folder of an environment that holds these packages."""
    prefix = CACHE / re.sub(r"[^\w.+-]", "-", "+".join(specs))
    # Conda writes the prefix into the files it installs, so an environment cannot be built
    # elsewhere and renamed. A marker written last tells a whole one from an interrupted one.
    complete = prefix / ".complete"
    if not complete.exists():
        with _locked(CACHE / "install.lock"):
            if not complete.exists():
                print(f"Installing {', '.join(specs)} into {CACHE}", file=sys.stderr)
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_install(specs, prefix))
                complete.touch()
    return prefix / "bin"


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


@contextlib.contextmanager
def _locked(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
