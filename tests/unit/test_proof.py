"""Exit 0 needs proof."""

import pytest

from kubectl_unstick.checks import finalizers
from support import objects
from support.stuck import STATES


@pytest.mark.parametrize("command", ["why sts -A", "sts --all -n shop --yes"])
def test_selection_cannot_tell_without_pods(world, command):
    STATES["workloads/stateful_set_with_an_outdated_pod"](world)
    world.forbid("pods")

    assert "could not read pods" in world.command(command, 5).stderr
    assert not world.writes


def test_namespace_that_is_gone_may_have_leftovers_that_we_may_not_read(world):
    world.command("ns shop --wait --yes", 0)
    world.forbid("secrets")

    assert "could not read secrets" in world.command("ns shop --wait --yes", 5).stderr


def test_read_that_only_adds_detail_does_not_spoil_a_fix(world):
    held = world.add(objects.held("settings", "shop"), deleting=True)
    world.forbid("events")

    world.command("cm settings -n shop --yes --force", 0)

    assert world.get(held) is None


@pytest.mark.parametrize(
    ("annotations", "code"), [({}, 3), ({"helm.sh/resource-policy": "keep"}, 0)]
)
def test_wait_for_what_nobody_has_deleted(world, annotations, code):
    live = world.add(objects.manifest("ConfigMap", "live", "shop"))
    live["metadata"]["annotations"] = annotations

    named = world.command("cm live -n shop --wait --yes -o name", code).stdout

    assert bool(named) == (code == 0)
    assert not world.writes


def test_not_found_names_the_namespace(world):
    assert "not found in namespace default" in world.command("cm live --wait --yes", 0).stdout


def test_bug_of_ours_is_reported_as_ours_and_stops_no_other_target(world, monkeypatch):
    odd, other = (world.add(objects.held(name, "shop"), deleting=True) for name in ("odd", "b"))
    weigh = finalizers.weigh
    monkeypatch.setattr(
        finalizers, "weigh", lambda *given: {}["x"] if given[1].name == "odd" else weigh(*given)
    )

    for command in ("scan", "cm odd b -n shop --yes"):
        with pytest.raises(AssertionError, match=r"(?s)crashed.*a bug in the plugin: KeyError"):
            world.command(command)

    assert world.get(odd)
    assert world.get(other) is None
