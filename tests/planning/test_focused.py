"""The commands that make one change: finalize-namespace, patch-finalizers, clear-claimref."""

from support import objects, states
from support.objects import finalizer, held, manifest
from support.storage import POLICY


class TestFinalizeNamespace:
    def test_empty_namespace_goes_through_the_subresource(self, cluster, plugin, name):
        namespace = objects.namespace(name, spec={"finalizers": [finalizer(name)]})
        cluster.create_deleting(namespace)
        cluster.wait(namespace, "spec.finalizers", [finalizer(name)])

        plugin(f"finalize-namespace {name} --yes")

        assert cluster.is_erased(name)
        writes = [(each.verb, each.resource) for each in cluster.our_writes(name)]
        assert writes == [("update", "namespaces/finalize")]

    def test_remaining_content_needs_orphans(self, cluster, plugin, ns):
        cluster.create(held("notes", ns))
        states.terminate(cluster, ns)

        plugin(f"finalize-namespace {ns} --yes --force", code=4).mentions("orphans", "notes")
        assert not cluster.our_writes(ns)

        plugin(f"finalize-namespace {ns} --yes --allow orphans")

        assert cluster.get(objects.namespace(ns)) is None
        assert cluster.stored_keys(ns) == [f"/registry/configmaps/{ns}/notes"]


class TestPatchFinalizers:
    def test_all_go_or_only_those_named(self, cluster, plugin, ns):
        first, second, third = (finalizer(ns, each) for each in ("a", "b", "c"))
        notes = cluster.create_deleting(held("notes", ns, finalizers=[first, second, third]))

        plugin(f"patch-finalizers cm notes -n {ns} --yes --finalizer {second}")
        assert cluster.field(notes, "metadata.finalizers") == [first, third]

        plugin(f"patch-finalizers cm notes -n {ns} --yes")
        assert cluster.get(notes) is None

    def test_cluster_scoped_object(self, cluster, plugin, name):
        role = cluster.create_deleting(manifest("ClusterRole", name, finalizers=[finalizer(name)]))

        plugin(f"patch-finalizers clusterrole {name} --yes")

        assert cluster.get(role) is None

    def test_claim_in_use_has_its_volume_retained_first(self, cluster, plugin, storage, ns):
        volume, claim = storage.bound()
        storage.pod()
        cluster.delete(claim)

        plugin(f"patch-finalizers pvc data -n {ns} --yes", code=4).mentions("in-use")
        result = plugin(f"patch-finalizers pvc data -n {ns} --yes --allow in-use,live-controller")

        result.mentions(storage.volume_name)
        assert cluster.get(claim) is None
        cluster.wait(volume, "status.phase", "Released")
        assert cluster.field(volume, POLICY) == "Retain"

    def test_last_pod_of_a_namespace_has_its_volumes_retained(self, cluster, plugin, storage, ns):
        # The pod does not use the claim, but the claim is deleted as soon as the pod has gone.
        volume, claim = storage.bound()
        pod = cluster.create(objects.pod("last", ns, finalizers=[finalizer(ns)]))
        cluster.delete(objects.namespace(ns))
        cluster.wait(pod, "metadata.deletionTimestamp")

        plugin(f"patch-finalizers pod last -n {ns} --yes")

        cluster.wait_gone(claim)
        assert cluster.field(volume, POLICY) == "Retain"

    def test_type_is_spelled_as_in_kubectl(self, cluster, plugin, ns):
        group, kind = objects.domain(ns), ns.capitalize()
        crd = states.install_crd(cluster, group, kind=kind, shortNames=[f"{ns}x"])
        spellings = [f"{ns}s", ns, f"{ns}x", kind, ns.upper(), f"{ns}s.{group}"]
        things = [
            cluster.create_deleting(objects.instance(crd, f"n{n}", ns, finalizers=[finalizer(ns)]))
            for n in range(len(spellings))
        ]
        targets = [f"{spelling}/n{n}" for n, spelling in enumerate(spellings)]

        plugin(f"patch-finalizers -n {ns} --yes", *targets)

        assert not any(cluster.get(thing) for thing in things)


class TestClearClaimref:
    def test_released_volume_is_retained_and_becomes_available(self, cluster, plugin, storage):
        volume = storage.released("Delete")

        plugin(f"clear-claimref {storage.volume_name} --yes")

        volume = cluster.wait(volume, "status.phase", "Available")
        assert "claimRef" not in volume["spec"]
        assert cluster.field(volume, POLICY) == "Retain"

    def test_while_a_stranger_waits_the_refusal_offers_reserve(self, cluster, plugin, storage, ns):
        volume = storage.released()
        stranger = storage.claim("stranger")

        refused = plugin(f"clear-claimref {storage.volume_name} --yes --force", code=4)
        refused.mentions("stranger", "data-loss", "--reserve")
        assert not cluster.our_writes(ns)

        plugin.shell(refused.offered("--reserve"))

        cluster.wait(volume, "status.phase", "Available")
        cluster.wait(storage.claim(), "spec.volumeName", storage.volume_name)
        assert cluster.field(stranger, "status.phase") == "Pending"

    def test_data_loss_lets_a_stranger_take_the_volume(self, cluster, plugin, storage):
        storage.released()
        stranger = storage.claim("stranger")

        plugin(f"clear-claimref {storage.volume_name} --yes --allow data-loss")

        cluster.wait(stranger, "spec.volumeName", storage.volume_name)

    def test_for_reserves_it_for_another_claim(self, cluster, plugin, storage, ns):
        storage.released()
        former, heir = storage.claim(), storage.claim("heir")

        plugin(f"clear-claimref {storage.volume_name} --for {ns}/heir --yes --allow data-loss")

        cluster.wait(heir, "spec.volumeName", storage.volume_name)
        assert cluster.field(former, "status.phase") == "Pending"
