"""A user who has rights in one namespace alone."""

import pytest

from support import memory_commands, objects, screens
from support.screens import unwrapped
from support.stuck import STATES

HAND_OFF = "Send this to your cluster administrator"


@pytest.fixture
def developer(world, monkeypatch):
    """Builds a state, in a cluster where the context's namespace is all that they have."""
    context = memory_commands._KUBECONFIG["contexts"][0]["context"]
    monkeypatch.setitem(context, "namespace", "shop")
    world.confine("shop")
    return lambda state: STATES[state](world)


@pytest.mark.parametrize(
    ("state", "code"), [("workloads/healthy", 5), ("finalizers/controller_gone", 3)]
)
def test_narrowed_scan_says_so_and_is_never_a_success(world, developer, state, code):
    developer(state)

    scan = world.command("scan", code)

    assert "Only namespace shop" in scan.stderr
    assert "error" not in scan.stderr
    assert scan.stderr.count("not read") == 1
    assert world.command("scan -o json", code).json["narrowedTo"] == "shop"
    assert 'scan_success{context="prod"} 0' in world.command("scan -o prometheus").stdout


def test_triage_takes_the_namespace_too(world, developer):
    developer("finalizers/controller_gone")

    world.command("triage", 3, answers=["q"]).mentions("Only namespace shop", "configmap/settings")


def test_no_rights_in_the_contexts_namespace_asks_for_one(world):
    world.confine("shop")

    assert "with -n" in world.command("scan", 5).stderr


def test_healthy_namespace_is_no_error(world, developer):
    developer("workloads/healthy")

    (line,) = world.command("scan -n shop", 5).stderr.splitlines()

    assert line.startswith("found nothing stuck, but could not read")


@pytest.mark.parametrize("form", ["why {}", "{} --yes --force", "scan"])
@pytest.mark.parametrize(
    ("state", "name"),
    [
        ("storage/claim_of_a_finished_pod", "persistentvolumeclaim/data"),
        ("workloads/pod_not_stopping", "pod/web-1-a"),
    ],
)
def test_only_command_is_the_administrators(world, developer, state, name, form):
    line = f"{form.format(developer(state))} --as dev"

    result = world.command(line, (3, 4), columns=80)

    theirs = f"kubectl unstick {name} -n shop --context=prod"
    assert [each for each in screens.commands(result.stdout) if "unstick" in each] == [theirs]
    assert HAND_OFF in result.stdout
    assert not any(risk in result.stdout for risk in ("data-loss", "node-down"))
    document = world.command(f"{line} -o json").json
    assert document["forAdministrator"] == [theirs]
    assert "nextCommands" not in document
    assert not world.writes


def test_own_terminating_namespace_is_handed_over(world, developer):
    world.add(objects.namespace("gone"), deleting=True, phase="Terminating")

    told = unwrapped(world.command("ns gone --rescue", 1, columns=80).stdout)

    assert "it may be Terminating" in told
    assert told.rstrip().endswith("kubectl unstick namespace/gone --rescue --context=prod")


def test_webhook_that_they_may_not_see_is_handed_over(world, developer):
    target = developer("admission/dead_webhook")

    assert HAND_OFF in world.command(f"{target} --yes --force", 3).stderr


def test_crash_loop_is_the_developers_own(world, developer):
    target = developer("workloads/crash_loop")

    assert HAND_OFF not in world.command(f"why {target}", 3, columns=80).stdout
