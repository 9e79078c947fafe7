"""--rescue keeps what a running database wrote. Without it, the volume would be destroyed."""

import re

from support import objects
from support.cluster import dig
from support.containers import IDLE, container, pod_spec, read, statuses
from support.objects import manifest
from support.waiting import wait_for

START = "echo started >>/data/table"


def test_claim_comes_back_under_a_pod_that_never_notices(cluster, plugin, real, disks, ns):
    volume, claim = disks.bound("data", ns)
    real.stateful_set("db", pod_spec(f"{START}; {IDLE}", claim="data"))
    pod = real.ready("db")
    wait_for(lambda: read(volume, "table"), "the first row")
    cluster.delete(claim)

    plugin(f"pvc data -n {ns} --rescue --yes")

    now = cluster.get(claim)
    assert dig(now, "status.phase") == "Bound"
    assert not dig(now, "metadata.deletionTimestamp")
    assert cluster.is_untouched(pod)
    assert statuses(cluster.get(pod)) == statuses(pod)
    real.run(pod, "echo rescued >>/data/table")

    cluster.delete(pod)
    real.ready("db", but=pod)
    wait_for(lambda: read(volume, "table") == "started\nrescued\nstarted\n", "the next pod's row")
    assert disks.survives(volume)


def test_namespace_comes_back_and_its_database_starts_on_its_data(cluster, plugin, real, disks, ns):
    volume, claim = disks.bound("data", ns)
    cluster.create(manifest("Secret", "login", ns, stringData={"PASSWORD": "example"}))
    script = f"{START}; until [ -e /tmp/flushed ]; do sleep 1; done"
    database = container(script, envFrom=[{"secretRef": {"name": "login"}}])
    real.stateful_set("db", pod_spec(database, claim="data", grace=600))
    pod = real.ready("db")
    wait_for(lambda: read(volume, "table"), "the first row")
    cluster.delete(objects.namespace(ns))
    cluster.wait(pod, "metadata.deletionTimestamp")

    run = plugin.start(f"ns {ns} --rescue --yes")
    wait_for(lambda: list(plugin.state.rglob("rest.yaml")), "the rescue to save what is left")
    # It has ignored SIGTERM so far, so the rescue is in time on a machine of any speed.
    real.run(pod, "touch /tmp/flushed")
    result = run.finish((0, 5))

    assert cluster.field(objects.namespace(ns), "status.phase") == "Active"
    assert cluster.field(claim, "status.phase") == "Bound"
    assert cluster.get(pod) is None
    plugin.shell(re.search(r"kubectl apply .*rest\.yaml", result.output)[0])
    assert real.run(real.ready("db"), "echo $PASSWORD") == "example\n"
    wait_for(lambda: read(volume, "table") == "started\nstarted\n", "the next pod's row")
    assert disks.survives(volume)
