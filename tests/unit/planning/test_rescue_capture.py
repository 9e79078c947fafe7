"""What is saved of a deleted namespace, in which form, and what counts as lost."""

from types import SimpleNamespace

import pytest

from kubectl_unstick.goals.rescue.capture import capture
from kubectl_unstick.goals.rescue.saved import Part, SavedNamespace
from support import objects
from support.memory import ago
from support.memory_server import Request, failure
from support.objects import manifest, owned_by

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def having(obj, **metadata):
    return {**obj, "metadata": {**obj["metadata"], **metadata}}


@pytest.fixture
def past(world, monkeypatch):
    """What the server remembers. The namespace was made at revision 100, and deleted at 200."""
    shop = having(objects.namespace("shop"), uid="old")
    states = {
        100: [having(shop, resourceVersion="100")],
        200: [having(shop, resourceVersion="200", deletionTimestamp=ago(8))],
        300: [],
    }
    remembered = SimpleNamespace(oldest=1, states=states, content=[], forgotten=[])
    answer = world.answer

    def remembering(method, url):
        if "Exact" not in url:
            return answer(method, url)
        request = Request.parse(method, url)
        revision = int(request.query["resourceVersion"])
        if revision < remembered.oldest or request.kind.plural in remembered.forgotten:
            raise failure(410, "The resourceVersion for the provided list is too old.")
        if request.kind.plural == "namespaces":
            return {"items": states.get(max(key for key in (0, *states) if key <= revision), [])}
        assert revision == 199
        return {"items": [it for it in remembered.content if world.ref(it).kind == request.kind]}

    monkeypatch.setattr(world, "answer", remembering)
    return remembered


@pytest.fixture
def namespace(world, past):
    shop = having(objects.namespace("shop"), uid="old", resourceVersion="290")
    added = world.add(shop, deleting=True)
    world.add(manifest("ConfigMap", "kube-root-ca.crt", "shop"))
    world.add(manifest("ServiceAccount", "default", "shop"))
    return added


@pytest.fixture
def saved(world, namespace):
    return lambda: world.run(lambda context: capture(context.view, "shop", newest=500))


def names(saved, part):
    return [f"{each['kind']}/{each['metadata']['name']}" for each in saved.of(part)]


def controlled_by(owner):
    return [{**owned_by(owner)[0], "controller": True}]


def custom(kind, name, **metadata):
    metadata = {"name": name, "namespace": "shop", **metadata}
    return {"apiVersion": "example.com/v1", "kind": kind, "metadata": metadata}


def test_each_object_has_its_place(world, saved):
    web = world.add(objects.workload("Deployment", "web", "shop"))
    child = {"ownerReferences": controlled_by(web)}
    pod = world.add(objects.pod("web-1", "shop", **child))
    schedule = world.add(custom("Schedule", "nightly"))
    marks = {"kubernetes.io/service-account.name": "ci", LAST_APPLIED: "CANARY"}
    token = manifest("Secret", "ci-token-admin", "shop", annotations=marks, data={"token": "b2xk"})
    for each in (
        {**manifest("ServiceAccount", "default", "shop"), "automountServiceAccountToken": False},
        manifest("ServiceAccount", "ci", "shop"),
        manifest("ConfigMap", "generated", "shop", **child),
        manifest("Secret", "password", "shop", **child),
        {**token, "type": "kubernetes.io/service-account-token"},
        objects.claim("data", "shop", "fast", {"volumeName": "disk"}, **child),
        objects.claim("unbound", "shop", "fast"),
        objects.claim("web-1-tmp", "shop", "fast", ownerReferences=controlled_by(pod)),
        manifest("Lease", "leader", "shop"),
        custom("Backup", "nightly-1", ownerReferences=controlled_by(schedule)),
        custom("AuthorizationPolicy", "deny-all"),
    ):
        world.add(each)
    world.add(objects.job("done", "shop"), conditions=[{"type": "Complete", "status": "True"}])

    found = saved()

    assert sorted(names(found, Part.STATE)) == [
        "ConfigMap/generated",
        "Namespace/shop",
        "PersistentVolumeClaim/data",
        "ServiceAccount/ci",
    ]
    assert sorted(names(found, Part.SECRETS)) == ["Secret/ci-token-admin", "Secret/password"]
    rest = names(found, Part.REST)
    assert sorted(rest[:2]) == ["AuthorizationPolicy/deny-all", "ServiceAccount/default"]
    assert rest[2:] == ["PersistentVolumeClaim/unbound", "Schedule/nightly", "Deployment/web"]
    assert sorted(names(found, Part.BY_HAND)) == ["Backup/nightly-1", "Job/done"]
    assert [file for file, text in found.files().items() if "CANARY" in text] == ["secrets.yaml"]
    assert "b2xk" not in str(found)
    assert (found.lost, found.maybe_lost) == ([], [])


@pytest.mark.parametrize(
    ("status", "has_run"),
    [
        ({"phase": "Succeeded"}, True),
        ({"state": "completed"}, True),
        ({"phase": "PartiallyFailed"}, True),
        ({"finishedAt": ago(60)}, True),
        ({"phase": "InProgress", "startTimestamp": ago(60)}, True),
        ({"conditions": [{"type": "Succeeded", "status": "False"}]}, True),
        ({"conditions": [{"type": "Failed", "status": "False"}]}, False),
        ({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}, False),
        ({"lastScheduleTime": ago(60)}, False),
    ],
)
def test_work_of_any_kind_is_not_run_again(world, saved, status, has_run):
    world.add(custom("Task", "one"), **status)

    assert names(saved(), Part.BY_HAND if has_run else Part.REST) == ["Task/one"]


@pytest.mark.parametrize(
    ("address", "given", "kept"),
    [("10.0.0.7", False, None), ("10.0.0.7", True, "10.0.0.7"), ("None", False, "None")],
)
def test_service_keeps_only_an_address_that_somebody_chose(world, saved, address, given, kept):
    service = manifest("Service", "web", "shop", spec={"clusterIP": address})
    fields = {"f:spec": {"f:clusterIP": {}} if given else {}}
    service["metadata"]["managedFields"] = [{"fieldsV1": fields}]
    world.add(service)

    (service,) = saved().of(Part.REST)

    assert service["spec"].get("clusterIP") == kept


@pytest.mark.parametrize(
    ("age", "pod", "failure", "proved"),
    [
        (-5, False, "", True),
        (8, False, "", False),
        (8, True, "", True),
        (8, True, "admission webhook denied the request", False),
        (
            8,
            True,
            "unexpected items still remain in namespace: shop for gvr: /v1, Resource=pods",
            True,
        ),
    ],
)
def test_only_haste_or_a_pod_proves_that_nothing_had_gone(
    world, past, namespace, saved, age, pod, failure, proved
):
    past.forgotten = ["secrets"]
    namespace["metadata"]["deletionTimestamp"] = ago(age)
    if failure:
        condition = {"type": "NamespaceDeletionContentFailure", "status": "True"}
        condition["message"] = f"Failed to delete all resource types, 1 remaining: {failure}"
        namespace["status"] = {"conditions": [condition]}
    if pod:
        world.add(objects.pod("db", "shop"), deleting=True)

    assert bool(saved().maybe_lost) != proved


def test_what_had_gone_or_is_unread_is_named(world, past, saved):
    past.oldest = 250
    world.remove(manifest("ServiceAccount", "default", "shop"))
    gone = world.remove(world.add(objects.workload("StatefulSet", "db", "shop")))
    pod = objects.pod("db-0", "shop", ownerReferences=controlled_by(gone))
    pod["spec"]["volumes"] = [
        {"name": "a", "secret": {"secretName": "login"}},
        {"name": "b", "configMap": {"name": "extra", "optional": True}},
    ]
    world.add(pod)
    world.forbid("services")

    found = saved()

    assert found.lost == ["secret/login, statefulset/db, which other objects name"]
    assert all(word in " ".join(found.maybe_lost) for word in ("services", "begun"))


def test_pods_are_saved_as_they_were_at_the_deletion(world, past, saved):
    web = world.add(objects.workload("ReplicaSet", "web", "shop"))
    made = objects.pod("web-1", "shop", ownerReferences=controlled_by(web))
    pods = [made, objects.pod("gone", "shop"), objects.pod("killed", "shop")]
    past.content = [having(each, uid=each["metadata"]["name"]) for each in pods]
    world.add(past.content[-1], deleting=True, phase="Failed")

    found = saved()

    assert sorted(names(found, Part.REST)) == ["Pod/gone", "Pod/killed", "ReplicaSet/web"]
    assert (names(found, Part.BY_HAND), found.maybe_lost) == ([], [])


@pytest.mark.parametrize("forgotten", ["namespaces", "pods"])
def test_without_the_past_a_pod_may_be_lost(world, past, saved, forgotten):
    world.add(objects.pod("db", "shop"), deleting=True)
    past.forgotten = [forgotten]

    (doubt,) = saved().maybe_lost

    assert "pod without an owner" in doubt


@pytest.mark.parametrize("now", ["deleting", "gone", "made again"])
@pytest.mark.parametrize("oldest", [1, 199, 200])
def test_what_the_deletion_took_is_read_from_the_past(world, past, namespace, saved, now, oldest):
    past.oldest = oldest
    past.content = [having(manifest("Secret", "login", "shop"), uid="login")]
    if now != "deleting":
        world.remove(namespace)
    if now == "made again":
        new = having(objects.namespace("shop"), uid="new", resourceVersion="400")
        past.states[400] = [new]
        world.add(having(new, resourceVersion="450"))
        world.add(manifest("Secret", "theirs", "shop"))

    found = saved()

    remembers = oldest < 200
    assert names(found, Part.SECRETS) == ["Secret/login"] * remembers
    assert bool(found.lost or found.maybe_lost) != remembers


def test_past_of_an_aggregated_api_proves_nothing(world, saved):
    world.add(custom("Policy", "open"))
    spec = {"group": "example.com", "service": {"name": "api", "namespace": "ops"}}
    api = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "spec": spec}
    world.add({**api, "metadata": {"name": "v1.example.com"}})

    (doubt,) = saved().maybe_lost

    assert "example.com" in doubt


@pytest.mark.parametrize(("uid", "stale"), [("old", False), ("older", True)])
def test_files_of_an_earlier_deletion_give_way_to_the_past(world, namespace, uid, stale):
    world.remove(namespace)
    earlier = SavedNamespace("shop", uid)

    found = world.run(lambda context: capture(context.view, "shop", earlier, 500))

    assert (found.uid, bool(found.maybe_lost)) == ("old", stale)
