"""Our verdict on random cordoned nodes, against a real `kubectl drain` of each.

UNSTICK_DRAIN_SEEDS=50 runs that many, and -s prints a line for each.
"""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.drains import Drain, guard_policy
from support.objects import manifest
from support.waiting import repeating

SEEDS = range(1, int(os.environ.get("UNSTICK_DRAIN_SEEDS", "8")) + 1)


@pytest.fixture
def drains(cluster, name):
    policy = [cluster.create(each) for each in guard_policy(name)]
    drawn = [Drain(cluster, name, seed) for seed in SEEDS]
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(Drain.build, drawn))
        yield drawn
    finally:
        for each in [*policy, *(made for drain in drawn for made in drain.made)]:
            cluster.delete(each)


@pytest.mark.slow
def test_exit_0_only_where_the_drain_ends(cluster, plugin, drains):
    def ends(drain):
        flags = ["--ignore-daemonsets", "--delete-emptydir-data", f"--timeout={25 + len(SEEDS)}s"]
        command = [cluster.bin / "kubectl", "drain", drain.name, *flags]
        done = subprocess.run(command, env=plugin.env, capture_output=True, text=True)
        print(drain.name, done.stdout[-300:], done.stderr[-300:])
        return done.returncode == 0

    def play_kubelets():
        pods = cluster.list(manifest("Pod", ""), "app")
        for drain in drains:
            drain.play_kubelet([pod for pod in pods if pod["metadata"]["namespace"] == drain.name])

    why = plugin.now(f"why node {' '.join(drain.name for drain in drains)} -o json", code=3)
    by_node = {each["object"]["name"]: each["exitCode"] for each in why.json["results"]}
    codes = [by_node[drain.name] for drain in drains]
    with repeating(play_kubelets), ThreadPoolExecutor(len(drains)) as pool:
        ended = list(pool.map(ends, drains))

    rows = list(zip(SEEDS, codes, ended, (drain.parts for drain in drains)))
    print(*rows, sep="\n")
    assert set(codes) <= {0, 3, 5}
    assert [row for row in rows if row[1:3] == (0, False)] == []
    of_those_that_end = [code for code, has_ended in zip(codes, ended) if has_ended]
    assert 0 in of_those_that_end
    assert not all(ended)
    assert of_those_that_end.count(3) <= 0.04 * len(SEEDS)
    # A few seeds are too few for these shares.
    if len(SEEDS) >= 50:
        assert len(of_those_that_end) >= 0.4 * len(SEEDS)
        assert of_those_that_end.count(0) >= 0.3 * len(SEEDS)
