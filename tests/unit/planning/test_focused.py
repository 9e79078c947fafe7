"""The plans of finalize-namespace, patch-finalizers and clear-claimref."""

import pytest

from kubectl_unstick.goals import claimref, focused
from kubectl_unstick.model.errors import (
    NotApplicableError,
    UnstickError,
)
from support import memory_states as given
from support import objects
from support.memory import causes, risks, steps, written


@pytest.mark.parametrize(
    ("content", "cause", "needed"),
    [
        ("none", "empty", set()),
        ("held", "content-remains", {"orphans"}),
        ("unread", "content-remains", {"orphans"}),
    ],
)
def test_finalizing_needs_orphans_unless_it_is_proved_empty(world, content, cause, needed):
    namespace = given.terminating_namespace(world)
    if content == "held":
        given.held(world)
    if content == "unread":
        world.forbid("secrets")

    plan = world.plan(namespace, focused.finalize_namespace)

    assert causes(plan) == [cause]
    assert steps(plan) == [("finalize", "shop")]
    assert risks(plan) == needed


def test_active_namespace_is_not_finalized(world):
    namespace = world.add(objects.namespace("shop", spec={"finalizers": ["kubernetes"]}))

    with pytest.raises(NotApplicableError):
        world.plan(namespace, focused.finalize_namespace)


@pytest.mark.parametrize(("chosen", "left"), [((), None), (("a.example/x",), ["b.example/y"])])
def test_all_finalizers_go_or_the_chosen_ones(world, chosen, left):
    obj = given.held(world, finalizers=["a.example/x", "b.example/y"])

    plan = world.plan(obj, focused.patch_finalizers, finalizers=chosen)

    assert written(plan, "remove-finalizers") == {"metadata.finalizers": left}
    assert risks(plan) == set()


def test_finalizer_that_it_does_not_have_is_an_error(world):
    with pytest.raises(NotApplicableError):
        world.plan(given.held(world), focused.patch_finalizers, finalizers=("a.example/x",))


@pytest.mark.parametrize(
    ("fields", "risk"),
    [
        ({"deleting": False}, "in-use"),
        ({"finalizers": ["orphan"]}, "data-loss"),
        ({"finalizers": ["foregroundDeletion"]}, "live-controller"),
    ],
)
def test_finalizer_that_still_does_its_job_needs_a_risk(world, fields, risk):
    assert risks(world.plan(given.held(world, **fields), focused.patch_finalizers)) == {risk}


def test_protection_of_a_claim_in_use_needs_in_use(world):
    claim, _ = given.bound(world)
    given.pod(world)

    assert risks(world.plan(given.deleted(claim), focused.patch_finalizers)) == {"in-use"}


def test_crd_with_instances_needs_orphans(world):
    definition = given.crd(world, deleting=True)
    world.add(objects.instance(definition, "one", "shop"))

    assert risks(world.plan(definition, focused.patch_finalizers)) == {"orphans"}


def test_attached_volume_keeps_its_attachers_finalizer(world):
    volume = given.released(world, deleting=True, finalizers=[given.ATTACHER])
    given.attachment(world)

    with pytest.raises(UnstickError, match="detach"):
        world.plan(volume, focused.patch_finalizers)


@pytest.mark.parametrize(
    ("stranger", "needed"),
    [(None, set()), ({"size": "9Gi"}, set()), ({}, {"data-loss"}), ("unread", {"data-loss"})],
)
def test_plain_clear_needs_data_loss_while_a_stranger_could_take_the_volume(
    world, stranger, needed
):
    if stranger == "unread":
        world.forbid("persistentvolumeclaims")
    elif stranger is not None:
        given.claim(world, "Pending", "stranger", **stranger)

    plan = world.plan(given.released(world), claimref.plan)

    assert written(plan, "set-claim-ref") == {"spec.claimRef": None}
    assert risks(plan) == needed


def test_reserving_keeps_strangers_out(world):
    given.claim(world, "Pending", "stranger")

    plan = world.plan(given.released(world), claimref.plan, reserve=True)

    assert written(plan, "set-claim-ref") == {"spec.claimRef": given.claim_ref(uid=None)}
    assert risks(plan) == set()


def test_bound_volume_keeps_its_claimref(world):
    with pytest.raises(NotApplicableError):
        world.plan(given.bound(world)[1], claimref.plan)
