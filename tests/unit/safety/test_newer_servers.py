"""Servers after 1.34, from their replies as the source of Kubernetes words them."""

import pytest

from kubectl_unstick.cluster.errors import ApiError
from support import objects
from support.installs import held
from support.memory import causes, is_blocked, steps

STATIC = "guard.static.k8s.io"
DEAD = f'failed calling webhook "{STATIC}": failed to call webhook: Post "https://127.0.0.1:1/"'


def replying(world, method, reply):
    """Requests with this method get `reply(url)`, unless that is None."""
    answer = world.answer
    world.answer = lambda used, url: (used == method and reply(url)) or answer(used, url)


def advice(plan):
    return " ".join(line for finding in plan.chain for line in finding.advice)


@pytest.fixture
def notes(world):
    return held(world, "example.com/x", "kubectl", "ConfigMap")


def test_mutating_policy_puts_the_finalizer_back(world, notes):
    replying(world, "PATCH", lambda url: notes)

    plan = world.plan(notes)

    assert is_blocked(plan)
    assert "admission-policy" in causes(plan)


def test_mutating_policy_undoes_retain(world):
    spec = {"volumeName": "disk"}
    claim = objects.claim("data", "shop", "fast", spec, finalizers=["example.com/x"])
    claim = world.add(claim, deleting=True, phase="Bound")
    volume = objects.volume("disk", "fast", "disks.example")
    volume["spec"]["claimRef"] = claim["metadata"]
    volume = world.add(volume, phase="Bound")
    replying(world, "PATCH", lambda url: "persistentvolumes/" in url and volume)

    plan = world.plan(claim)

    assert is_blocked(plan)
    assert "admission-policy" in causes(plan)


@pytest.mark.parametrize(
    "message", ["policy 'p' with binding 'b' denied request: no", 'policy "p" denied request: no']
)
def test_failing_policy_is_not_taken_for_a_missing_right(world, notes, message):
    world.refuse("PATCH", "configmaps", 403, f'configmaps "one" is forbidden: {message}')

    assert "admission-policy" in causes(world.plan(notes))


def test_static_webhook_cannot_be_exempted_from(world, notes):
    world.refuse("PATCH", "configmaps", 500, DEAD)

    plan = world.plan(notes)

    assert is_blocked(plan)
    assert "staticManifestsDir" in advice(plan)


def test_static_webhook_blocks_the_namespace_controller(world):
    shop = world.add(objects.namespace("shop", spec={"finalizers": ["kubernetes"]}), deleting=True)
    for name in "abc":
        world.add(objects.manifest("ConfigMap", name, "shop"))
    world.refuse("DELETE", "configmaps", 500, DEAD)

    plan = world.plan(shop)

    assert "staticManifestsDir" in advice(plan)
    assert [method for method, _ in world.requests].count("DELETE") == 1


def test_static_policy_refuses_the_exemption(world, notes):
    world.add(objects.webhooks("guard", "shop", "configmaps", ["UPDATE"]))
    world.objects[world.ref(objects.namespace("shop"))]["metadata"]["labels"] = {
        "kubernetes.io/metadata.name": "shop"
    }
    world.refuse("PATCH", "configmaps", 500, DEAD.replace(STATIC, "hook.shop.example"))
    denied = f"ValidatingAdmissionPolicy '{STATIC}' with binding 'b' denied request: no"
    world.refuse("PATCH", "validatingwebhookconfigurations", 422, denied)

    plan = world.plan(notes)

    assert is_blocked(plan)
    assert "staticManifestsDir" in advice(plan)


def test_corrupt_object_is_never_deleted(world):
    shop = world.add(objects.namespace("shop", spec={"finalizers": ["kubernetes"]}), deleting=True)

    def corrupt(url):
        if "/secrets" in url:
            raise ApiError(500, "failed to read", {"code": 500, "reason": "StoreReadError"})

    replying(world, "GET", corrupt)

    plan = world.plan(shop)

    assert "corrupt-object" in causes(plan)
    assert is_blocked(plan)
    assert all(action == "wake" for action, _ in steps(plan))
