"""Nothing is written until the user has agreed to it, and then only what was shown."""

import pytest

from kubectl_unstick.model.steps import Risk
from support import memory_states as given
from support import memory_workloads as running
from support import objects
from support.dice import subset

RISKS = [risk.value for risk in Risk]


@pytest.fixture
def stranded_pod(world):
    """A deleting pod whose release needs `node-down`."""
    running.node(world, "dead", "Unknown")
    pod = given.deleted(running.pod(world, None, "stranded", node="dead"))
    pod["metadata"]["deletionGracePeriodSeconds"] = 1
    return pod


def yes_after(action):
    """An answer, before which somebody else acts."""

    def answer():
        action()
        return "y"

    return answer


class TestOnATerminal:
    @pytest.mark.parametrize("answers", [["n"], [""], ["yep"], []], ids=repr)
    def test_anything_but_yes_declines(self, world, notes, answers):
        world.command("cm notes -n shop", 4, columns=80, answers=answers).mentions("--yes")

        assert not world.writes

    def test_several_targets_share_one_question(self, world, notes, machine):
        world.command("cm notes machine -n shop", 0, answers=["y"])

        assert (world.get(notes), world.get(machine)) == (None, None)

    def test_node_down_wants_the_nodes_name_typed(self, world, stranded_pod):
        world.command("pod stranded -n shop", 4, answers=["y"])
        assert not world.writes

        world.command("pod stranded -n shop", 0, answers=["dead"])
        assert world.get(stranded_pod) is None

    def test_with_the_yes_flag_nothing_is_asked(self, world, machine):
        world.command("cm machine -n shop --yes", 4, answers=["y"]).mentions("leak")

        assert not world.writes

    def test_target_that_vanishes_meanwhile_is_a_success(self, world, notes):
        world.command("cm notes -n shop", 0, answers=[yes_after(lambda: world.remove(notes))])

    def test_new_object_of_the_same_name_is_not_the_target(self, world, notes):
        replaced = yes_after(lambda: notes["metadata"].update(uid="of-a-namesake"))

        world.command("cm notes -n shop", 0, answers=[replaced])

        assert not world.writes

    def test_change_during_the_question_is_planned_again(self, world):
        theirs, ours, kept = (
            objects.finalizer("shop", each) for each in ("theirs", "ours", "kept")
        )
        notes = given.held(world, "notes", finalizers=[theirs, ours, kept])
        changed = yes_after(lambda: notes["metadata"]["finalizers"].remove(theirs))

        world.command(f"patch-finalizers cm notes -n shop --finalizer {ours}", 0, answers=[changed])

        assert notes["metadata"]["finalizers"] == [kept]


class TestNewStep:
    """While we free one dependent, another appears whose release needs `leak`."""

    @pytest.fixture(autouse=True)
    def top(self, world):
        top = given.held(world, "top", finalizers=["foregroundDeletion"])
        owners = objects.owned_by(top)
        given.held(world, "first", ownerReferences=owners)

        def script(request):
            if request.name == "first":
                guard = ["karpenter.sh/termination"]
                given.held(world, "late", finalizers=guard, ownerReferences=owners)
            else:
                world.remove(top)

        world.on("PATCH", "configmaps", script)

    @pytest.mark.parametrize(
        ("flags", "answers", "code", "freed"),
        [
            ("", ["y", "n"], 4, ["first"]),
            ("", ["y", "y"], 0, ["first", "late"]),
            ("--yes", [], 4, ["first"]),
            ("--yes --allow leak", [], 0, ["first", "late"]),
        ],
    )
    def test_it_needs_its_own_consent(self, world, flags, answers, code, freed):
        world.command(f"cm top -n shop {flags}", code, answers=answers).mentions("late", "leak")

        assert [each.name for each in world.writes] == freed


class TestWithoutATerminal:
    @pytest.mark.parametrize("flags", ["", "--force", "--allow leak"])
    def test_only_yes_goes_ahead(self, world, notes, flags):
        world.command(f"cm notes -n shop {flags}", 4).mentions("--yes")

        assert not world.writes

    def test_each_risk_needs_its_own_name(self, world, machine):
        world.command("cm machine -n shop --yes --allow webhook,in-use", 4).mentions("leak")
        assert not world.writes

        world.command("cm machine -n shop -y --allow webhook,leak", 0)
        assert world.get(machine) is None

    def test_force_stops_at_the_first_four_risks(self, world, machine, stranded_pod):
        world.command("cm/machine pod/stranded -n shop --yes --force", 4).mentions("node-down")

        assert world.get(machine) is None
        assert world.get(stranded_pod)

    def test_refusal_leaves_credentials_out(self, world, machine):
        refused = world.command("cm machine -n shop --token hunter2", 4)

        assert refused.offered("leak")
        assert "hunter2" not in refused.output


def test_allow_never_changes_a_plan_and_only_allowed_plans_run(
    world, dice, notes, machine, stranded_pod
):
    given.node(world)
    given.pod(world)
    given.deleted(given.bound(world, policy="Delete")[0])
    needs = {"notes": set(), "machine": {"leak"}, "data": {"in-use"}, "stranded": {"node-down"}}

    def run(flags, allowed):
        allow = f"--allow {','.join(allowed)}" if allowed else ""
        line = f"cm/notes cm/machine pvc/data pod/stranded -n shop -o json {flags} {allow}"
        document = world.command(line, (0, 4)).json
        passed = {each["object"]["name"] for each in document["results"] if not each["exitCode"]}
        assert passed == {name for name, needed in needs.items() if needed <= set(allowed)}
        return document["steps"]

    plan = run("--dry-run", RISKS)
    assert plan == run("--dry-run=client --force --yes", RISKS) != []
    for _ in range(6):
        assert run("--dry-run", subset(dice, RISKS)) == plan
    assert not world.writes

    run("--yes", [risk for risk in RISKS if risk not in ("in-use", "node-down")])
    assert {each.name for each in world.writes} == {"notes", "machine"}
