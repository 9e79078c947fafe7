"""Webhooks and policies that refuse our writes, or those of a controller."""

from support import installs, objects
from support import memory_states as given
from support import memory_workloads as running

SETTINGS = "cm settings -n shop"
WEB = "deploy web -n shop"
GATE = "validatingwebhookconfiguration gate"
DEAD = (
    'failed calling webhook "hook.shop.example": failed to call webhook:'
    ' Post "https://hook.shop.svc:443/": no endpoints available for service "hook"'
)


def _gate(world, resource="configmaps", operation="UPDATE", service=False):
    if service:
        world.add(objects.manifest("Service", "hook", "shop", spec={"selector": {"app": "hook"}}))
    client = {"service": {"namespace": "shop", "name": "hook"}}
    return world.add(objects.webhooks("gate", "shop", resource, [operation], client))


def _refused(world, code, message):
    given.held(world)
    world.refuse("PATCH", "configmaps", code, message)
    return SETTINGS


def dead_webhook(world):
    _gate(world)
    return _refused(world, 500, DEAD)


def dead_webhook_on_an_old_server(world):
    world.minor_version = 26
    return dead_webhook(world)


def dead_webhook_in_a_namespace(world):
    given.terminating_namespace(world)
    dead_webhook(world)
    return "ns shop"


def live_webhook(world):
    _gate(world, service=True)
    return _refused(world, 403, 'admission webhook "hook.shop.example" denied the request: no')


def static_webhook(world):
    return _refused(world, 500, DEAD.replace("hook.shop.example", "guard.static.k8s.io"))


def policy(world):
    said = "ValidatingAdmissionPolicy 'strict' with binding 'all' denied request: keep finalizers"
    return _refused(world, 422, said)


def schema_rule(world):
    installs.held(world)
    said = 'Oven "one" is invalid: spec.size: Required value'
    world.refuse("PATCH", "ovens", 422, said, details={"causes": [{"field": "spec.size"}]})
    return "oven one -n shop"


def other_refusal(world):
    return _refused(world, 400, "the object is too large")


def kubelet_refused(world):
    _gate(world, "pods", "DELETE")
    given.node(world)
    given.pod(world, deleting=True)
    world.refuse("DELETE", "pods", 500, DEAD)
    return "pod app -n shop"


def webhook_without_a_service(world):
    _gate(world)
    return GATE


def webhook_removed(world):
    return f"{webhook_without_a_service(world)} --remove"


def webhook_that_fails_open(world):
    _gate(world)["webhooks"][0]["failurePolicy"] = "Ignore"
    return GATE


def abandoned_exemption(world):
    left = [{"name": "kubectl-unstick/20260101-100000-aaaa", "expression": "true"}]
    _gate(world, service=True)["webhooks"][0]["matchConditions"] = left
    return GATE


def pods_refused_by_a_leftover_webhook(world):
    _gate(world, "pods", "CREATE")
    running.refused(world, "web", DEAD)
    return WEB


def webhook_deadlock(world):
    _gate(world, "pods", "CREATE", service=True)
    running.refused(world, "hook", DEAD)
    running.refused(world, "web", DEAD)
    return WEB


def webhook_scaled_to_zero(world):
    _gate(world, "pods", "CREATE", service=True)
    running.deployment(world, "hook", replicas=0)
    running.refused(world, "web", DEAD)
    return WEB


def pods_over_quota(world):
    quota = objects.manifest("ResourceQuota", "tight", "shop", spec={"hard": {"pods": "2"}})
    world.add(quota, hard={"pods": "2"}, used={"pods": "2"})
    running.refused(world, "web", "is forbidden: exceeded quota: tight, requested: pods=1")
    return WEB


def pods_denied_by_a_webhook(world):
    running.refused(world, "web", 'admission webhook "no.example" denied the request')
    return WEB


def pods_violate_pod_security(world):
    running.refused(world, "web", 'violates PodSecurity "restricted:latest": privileged')
    return WEB


def pods_lack_a_service_account(world):
    running.refused(world, "web", 'serviceaccount "app" not found')
    return WEB
