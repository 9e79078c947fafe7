"""A webhook configuration as the target."""

import pytest

from kubectl_unstick.model.writes import EXEMPTION_PREFIX
from support import objects
from support.memory import causes, is_blocked, steps


def configuration(world, kind="Validating", **hook):
    client = {"service": {"namespace": "policy", "name": "hook"}}
    manifest = objects.webhooks("guard", "shop", "configmaps", ["UPDATE"], client, kind)
    manifest["webhooks"][0].update(hook)
    return world.add(manifest)


@pytest.mark.parametrize("kind", ["Validating", "Mutating"])
def test_missing_service_is_named_and_nothing_is_written(world, kind):
    plan = world.plan(configuration(world, kind))

    assert causes(plan) == ["dead-webhook"]
    assert is_blocked(plan)
    assert steps(plan) == []
    assert world.scan() == ["guard"]


def test_one_that_fails_open_harms_nobody(world):
    assert world.plan(configuration(world, failurePolicy="Ignore")).harmless
    assert world.scan() == []


def test_service_that_may_not_be_read_is_not_called_missing(world):
    world.forbid("services")

    assert "dead-webhook" not in causes(world.plan(configuration(world)))
    assert ("services", "policy") in world.unread


def test_exemption_of_a_killed_run_is_found(world):
    world.add(objects.manifest("Service", "hook", "policy"))
    run = "20260101-100000-aaaa"
    left = [{"name": f"{EXEMPTION_PREFIX}{run}", "expression": "true"}]

    plan = world.plan(configuration(world, matchConditions=left))

    assert causes(plan) == ["abandoned-exemption"]
    assert f"kubectl unstick undo {run}" in plan.findings[0].advice[0]
