"""SIGKILL after each kind of write. tests/kill-matrix tries before and after every write."""

import pytest

from support import kills

KINDS_OF_WRITE = {
    kills.namespace_with_webhook: "retain exempt remove-finalizers finalize unexempt",
    kills.leftovers: "reopen remove-finalizers",
    kills.volume_rescue: "retain remove-finalizers create",
    kills.claim_rescue: "retain set-claim-ref remove-finalizers create",
    kills.helm_uninstall: "retain mark-uninstalling delete remove-finalizers delete-record",
}


@pytest.mark.parametrize("build", KINDS_OF_WRITE)
def test_same_command_reaches_the_goal_however_often_it_is_killed(
    cluster, plugin, storage, tmp_path, build
):
    job, killed_at = build(cluster, storage, tmp_path), set()

    def is_new(_, action):
        return action not in killed_at

    while (last := kills.run_until(plugin, cluster, job, is_new, applied=True)).action:
        killed_at.add(last.action)

    job.check(last.result)
    assert killed_at >= set(KINDS_OF_WRITE[build].split())
