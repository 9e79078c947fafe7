"""What a team has accepted stays out of scan and of selections, and can still be named."""

import json

from support import objects, states
from support.objects import held

IGNORE = {"kubectl-unstick/ignore": "ticket 42"}


def test_annotation_on_the_object(cluster, plugin, ns):
    known = cluster.create_deleting(held("known", ns, annotations=IGNORE))

    quiet = plugin.now(f"scan -n {ns}").mentions("1 object", "--show-ignored")
    assert "known" not in quiet.output
    (listed,) = plugin.now(f"scan -n {ns} --show-ignored -o json").json["ignored"]
    assert (listed["object"]["name"], listed["reason"]) == ("known", "ticket 42")

    new = cluster.create_deleting(held("new", ns))
    assert plugin.now(f"scan -n {ns} -o json", code=3).found("ConfigMap") == {"new"}
    plugin.now(f"cm --all -n {ns} --yes --show-ignored").mentions("ticket 42")
    assert cluster.get(new) is None
    assert cluster.get(known)

    plugin.now(f"cm known -n {ns} --yes")
    assert cluster.get(known) is None


def test_annotation_on_its_namespace_and_the_config_file(cluster, plugin, ns):
    notes = cluster.create_deleting(held("notes", ns))
    config = plugin.home / "config.yaml"
    config.write_text(json.dumps({"ignore": [{"kind": "ConfigMap", "namespace": ns}]}))

    plugin.now(f"scan -n {ns}", code=3)
    plugin.now(f"scan -n {ns} --config {config}")
    plugin.now(f"cm --all -n {ns} --yes --config {config}")

    cluster.patch(objects.namespace(ns), {"metadata": {"annotations": IGNORE}})
    plugin.now(f"scan -n {ns}")
    plugin.now(f"why cm --all -n {ns}")
    plugin.now(f"patch-finalizers cm --all -n {ns} --yes")
    assert cluster.get(notes)


def test_selection_does_not_reach_it_through_its_namespace(cluster, plugin, name):
    cluster.create(objects.namespace(name, labels={"test": name}))
    known = cluster.create(held("known", name, annotations=IGNORE))
    states.terminate(cluster, name)

    plugin.now(f"ns -l test={name} --yes --show-ignored").mentions("configmap/known")

    assert cluster.get(known)
    assert not cluster.our_writes(name)
