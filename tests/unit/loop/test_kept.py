"""A kept volume says so itself, for as long as it is left over."""

import pytest

from support import memory_states as given

KEPT_BY = "kubectl-unstick/kept-by"
ELSEWHERE = "--backup-dir ~/another-machine"


@pytest.fixture
def kept(world):
    """The id of a run that freed a claim, and its volume."""
    claim, volume = given.bound(world, policy="Delete")
    volume["metadata"]["labels"] = {"team": "shop"}
    given.deleted(claim)["metadata"]["finalizers"] = ["gone.example/backup"]
    done = world.command("pvc data -n shop --yes -o json", 0).json
    volume["status"]["phase"] = "Released"
    assert done["results"][0]["detail"].endswith("; kept 1 volume (disk)")
    return done["run"], volume


def listed(world, flags="", code=0):
    found = world.command(f"history --kept -o json {flags}", code).json["keptVolumes"]
    return [(each["name"], each["run"]) for each in found]


def bind_again(world, volume):
    claim = given.claim(world, "Bound", volumeName="disk")
    volume["spec"]["claimRef"]["uid"] = claim["metadata"]["uid"]
    volume["status"]["phase"] = "Bound"


def test_one_write_keeps_and_labels_it_for_every_machine(world, kept):
    run, volume = kept

    assert [write.name for write in world.writes] == ["disk", "data"]
    assert volume["metadata"]["labels"].items() >= {"team": "shop", KEPT_BY: run}.items()
    assert listed(world) == listed(world, ELSEWHERE) == [("disk", run)]


def test_saved_run_still_lists_a_volume_without_a_label(world, kept):
    run, volume = kept
    del volume["metadata"]["labels"]

    assert (listed(world), listed(world, ELSEWHERE)) == ([("disk", run)], [])


def test_unread_volumes_are_not_an_empty_list(world, kept):
    world.forbid("persistentvolumes")

    world.command("history --kept", 5).mentions("cannot tell")


def test_undo_leaves_the_label_while_the_volume_must_stay_kept(world, kept):
    run, _ = kept

    world.command(f"undo {run} --yes", 0).mentions("is still kept")

    assert listed(world, ELSEWHERE) == [("disk", run)]


@pytest.mark.parametrize(("flags", "policy"), [("", "Delete"), (ELSEWHERE, "Retain")])
def test_undo_takes_only_our_labels_off_a_volume_in_use(world, kept, flags, policy):
    run, volume = kept
    bind_again(world, volume)

    world.command(f"undo {run} --yes {flags}", 0)

    assert volume["metadata"]["labels"] == {"team": "shop"}
    assert volume["spec"]["persistentVolumeReclaimPolicy"] == policy


def test_undo_takes_the_labels_off_once_somebody_has_set_delete(world, kept):
    run, volume = kept
    volume["spec"]["persistentVolumeReclaimPolicy"] = "Delete"

    world.command(f"undo {run} --yes", 0)

    assert volume["metadata"]["labels"] == {"team": "shop"}
