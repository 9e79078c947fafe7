"""Releases whose records Flux wrote. Real Helm makes them, and stands in for Flux afterwards."""

from support import objects
from support.helm_states import IDLE, SETTINGS, kill_while_waiting, live
from support.objects import manifest

LABELS = {"helm.toolkit.fluxcd.io/name": "shop", "helm.toolkit.fluxcd.io/namespace": "fleet"}
LABELLED = manifest("ConfigMap", "settings", labels=LABELS)


def test_unlocking_ends_with_the_command_of_flux(cluster, plugin, helm, ns):
    helm.install(LABELLED, IDLE)
    kill_while_waiting(helm, "upgrade", LABELLED)
    helm.hand_to_flux(2)
    line = f"helm app -n {ns} --yes"

    plugin.now(line, code=4).mentions("Flux manages it", "live-controller")
    assert not cluster.our_writes(ns)
    result = plugin.now(f"{line} --allow live-controller -o json")

    assert helm.statuses() == ["deployed", "failed"]
    told, command = result.json["notes"]
    assert "Flux will upgrade it" in told
    assert command.endswith(": flux reconcile helmrelease shop -n fleet --reset")
    helm.run("upgrade", *helm.chart(LABELLED, IDLE))


def test_record_in_another_namespace(cluster, plugin, helm, ns):
    storage = cluster.create(objects.namespace(f"{ns}-flux"))["metadata"]["name"]
    helm.install(LABELLED)
    record = helm.hand_to_flux(1, storage)
    namesake = cluster.create(manifest("ConfigMap", "settings", storage))

    pointed = plugin(f"helm app -n {ns} --uninstall --yes --force", code=3)

    assert not cluster.our_writes(ns)
    assert f"-n {storage}" in pointed.offered("why")
    plugin.shell(pointed.offered("why"))

    plugin(f"helm app -n {storage} --uninstall --yes --allow live-controller")

    assert (live(helm, SETTINGS), cluster.get(record)) == (None, None)
    assert cluster.is_untouched(namesake)
