"""`helm`: every state is made by real Helm, and real Helm must be able to carry on afterwards."""

import gzip
import json

import pytest

from support import objects, states
from support.helm import PRIVATE_VALUE, Helm
from support.objects import finalizer, manifest
from support.storage import POLICY
from support.waiting import wait_for

SETTINGS = manifest("ConfigMap", "settings")
# No pod ever starts here, so `--wait` hangs on BUSY and returns on IDLE.
IDLE = objects.workload("Deployment", "web", None, replicas=0)
BUSY = objects.workload("Deployment", "web", None, replicas=1)

both_helms = pytest.mark.parametrize("major", [3, 4], ids=["helm3", "helm4"])


@pytest.fixture
def major():
    return 3


@pytest.fixture
def helm(cluster, ns, tmp_path, major):
    return Helm(cluster, ns, tmp_path, major)


def hook(event, **annotations):
    return objects.job("migrate", annotations={"helm.sh/hook": event, **annotations})


def claim(name, ns):
    return objects.claim(name, None, ns)


def placed(helm, obj):
    """A chart's object, in the release's namespace."""
    return {**obj, "metadata": {**obj["metadata"], "namespace": helm.namespace}}


def live(helm, obj):
    return helm.cluster.get(placed(helm, obj))


def is_waiting(helm):
    return helm.cluster.field(placed(helm, BUSY), "spec.replicas") == 1


def kill_while_waiting(helm, verb, *manifests):
    helm.kill_during(verb, *helm.chart(*manifests, BUSY), "--wait", until=lambda: is_waiting(helm))


def lock_upgrade(helm, *manifests):
    helm.install(SETTINGS, IDLE)
    kill_while_waiting(helm, "upgrade", SETTINGS, *manifests)


def lock_in_hook(helm, *first_only):
    """Return the chart whose upgrade was killed in its hook."""
    helm.install(SETTINGS, *first_only)
    job = hook("pre-upgrade", **{"helm.sh/hook-delete-policy": "hook-succeeded"})
    chart = helm.chart(SETTINGS, job)
    helm.kill_during("upgrade", *chart, until=lambda: states.pods_in(helm.cluster, helm.namespace))
    return chart


def without_status(payload):
    info = {k: v for k, v in payload["info"].items() if k not in ("status", "description")}
    return {**payload, "info": info}


class TestUnlock:
    @both_helms
    def test_pending_install(self, plugin, helm, ns):
        kill_while_waiting(helm, "install", SETTINGS, claim("data", ns))
        data = live(helm, claim("data", ns))
        retry = ["--install", *helm.chart(SETTINGS, claim("data", ns), IDLE)]
        assert "another operation" in helm.run("upgrade", *retry, succeeds=False)

        why = plugin.now(f"why helm app -n {ns}", code=3).mentions("pending-install", "web", "data")
        result = plugin.now(f"helm app -n {ns} --yes").mentions("helm ", "--install")

        assert helm.statuses() == ["failed"]
        assert PRIVATE_VALUE not in why.output + result.output
        helm.run("upgrade", *retry)
        assert helm.statuses()[-1] == "deployed"
        assert helm.cluster.is_untouched(data)

    @both_helms
    def test_pending_upgrade_names_what_a_rollback_would_delete(self, plugin, helm, ns):
        lock_upgrade(helm, claim("uploads", ns))
        before = {**helm.payload(2), "from_a_later_helm": {"count": 2**60 + 1, "text": "é<"}}
        helm.overwrite(2, gzip.compress(json.dumps(before).encode()))

        plugin.now(f"helm app -n {ns} --yes").mentions("uploads", "rollback")

        assert helm.statuses() == ["deployed", "failed"]
        assert without_status(helm.payload(2)) == without_status(before)
        assert live(helm, claim("uploads", ns))
        helm.run("rollback", "1")
        assert helm.statuses()[-1] == "deployed"

    def test_lock_is_found_behind_a_label_that_was_set_by_hand(self, cluster, plugin, helm, ns):
        lock_upgrade(helm)
        cluster.patch(helm.record(2), {"metadata": {"labels": {"status": "failed"}}})

        plugin.now(f"scan -n {ns}", code=3).mentions("pending-upgrade")
        plugin.now(f"helm --all -n {ns} --yes")
        plugin.now(f"helm --all -n {ns} --yes --uninstall")

        assert helm.statuses() == ["deployed", "failed"]

    def test_corrupt_earlier_record_does_not_keep_the_lock_on(self, plugin, helm, ns):
        lock_upgrade(helm)
        helm.overwrite(1, b"not a release")

        plugin.now(f"helm app -n {ns} --yes").mentions("app.v1", "corrupt")

        assert helm.payload(2)["info"]["status"] == "failed"

    @both_helms
    def test_pending_rollback(self, plugin, helm, ns):
        helm.install(SETTINGS, BUSY)
        helm.run("upgrade", *helm.chart(SETTINGS, IDLE))
        helm.kill_during("rollback", "1", "--wait", until=lambda: is_waiting(helm))
        assert helm.statuses()[-1] == "pending-rollback"

        plugin.now(f"helm app -n {ns} --yes")

        assert helm.statuses()[-1] == "failed"
        helm.run("upgrade", *helm.chart(SETTINGS, IDLE))

    @both_helms
    def test_config_map_driver(self, cluster, plugin, ns, tmp_path, major):
        helm = Helm(cluster, ns, tmp_path, major, driver="ConfigMap")
        lock_upgrade(helm)

        result = plugin.now(f"helm app -n {ns} --yes -o json")

        assert helm.statuses() == ["deployed", "failed"]
        assert PRIVATE_VALUE not in result.output
        helm.run("upgrade", *helm.chart(SETTINGS, IDLE))

    @both_helms
    def test_unfinished_hook_job_needs_in_use(self, cluster, plugin, helm, ns):
        chart = lock_in_hook(helm, claim("legacy", ns))
        job = placed(helm, hook("pre-upgrade"))

        plugin.now(f"helm app -n {ns} --yes", code=4).mentions("in-use", "migrate")
        assert not cluster.our_writes(ns)

        plugin.now(f"helm app -n {ns} --yes --allow in-use")

        assert helm.statuses() == ["deployed", "failed"]
        assert cluster.get(job) is None
        assert live(helm, claim("legacy", ns))
        with states.pods_succeeding(cluster, ns):
            helm.run("upgrade", *chart)

    def test_running_hook_needs_live_controller(self, cluster, plugin, helm, ns):
        lock_in_hook(helm)
        states.mark_running(cluster, states.pods_in(cluster, ns)[0])

        plugin.now(f"helm app -n {ns} --yes --allow in-use", code=4).mentions("live-controller")

        assert not cluster.our_writes(ns)

    def test_release_of_flux_needs_live_controller(self, cluster, plugin, helm, ns):
        lock_upgrade(helm)
        record = helm.record(2)
        cluster.delete(record)
        labels = record["metadata"]["labels"]
        rewritten = {**record, "metadata": {"name": record["metadata"]["name"], "labels": labels}}
        cluster.create(placed(helm, rewritten), manager="helm-controller")

        plugin.now(f"helm app -n {ns} --yes", code=4).mentions("live-controller")

        assert not cluster.our_writes(ns)

    @both_helms
    def test_young_release_is_left_to_its_helm(self, cluster, plugin, helm, ns):
        helm.install(SETTINGS, IDLE)
        upgrade = [*helm.chart(SETTINGS, BUSY), "--wait"]

        with helm.running("upgrade", *upgrade, until=lambda: is_waiting(helm)):
            plugin(f"helm app -n {ns} --yes --force", code=3).mentions("--older-than")

        assert not cluster.our_writes(ns)

    @both_helms
    def test_failed_release_is_no_lock(self, cluster, plugin, helm, ns):
        helm.run("install", *helm.chart(SETTINGS, BUSY), "--wait", "--timeout=1s", succeeds=False)

        plugin.now(f"helm app -n {ns} --yes").mentions("failed", "upgrade --install")

        assert not cluster.our_writes(ns)
        helm.run("upgrade", "--install", *helm.chart(SETTINGS, IDLE))

    def test_selection_takes_only_stuck_releases(self, cluster, plugin, helm, ns, tmp_path):
        lock_upgrade(helm)
        healthy = Helm(cluster, ns, tmp_path, release="healthy")
        healthy.run(
            "install", *healthy.chart(manifest("ConfigMap", "other")), f"--labels=team={ns}"
        )
        cluster.patch(helm.record(2), {"metadata": {"labels": {"team": ns}}})

        plugin.now(f"helm -l team=nobody -n {ns} --yes")
        plugin.now(f"helm -l team={ns} -A --dry-run").mentions("pending-upgrade")
        assert not cluster.our_writes(ns)

        plugin.now(f"helm --all -n {ns} --yes")

        assert helm.statuses() == ["deployed", "failed"]
        assert healthy.statuses() == ["deployed"]


class TestUninstall:
    @both_helms
    def test_held_object_is_freed_and_the_records_go_last(self, cluster, plugin, helm, ns):
        settings = manifest("ConfigMap", "settings", finalizers=[finalizer(ns)])
        helm.install(settings, IDLE)
        helm.kill_during(
            "uninstall",
            "--wait",
            until=lambda: cluster.field(placed(helm, settings), "metadata.deletionTimestamp"),
        )
        assert helm.statuses() == ["uninstalling"]

        plugin.now(f"helm app -n {ns} --yes").mentions(finalizer(ns))

        assert (live(helm, settings), live(helm, IDLE), helm.records()) == (None, None, [])
        assert cluster.our_writes(ns)[-1].name == "sh.helm.release.v1.app.v1"
        helm.install(SETTINGS, IDLE)

    @both_helms
    def test_kind_that_no_longer_exists_is_skipped(self, cluster, plugin, helm, ns):
        crd = states.install_crd(cluster, objects.domain(ns))
        helm.install(SETTINGS, IDLE, objects.instance(crd, "one"))
        states.remove_crd(cluster, crd)
        helm.run("uninstall", succeeds=False)
        assert helm.statuses() == ["uninstalling"]

        plugin.now(f"helm app -n {ns} --yes")

        assert (live(helm, SETTINGS), live(helm, IDLE), helm.records()) == (None, None, [])
        helm.install(SETTINGS, IDLE)

    @both_helms
    def test_hung_delete_hook_is_skipped_only_with_no_hooks(
        self, cluster, plugin, helm, storage, ns
    ):
        keys = manifest("Secret", "keys", annotations={"helm.sh/resource-policy": "keep"})
        volume = storage.volume()
        helm.install(SETTINGS, keys, claim("data", ns), hook("pre-delete"))
        cluster.wait(volume, "status.phase", "Bound")
        helm.kill_during("uninstall", until=lambda: states.pods_in(cluster, ns))
        line = f"helm app -n {ns} --yes --allow in-use"

        plugin.now(line, code=4).mentions("migrate", "--no-hooks", "--rescue")
        assert not cluster.our_writes(ns)

        plugin.now(f"{line} --no-hooks").mentions("keys", storage.volume_name)

        assert not any(live(helm, each) for each in (SETTINGS, claim("data", ns), hook("")))
        assert helm.records() == []
        assert live(helm, keys)
        assert cluster.field(volume, POLICY) == "Retain"
        helm.install(SETTINGS, keys)

    @both_helms
    def test_rescue_cancels_it(self, cluster, plugin, helm, ns):
        helm.install(SETTINGS, hook("pre-delete"))
        settings = live(helm, SETTINGS)
        helm.kill_during("uninstall", until=lambda: states.pods_in(cluster, ns))

        plugin(f"helm app -n {ns} --rescue --yes")

        assert helm.statuses() == ["failed"]
        assert cluster.is_untouched(settings)
        helm.run("upgrade", *helm.chart(SETTINGS))

    @both_helms
    def test_stuck_first_install_can_be_removed(self, plugin, helm, ns):
        kill_while_waiting(helm, "install", SETTINGS)

        plugin.now(f"helm app -n {ns} --uninstall --yes")

        assert (live(helm, SETTINGS), live(helm, BUSY), helm.records()) == (None, None, [])
        helm.install(SETTINGS, IDLE)

    def test_only_what_the_release_owns_is_deleted(self, cluster, plugin, helm, ns):
        older, taken, pinned = (
            manifest("ConfigMap", name) for name in ("older", "taken", "pinned")
        )
        helm.install(older, taken, pinned, IDLE)
        kill_while_waiting(helm, "upgrade", taken, pinned, SETTINGS)
        for obj, annotations in (
            (taken, {"meta.helm.sh/release-name": "another"}),
            (pinned, {"helm.sh/resource-policy": "keep"}),
        ):
            cluster.patch(placed(helm, obj), {"metadata": {"annotations": annotations}})

        plugin.now(f"helm app -n {ns} --uninstall --yes").mentions("pinned")

        assert not any(live(helm, each) for each in (older, SETTINGS, BUSY))
        assert live(helm, taken)
        assert live(helm, pinned)
        assert helm.records() == []

    def test_object_that_only_the_deployed_revision_knows_goes_too(self, plugin, helm, ns):
        lock_in_hook(helm, claim("legacy", ns))

        plugin.now(f"helm app -n {ns} --uninstall --yes --allow in-use")

        assert live(helm, claim("legacy", ns)) is None
        assert helm.records() == []

    def test_namespace_in_the_chart_needs_data_loss(self, cluster, plugin, helm, ns):
        helm.install(objects.namespace(f"{ns}-extra"))

        plugin.now(f"helm app -n {ns} --uninstall --yes --force", code=4).mentions("data-loss")

        assert not cluster.our_writes(ns)


class TestRecords:
    def test_forget_drops_only_the_records(self, cluster, plugin, helm, ns):
        lock_upgrade(helm)
        line = f"helm app -n {ns} --forget --yes"

        plugin.now(f"{line} --force", code=4).mentions("orphans")
        plugin.now(f"{line} --allow orphans")

        assert helm.records() == []
        assert {each.resource for each in cluster.our_writes(ns)} == {"secrets"}
        helm.install(SETTINGS, IDLE)

    @both_helms
    def test_orphans_are_listed_and_deleted_only_on_request(self, cluster, plugin, helm, ns):
        helm.install(SETTINGS, IDLE)
        wait_for(lambda: cluster.list(manifest("ReplicaSet", "", ns)), "the ReplicaSet")
        cluster.delete(helm.record(1))

        listed = plugin.now(f"helm app -n {ns} --yes", code=3).mentions("settings", "web")
        assert "replicaset" not in listed.output.lower()
        assert not cluster.our_writes(ns)

        plugin.now(f"helm app -n {ns} --uninstall --yes")

        assert (live(helm, SETTINGS), live(helm, IDLE)) == (None, None)

    @pytest.mark.parametrize("damage", ["truncated", "not-a-release", "oversized"])
    def test_unreadable_record_is_named_and_left_alone(self, cluster, plugin, helm, ns, damage):
        kill_while_waiting(helm, "install")
        padding = "x" * (33 * 2**20 if damage == "oversized" else 0)
        content = gzip.compress(json.dumps({**helm.payload(1), "padding": padding}).encode())
        damaged = {"truncated": content[:-40], "not-a-release": gzip.compress(b"[]")}
        helm.overwrite(1, damaged.get(damage, content))

        result = plugin.now(f"helm app -n {ns} --yes --force", code=(1, 3))

        result.mentions("sh.helm.release.v1.app.v1", "32" if damage == "oversized" else "")
        assert PRIVATE_VALUE not in result.output
        assert not cluster.our_writes(ns)

    def test_not_found_says_where_we_looked(self, plugin, ns):
        output = plugin(f"helm app -n {ns} --yes", code=1).output.lower()

        assert "secret" in output
        assert "configmap" in output
