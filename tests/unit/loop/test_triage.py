"""Triage fits the window, puts the outage first, and keeps its numbers."""

import re
import time

import pytest

from support import memory_states as given
from support import memory_workloads as running
from support import objects
from support.memory_clock import ago
from support.screens import unwrapped
from support.stuck import STATES

PROMPT = "q quits: "


def old_deletions(world, number):
    return [
        given.held(world, f"old-{each:02}", finalizers=[f"gone{each:02}.example/x"])
        for each in range(number)
    ]


def lists(result):
    """Each screen, from its heading to its prompt."""
    found = re.findall(rf"^\d+ causes? in context.*?{PROMPT}", result.stdout, re.M | re.S)
    return [each.splitlines() for each in found]


def entries(screen):
    return {
        int(found[1]): found[2] for line in screen if (found := re.match(r" ?(\d+)\. (.*)", line))
    }


@pytest.mark.parametrize("others", [3, 11, 18, 19, 45])
def test_list_fits_the_window_and_the_outage_is_first(world, others):
    old_deletions(world, others)
    STATES["workloads/crash_loop"](world)

    screens = lists(world.command("triage", 3, answers=["m", "m", "q"]))

    assert entries(screens[0])[1].startswith("deployment/web in shop has no Ready pod")
    assert all(len(screen) <= 24 and max(map(len, screen)) <= 80 for screen in screens)
    assert {number for screen in screens for number in entries(screen)} == {*range(1, others + 2)}
    hidden = others + 1 - len(entries(screens[0]))
    assert not hidden or f"    and {hidden} more, which m shows" in screens[0]


def test_dead_node_comes_before_a_test_namespace(world):
    world.add(objects.held("left", "old-test"), deleting=True)
    world.add(objects.namespace("old-test"), deleting=True, phase="Terminating")
    STATES["workloads/pod_on_a_dead_node"](world)

    first, second = entries(lists(world.command("triage", 3, answers=["q"]))[0]).values()

    assert first.startswith("pod/web-1-a")
    assert second.startswith("namespace/old-test")


def test_entry_tells_of_the_service_that_its_cause_keeps_down(world):
    old_deletions(world, 1)
    running.node(world)
    given.claim(world, "Pending")
    running.unschedulable(running.pod(world, running.deployment(world)[1], claim="data"))

    (screen,) = lists(world.command("triage", 3, answers=["q"]))

    assert entries(screen)[1].startswith("deployment/web in shop has no Ready pod")


def test_entry_keeps_its_number_and_a_freed_one_is_marked(world):
    first, second, third = old_deletions(world, 3)

    def others_act():
        world.remove(second)
        STATES["workloads/crash_loop"](world)
        return ""

    result = world.command("triage", 3, answers=["1", "y", "1", others_act, "3", "y", "q"])

    last = entries(lists(result)[-1])
    assert list(last) == [4, 1, 2, 3]
    assert [last[each].rpartition("  ")[2] for each in (1, 2, 3)] == [
        *("freed", "no longer found", "freed")
    ]
    assert "Entry 1 is freed." in result.stdout
    assert not (world.get(first) or world.get(third))


def test_y_does_not_skip_the_gentler_fix(world):
    STATES["finalizers/controller_scaled_to_zero"](world)

    result = world.command("triage", 3, answers=["1", "y", "y", "q"])

    assert re.search(r"Try this first:\n.*\n.*kubectl scale .*--replicas=1", result.stdout)
    assert "Go ahead?" not in result.stdout
    assert not world.writes
    world.command("triage", answers=["1", "skip", "y", "q"]).mentions("Freed: 1 object")


def test_offers_remove(world):
    STATES["admission/webhook_without_a_service"](world)

    result = world.command("triage", answers=["1", "skip", "y", "q"])

    assert "no safe fix" not in result.stdout.lower()
    assert [(each.method, each.name) for each in world.writes] == [("DELETE", "gate")]
    assert "--remove" in world.command("history -o json").json["runs"][0]["command"]


def test_young_helm_lock_is_listed_and_needs_the_word(world):
    STATES["helm/pending_upgrade"](world)
    for obj in world.objects.values():
        obj["metadata"]["creationTimestamp"] = ago(120)
        if obj["kind"] == "Secret":
            obj["metadata"]["labels"]["modifiedAt"] = str(int(time.time() - 120))
    assert world.command("scan -o json", 0).json["tooYoung"] == 1

    refused = world.command("triage", 3, answers=["1", "y", "q"])

    assert entries(lists(refused)[0])[1].endswith("may be at work")
    assert not world.writes
    assert "Freed: 1 object helm/app" in unwrapped(
        world.command("triage", answers=["1", "skip", "y", "q"]).stdout
    )


def test_one_line_has_room_for_the_cause(world):
    old_deletions(world, 25)
    running.node(world, ready="Unknown")
    for letter in "ab":
        pod = running.pod(world, None, f"worker-5fb466575-{letter * 5}")
        pod["metadata"].update(deletionTimestamp=ago(600), deletionGracePeriodSeconds=30)

    (screen,) = lists(world.command("triage", 3, answers=["q"]))

    assert re.match(r"2 pods in shop, \w+: node n1 ", entries(screen)[1])
