"""An owner that waits for the garbage collector."""

from support import memory_states as given
from support import objects
from support.memory import ago, causes, is_blocked, ready_steps, risks, steps, written
from support.stuck import deletions

FOREGROUND = ["foregroundDeletion"]


def test_dependent_is_freed_and_the_owner_is_left_to_the_collector(world):
    owner = given.held(world, "owner", finalizers=FOREGROUND)
    given.held(world, "child", ownerReferences=objects.owned_by(owner))

    plan = world.plan(owner)

    assert causes(plan) == ["dependents", "controller-gone"]
    assert steps(plan) == [("remove-finalizers", "child")]
    assert risks(plan) == set()


def test_dependent_that_does_not_block_is_left_alone(world):
    owner = given.held(world, "owner", finalizers=FOREGROUND)
    given.held(world, "child", ownerReferences=objects.owned_by(owner, block=False))

    assert steps(world.plan(owner)) == []


def test_next_wave_is_shown_now_and_applied_later(world):
    owner = given.held(world, "owner", finalizers=FOREGROUND)
    given.held(world, "child", deleting=False, ownerReferences=objects.owned_by(owner))

    plan = world.plan(owner)

    assert steps(plan) == [("remove-finalizers", "child")]
    assert ready_steps(plan) == []


def test_orphaning_owner_keeps_its_finalizer_and_its_dependents(world):
    owner = given.held(world, "owner", finalizers=["orphan"])
    given.held(world, "child", deleting=False, ownerReferences=objects.owned_by(owner))

    plan = world.plan(owner)

    assert causes(plan) == ["dependents"]
    assert steps(plan) == []


def test_cycle_is_broken_at_one_reference(world):
    first = given.held(world, "first", finalizers=FOREGROUND)
    second = given.held(
        world, "second", finalizers=FOREGROUND, ownerReferences=objects.owned_by(first)
    )
    first["metadata"]["ownerReferences"] = objects.owned_by(second)

    plan = world.plan(first)

    assert causes(plan) == ["dependents", "dependents", "owner-cycle"]
    assert steps(plan) == [("unblock-owner", "first")]
    assert written(plan, "unblock-owner") == {
        "metadata.ownerReferences.0.blockOwnerDeletion": False
    }


def test_chain_past_the_limit_is_refused(world):
    top = owner = given.held(world, "link-0", finalizers=FOREGROUND)
    for index in range(1, 40):
        above = objects.owned_by(owner)
        owner = given.held(world, f"link-{index}", finalizers=FOREGROUND, ownerReferences=above)

    plan = world.plan(top)

    assert causes(plan)[-1] == "too-deep"
    assert is_blocked(plan)


def test_dependents_that_come_back_are_finished_in_the_background(world):
    target = deletions.dependents_come_back(world)

    world.command("scan", 3).mentions("dependents-recreated", "deployment/oven-controller")
    world.command(f"why {target}", 3).mentions("configmap/tray", "--replicas=0")
    world.command(f"{target} --yes --finalizer a.example/b", 3).mentions("leaves it on")
    world.command(f"{target} --yes", 0)

    assert [(write.method, write.name) for write in world.writes] == [("PATCH", "one")]


def made_after(world, owner, seconds):
    child = given.held(world, "young", ownerReferences=objects.owned_by(owner))
    for key in ("creationTimestamp", "deletionTimestamp"):
        child["metadata"][key] = ago(1800 - seconds)


def test_older_dependent_goes_before_the_background_is_used(world):
    owner = given.held(world, "owner", finalizers=FOREGROUND)
    given.held(world, "old", ownerReferences=objects.owned_by(owner))
    made_after(world, owner, 1790)

    plan = world.plan(owner)

    assert steps(plan) == [("remove-finalizers", "old"), ("remove-finalizers", "owner")]
    assert ready_steps(plan) == [("remove-finalizers", "old")]


def test_straggler_from_the_start_of_the_deletion_is_freed_itself(world):
    owner = given.held(world, "owner", finalizers=FOREGROUND)
    made_after(world, owner, 2)

    assert steps(world.plan(owner)) == [("remove-finalizers", "young")]


def test_nothing_comes_back_in_a_terminating_namespace(world):
    given.terminating_namespace(world)
    owner = given.held(world, "owner", finalizers=FOREGROUND)
    made_after(world, owner, 1790)

    assert "dependents-recreated" not in causes(world.plan(owner))
