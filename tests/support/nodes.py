"""Real nodes, with a kubelet, containerd and runc, and the control plane that they join.

machine.py says what keeps them apart from the host. containers.py runs workloads on them.
"""

import contextlib
import fcntl
import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile

from support import certificates, machine, tools
from support.cluster import Cluster, dig
from support.control_plane import ControlPlane
from support.objects import manifest
from support.processes import free_ports
from support.waiting import wait_for

# One busybox under three names. No other image can be pulled: a node has no route out.
IMAGE, NEXT_IMAGE, _PAUSE = (f"node.invalid/{tag}" for tag in ("busybox:1", "busybox:2", "pause:1"))

_PACKAGES = "busybox-static containerd containernetworking-plugins libwrap0 runc socat"

_CONTAINERD = """\
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
disable_apparmor = true
restrict_oom_score_adj = true
cni.bin_dir = "{runtime}/usr/lib/cni"
cni.conf_dir = "{folder}/cni"
"""

_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    # Its one port is on loopback, and wants a certificate of this cluster.
    "address": "127.0.0.1",
    "healthzPort": 0,
    "authentication": {
        "anonymous": {"enabled": False},
        "webhook": {"enabled": False},
        "x509": {"clientCAFile": "../ca.crt"},
    },
    "authorization": {"mode": "AlwaysAllow"},
    # It changes nothing on the host, and the host's state is not its concern.
    "protectKernelDefaults": True,
    "makeIPTablesUtilChains": False,
    "oomScoreAdj": 0,
    "volumePluginDir": "/var/lib/kubelet/volume-plugins",
    "resolvConf": "",
    "clusterDNS": ["127.0.0.1"],
    "failCgroupV1": False,
    "failSwapOn": False,
    "evictionHard": {"memory.available": "0%"},
    "imageGCHighThresholdPercent": 100,
    "localStorageCapacityIsolation": False,
    # It reports every 2s, so that a loss of power can be noticed soon.
    "nodeLeaseDurationSeconds": 8,
}


class NodePlane(ControlPlane):
    """A control plane that expects its nodes to report, and can read their logs."""

    API_SERVER_FLAGS = (
        "--kubelet-client-certificate=harness.crt",
        "--kubelet-client-key=harness.key",
        "--kubelet-preferred-address-types=Hostname",
        # With it, a namespace can send all of its pods to its own nodes.
        "--enable-admission-plugins=PodNodeSelector",
    )
    CONTROLLER_FLAGS = (
        "--node-monitor-period=1s",
        "--node-monitor-grace-period=20s",
        # The dead nodes of other tests must not slow down the eviction from this one.
        "--node-eviction-rate=100",
        "--secondary-node-eviction-rate=100",
        "--large-cluster-size-threshold=0",
    )

    def _start(self):
        super()._start()
        binding = "create clusterrolebinding kubelets --clusterrole=system:node"
        self.cluster.kubectl(*binding.split(), "--group=system:nodes")


@contextlib.contextmanager
def shared_cluster(meeting):
    """One cluster for all the processes that give this folder.

    The first to come starts it. That one leaves last, and stops it.
    """
    address = meeting / "node-plane"
    with contextlib.ExitStack() as owned, (meeting / "node-plane.users").open("w") as users:
        fcntl.flock(users, fcntl.LOCK_SH)
        with tools.locked(meeting / "node-plane.start"):
            if is_owner := not address.exists():
                address.symlink_to(owned.enter_context(NodePlane(scheduler=True)).folder)
        try:
            yield Cluster(address.resolve())
        finally:
            if is_owner:
                fcntl.flock(users, fcntl.LOCK_EX)
                address.unlink()


class Node:
    """A node that is off. `manifest` is for the cluster's methods, and `folder` has its logs."""

    def __init__(self, cluster, name, labels, number):
        """Nodes that a test uses together need a `number` each, for their pods' addresses."""
        self._cluster, self._power = cluster, None
        self.name, self.folder = name, cluster.folder / name
        self._runtime = tools.debian_root(*_PACKAGES.split())
        network = f"198.18.{number}"  # Set aside for tests, and routed only inside the node.
        self._configure(network)
        addresses = [
            {"type": "Hostname", "address": "127.0.0.1"},
            {"type": "InternalIP", "address": f"{network}.1"},
        ]
        node = manifest("Node", name, labels=labels, status={"addresses": addresses})
        self.manifest = cluster.create(node, manager="kubelet")

    def power_on(self):
        """Return once it takes pods."""
        assert not self._power, f"{self.name} is on"
        (self.port,) = free_ports(1)
        self._write("kubelet.json", {**_KUBELET, "port": self.port})
        ports = {"api_port": self._cluster.port, "kubelet_port": self.port}
        self._write(
            "machine.json", {"name": self.name, "image": str(_image(self._runtime)), **ports}
        )
        path = (
            self._runtime / "usr/bin",
            self._runtime / "bin",
            self._cluster.bin,
            os.environ["PATH"],
        )
        libraries = self._runtime.glob("usr/lib/*-linux-gnu")
        with (self.folder / "machine.log").open("ab") as log:
            self._power = subprocess.Popen(
                [sys.executable, "-I", machine.__file__, self.folder],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
                env={"PATH": _joined(path), "LD_LIBRARY_PATH": _joined(libraries)},
            )
        try:
            wait_for(self._takes_pods, f"{self.name} to take pods")
        except AssertionError as error:
            logs = sorted(self.folder.glob("*.log"))
            tails = "".join(f"\n--- {log.name}\n{log.read_text()[-2000:]}" for log in logs)
            raise RuntimeError(f"the node did not start: {error}{tails}") from None

    def power_off(self):
        """Its processes die at once, and its disk is kept. The cluster notices after 20s."""
        if power := self._power:
            self._power = None
            power.stdin.close()
            assert power.wait() == 0, (self.folder / "machine.log").read_text()

    def cordon(self, unschedulable=True):
        self._cluster.patch(self.manifest, {"spec": {"unschedulable": unschedulable}})

    def remove(self):
        self.power_off()
        shutil.rmtree(self.folder)
        if self._cluster.get(self.manifest):
            self._cluster.delete(self.manifest)

    def _takes_pods(self):
        node = self._cluster.get(self.manifest)
        # The port tells this start from the last, whose Ready may still stand.
        if dig(node, "status.daemonEndpoints.kubeletEndpoint.Port") != self.port:
            return False
        (ready,) = (each for each in node["status"]["conditions"] if each["type"] == "Ready")
        taints = {taint["key"].rpartition("/")[2] for taint in dig(node, "spec.taints") or []}
        return ready["status"] == "True" and not taints & {"not-ready", "unreachable"}

    def _configure(self, network):
        cluster = self._cluster
        (self.folder / "cni").mkdir(parents=True)
        login = f"{self.name}/kubelet"
        certificates.issue(cluster.folder, login, f"/O=system:nodes/CN=system:node:{self.name}")
        cluster.write_kubeconfig(self.folder / "kubeconfig", cluster.certificate_user(login))
        ipam = {"type": "host-local", "subnet": f"{network}.0/24", "dataDir": "/run/ipam"}
        plugins = [{"type": "ptp", "ipam": ipam}]
        self._write(
            "cni/pods.conflist", {"cniVersion": "1.0.0", "name": "pods", "plugins": plugins}
        )
        containerd = _CONTAINERD.format(pause=_PAUSE, runtime=self._runtime, folder=self.folder)
        (self.folder / "containerd.toml").write_text(containerd)

    def _write(self, name, data):
        (self.folder / name).write_text(json.dumps(data))


def _joined(folders):
    return os.pathsep.join(map(str, folders))


def _image(runtime):
    """Return an archive as `docker save` writes one, with nothing but busybox in it."""

    def build(folder):
        root = folder / "root"
        for name in ("bin", "etc", "tmp"):
            (root / name).mkdir(parents=True)
        busybox = shutil.copy(next(runtime.glob("**/bin/busybox")), root / "bin")
        for applet in set(_output(busybox, "--list").split()) - {"busybox"}:
            (root / "bin" / applet).symlink_to("busybox")
        with tarfile.open(folder / "layer.tar", "w") as layer:
            layer.add(root, ".")
        layer = (folder / "layer.tar").read_bytes()
        config = {
            "os": "linux",
            "architecture": _output("dpkg", "--print-architecture").strip(),
            "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "1000000"]},
            "rootfs": {
                "type": "layers",
                "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"],
            },
        }
        index = [{"Config": "config", "Layers": ["layer"], "RepoTags": [IMAGE, NEXT_IMAGE, _PAUSE]}]
        files = {
            "manifest.json": json.dumps(index).encode(),
            "config": json.dumps(config).encode(),
            "layer": layer,
        }
        with tarfile.open(folder / "image.tar", "w") as image:
            for name, content in files.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(content)
                image.addfile(entry, io.BytesIO(content))

    return tools.cached("busybox-image", build) / "image.tar"


def _output(*command):
    return subprocess.check_output(command, text=True)
