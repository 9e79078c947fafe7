"""What the other tests here rely on: a node runs containers, and is fenced off from the host."""

import contextlib
import http.client
import os
import ssl
from pathlib import Path

from support import machine
from support.containers import IDLE, container, pod_spec, statuses
from support.waiting import wait_for


def kubelet_of(node):
    for pid in (machine.cgroups(node.name)[0] / "cgroup.procs").read_text().split():
        with contextlib.suppress(OSError):  # Some of the others are short-lived.
            if Path("/proc", pid, "comm").read_text() == "kubelet\n":
                return Path("/proc", pid)
    raise AssertionError(f"{node.name} has no kubelet")


def test_containers_run_and_end_as_on_any_node(cluster, real):
    real.deployment("web", f"echo hello; {IDLE}")
    job = real.job("work", "true")
    greedy = "sleep 2; exec dd if=/dev/zero of=/dev/null bs=64M count=1"
    limited = container(greedy, resources={"limits": {"memory": "32Mi"}})
    hog = real.pod("hog", pod_spec(limited, restartPolicy="Never"))
    absent = real.pod("absent", container(image="node.invalid/absent:1"))

    web = real.ready("web")
    assert wait_for(lambda: real.logs(web), "its log") == "hello\n"
    assert real.run(web, "hostname").strip() == web["metadata"]["name"]
    cluster.wait_condition(job, "Complete")
    (status,) = statuses(cluster.wait(hog, "status.phase", "Failed"))
    assert status["state"]["terminated"]["reason"] == "OOMKilled"
    assert real.event(absent, "Failed")["source"]["host"] == real.node.name


def test_node_is_fenced_off_and_leaves_nothing(real):
    node = real.node
    real.pod("inside", pod_spec(IDLE, hostNetwork=True))
    assert real.run(real.ready("inside"), "ip route") == ""

    kubelet = kubelet_of(node)
    for kind in ("cgroup", "ipc", "mnt", "net", "pid", "uts"):
        assert os.readlink(kubelet / "ns" / kind) != os.readlink(f"/proc/self/ns/{kind}")
    assert os.statvfs(kubelet / "root/proc/sys/vm").f_flag & os.ST_RDONLY

    unverified = ssl._create_unverified_context()
    stranger = http.client.HTTPSConnection("127.0.0.1", node.port, context=unverified)
    stranger.request("GET", "/pods")
    assert stranger.getresponse().status == 401
    stranger.close()

    node.power_off()

    # The kernel removes no cgroup that still has a process.
    assert not any(group.exists() for group in machine.cgroups(node.name))
    assert node.name not in Path("/proc/self/mountinfo").read_text()
