"""What a team shares: the reviewed plan, the record for the ticket, and the kept volumes."""

import base64
from pathlib import Path

from support import objects, screens
from support.objects import held
from support.storage import POLICY

V1 = Path(__file__).parents[1] / "journals" / "v1"


def keep_volume(cluster, plugin, storage):
    """Returns the id of a run that freed a claim, and its volume."""
    volume, claim = storage.bound()
    storage.pod("Succeeded")
    cluster.delete(claim)
    run = plugin.now(f"pvc data -n {storage.namespace} --yes -o json").json["run"]
    return run, cluster.wait(volume, "status.phase", "Released")


def kept_here(plugin, storage):
    """Other tests keep volumes in this cluster too."""
    listed = plugin("history --kept -o json").json["keptVolumes"]
    return next((each for each in listed if each["name"].startswith(storage.namespace)), None)


def test_ticket_tells_the_incident_and_holds_no_secret(cluster, plugin, storage, ns):
    kept, _ = keep_volume(cluster, plugin, storage)
    data = base64.b64encode(b"hunter2").decode()
    arn = "arn:aws:s3:::bucket"
    cluster.create_deleting(held("key", ns, "Secret", data={"k": data}, annotations={"arn": arn}))
    forced = plugin.now(f"secret key -n {ns} --yes --allow leak,in-use -o json").json

    text = plugin(f"history {kept}, {forced['run']} -o markdown").stdout

    first, second, to_do = text.split("\n## ")
    assert f"- Server: `{cluster.server}`" in first
    assert "- User: `" in first
    assert "`claim-in-use`" in first
    assert f"1. `set Retain` on `persistentvolume/{storage.volume_name}`: done" in first
    assert "### Risks accepted\n\nNone." in first
    assert f"`kubectl unstick undo {kept} --context=" in first
    assert "- `leak`: " in second
    assert "`in-use`" not in second
    assert storage.volume_name in to_do
    assert "left behind" in to_do
    assert all(leak in to_do for step in forced["steps"] for leak in step["leaks"])
    assert data not in text
    assert "hunter2" not in text


def test_old_journals_give_what_they_have(plugin):
    runs = [folder.name for folder in sorted(V1.iterdir())]

    text = plugin(f"history -o markdown --backup-dir {V1}", *runs).stdout

    assert "did not record them" in text
    assert f"undo {runs[0]} --backup-dir={V1}" in text
    assert "- [ ] Reuse or delete `persistentvolume/shop-pv`" in text
    assert f"- [ ] Run `{runs[1]}` did not reach its goal" in text


def test_ticket_needs_a_run(plugin):
    plugin("history -o markdown", code=2).mentions("RUN")


def test_kept_volume_is_listed_until_it_is_reused(cluster, plugin, storage, ns):
    run, volume = keep_volume(cluster, plugin, storage)
    cluster.create(objects.volume(f"{ns}-other", f"{ns}-other", storage.driver, "Retain"))

    kept = kept_here(plugin, storage)
    screen = plugin.on_terminal("history --kept").finish().mentions("1Gi", run)

    assert (kept["name"], kept["size"], kept["run"]) == (storage.volume_name, "1Gi", run)
    assert {kept["reuse"], kept["destroy"]} <= set(screens.commands(screen.stdout))
    plugin.shell(f"{kept['reuse']} --yes --older-than 0s")
    cluster.wait(storage.claim(), "status.phase", "Bound")
    assert not kept_here(plugin, storage)
    assert cluster.field(volume, POLICY) == "Retain"


def test_reviewed_teardown_leaves_a_volume_that_any_machine_finds(cluster, plugin, storage, ns):
    volume, claim = storage.bound()
    cluster.patch(claim, {"metadata": {"finalizers": [objects.finalizer(ns)]}})
    late = cluster.create(held("late", ns))
    cluster.delete(claim)
    (plugin.home / "old.json").write_text(plugin.now(f"pvc data -n {ns} --dry-run -o json").stdout)
    cluster.delete(objects.namespace(ns))
    cluster.wait(late, "metadata.deletionTimestamp")

    plugin.now(f"ns {ns} --yes --plan {plugin.home}/old.json", code=4).mentions("configmap/late")
    assert cluster.get(late) and cluster.field(volume, POLICY) == "Delete"

    (plugin.home / "new.json").write_text(plugin.now(f"ns {ns} --dry-run -o json").stdout)
    done = plugin.now(
        f"ns {ns} --wait --yes --plan {plugin.home}/new.json --no-backup -o json"
    ).json
    cluster.wait(volume, "status.phase", "Released")

    (result,) = done["results"]
    assert f"kept 1 volume ({storage.volume_name})" in result["detail"]
    assert "nothing left behind" not in result["detail"]
    assert kept_here(plugin, storage)["run"] == done["run"]


def test_reviewed_rescue_leaves_no_label(cluster, plugin, storage, ns):
    volume, claim = storage.bound()
    storage.pod()
    cluster.delete(claim)
    rescue = f"pvc data -n {ns} --rescue"
    (plugin.home / "plan.json").write_text(plugin.now(f"{rescue} --dry-run -o json").stdout)

    done = plugin.now(f"{rescue} --yes --plan {plugin.home}/plan.json -o json").json

    assert "kept" not in done["results"][0]["detail"]
    assert not cluster.field(volume, "metadata.labels")
    plugin(f"undo {done['run']} --yes")
    assert cluster.field(volume, POLICY) == "Delete"
    storage.watch.excuse(volume)


def test_kept_volume_can_be_let_go(cluster, plugin, storage):
    _, volume = keep_volume(cluster, plugin, storage)
    storage.watch.excuse(volume)

    plugin.shell(kept_here(plugin, storage)["destroy"])

    assert cluster.field(volume, POLICY) == "Delete"
    assert storage.volume_name not in plugin("history --kept -o name").stdout
