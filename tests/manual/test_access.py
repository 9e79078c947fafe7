"""The roles of docs/install.md do what that page says."""

import re

import pytest
import yaml

from support import kills, objects, states
from support.objects import finalizer, held, manifest
from support.plugin import PROJECT
from support.storage import POLICY
from support.waiting import wait_for


@pytest.fixture
def take_role(cluster, plugin, ns, tmp_path):
    """Apply the YAML under a heading, and run the plugin as a member of its group from then on."""

    def take(heading):
        page = (PROJECT / "docs" / "install.md").read_text()
        text = re.search(rf"## {heading}\n\n```yaml\n(.*?)```", page, re.S)[1]
        for obj in yaml.safe_load_all(re.sub("unstick|on-call|shop", ns, text)):
            cluster.create(obj)
        wait_for(lambda: may_read(cluster, ns), "the role to take effect")
        user = {**cluster.certificate_user(), "as": ns, "as-groups": [ns]}
        plugin.env["KUBECONFIG"] = cluster.write_kubeconfig(tmp_path / "config", user, ns)

    return take


def may_read(cluster, ns):
    attributes = {"namespace": ns, "resource": "configmaps", "verb": "get"}
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "spec": {"groups": [ns], "resourceAttributes": attributes},
    }
    return cluster.create(review)["status"]["allowed"]


class TestReadOnly:
    @pytest.fixture(autouse=True)
    def role(self, take_role):
        take_role("Read-only")

    def test_scan_and_why_read_all_that_they_need(self, cluster, plugin, ns):
        cluster.create_deleting(held("notes", ns))

        for line in (f"scan -n {ns}", "why cm notes"):
            document = plugin.now(f"{line} -o json", code=3).json
            assert [each["cause"] for each in document["findings"]] == ["controller-gone"]
            assert document["unread"] == []

    def test_a_blocked_drain_is_explained(self, plugin, site, ns):
        site.lone_replica()

        plugin.now(f"why node {ns}-a", code=3).mentions("poddisruptionbudget/single")

    def test_a_write_names_the_missing_verb_and_resource(self, cluster, plugin, ns):
        notes = cluster.create_deleting(held("notes", ns))

        assert plugin.now("cm notes --dry-run -o json").json["steps"]
        error = plugin.now("cm notes --yes -o json", code=1).json["error"]

        assert "patch" in error
        assert "configmaps" in error
        assert cluster.get(notes)


class TestOneNamespace:
    @pytest.fixture(autouse=True)
    def role(self, take_role):
        take_role("One namespace")

    def test_a_finalizer_needs_live_controller(self, cluster, plugin, ns):
        notes = cluster.create_deleting(held("notes", ns))

        refused = plugin.now("cm notes --yes", code=4)
        plugin.shell(refused.offered("live-controller"))

        assert cluster.get(notes) is None
        plugin.now(f"scan -n {ns}", code=5).mentions("persistentvolumes")

    def test_a_bound_claim_is_not_released(self, cluster, plugin, storage, ns):
        volume, claim = storage.bound()
        storage.pod("Succeeded")
        cluster.delete(claim)

        plugin.now("pvc data --yes --force", code=(1, 3, 4)).mentions("--delete-volumes")

        assert not cluster.our_writes(ns)
        assert cluster.field(volume, "status.phase") == "Bound"

    def test_an_outdated_pod_is_replaced(self, cluster, plugin, site):
        _, good, bad = site.wedged()

        with site.kubelet():
            plugin.now("sts db --yes --allow in-use")

        assert (cluster.is_untouched(good), cluster.is_untouched(bad)) == (True, False)

    def test_the_rights_go_with_the_namespace(self, cluster, plugin, ns):
        notes = cluster.create(held("notes", ns))
        plugin.shell(f"kubectl delete namespace {ns} --wait=false")
        wait_for(lambda: not may_read(cluster, ns), "the role to end")

        plugin.now(f"ns {ns} --yes --force", code=1).mentions("forbidden", "get", "namespaces")

        assert cluster.get(notes)


class TestFull:
    @pytest.fixture(autouse=True)
    def role(self, take_role):
        take_role("Full")

    def test_namespaces_stuck_or_forced_away(self, cluster, plugin, storage, ns):
        volume, _ = storage.bound()
        cluster.create(held("notes", ns))
        foreign, forced = f"{ns}-foreign", f"{ns}-forced"
        cluster.create_deleting(objects.namespace(foreign, spec={"finalizers": [finalizer(ns)]}))
        cluster.create(objects.namespace(forced))
        cluster.create_deleting(held("notes", forced))
        states.force_away(cluster, forced)
        pod = storage.pod("Succeeded", finalizers=[finalizer(ns)])
        cluster.delete(objects.namespace(ns))
        cluster.wait(pod, "metadata.deletionTimestamp")

        result = plugin.now(f"ns {ns} {foreign} {forced} --yes -o json")

        assert result.json["unread"] == []
        assert all(map(cluster.is_erased, (ns, foreign, forced)))
        assert cluster.field(volume, POLICY) == "Retain"
        assert "namespaces/finalize" in {each.resource for each in cluster.our_writes(foreign)}

    def test_rescue(self, cluster, plugin, storage, ns):
        volume, _ = storage.bound()
        cluster.delete(volume)

        plugin.now(f"pv {storage.volume_name} --rescue --yes")

        assert not cluster.field(volume, "metadata.deletionTimestamp")
        claim = manifest("PersistentVolumeClaim", "data", ns)
        assert cluster.field(claim, "status.phase") == "Bound"

    @pytest.mark.parametrize("build", [kills.drain, kills.namespace_rescue], ids=["drain", "ns"])
    def test_jobs_that_create_something(self, cluster, plugin, storage, tmp_path, build):
        with kills.under_way(plugin, build(cluster, storage, tmp_path)) as job:
            job.check(plugin(job.line))

    def test_removing_a_webhook_can_be_undone(self, cluster, plugin, site, ns):
        hooks = site.webhook(["CREATE"])

        line = f"validatingwebhookconfiguration {ns} --remove --yes --allow webhook -o json"
        plugin(f"undo {plugin.now(line).json['run']} --yes")

        assert cluster.field(hooks, "webhooks") == hooks["webhooks"]
        assert not cluster.is_untouched(hooks)
        cluster.delete(hooks)
