"""What forcing a finalizer leaves behind, and what its controller would destroy."""

import pytest

from kubectl_unstick.controllers import catalogue
from kubectl_unstick.controllers.cleanup import destroyed_outside
from kubectl_unstick.kube.events import Quote
from kubectl_unstick.model.config import Config, Rule
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.steps import Risk
from support import objects, snapshots
from support.installs import held, install, writing
from support.memory import risks
from support.stuck import deletions

ARN = "arn:aws:s3:::bread"
ROLE = "arn:aws:iam::123456789012:role/baker"
AZURE = "/subscriptions/0/resourceGroups/g/providers/Microsoft.Sql/servers/s"
LINK = "https://www.googleapis.com/compute/v1/projects/p/global/networks/n"
ACK = {"finalizer": "finalizers.s3.services.k8s.aws/Bucket", "kind": "Bucket.s3.services.k8s.aws"}


def leaks(plan):
    return [leak for step in plan.steps for leak in step.leaks]


@pytest.mark.parametrize(
    ("fields", "identifier"),
    [
        ({"status": {"atProvider": {"arn": ARN}}}, ARN),
        ({"status": {"id": AZURE}}, AZURE),
        ({"status": {"networks": [{"url": LINK}]}}, LINK),
        ({"spec": {"providerID": "metal://7"}}, "metal://7"),
        ({"spec": {"ovenArn": ARN}}, ARN),
        ({"annotations": {"bakery.io/resource-id": AZURE}}, AZURE),
        ({"status": {"loadBalancer": {"ingress": [{"ip": "127.0.0.9"}]}}}, "127.0.0.9"),
    ],
)
def test_recorded_identity_needs_leak(world, fields, identifier):
    plan = world.plan(held(world, **fields))

    assert (risks(plan), leaks(plan)) == ({"leak"}, [identifier])


@pytest.mark.parametrize(
    "fields",
    [
        {"spec": {"roleArn": ROLE}},
        {"spec": {"auth": {"arn": ROLE}}},
        {"spec": {"subnet": AZURE}, "status": {"subnet": AZURE}},
        {"status": {"assumedRoleArn": ROLE}},
        {"status": {"message": f"{ROLE} may not do that"}},
        {"annotations": {"eks.amazonaws.com/role-arn": ROLE}},
        {"spec": "odd", "status": [1, None]},
    ],
)
def test_reference_needs_nothing(world, fields):
    assert risks(world.plan(held(world, **fields))) == set()


def test_role_is_the_identity_of_a_role(world):
    role = held(world, kind="IAMRole.iam.bakery.io", status={"roleArn": ROLE})

    assert leaks(world.plan(role)) == [ROLE]


def test_catalogue_says_where_the_identifier_is(world):
    plan = world.plan(held(world, **ACK, status={"ackResourceMetadata": {"arn": ARN}}))

    assert (risks(plan), leaks(plan)) == ({"leak"}, [ARN])


@pytest.mark.parametrize(("only", "lost"), [([], False), (["deletion-defender"], True)])
def test_deletion_defender_loses_data_only_if_the_other_finalizer_stays(world, only, lost):
    both = [f"cnrm.cloud.google.com/{name}" for name in ("finalizer", "deletion-defender")]
    database = held(world, kind="SQLInstance.sql.cnrm.cloud.google.com", finalizers=both)

    plan = world.plan(database, finalizers=tuple(f"cnrm.cloud.google.com/{each}" for each in only))

    assert ("data-loss" in risks(plan)) == lost


def test_rule_adds_to_the_risks_and_takes_none_away(world):
    rule = Rule("*", skips="it stays hot", risk=frozenset({Risk.IN_USE}), runbook="see the wiki")

    plan = world.plan(held(world, status={"arn": ARN}), config=Config("f", (rule,)))

    assert risks(plan) == {"leak", "in-use"}
    assert "it stays hot" in plan.steps[0].consequence
    assert "see the wiki" in plan.findings[0].advice[0]


@pytest.mark.parametrize(("phase", "needed"), [("Pending", {"data-loss"}), ("Bound", set())])
def test_claim_that_is_being_cloned(world, phase, needed):
    guard = "provisioner.storage.kubernetes.io/cloning-protection"
    source = world.add(objects.claim("source", "shop", "fast", finalizers=[guard]), deleting=True)
    origin = {"dataSource": {"kind": "PersistentVolumeClaim", "name": "source"}}
    world.add(objects.claim("copy", "shop", "fast", spec=origin), phase=phase)

    assert risks(world.plan(source)) == needed


@pytest.mark.parametrize(("phase", "in_use"), [("Running", True), ("Succeeded", False)])
def test_pod_group_is_held_by_its_unfinished_pods(world, phase, in_use):
    guard = "scheduling.k8s.io/podgroup-protection"
    group = held(world, guard, kind="PodGroup.scheduling.k8s.io")
    pod = objects.pod("worker", "shop")
    pod["spec"]["schedulingGroup"] = {"podGroupName": "one"}
    world.add(pod, phase=phase)

    plan = world.plan(group)

    assert risks(plan) == {"live-controller", *["in-use"] * in_use}
    assert ("pod/worker" in plan.findings[0].detail) == in_use


def test_object_is_quoted_even_if_its_controller_is_gone(world):
    conditions = [{"type": "Cooling", "message": "the door is jammed"}]
    oven = held(world, status={"conditions": conditions, "message": "too hot"})
    world.add(objects.warning(oven, "Smoke", "call somebody"))

    quoted = [line for line in world.plan(oven).findings[0].evidence if isinstance(line, Quote)]

    assert [line.rpartition(": ")[2] for line in quoted] == [
        "the door is jammed",
        "too hot",
        "call somebody",
    ]


class TestDestroyedOutside:
    def destroyed(self, world, ready, **fields):
        install(world, "ack-s3-controller", writing("*", group="s3.services.k8s.aws"), ready=ready)
        status = {"ackResourceMetadata": {"arn": ARN}}
        ref = world.ref(held(world, **ACK, deleting=False, status=status, **fields))

        async def ask(context):
            (bucket,) = await context.view.objects(ref.kind, "shop", whole=False)
            return await destroyed_outside(context, bucket)

        return world.run(ask)

    def test_by_a_running_controller(self, world):
        (doomed,) = self.destroyed(world, ready=1)

        assert doomed.identifiers == (ARN,)
        assert (doomed.workload.name, doomed.certain) == ("ack-s3-controller", True)

    def test_not_by_a_stopped_one(self, world):
        assert self.destroyed(world, ready=0) == []

    def test_not_if_it_is_set_to_be_kept(self, world):
        kept = {"services.k8s.aws/deletion-policy": "retain"}

        assert self.destroyed(world, ready=1, annotations=kept) == []


def test_every_row_of_the_catalogue_is_complete_and_can_be_reached():
    for row in catalogue.rows():
        kind = Kind("any.example", "v1", (*row.kinds, "Any")[0], "anys")

        assert row.project and row.skips
        assert row.source or not row.checked
        assert row.served_by in ("", catalogue.KUBERNETES, catalogue.CSI_DRIVER)
        assert catalogue.row_for(kind, row.finalizer.replace("*", "zz")) == row


def test_stale_guard_needs_no_risk_and_the_volume_is_kept_first(world):
    world.command(f"{deletions.stale_snapshot_guard(world)} --yes", 0).mentions("is stale")

    assert [write.name for write in world.writes] == ["disk", "data"]


def test_guard_is_not_stale_if_what_it_guards_is_unread(world):
    target = deletions.stale_snapshot_guard(world)
    world.ref(snapshots.manifests("any", "shop")[0])
    world.forbid("volumesnapshots")

    world.command(f"{target} --yes", 4).mentions("data-loss", "could not be read")


def test_copy_in_another_namespace_needs_its_source(world):
    guard = "provisioner.storage.kubernetes.io/cloning-protection"
    source = world.add(objects.claim("source", "shop", "fast", finalizers=[guard]), deleting=True)
    version = "gateway.networking.k8s.io/v1beta1"
    world.add(objects.manifest("ReferenceGrant", "to-farm", "shop", apiVersion=version))
    origin = {"kind": "PersistentVolumeClaim", "name": "source", "namespace": "shop"}
    world.add(objects.claim("copy", "farm", "fast", {"dataSourceRef": origin}), phase="Pending")

    assert risks(world.plan(source)) == {"data-loss"}
