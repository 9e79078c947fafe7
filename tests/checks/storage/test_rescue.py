"""--rescue: a claim or volume that was deleted by mistake comes back, on the same data."""

import pytest

from support import objects, states, webhook
from support.plugin import NOW
from support.storage import PROVISIONER_FINALIZER
from support.waiting import wait_for


def assert_rescued(cluster, storage, volume, claim, pod):
    volume, claim = cluster.get(volume), cluster.get(claim)
    for each in (volume, claim):
        assert each["status"]["phase"] == "Bound"
        assert "deletionTimestamp" not in each["metadata"]
    assert volume["spec"]["csi"]["volumeHandle"] == storage.handle
    assert volume["spec"]["claimRef"]["uid"] == claim["metadata"]["uid"]
    assert claim["spec"]["volumeName"] == storage.volume_name
    assert cluster.is_untouched(pod)


def test_volume_comes_back_under_its_claim(cluster, plugin, storage):
    volume, claim = storage.bound(finalizers=[PROVISIONER_FINALIZER], labels={"tier": "gold"})
    pod = storage.pod()
    attachment = storage.attachment()
    cluster.delete(volume)

    refused = plugin.now(f"pv {storage.volume_name} --yes", code=4)
    plugin.shell(refused.offered("--rescue"))

    assert_rescued(cluster, storage, volume, claim, pod)
    assert cluster.is_untouched(claim)
    assert cluster.is_untouched(attachment)
    assert cluster.field(volume, "metadata.labels") == {"tier": "gold"}


def test_claim_comes_back_at_once_and_needs_only_yes(cluster, plugin, storage, ns):
    volume, claim = storage.bound()
    cluster.patch(claim, {"metadata": {"labels": {"app": "shop"}}})
    pod = storage.pod()
    cluster.delete(claim)

    plugin(f"pvc data -n {ns} --rescue", code=4)
    assert not cluster.our_writes(ns)

    plugin.now(f"pvc data -n {ns} --rescue --yes")

    assert_rescued(cluster, storage, volume, claim, pod)
    assert cluster.field(claim, "metadata.labels") == {"app": "shop"}
    assert cluster.our_writes(ns)[0].name == storage.volume_name


def test_both_come_back_when_both_were_deleted(cluster, plugin, storage, ns):
    volume, claim = storage.bound()
    pod = storage.pod()
    cluster.delete(claim)
    cluster.delete(volume)

    plugin.now(f"pvc data -n {ns} --rescue --yes")

    assert_rescued(cluster, storage, volume, claim, pod)


def test_healthy_claim_needs_no_rescue(cluster, plugin, storage, ns):
    storage.bound()

    plugin.now(f"pvc data -n {ns} --rescue --yes")

    assert not cluster.our_writes(ns)


@pytest.fixture
def on_our_create(cluster, ns):
    """Run a function once, inside the plugin's request to create the claim. False denies it."""
    actions, probed = [], []

    def decide(request):
        probed.append(request)
        ours = request["userInfo"]["username"] == "admin" and not request["dryRun"]
        return {"allowed": actions.pop()() if ours and actions else True}

    with webhook.serving(cluster, decide) as client:
        cluster.create(objects.webhooks(ns, ns, "persistentvolumeclaims", ["CREATE"], client))
        probe = ("POST", f"/api/v1/namespaces/{ns}/persistentvolumeclaims?dryRun=All")
        claim = objects.claim("probe", ns, ns)
        wait_for(lambda: cluster.request(*probe, claim) and probed, "the webhook to take effect")
        yield actions.append


def test_stateful_set_that_wins_the_race_still_gets_the_old_data(
    cluster, plugin, storage, ns, on_our_create
):
    _, pod, claim, volume = storage.stateful_set()
    cluster.delete(claim)
    raced = []

    def create_it_first():
        # The claim is the one that the controller makes from its template.
        raced.append(states.error_of(storage.claim, "data-db-0", labels={"app": "db"}))
        return True

    on_our_create(create_it_first)
    cluster.wait(storage.volume("Retain", "-spare"), "status.phase", "Available")

    plugin.now(f"pvc data-db-0 -n {ns} --rescue --yes")

    assert raced
    assert_rescued(cluster, storage, volume, claim, pod)


def test_rescue_that_is_cut_off_is_finished_by_the_next_run(
    cluster, plugin, storage, ns, on_our_create
):
    volume, claim = storage.bound()
    pod = storage.pod()
    cluster.delete(claim)
    line = f"pvc data -n {ns} --rescue --yes {NOW}"

    def cut_off():
        first.process.kill()
        return False

    on_our_create(cut_off)
    first = plugin.start(line)
    first.finish(-9)
    assert cluster.get(claim) is None

    plugin(line)

    assert_rescued(cluster, storage, volume, claim, pod)


def test_selection_rescues_only_what_is_being_deleted(cluster, plugin, storage, ns):
    storage.released(labels={"test": ns})

    plugin(f"pv -l test={ns} --rescue --yes")

    assert not cluster.our_writes(ns)
