"""What a plan sets off, rule by rule."""

import pytest

from kubectl_unstick.goals import focused
from kubectl_unstick.model.findings import State
from support import objects, snapshots
from support.memory import risks, steps
from support.memory_commands import SILENCE
from support.objects import held, manifest, owned_by


def disk(world, claim="data", namespace="shop", deleting=False, **fields):
    name = f"{namespace}-{claim}"
    spec = {"volumeName": name}
    made = world.add(objects.claim(claim, namespace, "", spec, **fields), deleting, phase="Bound")
    volume = objects.volume(name, "", "disk.example")
    volume["spec"]["claimRef"] = {
        key: made["metadata"][key] for key in ("name", "namespace", "uid")
    }
    world.add(volume, phase="Bound")
    return made


def retained(plan):
    return {name for action, name in steps(plan) if action == "retain"}


def also(plan):
    return {each.ref.name for each in plan.also_deleted}


@pytest.fixture
def app(world):
    return world.add(held("app", "shop"), deleting=True)


@pytest.mark.parametrize(("command", "lists"), [("", 1), ("patch-finalizers", 0)])
def test_lone_object_sets_off_nothing_and_costs_few_lists(world, app, command, lists):
    disk(world)

    plan = world.command(f"{command} cm app -n shop --dry-run -o json", 0).json

    assert [step["action"] for step in plan["steps"]] == ["remove-finalizers"]
    assert not plan["alsoDeleted"]
    assert sum("/namespaces/shop/services" in url for _, url in world.requests) == lists


@pytest.mark.parametrize(("kind", "group"), [("Service", "v1"), ("Database", "example.com/v1")])
def test_only_dependent_of_any_kind_is_shown(world, app, kind, group):
    metadata = {"name": "side", "namespace": "shop", "ownerReferences": owned_by(app)}
    world.add({"apiVersion": group, "kind": kind, "metadata": metadata})

    assert also(world.plan(app)) == {"side"}


def test_dependents_of_any_kind_and_depth_go(world, app):
    middle = world.add(manifest("Role", "middle", "shop", ownerReferences=owned_by(app)))
    world.add(manifest("Service", "side", "shop", ownerReferences=owned_by(app)))
    disk(world, ownerReferences=owned_by(middle))

    plan = world.plan(app)

    assert also(plan) == {"middle", "side", "data"}
    assert (retained(plan), risks(plan)) == ({"shop-data"}, set())


@pytest.mark.parametrize(("other", "goes"), [("living", False), ("deleting", True), ("gone", True)])
def test_only_a_living_owner_keeps_a_dependent(world, app, other, goes):
    second = world.add(held("second", "shop"), deleting=other == "deleting")
    disk(world, ownerReferences=owned_by(app) + owned_by(second))
    if other == "gone":
        world.remove(second)

    assert bool(retained(world.plan(app))) == goes


def test_orphan_keeps_the_dependents_until_it_is_removed(world):
    owner = world.add(held("app", "shop", finalizers=["orphan", "gone.example/x"]), deleting=True)
    disk(world, ownerReferences=owned_by(owner))

    assert retained(world.plan(owner)) == set()
    assert retained(world.plan(owner, focused.patch_finalizers)) == {"shop-data"}


def test_owner_that_waited_takes_its_other_dependents(world):
    owner = world.add(held("owner", "shop"), deleting=True)
    child = world.add(held("child", "shop", ownerReferences=owned_by(owner)), deleting=True)
    disk(world, ownerReferences=owned_by(owner))

    assert retained(world.plan(child)) == {"shop-data"}


def test_owned_crd_is_grave_and_takes_its_instances(world):
    owner = world.add(held("boss", None, "ClusterRole"), deleting=True)
    definition = objects.crd("shop.example")
    definition["metadata"]["ownerReferences"] = owned_by(owner)
    widget = world.add(objects.instance(world.add(definition), "one", "shop"))
    disk(world, ownerReferences=owned_by(widget))

    plan = world.plan(owner)

    assert also(plan) == {"widgets.shop.example", "one", "data"}
    assert ("take-along", "widgets.shop.example") in steps(plan)
    assert (retained(plan), risks(plan)) == ({"shop-data"}, {"data-loss"})


def test_unread_owner_is_taken_to_lead_on(world, app):
    middle = world.add(manifest("Role", "middle", "shop"))
    disk(world, ownerReferences=owned_by(middle))
    disk(world, "unowned")
    world.forbid("roles")

    plan = world.plan(app)

    assert retained(plan) == {"shop-data"}
    assert [each.certain for each in plan.also_deleted] == [False]


def test_unread_claims_protect_the_volumes_of_their_namespace_alone(world, app):
    disk(world)
    disk(world, namespace="other")
    world.forbid("persistentvolumeclaims")

    assert retained(world.plan(app)) == {"shop-data"}


def test_plan_is_refused_when_volumes_are_unread_too(world, app):
    world.forbid("persistentvolumeclaims")
    world.forbid("persistentvolumes")

    assert world.plan(app).needed_flags == ["--delete-volumes"]


def test_node_takes_the_claims_of_its_pods(world):
    node = world.add(held("n1", None, "Node"), deleting=True)
    pod = world.add(objects.pod("web", "shop", node="n1"))
    disk(world, ownerReferences=owned_by(pod))

    assert retained(world.plan(node)) == {"shop-data"}


@pytest.mark.parametrize(("policy", "lost"), [("Delete", [6, 7]), ("Retain", [6])])
def test_scale_down_follows_the_retention_policy_and_the_ordinals(world, policy, lost):
    more = {
        "ordinals": {"start": 5},
        "persistentVolumeClaimRetentionPolicy": {"whenScaled": policy},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}}],
    }
    owner = owned_by(world.add(objects.workload("StatefulSet", "db", "shop", 3, **more)))
    world.add(
        objects.pod("db-6", "shop", "n1", "data-db-6", ownerReferences=owner), phase="Running"
    )
    for ordinal in (5, 7):
        disk(world, f"data-db-{ordinal}")
    claim = disk(world, "data-db-6", deleting=True, finalizers=["kubernetes.io/pvc-protection"])

    assert retained(world.plan(claim)) == {f"shop-data-db-{each}" for each in lost}


def test_snapshot_is_kept_unless_volumes_may_go(world, app):
    for each in snapshots.manifests("nightly", "shop", ownerReferences=owned_by(app)):
        world.add(each)

    assert retained(world.plan(app)) == {"shop-nightly"}
    told = world.plan(app, delete_volumes=True)
    assert (retained(told), risks(told)) == (set(), {"data-loss"})


def test_namespace_that_waited_is_shown(world):
    world.add(objects.namespace("shop"), deleting=True)

    assert "shop" in also(world.plan(world.add(held("app", "shop"), deleting=True)))


def test_stranding_hides_only_the_content_that_stays(world):
    spec = {"finalizers": ["kubernetes"]}
    shop = world.add(objects.namespace("shop", spec=spec), deleting=True)
    world.add(held("notes", "shop"))
    disk(world, "elsewhere", "other", ownerReferences=owned_by(shop))

    assert also(world.plan(shop, focused.finalize_namespace)) == {"elsewhere"}


def test_namespace_that_loses_orphan_takes_its_dependents(world):
    shop = world.add(objects.namespace("shop", finalizers=["orphan"]), deleting=True)
    disk(world, namespace="other", ownerReferences=owned_by(shop))

    assert retained(world.plan(shop, focused.patch_finalizers)) == {"other-data"}


@pytest.mark.parametrize(("replicas", "lost"), [(0, {"shop-data-db-0"}), (2, set())])
def test_scale_down_that_waited_for_a_pod_goes_on(world, replicas, lost):
    more = {
        "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}}],
    }
    owner = owned_by(world.add(objects.workload("StatefulSet", "db", "shop", replicas, **more)))
    last = world.add(held("db-1", "shop", "Pod", ownerReferences=owner), deleting=True)
    disk(world, "data-db-0")

    assert retained(world.plan(last, focused.patch_finalizers)) == lost


def test_owner_in_no_namespace_frees_the_claim_that_its_pod_held(world):
    boss = world.add(held("boss", None, "ClusterRole"), deleting=True)
    world.add(objects.pod("web", "shop", "n1", "data", ownerReferences=owned_by(boss)))
    disk(world, deleting=True, finalizers=["kubernetes.io/pvc-protection"])

    assert retained(world.plan(boss)) == {"shop-data"}


@pytest.mark.parametrize("deleting", [True, False])
def test_unfinished_copy_frees_its_source(world, deleting):
    disk(
        world,
        deleting=deleting,
        finalizers=["provisioner.storage.kubernetes.io/cloning-protection"],
    )
    spec = {"dataSource": {"kind": "PersistentVolumeClaim", "name": "data"}}
    clone = objects.claim("clone", "shop", "", spec, finalizers=["gone.example/hold"])

    plan = world.plan(world.add(clone, deleting=True, phase="Pending"))

    assert retained(plan) == ({"shop-data"} if deleting else set())


@pytest.mark.parametrize("stuck", [True, False])
def test_rescue_asks_only_about_a_loss_that_it_causes(world, stuck):
    shop = world.add(objects.namespace("shop", spec={"finalizers": ["kubernetes"]}), deleting=True)
    world.add(objects.namespace("child", ownerReferences=owned_by(shop)))
    disk(world, namespace="child")
    world.add(held("notes", "shop") if stuck else manifest("ConfigMap", "notes", "shop"), stuck)

    plan = world.plan(shop, rescue=True)

    assert ("take-along", "child") in steps(plan)
    assert (retained(plan), risks(plan)) == ({"child-data"}, {"data-loss"} if stuck else set())


@pytest.mark.parametrize("stuck", [True, False])
def test_rescue_never_offers_to_delete_volumes(world, stuck):
    shop = world.add(objects.namespace("shop", spec={"finalizers": ["kubernetes"]}), deleting=True)
    disk(world, namespace="other")
    world.add(held("notes", "shop") if stuck else manifest("ConfigMap", "notes", "shop"), stuck)
    world.forbid("persistentvolumeclaims")

    plan = world.plan(shop, rescue=True)

    assert plan.needed_flags == []
    assert bool(plan.having(State.BLOCKED)) == stuck


def test_list_that_hangs_does_not_hold_up_a_lone_object(world, app):
    world.on("GET", "services", lambda _: SILENCE)

    world.command("cm app -n shop --yes --timeout 20s", 0).mentions("took too long")
