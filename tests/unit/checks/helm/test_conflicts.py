import pytest

from support import objects
from support.memory import causes, is_blocked, risks, steps


@pytest.fixture
def taken_by(release):
    def take(manager):
        release.record(objects.manifest("ConfigMap", "a", data={"b": "old"}), apply_method="ssa")
        obj = release.owned(objects.manifest("ConfigMap", "a", "shop", data={"b": "new"}))
        entry = {"manager": manager, "operation": "Update", "apiVersion": "v1"}
        obj["metadata"]["managedFields"] = [{**entry, "fieldsV1": {"f:data": {"f:b": {}}}}]
        return obj

    return take


@pytest.mark.parametrize(
    ("manager", "needed"),
    [
        ("kubectl-edit", {"in-use"}),
        ("tuner", {"in-use"}),
        ("manager", {"in-use", "live-controller"}),
    ],
)
def test_risks_of_releasing_a_field(release, taken_by, manager, needed):
    taken_by(manager)

    assert risks(release.plan(repair=True)) == needed


def test_field_of_a_running_controller_is_left_to_it(world, release, taken_by):
    taken_by("tuner")
    world.add(objects.workload("Deployment", "tuner", "tools"), readyReplicas=1)

    plan = release.plan(repair=True)

    assert is_blocked(plan)
    assert steps(plan) == []


def test_stopped_controller_needs_live_controller(world, release, taken_by):
    taken_by("tuner")
    world.add(objects.workload("Deployment", "tuner", "tools", replicas=0))

    assert risks(release.plan(repair=True)) == {"in-use", "live-controller"}


def test_same_value_is_no_conflict(release, taken_by):
    taken_by("kubectl-edit")["data"]["b"] = "old"

    assert causes(release.plan(repair=True)) == []


def test_flux_overrules_any_manager(release, taken_by):
    taken_by("kubectl-edit")
    record = release.record(
        objects.manifest("ConfigMap", "a", data={"b": "old"}),
        revision=2,
        manager="helm-controller",
        apply_method="ssa",
    )

    assert causes(release.plan(repair=True)) == []
    record["metadata"]["managedFields"] = []
    assert "helm-field-conflict" in causes(release.plan(repair=True))


def test_unread_object_proves_nothing(world, release, taken_by):
    taken_by("kubectl-edit")
    world.forbid("configmaps")

    assert release.plan(repair=True).unread
    assert release.plan().result
    assert not release.plan().unread
