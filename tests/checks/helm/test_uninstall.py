"""Finishing and cancelling an uninstall that real Helm began."""

import re
from concurrent.futures import ThreadPoolExecutor

from support import objects, states
from support.helm_states import (
    BUSY,
    IDLE,
    SETTINGS,
    both_helms,
    claim,
    hook,
    kill_while_waiting,
    live,
    lock_in_hook,
    placed,
)
from support.objects import finalizer, manifest
from support.storage import POLICY
from support.waiting import wait_for


@both_helms
def test_held_object_is_freed_and_the_records_go_last(cluster, plugin, helm, ns):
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


def test_running_release_is_not_deleted_by_yes_alone(cluster, plugin, helm, ns):
    crd = states.install_crd(cluster, objects.domain(ns))
    helm.install(BUSY, objects.instance(crd, "one"))
    states.run_pods(cluster, placed(helm, BUSY))
    states.remove_crd(cluster, crd)
    helm.run("uninstall", succeeds=False)

    plugin.now(f"helm app -n {ns} --yes", code=4).mentions("running pod/web-", "--rescue")
    assert not cluster.our_writes(ns)

    plugin.now(f"helm app -n {ns} --yes --allow in-use")
    assert (live(helm, BUSY), helm.records()) == (None, [])


@both_helms
def test_kind_that_no_longer_exists_is_skipped(cluster, plugin, helm, ns):
    crd = states.install_crd(cluster, objects.domain(ns))
    helm.install(SETTINGS, IDLE, objects.instance(crd, "one"))
    states.remove_crd(cluster, crd)
    helm.run("uninstall", succeeds=False)
    assert helm.statuses() == ["uninstalling"]

    plugin.now(f"helm app -n {ns} --yes")

    assert (live(helm, SETTINGS), live(helm, IDLE), helm.records()) == (None, None, [])
    helm.install(SETTINGS, IDLE)


@both_helms
def test_hung_delete_hook_is_skipped_only_with_no_hooks(cluster, plugin, helm, storage, ns):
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
def test_rescue_cancels_it(cluster, plugin, helm, ns):
    helm.install(SETTINGS, hook("pre-delete"))
    settings = live(helm, SETTINGS)
    helm.kill_during("uninstall", until=lambda: states.pods_in(cluster, ns))

    result = plugin(f"helm app -n {ns} --rescue --yes")

    assert helm.statuses() == ["failed"]
    assert cluster.is_untouched(settings)
    helm.follow(result, "upgrade --install", helm.chart(SETTINGS))


@both_helms
def test_stuck_first_install_can_be_removed(plugin, helm, ns):
    kill_while_waiting(helm, "install", SETTINGS)

    plugin.now(f"helm app -n {ns} --uninstall --yes")

    assert (live(helm, SETTINGS), live(helm, BUSY), helm.records()) == (None, None, [])
    helm.install(SETTINGS, IDLE)


def test_only_what_the_release_owns_is_deleted(cluster, plugin, helm, ns):
    older, taken, pinned = (manifest("ConfigMap", name) for name in ("older", "taken", "pinned"))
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


def test_object_that_only_the_deployed_revision_knows_goes_too(plugin, helm, ns):
    lock_in_hook(helm, claim("legacy", ns))

    plugin.now(f"helm app -n {ns} --uninstall --yes --allow in-use")

    assert live(helm, claim("legacy", ns)) is None
    assert helm.records() == []


def test_namespace_in_the_chart_needs_data_loss(cluster, plugin, helm, ns):
    helm.install(objects.namespace(f"{ns}-extra"))

    plugin.now(f"helm app -n {ns} --uninstall --yes --force", code=4).mentions("data-loss")

    assert not cluster.our_writes(ns)


@both_helms
def test_failed_delete_hook_is_named_at_any_age(cluster, plugin, helm, ns):
    job = hook("pre-delete")
    job["spec"]["backoffLimit"] = 0
    helm.install(SETTINGS, objects.crd(objects.domain(ns)), job)
    with ThreadPoolExecutor() as pool:
        refusal = pool.submit(helm.run, "uninstall", succeeds=False)
        (pod,) = wait_for(lambda: states.pods_in(cluster, ns), "the hook's pod")
        cluster.set_status(pod, phase="Failed")
    assert re.search("job migrate failed: BackoffLimitExceeded|Job Failed", refusal.result())
    log = f"kubectl logs job.batch/migrate -n {ns}"

    why = plugin(f"why helm app -n {ns}", code=3).mentions("BackoffLimitExceeded", log)
    plugin(f"helm app -n {ns} --repair --yes", code=3).mentions(log)
    plugin(f"helm app -n {ns} --yes", code=4).mentions(log, "--no-hooks", "data-loss")

    assert not cluster.our_writes(ns)
    with states.pods_succeeding(cluster, ns):
        helm.follow(why, "uninstall")
    assert helm.records() == []
