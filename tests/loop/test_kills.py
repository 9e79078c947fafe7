"""SIGKILL after each kind of write. tests/kill-matrix tries before and after every write."""

import pytest

from support import kills

LONGEST = (
    kills.namespace_with_webhook,
    kills.leftovers,
    kills.volume_rescue,
    kills.claim_rescue,
    kills.helm_uninstall,
    kills.drain,
    kills.claim_removal,
)


@pytest.mark.parametrize("build", LONGEST)
def test_same_command_reaches_the_goal_however_often_it_is_killed(
    cluster, plugin, storage, tmp_path, build
):
    killed_at = set()

    def is_new(_, action):
        return action not in killed_at

    with kills.under_way(plugin, build(cluster, storage, tmp_path)) as job:
        while (last := kills.run_until(plugin, cluster, job, is_new, applied=True)).action:
            killed_at.add(last.action)
        job.check(last.result)

    assert killed_at >= set(kills.JOBS[build].split())
