"""The newest failure since a deletion is the answer, and stock messages become advice."""

import json

import pytest

from support import installs, objects
from support import memory_states as given
from support.memory import ago, risks
from support.memory_server import failure
from support.stuck import deletions

RUNS = "its controller runs: deployment/oven-controller in namespace ops"
ACCOUNT = "system:serviceaccount:ops:oven-controller"


@pytest.fixture
def controller(world):
    return installs.install(world, "oven-controller", installs.writing("ovens"))


def _dated(part):
    """Parameters are made before the test's clock is set."""
    return {**part, "lastTransitionTime": ago(part["age"])} if "age" in part else part


def oven(world, written=None, spec=None, **status):
    """Deleted 1800 seconds ago. Its status was last written `written` seconds ago."""
    status = json.loads(json.dumps(status), object_hook=_dated)
    obj = installs.held(world, manager="oven-controller", status=status, spec=spec or {})
    if written:
        obj["metadata"]["managedFields"][-1].update(subresource="status", time=ago(written))
    return obj


def condition(message, age=900, name="Ready", status="False"):
    return {"type": name, "status": status, "message": message, "age": age}


def warn(world, obj, message, age, **fields):
    world.add({**objects.warning(obj, f"Smoke{age}", message), "lastTimestamp": ago(age), **fields})


def answer(world, obj):
    return next(each for each in world.plan(obj).chain if each.finalizer)


WAS_READY = condition("all is well", 3000, status="True")


@pytest.mark.parametrize(
    "status",
    [
        {"conditions": [condition("the door is jammed")]},
        {"conditions": [WAS_READY, condition("the door is jammed", name="CleanedUp")]},
        {"conditions": [condition("the door is jammed", name="DeletionBlocked", status="True")]},
        {"conditions": [condition("failed: the door is jammed", 3000)]},
        {"conditions": [condition("failed: the door is jammed"), condition("it goes", 5, "Up")]},
        {"conditions": [WAS_READY], "phase": "DeleteFailed", "message": "the door is jammed"},
        {"phase": "Ready", "lastError": "the door is jammed"},
        {"phase": "Ready", "message": "failed: the door is jammed"},
        {"parents": [{"conditions": [condition("the door is jammed")]}]},
    ],
)
def test_failure_anywhere_in_the_status_leads(world, controller, status):
    assert answer(world, oven(world, 600, **status)).detail.endswith(f"door is jammed; {RUNS}")


@pytest.mark.parametrize(
    ("written", "status"),
    [
        (3000, {"conditions": [condition("failed to heat", 3000)]}),
        (3000, {"lastError": "failed to heat"}),
        (600, {"conditions": [condition("no error was found", status="True")]}),
        (600, {"conditions": [condition("Deleting")], "phase": "Deleting"}),
        (600, {"conditions": "odd", "message": 7, "error": [None]}),
    ],
)
def test_what_is_old_or_no_failure_does_not(world, controller, written, status):
    obj = oven(world, written, **status)
    warn(world, obj, "before the deletion", 2000)
    warn(world, obj, "a probe failed", 5, source={"component": "kubelet"})

    assert answer(world, obj).detail == RUNS


@pytest.mark.parametrize(("age", "newest"), [(100, "the event"), (1000, "the status")])
def test_newest_wins_in_scan_too(world, controller, age, newest):
    obj = oven(world, 900, conditions=[condition("failed in the status")])
    warn(world, obj, "failed in the event", age)

    (group,) = world.command("scan -o json", 3).json["groups"]

    assert group["detail"].endswith(f"failed in {newest}; {RUNS}")


def test_stopped_controller_stays_the_answer(world, controller):
    controller["spec"]["replicas"] = controller["status"]["readyReplicas"] = 0

    found = answer(world, oven(world, conditions=[condition('secrets "recipe" not found')]))

    assert found.detail.startswith("its controller is installed but stopped")
    assert found.detail.endswith('"recipe" not found')
    assert "--replicas=1" in found.advice[0]


def forbidden(resource, group, scope):
    return f'User "{ACCOUNT}" cannot update resource "{resource}" in API group "{group}" {scope}'


@pytest.mark.parametrize(
    ("message", "advice"),
    [
        ('secrets "recipe" not found', "create secret/recipe in namespace shop again"),
        ('get: Secret \\"recipe\\" not found', "create secret/recipe in namespace shop again"),
        ("secret farm/recipe was not found", "create secret/recipe in namespace farm again"),
        ("secret flour not found", "create secret/flour in namespace mill again"),
        ('ConfigMap "there" not found', "configmap/there in namespace shop exists now"),
        ('storageclasses.storage.k8s.io "fast" not found', "create storageclass/fast again"),
        ('bucket "bread" not found', "read its log"),
        ("queue flour not found", "read its log"),
        (
            forbidden("secrets", "", 'in the namespace "shop"'),
            f"kubectl auth can-i update secrets -n shop --as={ACCOUNT}",
        ),
        (
            forbidden("jobs/status", "batch", "at the cluster scope"),
            f"can-i update jobs.batch -A --as={ACCOUNT} --subresource=status",
        ),
        (
            "unable to create new content in namespace shop because it is being terminated",
            "waiting does not help",
        ),
        ('failed calling webhook "a.bakery.io": service "a" not found', "webhook a.bakery.io"),
        ('no matches for kind "Tray" in version "v1"', "install the CRD of kind Tray"),
    ],
)
def test_stock_message_becomes_the_first_advice(world, controller, message, advice):
    given.held(world, "there", deleting=False)
    for name in ("farm", "mill"):
        world.add(objects.namespace(name))
    spec = {"secretRef": {"name": "flour", "namespace": "mill"}}

    assert advice in answer(world, oven(world, spec=spec, error=message)).advice[0]


def test_unread_object_is_not_called_missing(world, controller):
    world.forbid("secrets")

    found = answer(world, oven(world, error='secrets "recipe" not found'))

    assert found.advice[0].command == "kubectl get secret/recipe -n shop"


def test_what_went_with_the_namespace_cannot_come_back(world):
    target = deletions.needs_a_secret_of_its_dying_namespace(world)

    for line in (f"why {target}", "scan"):
        world.command(line, 3).mentions("secret/recipe has gone", "waiting does not help")
    world.command(f"{target} --yes", 4).mentions("live-controller")


def test_failure_counts_from_the_deletion_of_the_namespace(world, controller):
    given.terminating_namespace(world)["metadata"]["deletionTimestamp"] = ago(1805)
    obj = oven(world, 1802, conditions=[condition("failed to cool", 1802)])

    assert "failed to cool" in answer(world, obj).detail
    assert risks(world.plan(obj)) == {"live-controller"}


def ovens(world, namespaces, each):
    for number in range(namespaces * each):
        fields = {"apiVersion": f"{installs.GROUP}/v1", "finalizers": [installs.FINALIZER]}
        obj = objects.manifest("Oven", f"o{number}", f"shop-{number % namespaces}", **fields)
        world.add(obj, True, error=f'secrets "key-{number}" not found')


def test_many_different_failures_still_fold(world, controller):
    ovens(world, 1, 50)
    home = world.add(objects.namespace("shop-0"), deleting=True, phase="Terminating")

    held = [each for each in world.plan(home).chain if each.finalizer]

    assert len({each.detail for each in held}) == 6
    assert all(any("not found" in line for line in each.evidence) for each in held)


@pytest.mark.parametrize(("namespaces", "each"), [(1, 200), (200, 1), (10, 20)])
def test_scan_reads_every_status_from_one_list(world, controller, namespaces, each):
    ovens(world, namespaces, each)

    world.command("scan -o wide", 3).mentions('"key-0" not found', '"key-199" not found')

    # The first list of each kind is the survey's.
    assert sum("/ovens" in url for _, url in world.requests) == 2
    assert sum("/secrets" in url for _, url in world.requests) == 2
    assert len(world.requests) < 60


def test_each_namespace_is_listed_if_all_cannot_be(world, controller):
    def only_namespaces(request):
        if not request.namespace and "resourceVersion" not in request.query:
            raise failure(403, "not at the cluster scope")

    ovens(world, 8, 40)
    world.on("GET", "ovens", only_namespaces)

    world.command("scan -o wide", 3).mentions('"key-319" not found')

    assert sum("/ovens" in url for _, url in world.requests) < 12
