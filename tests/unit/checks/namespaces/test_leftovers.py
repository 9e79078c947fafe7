"""What stays in etcd after a namespace was forced away."""

import pytest

from kubectl_unstick.model.errors import (
    CannotTellError,
    NotFoundError,
)
from support import objects
from support.memory import ago, causes, is_blocked, ready_steps, risks, steps

SHOP = objects.namespace("shop")


def leftover(world, manifest, deleting=False):
    world.add(manifest, deleting)
    world.remove(SHOP)


def test_plain_leftover_is_deleted(world):
    leftover(world, objects.manifest("ConfigMap", "plain", "shop"))

    plan = world.plan(SHOP)

    assert set(causes(plan)) == {"leftovers"}
    assert steps(plan) == [("delete", "plain")]
    assert risks(plan) == set()
    assert world.scan() == ["shop"]


def test_workload_may_still_be_in_use(world):
    leftover(world, objects.workload("Deployment", "web", "shop"))

    assert risks(world.plan(SHOP)) == {"in-use"}


def test_finalizer_is_removed_only_once_the_namespace_exists_again(world):
    leftover(world, objects.held("settings", "shop"), deleting=True)

    plan = world.plan(SHOP)

    assert steps(plan) == [("reopen", "shop"), ("remove-finalizers", "settings")]
    assert ready_steps(plan) == [("reopen", "shop")]


def test_name_with_nothing_under_it_is_not_found(world):
    with pytest.raises(NotFoundError):
        world.plan(SHOP)


def test_kind_that_fails_to_list_may_hide_leftovers(world):
    world.refuse("GET", "secrets", 500, "etcd is unwell")

    with pytest.raises(CannotTellError):
        world.plan(SHOP)


@pytest.mark.parametrize(("age", "expected"), [(7200, [("delete", "shop")]), (60, [])])
def test_reopened_namespace_is_deleted_unless_somebody_added_to_it(world, age, expected):
    reopened = objects.namespace("shop", annotations={"kubectl-unstick/reopened": "a-run"})
    world.add(reopened, phase="Active")
    content = world.add(objects.manifest("ConfigMap", "plain", "shop"))
    content["metadata"]["creationTimestamp"] = ago(age)

    plan = world.plan(SHOP)

    assert steps(plan) == expected
    assert is_blocked(plan) == (not expected)
