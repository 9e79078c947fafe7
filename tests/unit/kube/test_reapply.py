"""What is saved of a deleted namespace, and in which form."""

import pytest
from kubectl_unstick.model.salvage import Part

from kubectl_unstick.planning.rescue.capture import capture
from support import objects
from support.objects import manifest, owned_by

TOKEN = "kubernetes.io/service-account-token"


@pytest.fixture
def saved(world):
    world.add(objects.namespace("shop"), deleting=True)

    def run():
        return world.run(lambda context: capture(context.view, "shop"))

    return run


def names(salvage, part):
    return sorted(f"{each['kind']}/{each['metadata']['name']}" for each in salvage.of(part))


def controlled_by(owner):
    return [{**owned_by(owner)[0], "controller": True}]


def test_each_object_has_its_place(world, saved):
    web = world.add(objects.workload("Deployment", "web", "shop"))
    child = {"ownerReferences": controlled_by(web)}
    pod = world.add(objects.pod("web-1", "shop", **child))
    for each in (
        manifest("ServiceAccount", "default", "shop"),
        manifest("ConfigMap", "kube-root-ca.crt", "shop"),
        manifest("ConfigMap", "generated", "shop", **child),
        manifest("Secret", "password", "shop", **child),
        manifest("Secret", "default-token-abcde", "shop", type=TOKEN),
        manifest("Secret", "robot", "shop", type=TOKEN, data={"token": "c2VjcmV0"}),
        objects.claim("data", "shop", "fast", {"volumeName": "disk"}, **child),
        objects.claim("unbound", "shop", "fast"),
        objects.claim("web-1-tmp", "shop", "fast", ownerReferences=controlled_by(pod)),
        manifest("Lease", "leader", "shop"),
    ):
        world.add(each)
    world.add(objects.job("done", "shop"), conditions=[{"type": "Complete", "status": "True"}])

    salvage = saved()

    assert names(salvage, Part.STATE) == [
        "ConfigMap/generated",
        "Namespace/shop",
        "PersistentVolumeClaim/data",
    ]
    assert names(salvage, Part.SECRETS) == ["Secret/password"]
    assert names(salvage, Part.REST) == [
        "Deployment/web",
        "PersistentVolumeClaim/unbound",
        "Secret/robot",
    ]
    assert names(salvage, Part.BY_HAND) == ["Job/done"]
    assert "c2VjcmV0" not in str(salvage)
    assert salvage.lost == []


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


def test_what_had_gone_or_is_unread_is_named(world, saved):
    gone = world.remove(world.add(objects.workload("StatefulSet", "db", "shop")))
    pod = objects.pod("db-0", "shop", ownerReferences=controlled_by(gone))
    pod["spec"]["volumes"] = [
        {"name": "a", "secret": {"secretName": "login"}},
        {"name": "b", "configMap": {"name": "extra", "optional": True}},
    ]
    world.add(pod)
    world.forbid("services")

    lost = " ".join(saved().lost)

    assert all(name in lost for name in ("secret/login", "statefulset/db", "services", "begun"))
    assert "extra" not in lost
