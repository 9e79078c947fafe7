"""The machine of one real node: containerd and a kubelet, fenced off from the host.

`python machine.py FOLDER` keeps it on until stdin closes, so it cannot outlive a test that is
killed. FOLDER has its settings, its disk and its logs. See nodes.py, which writes it.

- It has its own mount, pid, uts, ipc, cgroup and network namespaces, and no route out.
- Its cgroups are below the caller's, so the caller's limits hold.
- It cannot change the host's kernel settings.
- Only two ports cross, both on loopback: the API server's, and the kubelet's.

So only its own kubelet can reach a pod. Never put a webhook or an APIService on one: the API
server would dial the pod's address on the host's network. A hostPath is the host's, except below
/run, /var/lib and /var/log.
"""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
# Without name=systemd, containerd never reports OOMKilled.
CONTROLLERS = "blkio cpu cpuacct cpuset devices freezer memory pids name=systemd".split()  # noqa: SIM905
FENCE = ["unshare", "--mount", "--uts", "--ipc", "--cgroup", "--pid", "--fork", "--mount-proc"]

# The kubelet does not start unless it reads these values, and they are host-wide.
_KERNEL_SETTINGS = {
    "kernel/keys/root_maxbytes": 25_000_000,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
}


def obstacle():
    """Why this host cannot run a machine, or "" if it can."""
    if sys.platform != "linux" or os.geteuid() != 0:
        return "real nodes need root on Linux"
    if missing := [name for name in ("apt-get", "mount", "unshare") if not shutil.which(name)]:
        return f"real nodes need Debian, with {', '.join(missing)}"
    own = _own_cgroups()
    if missing := [name for name in CONTROLLERS if not os.access(own.get(name, ""), os.W_OK)]:
        return f"real nodes need cgroup v1, with each of these writable and alone: {missing}"
    tried = subprocess.run([*FENCE, "--net", "true"], capture_output=True, text=True)
    return f"real nodes need namespaces: {tried.stderr.strip()}" if tried.returncode else ""


def cgroups(name):
    """Where the processes of the machine of this name are, while it is on."""
    own = _own_cgroups()
    return [own[controller] / f"unstick-{name}" for controller in CONTROLLERS]


def _own_cgroups():
    rows = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {controller: _hierarchy(controller) / path[1:] for _, controller, path in rows}


def _hierarchy(controller):
    return CGROUPS / controller.removeprefix("name=")


# On the host


def _keep_on(settings):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    groups = cgroups(settings["name"])

    def join():
        for group in groups:
            (group / "cgroup.procs").write_text("0")

    with contextlib.ExitStack() as cleanup:
        for group in groups:
            group.mkdir()
            cleanup.callback(_remove, group)
            for limit in ("cpuset.cpus", "cpuset.mems"):
                if (group / limit).exists():
                    (group / limit).write_text((group.parent / limit).read_text())
        command = [*FENCE, "--kill-child", *_stage("plug-in")]
        fence = subprocess.Popen(command, stdin=subprocess.DEVNULL, preexec_fn=join)
        # That kills process 1 of the machine, and so the kernel kills all the others.
        cleanup.callback(fence.kill)
        sys.stdin.read()


def _remove(group):
    """A cgroup is busy until its last process has gone."""
    deadline = time.monotonic() + 60
    while group.exists():
        try:
            for folder, _, _ in os.walk(group, topdown=False):
                os.rmdir(folder)
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def _stage(name):
    return [sys.executable, "-I", __file__, os.getcwd(), name]


# As process 1 of the machine


def _plug_in(settings):
    """Lay the host's end of each port, and then leave the host's network."""
    _mount("-t tmpfs none /run")
    _relay("UNIX-LISTEN:/run/api", f"TCP:127.0.0.1:{settings['api_port']}")
    _relay(_listen(settings["kubelet_port"]), "UNIX-CONNECT:/run/kubelet")
    os.execvp("unshare", ["unshare", "--net", *_stage("boot")])


def _boot(settings):
    socket.sethostname(settings["name"])
    subprocess.run(["busybox", "ip", "link", "set", "lo", "up"], check=True)
    _relay(_listen(settings["api_port"]), "UNIX-CONNECT:/run/api")
    _relay("UNIX-LISTEN:/run/kubelet", f"TCP:127.0.0.1:{settings['kubelet_port']}")
    _hide_host()

    _start("containerd", "--config=containerd.toml")
    while not os.path.exists("/run/containerd/containerd.sock"):
        time.sleep(0.05)
    subprocess.run(["ctr", "--namespace=k8s.io", "images", "import", settings["image"]], check=True)
    # A kubelet that expects a cloud leaves the Node's addresses as they are.
    _start(
        "kubelet", "--config=kubelet.json", "--kubeconfig=kubeconfig", "--cloud-provider=external"
    )
    while True:
        os.wait()


def _hide_host():
    for folder in ("lib", "log"):
        os.makedirs(folder, exist_ok=True)
        _mount(f"--bind {folder} /var/{folder}")
    _mount("--bind /dev/null /dev/kmsg")
    _cover("/etc/resolv.conf", "nameserver 127.0.0.1")

    subprocess.run(["umount", "--no-mtab", "--lazy", "/sys"], check=True)
    _mount("-t sysfs -o ro none /sys")
    _mount(f"-t tmpfs none {CGROUPS}")
    for controller in CONTROLLERS:
        _hierarchy(controller).mkdir()
        _mount(f"-t cgroup -o {controller} none {_hierarchy(controller)}")

    # The settings of the network are the machine's own. A mount of their own keeps them writable.
    _mount("--bind /proc/sys/net /proc/sys/net")
    _mount("--rbind -o ro /proc/sys /proc/sys")
    for name, value in _KERNEL_SETTINGS.items():
        _cover(f"/proc/sys/{name}", value)
    _mount("--make-rshared /")


def _cover(path, text):
    """The machine reads this text there, and the host's file stays as it is."""
    copy = Path("/run", Path(path).name)
    copy.write_text(f"{text}\n")
    _mount(f"--bind {copy} {path}")


def _mount(arguments):
    subprocess.run(["mount", "--no-mtab", *arguments.split()], check=True)


def _listen(port):
    return f"TCP-LISTEN:{port},bind=127.0.0.1,reuseaddr"


def _relay(listen, connect):
    _start("socat", f"{listen},fork", connect)


def _start(program, *arguments):
    with open(f"{program}.log", "ab") as log:
        subprocess.Popen([program, *arguments], stdout=log, stderr=log)


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    stage = {"plug-in": _plug_in, "boot": _boot}[sys.argv[2]] if sys.argv[2:] else _keep_on
    if stage is not _keep_on and os.getpid() != 1:
        sys.exit("this would change the host: it is only for process 1 of a machine")
    stage(json.loads(Path("machine.json").read_text()))
