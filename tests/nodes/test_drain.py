"""A real `kubectl drain` that budgets hold up."""

import subprocess

from support.cluster import dig
from support.containers import IDLE, SERVE, SERVING, container, is_ready
from support.waiting import PATIENCE, repeating, wait_for


def test_drain_ends_and_the_lone_replica_always_serves(cluster, plugin, real, tmp_path):
    web = real.deployment("web", container(f"sleep 2; {SERVE}", readinessProbe=SERVING))
    real.deployment("sick", container("exit 1", readinessProbe=SERVING))
    first = real.ready("web")
    real.waiting("sick", "CrashLoopBackOff")
    budgets = [real.budget("web"), real.budget("sick")]
    spare = real.add_node()

    def check_service():
        pods = real.pods("web")
        assert any(is_ready(pod) and not dig(pod, "metadata.deletionTimestamp") for pod in pods)

    log = tmp_path / "drain.log"
    command = [cluster.bin / "kubectl", "drain", real.node.name]
    with log.open("w") as output:
        drain = subprocess.Popen(command, stdout=output, stderr=output, env=plugin.env)
    try:
        wait_for(lambda: log.read_text().count("disruption budget") >= 2, "refused evictions")
        refused = plugin.now(f"node {real.node.name} --yes --force", code=4)
        refused.mentions("poddisruptionbudget/web", "poddisruptionbudget/sick")
        assert drain.poll() is None

        with repeating(check_service):
            plugin.shell(refused.offered("in-use"))
            assert drain.wait(PATIENCE) == 0, log.read_text()
    finally:
        drain.kill()
        drain.wait()

    assert cluster.get(first) is None
    assert dig(real.ready("web"), "spec.nodeName") == spare.name
    assert cluster.field(web, "spec") == web["spec"]
    assert [cluster.field(each, "metadata.generation") for each in budgets] == [1, 1]


def test_only_good_pod_outlives_a_second_replica_that_crashes(cluster, plugin, real):
    node = real.node
    name = {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
    script = f"[ $NODE = {node.name} ] || {{ sleep 5; exit 1; }}; {IDLE}"
    web = real.deployment("web", container(script, env=[name]))
    first = real.ready("web")
    real.budget("web")
    real.add_node()
    cluster.kubectl("cordon", node.name)

    plugin.now(f"node {node.name} --yes --allow in-use", code=3).mentions("has crashed")

    wait_for(lambda: len(real.pods("web")) == 1, "the second replica to go")
    assert cluster.is_untouched(first)
    assert cluster.field(web, "spec") == web["spec"]
