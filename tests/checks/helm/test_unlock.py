"""Every lock is left by real Helm, and real Helm must be able to carry on afterwards."""

import base64
import gzip
import json
import re

from support import objects, states
from support.helm import PRIVATE_VALUE, Helm
from support.helm_states import (
    BUSY,
    IDLE,
    SETTINGS,
    both_helms,
    claim,
    hook,
    is_waiting,
    kill_while_waiting,
    live,
    lock_in_hook,
    lock_upgrade,
    placed,
)
from support.objects import manifest


def without_status(payload):
    info = {k: v for k, v in payload["info"].items() if k not in ("status", "description")}
    return {**payload, "info": info}


@both_helms
def test_pending_install(plugin, helm, ns):
    kill_while_waiting(helm, "install", SETTINGS, claim("data", ns))
    data = live(helm, claim("data", ns))
    retry = ["--install", *helm.chart(SETTINGS, claim("data", ns), IDLE)]
    assert "another operation" in helm.run("upgrade", *retry, succeeds=False)

    why = plugin.now(f"why helm app -n {ns}", code=3).mentions("pending-install", "web", "data")
    result = plugin.now(f"helm app -n {ns} --yes").mentions("helm ", "--install")

    assert helm.statuses() == ["failed"]
    assert PRIVATE_VALUE not in why.output + result.output
    helm.follow(result, "upgrade --install", retry[1:])
    assert helm.statuses()[-1] == "deployed"
    assert helm.cluster.is_untouched(data)


@both_helms
def test_pending_upgrade_names_what_a_rollback_would_delete(plugin, helm, ns):
    lock_upgrade(helm, claim("uploads", ns))
    before = {**helm.payload(2), "from_a_later_helm": {"count": 2**60 + 1, "text": "é<"}}
    helm.overwrite(2, gzip.compress(json.dumps(before).encode()))

    result = plugin.now(f"helm app -n {ns} --yes").mentions("uploads")

    assert helm.statuses() == ["deployed", "failed"]
    assert without_status(helm.payload(2)) == without_status(before)
    assert live(helm, claim("uploads", ns))
    helm.follow(result, "rollback")
    assert helm.statuses()[-1] == "deployed"
    helm.run("upgrade", *helm.chart(SETTINGS, IDLE))


def test_lock_is_found_behind_a_label_that_was_set_by_hand(cluster, plugin, helm, ns):
    lock_upgrade(helm)
    cluster.patch(helm.record(2), {"metadata": {"labels": {"status": "failed"}}})

    plugin.now(f"scan -n {ns}", code=3).mentions("pending-upgrade")
    plugin.now(f"helm --all -n {ns} --yes")
    plugin.now(f"helm --all -n {ns} --yes --uninstall")

    assert helm.statuses() == ["deployed", "failed"]
    helm.run("upgrade", *helm.chart(SETTINGS, IDLE))


def test_corrupt_earlier_record_does_not_keep_the_lock_on(plugin, helm, ns):
    lock_upgrade(helm)
    helm.overwrite(1, b"not a release")

    plugin.now(f"helm app -n {ns} --yes").mentions("app.v1", "corrupt")

    assert helm.payload(2)["info"]["status"] == "failed"
    helm.run("upgrade", *helm.chart(SETTINGS, IDLE))


@both_helms
def test_pending_rollback(plugin, helm, ns):
    helm.install(SETTINGS, BUSY)
    helm.run("upgrade", *helm.chart(SETTINGS, IDLE))
    helm.kill_during("rollback", "1", "--wait", until=lambda: is_waiting(helm))
    assert helm.statuses()[-1] == "pending-rollback"

    plugin.now(f"helm app -n {ns} --yes")

    assert helm.statuses()[-1] == "failed"
    helm.run("upgrade", *helm.chart(SETTINGS, IDLE))


@both_helms
def test_config_map_driver(cluster, plugin, ns, tmp_path, major):
    helm = Helm(cluster, ns, tmp_path, major, driver="ConfigMap")
    lock_upgrade(helm)

    planned = plugin.now(f"helm app -n {ns} --dry-run -o json")
    result = plugin.now(f"helm app -n {ns} --yes --context test").mentions("--kube-context")

    assert helm.statuses() == ["deployed", "failed"]
    assert PRIVATE_VALUE not in planned.output + result.output
    helm.follow(result, "upgrade --install", helm.chart(SETTINGS, IDLE))


@both_helms
def test_unfinished_hook_job_needs_in_use(cluster, plugin, helm, ns, major):
    chart = lock_in_hook(helm, claim("legacy", ns))
    job = placed(helm, hook("pre-upgrade"))

    plugin.now(f"helm app -n {ns} --yes", code=4).mentions("in-use", "migrate")
    assert not cluster.our_writes(ns)

    result = plugin.now(f"helm app -n {ns} --yes --allow in-use")

    assert helm.statuses() == ["deployed", "failed"]
    assert cluster.get(job) is None
    assert live(helm, claim("legacy", ns))
    if major == 3:
        assert "helm rollback" not in result.output
        helm.run("rollback", "1", succeeds=False)
    else:
        helm.follow(result, "rollback")
    with states.pods_succeeding(cluster, ns):
        helm.follow(result, "upgrade --install", chart)


def test_running_hook_needs_live_controller(cluster, plugin, helm, ns):
    lock_in_hook(helm)
    states.mark_running(cluster, states.pods_in(cluster, ns)[0])

    plugin.now(f"helm app -n {ns} --yes --allow in-use", code=4).mentions("live-controller")

    assert not cluster.our_writes(ns)


@both_helms
def test_young_release_is_left_to_its_helm(cluster, plugin, helm, ns):
    helm.install(SETTINGS, IDLE)
    upgrade = [*helm.chart(SETTINGS, BUSY), "--wait"]

    with helm.running("upgrade", *upgrade, until=lambda: is_waiting(helm)):
        plugin(f"helm app -n {ns} --yes --force", code=3).mentions("--older-than")

    assert not cluster.our_writes(ns)


@both_helms
def test_failed_release_is_no_lock(cluster, plugin, helm, ns):
    helm.run("install", *helm.chart(SETTINGS, BUSY), "--wait", "--timeout=1s", succeeds=False)

    result = plugin.now(f"helm app -n {ns} --yes").mentions("failed")

    assert not cluster.our_writes(ns)
    helm.follow(result, "upgrade --install", helm.chart(SETTINGS, IDLE))


@both_helms
def test_install_hooks_can_be_run_again(cluster, plugin, helm, ns):
    job = hook("pre-install", **{"helm.sh/hook-delete-policy": "hook-succeeded"})
    chart = helm.chart(SETTINGS, job)
    helm.run("install", *chart, "--timeout=1s", succeeds=False)

    result = plugin(f"helm app -n {ns} --yes")

    plugin.shell(re.search(r"kubectl delete .*", result.output)[0])
    with states.pods_succeeding(cluster, ns):
        helm.follow(result, "install --replace", chart)
    helm.run("upgrade", *chart)


@both_helms
def test_record_near_the_size_limit(plugin, helm, ns, dice, tmp_path):
    text = "".join(chr(dice.randrange(0x4E00, 0x5A00)) for _ in range(409_000))
    (tmp_path / "text").write_bytes(text.encode())
    big = [*helm.chart(BUSY), f"--set-file=text={tmp_path / 'text'}", "--wait"]
    helm.kill_during("install", *big, until=lambda: is_waiting(helm))
    assert len(base64.b64decode(helm.record(1)["data"]["release"])) > 0.99 * 2**20

    plugin.now(f"helm app -n {ns} --yes")

    assert helm.payload(1)["config"]["text"] == text
    helm.run("upgrade", *helm.chart(IDLE))


def test_selection_takes_only_stuck_releases(cluster, plugin, helm, ns, tmp_path):
    lock_upgrade(helm)
    healthy = Helm(cluster, ns, tmp_path, release="healthy")
    healthy.run("install", *healthy.chart(manifest("ConfigMap", "other")), f"--labels=team={ns}")
    cluster.patch(helm.record(2), {"metadata": {"labels": {"team": ns}}})

    plugin.now(f"helm -l team=nobody -n {ns} --yes")
    plugin.now(f"helm -l team={ns} -A --dry-run").mentions("pending-upgrade")
    assert not cluster.our_writes(ns)

    plugin.now(f"helm --all -n {ns} --yes")

    assert helm.statuses() == ["deployed", "failed"]
    assert healthy.statuses() == ["deployed"]
    helm.run("upgrade", *helm.chart(SETTINGS, IDLE))


def test_many_releases_share_their_lists(cluster, plugin, ns):
    """Twice the releases, and the same requests."""
    spaces = [ns, cluster.create(objects.namespace(f"{ns}-b"))["metadata"]["name"]]
    payload = {"info": {"status": "pending-upgrade"}, "manifest": ""}
    data = {"release": base64.b64encode(base64.b64encode(json.dumps(payload).encode())).decode()}
    reads = []
    for numbers in (range(10), range(10, 20)):
        for number in numbers:
            labels = {
                "owner": "helm",
                "name": f"r{number}",
                "status": "pending-upgrade",
                "team": ns,
            }
            name = f"sh.helm.release.v1.r{number}.v1"
            cluster.create(manifest("Secret", name, spaces[number % 2], labels=labels, data=data))

        result = plugin.now(f"helm -A -l team={ns} --dry-run -v -o json")

        assert len(result.found("Release")) == numbers.stop
        reads.append(len(re.findall(r"GET \S*/secrets", result.stderr)))
    # The first list has only names and labels, and selects the releases.
    assert reads == [2, 2]
