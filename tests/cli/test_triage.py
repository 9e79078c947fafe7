"""`triage` is a loop over `scan`, `why` and the guided command."""

import pytest

from support import objects, screens, states
from support.objects import finalizer, held
from support.plugin import NOW
from support.screens import unwrapped


@pytest.fixture
def two(cluster, ns):
    """They are entries 1 and 2."""
    return [
        cluster.create_deleting(held(name, ns, finalizers=[finalizer(ns, name)]))
        for name in ("first", "second")
    ]


@pytest.fixture
def triage(plugin, ns):
    return lambda: plugin.on_terminal(f"triage -n {ns} {NOW}")


def test_frees_what_is_chosen_and_tells_what_is_left(cluster, plugin, two, triage):
    run = triage().answer("?2").answer("7").answer("one").answer(" 2. ").answer("y").answer("Q")
    text = unwrapped(run.finish(3).stdout)

    assert cluster.get(two[0])
    assert cluster.get(two[1]) is None
    assert '"7" is not a number from 1 to 2' in text
    assert "Freed: 1 object configmap/second" in text
    assert "Still stuck: 1 object configmap/first" in text
    (past,) = plugin("history -o json").json["runs"]
    assert past["command"].startswith("kubectl unstick configmap/second -n ")
    assert f"Runs: {past['run']}" in text
    plugin.shell(screens.commands(run.stdout)[-1]).mentions("### Writes", "configmap/second")


def test_refusal_and_ctrl_c_return_to_the_list(cluster, two, triage):
    run = triage().answer("1").answer("n").answer("1").interrupt().answer("\x04", end="")

    run.finish(3).mentions("declined", "interrupted", "Freed: nothing")
    assert run.stdout.count("2 causes in context") == 3
    assert all(map(cluster.get, two))


def test_ctrl_c_at_the_list_ends_it(two, triage):
    triage().interrupt().finish(130).mentions("Freed: nothing")


def test_number_means_the_object_that_was_shown(cluster, ns, two, triage):
    run = triage().wait_for_prompt()
    for obj in two:
        states.strip_finalizers(cluster, obj)
    namesake = cluster.create_deleting(held("first", ns, finalizers=[finalizer(ns, "first")]))

    text = unwrapped(run.answer("1").answer("q").finish(3).stdout)

    assert "changed or went away" in text
    assert "Go ahead?" not in text
    assert cluster.field(namesake, "metadata.finalizers")


def test_entry_without_a_fix_shows_its_advice(cluster, plugin, ns, triage):
    claim = cluster.create(objects.claim("data", ns, f"{ns}-missing"))
    cluster.wait(claim, "status.phase", "Pending")

    run = triage().answer("1").answer("q")

    run.finish(3).mentions("no safe fix")
    assert "kubectl get storageclass" in screens.commands(run.stdout)
    assert plugin("history -o name").stdout == ""


def test_healthy_scope_asks_nothing(triage):
    triage().finish(0).mentions("nothing is stuck")


def test_needs_a_terminal(plugin):
    plugin("triage", code=2).mentions("scan", "--all")


@pytest.mark.parametrize("flag", ["--yes", "--force", "--allow=leak", "-o json"])
def test_has_no_yes_to_all(plugin, flag):
    plugin.on_terminal(f"triage {flag}").finish(2).mentions(flag.partition("=")[0])
