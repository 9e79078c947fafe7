"""Which objects a command takes, and which it leaves alone."""

import json

import pytest

from support import memory_states as given
from support import objects
from support.objects import finalizer, held


def test_finalizer_flag_limits_what_is_forced(world):
    first, second = finalizer("shop", "a"), finalizer("shop", "b")
    notes = given.held(world, "notes", finalizers=[first, second])

    world.command(f"cm notes -n shop --yes --finalizer {first}", 3).mentions(second)

    assert notes["metadata"]["finalizers"] == [second]


@pytest.mark.parametrize("targets", ["cm notes -n shop", "ns shop", "pvc/data pv/disk -n shop"])
def test_what_is_healthy_is_left_alone_whatever_the_flags(world, targets):
    given.held(world, "notes", deleting=False)
    given.bound(world, policy="Delete")

    world.command(f"{targets} --yes --force --allow in-use", 0)
    world.command(f"why {targets}", 0)

    assert not world.writes


def test_selection_takes_only_the_stuck(world):
    label = {"team": "a"}
    given.held(world, "here", labels=label)
    world.add(held("there", "farm", labels=label), deleting=True)
    given.held(world, "unlabelled")
    given.held(world, "healthy", deleting=False, labels=label)

    def freed(selection):
        world.writes.clear()
        world.command(f"cm {selection} --yes", 0)
        return {each.name for each in world.writes}

    assert freed("-l team=nobody -n shop") == set()
    assert freed("-l team=a -A") == {"here", "there"}
    assert freed("--all -n shop") == {"unlabelled"}


def test_each_mismatch_of_a_pending_claim_is_told_apart(world):
    given.storage_class(world, "kubernetes.io/no-provisioner")
    given.volume(world, "Available")
    # What differs from the volume, and the value that an explanation has to show.
    mismatches = {
        "a": ({"size": "8Gi"}, "8Gi"),
        "b": ({"accessModes": ["ReadWriteMany"]}, "ReadWriteMany"),
        "c": ({"volumeMode": "Block"}, "Block"),
        "d": ({"selector": {"matchLabels": {"grade": "premium"}}}, "selector"),
        "e": ({"storageClassName": "unheard-of"}, "unheard-of"),
        "f": ({"volumeName": "absent"}, "absent"),
        "g": ({"storageClassName": None}, "class"),
    }
    for name, (spec, _) in mismatches.items():
        given.claim(world, "Pending", name, **spec)

    findings = world.command("pvc --all -n shop --yes --force -o json", 3).json["findings"]

    assert not world.writes
    for name, (_, shown) in mismatches.items():
        about = [each for each in findings if each["object"]["name"] == name]
        assert shown.lower() in json.dumps(about).lower(), name


@pytest.mark.parametrize(
    ("driver", "command"),
    [
        ("ebs.csi.aws.com", "aws ec2 "),
        ("pd.csi.storage.gke.io", "gcloud compute "),
        ("disk.csi.azure.com", "az disk "),
    ],
)
def test_cloud_disk_comes_with_the_command_that_checks_it(world, driver, command):
    finalizers = ["external-provisioner.volume.kubernetes.io/finalizer"]
    volume = objects.volume("disk", "fast", driver, finalizers=finalizers)
    world.add(volume, deleting=True, phase="Released")

    world.command("why pv disk", 3).mentions(command, "handle-disk")


class TestFocusedCommands:
    @pytest.mark.parametrize(
        ("line", "code", "words"),
        [
            ("finalize-namespace shop --allow orphans", 1, ["Active"]),
            ("clear-claimref disk --allow data-loss,in-use", 1, ["Bound"]),
            ("clear-claimref disk --for a/b/c", 2, []),
            ("clear-claimref disk --reserve --for default/data", 2, []),
            ("patch-finalizers confgmap notes --ignore-not-found", 1, ["confgmap", "configmap"]),
            ("patch-finalizers widgets any", 1, ["left.example", "right.example"]),
        ],
    )
    def test_refusal(self, world, line, code, words):
        given.bound(world)
        for group in ("left.example", "right.example"):
            world.add(objects.instance(objects.crd(group), "one", "shop"))

        world.command(f"{line} --yes", code).mentions(*words)

        assert not world.writes

    def test_object_that_is_not_deleting_needs_in_use(self, world):
        notes = given.held(world, "notes", deleting=False)

        world.command("patch-finalizers cm notes -n shop --yes", 4).mentions("in-use")
        assert not world.writes

        world.command("patch-finalizers cm notes -n shop --yes --allow in-use", 0)
        assert world.get(notes)["metadata"].keys().isdisjoint({"finalizers", "deletionTimestamp"})

    def test_selection_leaves_out_what_the_command_does_not_apply_to(self, world):
        given.bound(world, deleting=True)
        given.claim(world, "Pending", "pending")

        world.command("clear-claimref --all --yes", 0)
        world.command("patch-finalizers pvc --all -n shop --yes --allow in-use", 0)

        assert not world.writes


@pytest.mark.parametrize("line", ["cm why notes", "cm notes why", "patch-finalizers cm notes why"])
def test_misplaced_why_frees_nothing(world, line):
    world.add(objects.held("notes", "shop"), deleting=True)

    world.command(f"{line} -n shop --yes", 2).mentions("first word")

    assert not world.writes
