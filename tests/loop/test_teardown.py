"""`--wait` sits out a healthy deletion, and `-f` and `-k` name the targets by their manifests."""

import json

from support import objects, states
from support.controller import Operator
from support.mistakes import Shop
from support.objects import held, manifest
from support.plugin import NOW
from support.storage import POLICY
from support.waiting import wait_for


def wait_until_it_waits(run):
    wait_for(lambda: "waiting for" in run.stderr, "the run to wait")


def write(file, *manifests):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("\n---\n".join(map(json.dumps, manifests)))


def test_long_grace_period_is_sat_out_and_keeps_no_volume(cluster, plugin, disks, name):
    shop = Shop(cluster, disks, name)
    shop.delete()

    plugin(f"ns {name} --wait --yes --timeout 3s {NOW}", code=3).mentions("grace period")
    assert not cluster.our_writes(name)

    run = plugin.start(f"ns {name} --wait --yes -o json")
    wait_until_it_waits(run)
    shop.stop_pods()

    assert run.finish().json["keptVolumes"] == []
    assert cluster.is_erased(name)
    disks.wait_destroyed(shop.volume)
    # At most the annotation that wakes the namespace controller.
    assert {each.resource for each in cluster.our_writes(name)} <= {"namespaces"}
    plugin(f"ns {name} --wait --yes")


def test_running_controller_is_waited_for_even_with_force(cluster, plugin, ns):
    operator = Operator(cluster, ns)
    with operator.running():
        widget = operator.deleting_widget()
        run = plugin.start(f"{operator.type} one -n {ns} --wait --yes --force {NOW}")
        wait_until_it_waits(run)
        operator.may_finish.set()
        run.finish()

    assert cluster.get(widget) is None
    assert operator.cleaned_up == ["one"]
    assert not cluster.our_writes(ns)


def test_what_is_really_stuck_is_freed_and_its_volume_kept(cluster, plugin, disks, ns):
    volume, _ = disks.bound("data", ns)
    cluster.create(objects.pod("anchor", ns, finalizers=[objects.finalizer(ns)]))
    cluster.delete(objects.namespace(ns))

    plugin(f"ns {ns} --wait --yes --older-than 2s")

    assert cluster.is_erased(ns)
    assert cluster.field(volume, POLICY) == "Retain"


def test_whole_teardown_from_a_folder(cluster, plugin, ns):
    crd = states.install_crd(cluster, objects.domain(ns))
    app, notes = plugin.home / "app", held("notes", ns)
    del notes["metadata"]["namespace"]
    widget = objects.instance(crd, "one", ns, finalizers=[objects.finalizer(ns)])
    write(app / "a.yaml", notes, {"apiVersion": "v1", "kind": "List", "items": [widget]})
    write(app / "crds" / "b.json", objects.crd(objects.domain(ns)))
    (app / "README.md").write_text("not a manifest")
    cluster.kubectl("create", "-n", ns, "-f", str(app))
    bystander = cluster.create_deleting(held("other", ns))

    plugin.now(f"-f app -R -n {ns} --wait --yes", code=3).mentions("nobody has deleted it")
    assert not cluster.our_writes(ns)

    cluster.kubectl("delete", "-n", ns, "-R", "-f", str(app), "--wait=false")
    assert plugin.now(f"why -Rf app -n {ns} -o json", code=3).found("ConfigMap") == {"notes"}
    plugin.now(f"-R -f app/ -n {ns} --wait --yes")

    assert [cluster.get(each) for each in (held("notes", ns), widget, crd)] == [None] * 3
    assert cluster.get(bystander)
    again = plugin.shell(f"cat app/a.yaml | kubectl unstick -f - -n {ns} --wait --yes -o json")
    assert [each["exitCode"] for each in again.json["results"]] == [0, 0]


def test_kustomization(cluster, plugin, ns):
    notes = cluster.create_deleting(held("dev-notes", ns))
    write(plugin.home / "dev" / "notes.yaml", manifest("ConfigMap", "notes"))
    overlay = {"resources": ["notes.yaml"], "namespace": ns, "namePrefix": "dev-"}
    write(plugin.home / "dev" / "kustomization.yaml", overlay)

    plugin.now("-k . --yes", code=2).mentions("kustomization")
    plugin.now("-k dev --yes")

    assert cluster.get(notes) is None


def test_bad_file_stops_the_run_before_any_write(cluster, plugin, ns):
    notes = cluster.create_deleting(held("notes", ns))
    write(plugin.home / "app" / "a.yaml", held("notes", ns))
    bad = plugin.home / "app" / "b.yaml"

    bad.write_text("apiVersion: v1\nkind: Secret\nmetadata: [\n  password: {hunter2\n")
    assert "hunter2" not in plugin.now("-f app --yes", code=2).mentions("b.yaml, line").output

    write(bad, manifest("Deployment", "web", ns, apiVersion="v1"))
    plugin.now("-f app --yes", code=2).mentions("b.yaml, line 1", "apps/v1")

    plugin.now("-f app/a.yaml -n other --yes", code=2).mentions(ns, "-n says other")
    assert cluster.get(notes)
    assert not cluster.our_writes(ns)


def test_wrong_api_version_does_not_hide_a_live_object(cluster, plugin, ns):
    crd = states.install_crd(cluster, objects.domain(ns), kind=f"Oven{ns}")
    oven = cluster.create(objects.instance(crd, "big", ns))
    write(plugin.home / "slip.yaml", {**objects.instance(crd, "big", ns), "apiVersion": "v1"})
    line = "-f slip.yaml --wait --yes"

    plugin(line, code=2).mentions("slip.yaml, line 1", "did you mean", oven["apiVersion"])
    plugin(f"{line} --as {ns}", code=5).mentions("may not get")

    cluster.delete(oven)
    plugin(line).mentions("gone")


def test_large_file_names_the_same_objects_and_lines(cluster, plugin, ns):
    """kubectl parses these, and gives up on the bad one."""
    notes = cluster.create_deleting(held("notes", ns))
    data = "data:\n  text: |\n" + "    kind: Secret\n" * 5000
    head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {}\n  namespace: {}\n"
    first = f"{data}{head.format('gone', ns)}--- # empty\n---\n"
    file = plugin.home / "large.yaml"

    file.write_text(f"{first}stringData: {{password: hunter2\n")
    assert "hunter2" not in plugin.now("-f large.yaml", code=2).mentions("line 5011").output

    file.write_text(first + head.format("notes", "other"))
    plugin.now(f"-f large.yaml -n {ns} --yes", code=2).mentions("large.yaml, line 5010")

    file.write_text(first + head.format("notes", ns))
    results = plugin.now("-f large.yaml --yes -o json").json["results"]
    assert sorted(each["object"]["name"] for each in results) == ["gone", "notes"]
    assert cluster.get(notes) is None


def test_kind_that_is_merely_unread_has_not_gone(private_cluster, private_plugin):
    cluster, plugin = private_cluster, private_plugin
    crd = states.install_crd(cluster, "unserved.example")
    write(plugin.home / "unserved.yaml", cluster.create(objects.instance(crd, "one", "default")))
    cluster.patch(crd, [{"op": "replace", "path": "/spec/versions/0/served", "value": False}])
    wait_for(
        lambda: "unserved.example" not in str(cluster.request("GET", "/apis")), "its API to go"
    )

    plugin("-f unserved.yaml --wait --yes", code=5).mentions("serves no version")

    cluster.delete(cluster.patch(crd, {"spec": {"versions": [objects.crd_version()]}}))
    cluster.wait_gone(crd)
    api = cluster.create(objects.api_service("dead.example", "nowhere"))
    cluster.wait_condition(api, "Available", "False")
    write(plugin.home / "dead.yaml", manifest("Thing", "one", apiVersion="dead.example/v1beta1"))

    plugin("-f dead.yaml --wait --yes", code=5).mentions("does not answer")
    plugin("-f unserved.yaml --wait --yes").mentions("gone")

    # What an ignored API hides is accepted with it.
    plugin.now("scan", code=3)
    cluster.patch(api, {"metadata": {"annotations": {"kubectl-unstick/ignore": "retired"}}})
    plugin.now("scan")
