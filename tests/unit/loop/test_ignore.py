"""What a team has accepted stays out of scan and of selections, and can still be named."""

import json

from support import memory_states as given
from support import objects

IGNORE = {"kubectl-unstick/ignore": "ticket 42"}


def test_annotation_on_the_object(world):
    known = given.held(world, "known", annotations=IGNORE)

    quiet = world.command("scan -n shop", 0).mentions("1 object", "--show-ignored")
    assert "known" not in quiet.output
    (listed,) = world.command("scan -n shop --show-ignored -o json", 0).json["ignored"]
    assert (listed["object"]["name"], listed["reason"]) == ("known", "ticket 42")

    new = given.held(world, "new")
    assert world.command("scan -n shop -o json", 3).found("ConfigMap") == {"new"}
    world.command("cm --all -n shop --yes --show-ignored", 0).mentions("ticket 42")
    assert world.get(new) is None
    assert world.get(known)

    world.command("cm known -n shop --yes", 0)
    assert world.get(known) is None


def test_annotation_on_its_namespace_and_the_config_file(world, notes):
    config = world.home / "config.yaml"
    config.write_text(json.dumps({"ignore": [{"kind": "ConfigMap", "namespace": "shop"}]}))

    world.command("scan -n shop", 3)
    world.command(f"scan -n shop --config {config}", 0)
    world.command(f"cm --all -n shop --yes --config {config}", 0)

    world.get(objects.namespace("shop"))["metadata"]["annotations"] = IGNORE
    world.command("scan -n shop", 0)
    world.command("why cm --all -n shop", 0)
    world.command("patch-finalizers cm --all -n shop --yes", 0)
    assert not world.writes


def test_selection_does_not_reach_it_through_its_namespace(world):
    given.terminating_namespace(world, labels={"team": "a"})
    given.held(world, "known", annotations=IGNORE)

    world.command("ns -l team=a --yes --show-ignored", 0).mentions("configmap/known")

    assert not world.writes
