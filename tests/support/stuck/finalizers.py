"""Finalizers and their controllers, owners, CRDs and APIs."""

from support import installs, objects, snapshots
from support import memory_states as given
from support.memory_clock import ago

SETTINGS = "cm settings -n shop"
OVEN = "oven one -n shop"
CRD = "crd widgets.toys.example"
FOREGROUND = ["foregroundDeletion"]


def _config(world, text):
    path = world.home / ".config" / "kubectl-unstick" / "config.yaml"
    path.parent.mkdir(parents=True)
    path.write_text(text)


def controller_gone(world):
    given.held(world)
    return SETTINGS


def too_young(world):
    given.held(world)["metadata"]["deletionTimestamp"] = ago(5)
    return SETTINGS


def not_deleting(world):
    given.held(world, deleting=False)
    return SETTINGS


def controller_running(world):
    installs.install(world, "oven-controller", installs.writing("ovens"))
    installs.held(world, manager="oven-controller")
    return OVEN


def controller_scaled_to_zero(world):
    installs.install(world, "oven-controller", installs.writing("ovens"), ready=0)
    installs.held(world, manager="oven-controller")
    return OVEN


def controller_not_ready(world):
    controller = installs.install(world, "oven-controller", installs.writing("ovens"))
    controller["status"]["readyReplicas"] = 0
    installs.held(world, manager="oven-controller")
    return OVEN


def controller_without_its_lease(world):
    installs.lease(world, "1a2b3c4d.bakery.io", "oven-controller-5d4f-x2x4q_1", age=900)
    return controller_running(world)


def controller_unknown(world):
    installs.install(world, "left-controller", installs.writing("ovens"), role="shared")
    installs.install(world, "right-controller", installs.writing("ovens"), role="shared", ready=0)
    installs.held(world)
    return OVEN


def controllers_unread(world):
    world.forbid("deployments")
    return controller_gone(world)


def guards_a_cloud_resource(world):
    installs.held(world, status={"arn": "arn:aws:s3:::shop-ovens"})
    return OVEN


def load_balancer(world):
    finalizers = ["service.kubernetes.io/load-balancer-cleanup"]
    service = given.held(world, "web", kind="Service", finalizers=finalizers)
    service["spec"] = {"type": "LoadBalancer"}
    service["status"] = {"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}}
    return "service web -n shop"


def protected_by_config(world):
    _config(world, "finalizers:\n- {name: shop.example/*, never: true, runbook: see the wiki}\n")
    return controller_gone(world)


def write_forbidden(world):
    world.forbid("configmaps", "PATCH")
    return controller_gone(world)


def lost_delete(world):
    world.add(objects.manifest("ConfigMap", "settings", "shop"), deleting=True)
    return SETTINGS


def odd_conditions(world):
    conditions = [{"type": "Ready", "status": "False", "message": "no flour"}]
    world.add(objects.instance(given.crd(world), "one", "shop"), conditions=conditions)
    return "widget one -n shop"


def dependents(world):
    owner = given.held(world, finalizers=FOREGROUND)
    given.held(world, "child", ownerReferences=objects.owned_by(owner))
    return SETTINGS


def orphaning_owner(world):
    owner = given.held(world, finalizers=["orphan"])
    given.held(world, "child", deleting=False, ownerReferences=objects.owned_by(owner))
    return SETTINGS


def owner_cycle(world):
    first = given.held(world, finalizers=FOREGROUND)
    second = given.held(world, "b", finalizers=FOREGROUND, ownerReferences=objects.owned_by(first))
    first["metadata"]["ownerReferences"] = objects.owned_by(second)
    return SETTINGS


def owners_too_deep(world):
    owner = given.held(world, finalizers=FOREGROUND)
    for index in range(34):
        above = objects.owned_by(owner)
        owner = given.held(world, f"link-{index}", finalizers=FOREGROUND, ownerReferences=above)
    return SETTINGS


def takes_a_claim_along(world):
    claim, _ = given.bound(world, policy="Delete")
    claim["metadata"]["ownerReferences"] = objects.owned_by(given.held(world))
    return SETTINGS


def takes_a_volume_along(world):
    return f"{takes_a_claim_along(world)} --delete-volumes"


def takes_a_snapshot_along(world):
    owners = objects.owned_by(given.held(world))
    for each in snapshots.manifests("nightly", "shop", ownerReferences=owners):
        world.add(each)
    return SETTINGS


def takes_a_crd_along(world):
    owner = world.add(objects.held("boss", None, "ClusterRole", finalizers=["a.example/b"]), True)
    given.crd(world)["metadata"]["ownerReferences"] = objects.owned_by(owner)
    return "clusterrole boss"


def crd_instances(world):
    definition = given.crd(world, deleting=True, finalizers=["other.example/keep"])
    for name, namespace in (("one", "shop"), ("two", "farm")):
        widget = objects.instance(definition, name, namespace, finalizers=["toys.example/cleanup"])
        world.add(widget, deleting=True)
    return CRD


def crd_serves_no_version(world):
    given.crd(world, deleting=True)["spec"]["versions"][0]["served"] = False
    return CRD


def crd_version_dropped(world):
    given.crd(world, deleting=True)
    said = "request to convert CR from an invalid group/version: toys.example/v1alpha1"
    world.refuse("GET", "widgets", 500, said)
    return CRD


def dead_conversion_webhook(world):
    client = {"service": {"namespace": "toys", "name": "convert"}}
    conversion = {"strategy": "Webhook", "webhook": {"clientConfig": client}}
    given.crd(world, deleting=True)["spec"]["conversion"] = conversion
    said = 'conversion webhook for toys.example/v1, Kind=Widget failed: service "convert" not found'
    world.refuse("GET", "widgets", 500, said)
    return CRD


def dead_apiservice(world):
    given.dead_api(world, "toys.example")
    return "apiservice v1beta1.toys.example"


def patch_finalizers(world):
    return f"patch-finalizers {controller_gone(world)}"


def patch_finalizers_of_a_live_object(world):
    return f"patch-finalizers {not_deleting(world)}"


def patch_finalizers_of_a_crd(world):
    return f"patch-finalizers {crd_instances(world)}"
