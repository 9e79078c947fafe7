"""`--unwell`: a scan or a selection also takes what is not ready."""

import json

import pytest

from support import memory_workloads as running
from support import objects
from support.custom import READY, add, unready
from support.stuck import STATES, kinds

# A Deployment whose pods are refused is stuck without the flag too.
OWN_TROUBLE = [name for name in STATES if name.startswith("kinds/") and "hook" not in name]


def groups(world, flags="", code=3):
    found = json.loads(world.command(f"scan --unwell -o json {flags}", code).stdout)["groups"]
    return [(it["cause"], sorted(each["name"] for each in it["objects"])) for it in found]


def crashing(world, name, replicas=1, ready=0):
    _, replica_set = running.deployment(world, name, replicas, ready)
    for number in range(replicas - ready):
        running.pod(world, replica_set, f"{name}-1-{number}", waiting="CrashLoopBackOff")


@pytest.mark.parametrize("state", OWN_TROUBLE)
def test_only_the_flag_makes_each_an_entry(world, state):
    STATES[state](world)
    is_judged = "cannot_read" not in state

    world.command("scan", 0)
    assert len(groups(world, code=3 * is_judged)) == is_judged


def test_one_crashed_operator_is_one_entry_at_a_fixed_cost(world):
    def scanned():
        world.requests.clear()
        return groups(world), len(world.requests)

    kinds.controller_crashes(world)
    _, requests = scanned()
    for number in range(38):
        add(world, "Oven", f"o{number}", unready("cold"), manager="oven-controller")

    ((cause, names),), more_requests = scanned()

    assert (cause, len(names), more_requests) == ("controller-stopped", 40, requests)


def test_workloads_that_crash_alike_are_separate_entries(world):
    running.node(world)
    crashing(world, "web", 3)
    crashing(world, "api")

    assert sorted(groups(world)) == [("container-failing", ["api"]), ("container-failing", ["web"])]


def test_objects_that_miss_one_secret_are_one_entry(world):
    for name, secret in (("a", "gas"), ("b", "gas"), ("c", "oil")):
        add(world, "Oven", name, unready("cold"), secretRef={"kind": "Secret", "name": secret})

    assert [names for _, names in groups(world)] == [["a", "b"], ["c"]]


def test_what_is_well_starting_paused_or_unreadable_is_no_alarm(world):
    STATES["workloads/starting"](world)
    add(world, "Oven", "warm", READY)
    add(world, "Oven", "off", unready("cold"), suspend=True)
    add(world, "Oven", "odd", {"celsius": 180})

    assert "1 object whose status we cannot read" in world.command("scan --unwell", 0).stderr
    assert "1 object whose" in world.command("why oven -A --unwell", 0).stdout
    assert (
        'unjudged_objects{context="prod"} 1' in world.command("scan --unwell -o prometheus").stdout
    )


def test_failure_event_decides_in_a_scan_as_it_does_in_why(world):
    world.add(objects.warning(add(world, "Oven", "odd", {"celsius": 9}), "Failed", "no gas"))

    assert groups(world) == [("status-not-ready", ["odd"])]


def test_ignored_object_is_left_out(world):
    oven = add(world, "Oven", "big", unready("cold"))
    oven["metadata"]["annotations"] = {"kubectl-unstick/ignore": "until spring"}

    assert "until spring" in world.command("scan --unwell --show-ignored", 0).stderr
    world.command("why oven -A --unwell", 0)


@pytest.mark.parametrize("selection", ["-A", "--all -n shop", "-l app -n shop"])
def test_selection_takes_them_only_with_the_flag(world, selection):
    for name, status in (("cold", unready("cold")), ("warm", READY)):
        add(world, "Oven", name, status)["metadata"]["labels"] = {"app": "x"}

    world.command(f"why oven {selection}", 0)
    named = world.command(f"why oven {selection} --unwell -o name", 3).stdout

    assert named == "oven.bakery.io/cold -n shop\n"


def test_manifests_with_the_flag_raise_no_alarm_for_an_unreadable_status(world, tmp_path):
    file = tmp_path / "oven.json"
    file.write_text(json.dumps(add(world, "Oven", "odd", {"celsius": 180})))

    world.command(f"why -f {file}", 5)
    world.command(f"why -f {file} --unwell", 0)


def test_note_of_a_plain_scan_names_the_worst_first(world):
    running.node(world)
    for name, replicas, ready in (("a", 2, 1), ("b", 9, 4), ("c", 1, 0), ("d", 3, 1)):
        crashing(world, name, replicas, ready)

    note = world.command("scan", 0).stderr

    assert [word[-1] for word in note.split() if "deployment/" in word] == ["c", "b", "d"]


def test_fleet_scan_takes_the_flag(world):
    kinds.controller_crashes(world)

    (cluster,) = world.command("scan --unwell --all-contexts -o json", 3).json["clusters"]

    assert "--context=prod" in cluster["groups"][0]["advice"][0]
