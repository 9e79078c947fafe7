"""Objects of kinds that have no check of their own, and the chains below them."""

from support import custom, installs, objects
from support import memory_states as given
from support import memory_workloads as running


def reason_three_owners_down(world):
    top = custom.add(world, "Certificate", "www", custom.unready("no Secret yet"), secretName="tls")
    request = custom.add(world, "Request", "www-1", custom.unready("waiting for its order"), top)
    order = custom.add(world, "Order", "www-1-1", {"state": "pending"}, request)
    said = {"state": "pending", "reason": "the check got status code 404"}
    custom.add(world, "Challenge", "www-1-1-1", said, order)
    return "certificate www -n shop"


def waits_for_a_suspended_one(world):
    said = custom.unready("dependency 'shop/infra' is not ready")
    custom.add(world, "Layer", "apps", said, dependsOn=[{"name": "infra"}])
    infra = custom.add(world, "Layer", "infra", {"observedGeneration": 1}, suspend=True)
    infra["metadata"]["generation"] = 2
    return "layer apps -n shop"


def missing_secret_of_its_store(world):
    store = {"kind": "Store", "name": "vault"}
    custom.add(world, "Copy", "db", custom.unready("could not sync"), storeRef=store)
    custom.add(world, "Store", "vault", custom.unready("no login"), secretRef={"name": "token"})
    return "copy db -n shop"


def controller_crashes(world):
    running.node(world)
    rights = installs.writing("*", group=custom.GROUP)
    installs.install(world, "source-controller", rights, home="shop")
    installs.bind(world, "oven-controller", [rights], "oven-controller", "shop")
    pod = objects.pod_spec(serviceAccountName="oven-controller")
    _, replica_set = running.deployment(world, "oven-controller", pod=pod)
    running.pod(world, replica_set, "oven-controller-1-a", waiting="CrashLoopBackOff")
    custom.add(world, "Source", "flour", custom.READY, manager="source-controller")
    for name in ("big", "small"):
        said = custom.unready("in progress", "Unknown")
        source = {"kind": "Source", "name": "flour"}
        custom.add(world, "Oven", name, said, manager="oven-controller", sourceRef=source)
    return "oven big -n shop"


def controller_gone(world):
    custom.add(world, "Oven", "big", None)
    return "oven big -n shop"


def status_that_we_cannot_read(world):
    custom.add(world, "Oven", "big", {"celsius": 180})
    return "oven big -n shop"


def sync_waits_for_a_hook_that_needs_the_rest(world):
    world.add(objects.manifest("ServiceAccount", "default", "shop"))
    refusal = 'error looking up service account shop/robot: serviceaccount "robot" not found'
    hook = running.refused(world, "injector", refusal)
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-install"}
    listed = [{"kind": kind, "name": "robot"} for kind in ("Service", "ServiceAccount")]
    waiting = {"phase": "Running", "message": "waiting for hook apps/Deployment/injector"}
    status = {"health": {"status": "Missing"}, "resources": listed, "operationState": waiting}
    custom.add(world, "App", "injector", status)
    return "app injector -n shop"


def load_balancer_whose_port_is_taken(world):
    running.node(world)
    ports = [{"containerPort": 80, "hostPort": 80}]
    service = objects.manifest("Service", "orders", "shop", spec={"type": "LoadBalancer"})
    service = world.add(service, loadBalancer={})
    agent = running.workload(world, "DaemonSet", "lb", status={"desiredNumberScheduled": 1})
    agent["metadata"]["ownerReferences"] = running.controlled_by(service)
    holder = running.pod(world, None, "front-door", ready=True)
    waiting = running.unschedulable(running.pod(world, agent, "lb-a"))
    waiting["status"]["conditions"][0]["message"] = "1 node(s) didn't have free ports"
    for pod in (holder, waiting):
        pod["spec"]["containers"][0]["ports"] = ports
    return "service orders -n shop"


def claim_that_cannot_grow(world):
    given.bound(world)
    claim = world.get(objects.claim("data", "shop", ""))
    error = {"type": "ControllerResizeError", "status": "True", "message": "the most is 16Ti"}
    claim["status"]["conditions"] = [error]
    return "pvc data -n shop"


def operator_withholds_a_change(world):
    def asking(memory):
        return {"requests": {"memory": memory}}

    ring = custom.add(world, "Ring", "ring", {"phase": "Initializing"}, resources=asking("512Mi"))
    custom.edited(ring, 600)
    db = running.workload(world, "StatefulSet", "db")
    db["metadata"]["ownerReferences"] = running.controlled_by(ring)
    pod = running.unschedulable(running.pod(world, db, "db-0"))
    for spec in (pod["spec"], db["spec"]["template"]["spec"]):
        spec["containers"][0]["resources"] = asking("2Gi")
    return "pod db-0 -n shop"
