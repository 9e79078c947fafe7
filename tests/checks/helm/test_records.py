"""Records that are dropped, missing or unreadable."""

import gzip
import json

import pytest

from support.helm import PRIVATE_VALUE
from support.helm_states import IDLE, SETTINGS, both_helms, kill_while_waiting, live, lock_upgrade
from support.objects import manifest
from support.waiting import wait_for


def test_forget_drops_only_the_records(cluster, plugin, helm, ns):
    lock_upgrade(helm)
    line = f"helm app -n {ns} --forget --yes"

    plugin.now(f"{line} --force", code=4).mentions("orphans")
    plugin.now(f"{line} --allow orphans")

    assert helm.records() == []
    assert {each.resource for each in cluster.our_writes(ns)} == {"secrets"}
    helm.install(SETTINGS, IDLE)


@both_helms
def test_orphans_are_listed_and_deleted_only_on_request(cluster, plugin, helm, ns):
    helm.install(SETTINGS, IDLE)
    wait_for(lambda: cluster.list(manifest("ReplicaSet", "", ns)), "the ReplicaSet")
    cluster.delete(helm.record(1))

    listed = plugin.now(f"helm app -n {ns} --yes", code=3).mentions("settings", "web")
    assert "replicaset" not in listed.output.lower()
    assert not cluster.our_writes(ns)

    plugin.now(f"helm app -n {ns} --uninstall --yes")

    assert (live(helm, SETTINGS), live(helm, IDLE)) == (None, None)


@pytest.mark.parametrize("damage", ["truncated", "not-a-release", "oversized"])
def test_unreadable_record_is_named_and_left_alone(cluster, plugin, helm, ns, damage):
    kill_while_waiting(helm, "install")
    padding = "x" * (33 * 2**20 if damage == "oversized" else 0)
    content = gzip.compress(json.dumps({**helm.payload(1), "padding": padding}).encode())
    damaged = {"truncated": content[:-40], "not-a-release": gzip.compress(b"[]")}
    helm.overwrite(1, damaged.get(damage, content))

    result = plugin.now(f"helm app -n {ns} --yes --force", code=(1, 3))

    result.mentions("sh.helm.release.v1.app.v1", "32" if damage == "oversized" else "")
    assert PRIVATE_VALUE not in result.output
    assert not cluster.our_writes(ns)


def test_not_found_says_where_we_looked(plugin, ns):
    output = plugin(f"helm app -n {ns} --yes", code=1).output.lower()

    assert "secret" in output
    assert "configmap" in output


@both_helms
def test_orphans_are_adopted_by_the_install_that_we_advise(cluster, plugin, helm, ns):
    helm.install(SETTINGS)
    settings = live(helm, SETTINGS)
    cluster.delete(helm.record(1))

    result = plugin(f"helm app -n {ns} --yes", code=3)

    helm.follow(result, "install", helm.chart(SETTINGS))
    assert cluster.is_untouched(settings)
