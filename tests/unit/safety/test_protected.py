"""A team's `never` covers every way in which a finalizer can be removed."""

import pytest

from kubectl_unstick.goals import focused
from kubectl_unstick.model.config import Config, Rule
from support import objects
from support.installs import FINALIZER, held
from support.memory import causes, is_blocked, steps

NEVER = Config("rules.yaml", (Rule("bakery.io/*", never=True, runbook="see the wiki"),))


def is_protected(plan):
    advice = " ".join(line for finding in plan.chain for line in finding.advice)
    named = "finalizer-protected" in causes(plan) and "see the wiki" in advice
    return named and is_blocked(plan) and not steps(plan)


@pytest.mark.parametrize("planner", [None, focused.patch_finalizers])
def test_object(world, planner):
    oven = held(world, finalizers=["other.io/x", FINALIZER])

    assert is_protected(world.plan(oven, planner, config=NEVER))


def test_other_finalizer_of_the_object_can_still_be_named(world):
    oven = held(world, finalizers=["other.io/x", FINALIZER])

    plan = world.plan(oven, focused.patch_finalizers, config=NEVER, finalizers=("other.io/x",))

    assert steps(plan) == [("remove-finalizers", "one")]


def test_content_of_a_namespace(world):
    shop = world.add(objects.namespace("shop", spec={"finalizers": ["kubernetes"]}), deleting=True)
    held(world)

    assert is_protected(world.plan(shop, config=NEVER))


@pytest.mark.parametrize("planner", [None, focused.finalize_namespace])
def test_entry_in_the_spec_of_a_namespace(world, planner):
    shop = world.add(objects.namespace("shop", spec={"finalizers": [FINALIZER]}), deleting=True)

    assert is_protected(world.plan(shop, planner, config=NEVER))
