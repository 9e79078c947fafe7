"""`what-if delete`: what it destroys, what hangs, what breaks, and the way round."""

import cProfile
import json
import pstats

import pytest

from support import memory_states as given
from support import memory_workloads as running
from support import objects, snapshots
from support.memory_what_if import ask, operator, oven

BACKEND = {"service": {"name": "backend", "namespace": "shop"}}
DELETE_SHOP = "kubectl delete namespace shop --ignore-not-found"


def test_a_namespace_with_a_volume_and_a_finalizer_that_nobody_serves(world):
    given.bound(world, policy="Delete")
    given.held(world, deleting=False)

    answer = ask(world, "delete ns shop", 4)

    assert answer["destroyed"] == {"disk": "volume-at-risk"}
    assert answer["destroyed in full"][0]["size"] == "1Gi"
    assert answer["hangs"] == {"settings": "controller-gone"}
    retain, delete, free = answer["commands"]
    assert retain.startswith("kubectl patch persistentvolume disk ") and "Retain" in retain
    assert delete == f"{DELETE_SHOP} --wait=false"
    assert free == "kubectl unstick namespace shop --wait --yes"
    ask(world, "delete ns shop --allow data-loss", 3)


def test_a_kept_volume_and_an_ordinary_workload_are_no_reason_to_stop(world):
    given.bound(world, policy="Retain")
    running.node(world)
    running.pod(world, running.deployment(world, ready=1)[1], ready=True, claim="data")

    answer = ask(world, "delete ns shop", 0)

    assert len(answer["rest"]) == 5
    assert answer["way"] == []


def test_an_accepted_loss_exits_0_and_is_still_told(world):
    snapshot, content = snapshots.manifests("nightly", "shop")
    world.add(snapshot)
    world.add(content, restoreSize=3 * 2**30)

    (lost,) = ask(world, "delete ns shop --allow data-loss", 0)["destroyed in full"]

    assert (lost["cause"], lost["size"]) == ("snapshot-at-risk", "3Gi")


def test_a_claim_that_names_another_claims_volume_does_not_destroy_it(world):
    given.bound(world, policy="Delete")
    given.claim(world, "Pending", "other", volumeName="disk")

    assert ask(world, "delete pvc other -n shop", 0)["destroyed"] == {}


def test_namespaces_and_instances_that_are_taken_along(world):
    definition = given.crd(world)
    widget = world.add(objects.instance(definition, "w", "shop"))
    world.add(objects.namespace("child", ownerReferences=objects.owned_by(definition)))

    answer = ask(world, f"delete crd {definition['metadata']['name']}", 4)

    assert answer["destroyed"] == {
        "child": "taken-along",
        widget["metadata"]["name"]: "taken-along",
    }


def test_what_a_controller_deletes_outside_the_cluster(world):
    operator(world)
    oven(world, "bakery", status={"arn": "arn:aws:rds:eu-west-1:1:db:big"})

    (lost,) = ask(world, "delete ns bakery", 4)["destroyed in full"]

    assert lost["cause"] == "destroyed-outside" and "db:big" in lost["detail"]


@pytest.mark.parametrize(
    ("cascade", "code", "hangs"),
    [("background", 4, ["data"]), ("FOREGROUND", 4, ["data"]), ("orphan", 0, [])],
)
def test_cascade(world, cascade, code, hangs):
    owner = world.add(objects.manifest("ConfigMap", "top", "shop", finalizers=["orphan"]))
    claim, _ = given.bound(world, policy="Delete")
    claim["metadata"]["ownerReferences"] = objects.owned_by(owner)
    claim["metadata"]["finalizers"].append("gone.example/hold")

    assert list(ask(world, f"delete cm/top -n shop --cascade={cascade}", code)["hangs"]) == hangs


def test_an_operator_elsewhere_frees_its_objects(world):
    operator(world)
    oven(world, "bakery")

    assert "oven.ovens.example/big" in ask(world, "delete ns bakery", 0)["notes"][0]


def test_an_operator_that_goes_with_its_objects_may_hang_and_strands_the_others(world):
    operator(world)
    oven(world, "shop", "near")
    oven(world, "bakery", "far")
    oven(world, "bakery", "plain", finalizers=())

    answer = ask(world, "delete ns shop", 3)

    assert answer["hangs"] == {"near": "controller-goes?"}
    assert answer["breaks"] == {"far": "controller-goes", "plain": "controller-goes?"}
    assert answer["commands"] == [
        "kubectl delete oven.ovens.example near -n shop --ignore-not-found",
        "kubectl delete oven.ovens.example far -n bakery --ignore-not-found",
        DELETE_SHOP,
    ]


def test_a_stopped_operator_is_to_be_started_first(world):
    operator(world, ready=0)
    oven(world, "shop")

    answer = ask(world, "delete ns shop", 3)

    assert answer["hangs in full"][0]["cause"] == "controller-stopped"
    assert [each.split()[1] for each in answer["commands"]] == ["logs", "delete", "delete"]


@pytest.mark.parametrize(("ready", "code"), [(1, 0), (0, 3)])
def test_a_controller_that_is_known_only_by_its_role(world, ready, code):
    parts = operator(world, ready)
    parts["ClusterRole"]["rules"][0].update(apiGroups=["cache.example.com"], resources=["*"])
    definition = objects.crd("cache.example.com", "Shard")
    world.add(objects.instance(definition, "a", "app", finalizers=["cache.example.com/cleanup"]))

    ask(world, "delete ns app", code)
    assert ask(world, "delete deploy ovens-operator -n shop", 3)["breaks"] == {
        "a": "controller-goes"
    }
    together = ask(world, "delete ns shop app", 3)
    assert together["hangs"] == {"a": "controller-goes?"}
    assert together["commands"][0].startswith("kubectl delete shard.")


@pytest.mark.parametrize("part", ["deploy", "serviceaccount", "clusterrole", "clusterrolebinding"])
def test_an_operator_stops_without_any_of_its_parts(world, part):
    operator(world)
    oven(world, "bakery")

    answer = ask(world, f"delete {part} ovens-operator -n shop", 3)

    assert answer["breaks"] == {"big": "controller-goes"}


@pytest.mark.parametrize(
    "what", ["pod ovens-operator-1-a", "replicaset --all", "deploy --all --cascade=orphan"]
)
def test_an_operator_and_its_backend_outlive_these(world, what):
    operator(world)
    oven(world, "bakery")
    world.add(objects.webhooks("guard", "bakery", "secrets", ["CREATE"], BACKEND))

    ask(world, f"delete {what} -n shop", 0)


def test_the_way_keeps_the_volumes_of_the_objects_that_it_deletes_first(world):
    operator(world)
    claim, _ = given.bound(world, policy="Delete")
    claim["metadata"]["ownerReferences"] = objects.owned_by(oven(world, "shop"))

    answer = ask(world, "delete deploy ovens-operator -n shop", 3)

    assert answer["commands"][0].startswith("kubectl patch persistentvolume disk ")


@pytest.mark.parametrize("what", ["service backend", "deploy ovens-operator"])
def test_webhooks_and_apis_lose_their_backend(world, what):
    definition = operator(world)["CustomResourceDefinition"]
    definition["spec"]["conversion"] = {"webhook": {"clientConfig": BACKEND}}
    world.add(objects.webhooks("guard", "bakery", "secrets", ["CREATE"], BACKEND))
    world.add(objects.api_service("readings.example", "backend", "shop"))

    answer = ask(world, f"delete {what} -n shop", 3)

    broken = ("guard", "ovens.ovens.example", "v1beta1.readings.example")
    assert answer["breaks"] == dict.fromkeys(broken, "backend-goes")


def test_a_namespace_may_hang_on_the_backend_that_it_holds(world):
    operator(world)
    world.add(objects.manifest("Secret", "key", "shop"))
    world.add(objects.webhooks("guard", "shop", "secrets", ["DELETE"], BACKEND))
    world.add(objects.api_service("readings.example", "backend", "shop"))

    answer = ask(world, "delete ns shop", 3)

    assert answer["hangs"] == {"key": "backend-goes?", "shop": "backend-goes?"}
    assert "validatingwebhookconfiguration" in answer["commands"][0]
    assert answer["commands"][-1] == DELETE_SHOP


@pytest.mark.parametrize("refusal", [(500, 'failed calling webhook "hook.shop.example"'), None])
def test_a_dead_webhook_is_found_with_the_right_to_delete_or_without(world, refusal):
    world.add(objects.manifest("Secret", "key", "shop"))
    world.add(objects.webhooks("guard", "shop", "secrets", ["DELETE"], BACKEND))
    world.refuse("DELETE", "secrets", *refusal) if refusal else world.forbid("secrets", "DELETE")

    answer = ask(world, "delete ns shop", 3)

    assert answer["hangs"] == {"key": "dead-webhook"}
    assert "/guard --remove" in answer["commands"][0]


def test_a_webhook_that_we_may_not_try_proves_nothing(world):
    world.add(objects.manifest("Secret", "key", "shop"))
    world.add(objects.webhooks("guard", "shop", "secrets", ["DELETE"]))
    world.forbid("secrets", "DELETE")

    ask(world, "delete ns shop", 5)


def test_a_dead_api_holds_any_namespace(world):
    world.add(objects.namespace("shop", spec={"finalizers": ["kubernetes"]}))
    given.dead_api(world, "readings.example")

    assert ask(world, "delete ns shop", 3)["hangs"] == {
        "v1beta1.readings.example": "dead-apiservice"
    }


def test_a_claim_hangs_only_on_a_pod_that_stays(world):
    given.bound(world)
    given.node(world)
    given.pod(world)

    assert ask(world, "delete pvc data -n shop", 3)["hangs"] == {"data": "claim-in-use"}
    ask(world, "delete pvc/data pod/app -n shop", 0)


@pytest.mark.parametrize(("cascade", "code"), [("background", 3), ("foreground", 0)])
def test_a_claim_that_owns_its_pod(world, cascade, code):
    claim, _ = given.bound(world)
    given.node(world)
    given.pod(world, ownerReferences=objects.owned_by(claim))

    ask(world, f"delete pvc data -n shop --cascade={cascade}", code)


@pytest.mark.parametrize(("cascade", "code"), [("background", 0), ("foreground", 3)])
def test_a_pod_that_owns_its_claim(world, cascade, code):
    claim, _ = given.bound(world)
    given.node(world)
    claim["metadata"]["ownerReferences"] = objects.owned_by(given.pod(world))

    ask(world, f"delete pod app -n shop --cascade={cascade}", code)


def test_a_dependent_that_leads_to_no_data_can_hang(world):
    oven(world, "bakery", ownerReferences=objects.owned_by(given.bound(world, policy="Delete")[1]))

    assert ask(world, "delete pvc data -n shop", 4)["hangs"] == {"big": "controller-gone"}


def test_the_way_does_not_wait_for_what_retain_spares(world):
    oven(world, "bakery", ownerReferences=objects.owned_by(given.bound(world, policy="Delete")[1]))

    commands = ask(world, "delete pvc data -n shop", 4)["commands"]

    assert [each.split()[1] for each in commands] == ["patch", "delete"]


def test_a_pod_hangs_on_a_dead_node_unless_that_goes_too(world):
    given.node(world, ready="Unknown")
    given.pod(world)

    assert ask(world, "delete ns shop", 3)["hangs"] == {"app": "node-down"}
    ask(world, "delete ns/shop node/n1", 0)


@pytest.mark.parametrize("unread", ["persistentvolumes", "configmaps", "pods", "clusterroles"])
def test_what_matters_and_is_unread_is_never_fine(world, unread):
    given.bound(world)
    given.node(world)
    given.pod(world)
    world.forbid(unread)

    assert any(unread in each for each in ask(world, "delete ns shop", 5)["unread"])


@pytest.mark.parametrize("what", ["cm settings", "pod ovens-operator-1-a"])
def test_a_harmless_deletion_needs_no_right_to_look_for_controllers(world, what):
    operator(world)
    world.add(objects.manifest("ConfigMap", "settings", "shop"))
    for plural in ("persistentvolumes", "clusterroles", "validatingwebhookconfigurations"):
        world.forbid(plural)

    ask(world, f"delete {what} -n shop", 0)


def test_selectors_and_manifests_take_objects_that_are_not_stuck(world):
    held = given.held(world, deleting=False, labels={"app": "a"})
    world.add(objects.manifest("ConfigMap", "other", "shop", labels={"app": "b"}))
    file = world.home / "app.json"
    file.write_text(json.dumps(held) + "\n---\n" + json.dumps(objects.held("missing", "shop")))

    ask(world, "delete cm -l app=b -n shop", 0)
    for what in ("cm -l app=a -A", "cm --all -n shop", f"-f {file}"):
        assert list(ask(world, f"delete {what}", 3)["hangs"]) == ["settings"]


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("what-if", 2, "delete, uninstall, drain"),
        ("what-if ns shop", 2, "delete, uninstall, drain"),
        ("what-if delete ns", 2, "needs a name"),
        ("what-if delete ns nope", 1, "namespace/nope not found"),
        ("what-if delete helm app", 2, "what-if uninstall"),
        ("what-if uninstall --all", 2, "only the names"),
        ("what-if uninstall nope", 1, "helm/nope in namespace default not found"),
        ("what-if drain nope", 1, "node/nope not found"),
        ("what-if delete ns x --cascade=no", 2, "background"),
        ("What-If DELETE ns nope --ignore-not-found", 0, "Nothing"),
    ],
)
def test_bad_questions(world, line, code, said):
    assert said in world.command(line, code).output


def test_every_format_gives_the_same_answer(world):
    given.bound(world, policy="Delete")
    given.held(world, "a`b<img>", deleting=False)

    screen = world.command("what-if delete ns shop", 4, columns=60).stdout
    markdown = world.command("what-if delete ns shop -o markdown", 4).stdout

    assert screen.startswith("Deleting namespace/shop will destroy")
    assert screen.index("1Gi") < screen.index("WILL HANG") < screen.index("A way that works")
    assert "- `persistentvolume/disk` (`1Gi`)" in markdown
    assert "`` configmap/a`b<img> in shop ``" in markdown
    # A person who pastes it is shown the plan, and asked.
    assert "--yes" not in screen + markdown


def test_the_work_grows_no_faster_than_the_namespace(world):
    """Counted in calls, which load does not change."""
    operator(world)

    def calls(namespace, size):
        for number in range(size):
            world.add(objects.held(f"held{number}", namespace))
            world.add(objects.pod(f"pod{number}", namespace, "n1"))
            oven(world, namespace, f"oven{number}")
        with cProfile.Profile() as profile:
            world.command(f"what-if delete ns {namespace}", 3)
        return pstats.Stats(profile).total_calls

    calls("warm", 1)
    assert 10 * calls("small", 30) > calls("large", 300)


@pytest.mark.parametrize(("types", "code"), [("all", 0), ("all,deploy,pvc", 4)])
def test_a_category_stands_for_its_kinds(world, types, code):
    given.bound(world, policy="Delete")
    running.deployment(world)

    answer = ask(world, f"delete {types} --all -n shop", code)

    assert {"Deployment", "ReplicaSet"} <= {each["kind"] for each in answer["rest"]}


def test_a_way_past_an_unread_volume_starts_with_an_administrator(world):
    given.bound(world, policy="Delete")
    given.held(world, deleting=False)
    world.forbid("persistentvolumes")

    answer = ask(world, "delete ns shop", 3)

    assert "administrator" in answer["way"][0]["text"]
    assert "their data is destroyed: persistentvolume/" in answer["notes"][0]


@pytest.mark.parametrize("cascade", ["background", "orphan"])
def test_the_way_does_not_wait_for_a_claim_before_it_deletes_its_pod(world, cascade):
    given.bound(world, policy="Delete")
    running.node(world)
    running.pod(world, None, "app", ready=True, claim="data", terminationGracePeriodSeconds=7200)

    answer = ask(world, f"delete persistentvolumeclaim/data pod/app -n shop --cascade={cascade}", 4)

    assert not answer["hangs"]
    assert "persistentvolumeclaim/data pod/app -n shop" in answer["commands"][-1]
    assert "pod/app may take up to 2h to stop" in answer["notes"]
