"""`what-if uninstall`, and what our own uninstall says of the objects that it strands."""

import json

import pytest

from support import memory_states as given
from support import memory_workloads as running
from support import objects
from support.memory_what_if import ask, operator, oven, release
from support.stuck import storage

UNINSTALL = "uninstall app -n shop"
OURS = "helm app -n shop --uninstall --yes"


def operator_release(world):
    parts = operator(world)
    del parts["CustomResourceDefinition"]
    release(world, *parts.values())
    return parts


def hook(event, manifest):
    return {"manifest": json.dumps(manifest), "events": [event]}


def job(**spec):
    manifest = objects.job("chore")
    manifest["spec"]["template"]["spec"].update(serviceAccountName="helper", **spec)
    return manifest


def test_an_operators_objects_are_to_be_deleted_first(world):
    operator_release(world)
    oven(world, "bakery")

    answer = ask(world, UNINSTALL, 3)

    assert answer["breaks"] == {"big": "controller-goes"}
    assert answer["commands"] == [
        "kubectl delete oven.ovens.example big -n bakery --ignore-not-found",
        "helm uninstall app -n shop",
    ]


@pytest.mark.parametrize(("policy", "code"), [({}, 4), ({"helm.sh/resource-policy": "keep"}, 0)])
def test_a_claim_goes_unless_helm_keeps_it(world, policy, code):
    claim, _ = given.bound(world, policy="Delete")
    claim["metadata"]["annotations"] = policy
    release(world, claim)

    ask(world, UNINSTALL, code)


def test_a_releases_own_webhook_may_outlast_its_backend(world):
    client = {"service": {"name": "backend", "namespace": "shop"}}
    guard = world.add(objects.webhooks("guard", "shop", "secrets", ["DELETE"], client))
    secret = world.add(objects.manifest("Secret", "key", "shop"))
    release(world, operator(world)["Service"], guard, secret)

    answer = ask(world, UNINSTALL, 3)

    assert answer["hangs"] == {"key": "backend-goes?"}
    assert answer["commands"][0].endswith("/guard")


def test_a_crd_in_the_manifest_is_taken_along_with_its_instances(world):
    definition = given.crd(world)
    world.add(objects.instance(definition, "w", "bakery"))
    release(world, definition)

    assert set(ask(world, UNINSTALL, 4)["destroyed"]) == {"w", "widgets.toys.example"}


@pytest.mark.parametrize(
    ("event", "spec", "why"),
    [
        ("pre-delete", {}, ""),
        ("post-delete", {}, "serviceaccount/helper, which helm has deleted by then"),
        ("pre-delete", {"volumes": [{"secret": {"secretName": "key"}}]}, "secret/key, which does"),
        ("pre-delete", {"volumes": [{"secret": {"secretName": "key", "optional": True}}]}, ""),
    ],
)
def test_a_delete_hook_needs_its_things_when_it_runs(world, event, spec, why):
    account = world.add(objects.manifest("ServiceAccount", "helper", "shop"))
    release(world, account, hooks=[hook(event, job(**spec))])

    answer = ask(world, UNINSTALL, 3 if why else 0)

    assert all(why in each["detail"] for each in answer["hangs in full"])
    assert answer["commands"] == ["helm uninstall app --no-hooks -n shop"] * bool(why)
    ask(world, f"{UNINSTALL} --no-hooks", 0)


def test_a_hook_may_bring_its_own_account(world):
    account = objects.manifest("ServiceAccount", "helper")
    release(world, hooks=[hook("post-delete", account), hook("post-delete", job())])

    ask(world, UNINSTALL, 0)


@pytest.mark.parametrize(
    ("plural", "said"), [("pods", "violates PodSecurity"), ("jobs", "exceeded quota")]
)
def test_a_hook_that_is_refused(world, plural, said):
    account = objects.manifest("ServiceAccount", "helper")
    release(world, hooks=[hook("pre-delete", account), hook("pre-delete", job())])
    world.refuse("POST", plural, 403, f'{plural} "chore" is forbidden: {said}')

    assert said in ask(world, UNINSTALL, 3)["hangs in full"][0]["detail"]


def test_a_hook_that_fits_no_node(world):
    running.node(world)
    world.add(objects.manifest("ServiceAccount", "helper", "shop"))
    release(world, hooks=[hook("pre-delete", job(nodeSelector={"pool": "gone"}))])

    assert ask(world, UNINSTALL, 3)["hangs"] == {"chore": "helm-delete-hook?"}


def test_a_claim_that_is_a_delete_hook_is_deleted(world):
    claim, _ = given.bound(world, policy="Delete")
    claim["metadata"]["annotations"] = {"helm.sh/hook": "pre-install,pre-delete"}
    release(world, hooks=[hook("pre-delete", claim)])

    ask(world, UNINSTALL, 4)
    ask(world, f"{UNINSTALL} --no-hooks", 0)


def test_our_uninstall_asks_before_it_strands_a_finalizer(world):
    parts = operator_release(world)
    oven(world, "bakery")

    refused = world.command(f"{OURS} --force", 4).output
    assert "oven.ovens.example/big" in refused and "delete it first" in refused
    assert "orphans" in refused and not world.writes

    world.command(f"{OURS} --allow orphans", 0)
    assert world.get(parts["Deployment"]) is None


def test_our_uninstall_only_names_what_has_no_finalizer_to_strand(world):
    operator_release(world)
    oven(world, "bakery", finalizers=())
    client = {"service": {"name": "backend", "namespace": "shop"}}
    world.add(objects.webhooks("guard", "bakery", "secrets", ["CREATE"], client))

    plan = world.command(f"{OURS} --dry-run", 0).output

    assert "oven.ovens.example/big" in plan and "validatingwebhookconfiguration/guard" in plan


def test_remove_names_the_webhook_that_loses_its_last_pod(world):
    line = storage.claim_removed(world)
    pod = world.get(objects.manifest("Pod", "db-0", "shop"))
    del pod["metadata"]["ownerReferences"]
    world.add(objects.manifest("Service", "db", "shop", spec={"selector": {"app": "db"}}))
    client = {"service": {"name": "db", "namespace": "shop"}}
    world.add(objects.webhooks("guard", "bakery", "secrets", ["CREATE"], client))

    world.command(f"{line} --dry-run", 4).mentions("webhookconfiguration/guard", "all its pods")


def test_a_corrupt_record_is_not_a_bug_of_ours(world):
    operator_release(world)
    (record,) = (obj for ref, obj in world.objects.items() if ref.name.startswith("sh.helm."))
    record["data"]["release"] = "AAAA"

    world.command(f"what-if {UNINSTALL}", 5).mentions("corrupt")


def test_helms_flags_can_be_pasted(world):
    operator_release(world)
    oven(world, "bakery")
    flags = "--wait --timeout 5m --keep-history --debug --kube-context prod"

    command = ask(world, f"{UNINSTALL} {flags}", 3)["commands"][-1]

    assert command == "helm uninstall app --keep-history -n shop --kube-context=prod"
    world.command("what-if uninstall absent -n shop --wait", 1)
