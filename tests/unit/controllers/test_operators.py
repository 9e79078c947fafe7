"""Whose a finalizer is."""

import pytest

from kubectl_unstick.context import Mode
from kubectl_unstick.controllers import rights
from kubectl_unstick.model.config import Config, Rule
from support import installs, objects
from support.installs import EVERYTHING, FINALIZER, bind, held, install, lease, verdict, writing
from support.memory import ago, risks

OVENS = writing("ovens")
KOPF = "kopf.zalando.org/KopfFinalizerMarker"


class TestNaming:
    @pytest.mark.parametrize(
        ("manager", "container"),
        [
            ("kiln", {}),
            ("kiln-server", {}),
            ("Kiln/finalizers", {}),
            ("HeatKeeper", {"image": "registry.invalid/acme/heat-keeper@sha256:0"}),
            ("stoker", {"command": ["/usr/bin/stoker"]}),
        ],
    )
    def test_field_manager_matches_name_image_or_command(self, world, manager, container):
        install(world, "kiln", EVERYTHING, **container)
        install(world, "deployer", EVERYTHING, ready=3)

        assert verdict(world, held(world, manager=manager)) == ("running", "kiln")

    @pytest.mark.parametrize("finalizer", ["oven.finalizers", "cool", "heat.example.org/x", KOPF])
    def test_explicit_right_whatever_the_finalizer_looks_like(self, world, finalizer):
        install(world, "kiln-controller-manager", OVENS)

        assert verdict(world, held(world, finalizer)) == ("running", "kiln-controller-manager")

    def test_stopped_controller_beats_its_ready_sibling(self, world):
        install(world, "alert-controller", OVENS, role="shared")
        install(world, "oven-controller", OVENS, role="shared", ready=0)

        oven = held(world, manager="oven-controller")

        assert verdict(world, oven) == ("stopped", "oven-controller")

    def test_siblings_that_nothing_tells_apart(self, world):
        install(world, "left-controller", OVENS, role="shared")
        install(world, "right-controller", OVENS, role="shared", ready=0)
        oven = held(world)

        assert verdict(world, oven) == ("unknown", "left-controller", "right-controller")

        lease(world, "1a2b3c4d.bakery.io", "right-controller-5d4f-x2x4q_1", age=900)
        assert verdict(world, oven) == ("stopped", "right-controller")

    def test_sibling_for_other_kinds_does_not_rival_it(self, world):
        install(world, "topology-operator", writing("ovens", "ovens/status"))
        install(world, "bakery-operator", writing("trays"))
        lease(world, "bakery-leader-election", "bakery-operator-5d4f-x2x4q_1")

        assert verdict(world, held(world)) == ("running", "topology-operator")

    def test_webhook_does_not_rival_its_operator(self, world):
        install(world, "kiln-operator", OVENS, role="shared", ready=0)
        install(world, "kiln-webhook", OVENS, role="shared")

        assert verdict(world, held(world)) == ("stopped", "kiln-operator")

    def test_other_product_that_may_write_the_kind_is_not_named(self, world):
        install(world, "scale-operator", OVENS)

        assert verdict(world, held(world, manager="oven-controller"))[0] == "unknown"

    def test_what_the_operator_started_is_not_named(self, world):
        agent = install(world, "bakery-agent", OVENS)
        agent["metadata"]["ownerReferences"] = [{"apiVersion": f"{installs.GROUP}/v1"}]

        assert verdict(world, held(world, manager="bakery")) == ("unknown", "bakery-agent")

    def test_namesake_of_another_project_is_not_named(self, world):
        install(world, "kiln-operator", writing("kilns", group="pottery.org"))

        assert verdict(world, held(world, manager="kiln-operator")) == ("unknown", "kiln-operator")

    def test_add_on_is_told_from_the_controller_of_the_kind(self, world):
        install(world, "bakery-operator", OVENS)
        oven = held(world, "audit.ovens.bakery.io/sign")

        assert verdict(world, oven)[0] == "unknown"

    def test_tool_that_applied_the_manifest_is_no_controller(self, world):
        install(world, "kustomize-controller", EVERYTHING)

        notes = held(world, "example.com/x", "kustomize-controller", "ConfigMap")

        assert verdict(world, notes) == ("gone",)

    def test_framework_on_a_built_in_kind(self, world):
        secret = held(world, KOPF, "kopf", "Secret")
        install(world, "mirror", writing("secrets", group=""))
        assert verdict(world, secret) == ("unknown", "mirror")

        install(world, "copier", writing("secrets", group=""), command=["kopf", "run"])
        assert verdict(world, secret) == ("running", "copier")

    def test_evidence_comes_strongest_first(self, world):
        install(world, "bakery-kiln", OVENS)

        (finding,) = world.plan(held(world, manager="bakery-kiln")).findings

        manager, role, name = finding.evidence[:3]
        assert manager.startswith("field manager")
        assert role.startswith("clusterrolebinding/")
        assert "in common" in name


class TestGone:
    def test_not_while_an_unexplained_administrator_is_there(self, world):
        install(world, "platform", EVERYTHING)
        oven = held(world)

        assert verdict(world, oven) == ("unknown", "platform")
        assert risks(world.plan(oven)) == {"live-controller"}

    def test_administrator_that_serves_another_api(self, world):
        install(world, "archiver", EVERYTHING)
        world.add(objects.manifest("Backup", "b", "ops", apiVersion="archiver.io/v1"))

        assert verdict(world, held(world)) == ("gone",)

    def test_account_that_its_operator_left_behind(self, world):
        install(world, "platform", EVERYTHING)
        bind(world, "bakery", [OVENS], "bakery-operator")

        assert verdict(world, held(world)) == ("gone",)

    def test_bare_pod_is_a_workload(self, world):
        bind(world, "bakery", [OVENS], "bakery")
        pod = objects.pod("bakery", "ops")
        pod["spec"]["serviceAccountName"] = "bakery"
        world.add(pod, phase="Running")
        oven = held(world)
        assert verdict(world, oven) == ("running",)

        world.forbid("pods")
        assert verdict(world, oven) == ("unknown",)

    def test_right_that_comes_through_a_group(self, world):
        install(world, "platform")
        world.add(objects.manifest("ClusterRole", "all", rules=[EVERYTHING]))
        group = {"kind": "Group", "name": "system:serviceaccounts:ops"}
        role = {"kind": "ClusterRole", "name": "all"}
        world.add(objects.manifest("ClusterRoleBinding", "all", roleRef=role, subjects=[group]))

        assert verdict(world, held(world)) == ("unknown", "platform")

    def test_shared_word_without_a_right(self, world):
        install(world, "queue-bakery-operator")

        assert verdict(world, held(world)) == ("gone",)

    def test_database_that_outlived_its_operator(self, world):
        install(world, "bakery")

        assert verdict(world, held(world, manager="bakery-operator")) == ("gone",)

    def test_finalizer_that_a_person_put_on_a_config_map(self, world):
        install(world, "platform", EVERYTHING)
        install(world, "reloader", writing("configmaps", group=""))

        by_hand = held(world, "example.com/cleanup", "kubectl-patch", "ConfigMap")
        assert risks(world.plan(by_hand)) == set()

        by_a_program = held(world, "example.com/cleanup", "manager", "ConfigMap")
        assert verdict(world, by_a_program)[0] == "unknown"

    def test_right_that_is_only_handed_on(self, world):
        group = "kafka.strimzi.io"
        install(world, "strimzi-cluster-operator", writing("kafkas", group=group))
        topics = writing("kafkatopics", group=group)
        bind(world, "strimzi-entity-operator", [topics], "strimzi-cluster-operator")
        topic = held(world, "strimzi.io/topic-operator", "fabric8", f"KafkaTopic.{group}")
        assert verdict(world, topic) == ("gone",)

        red = install(world, "red-entity-operator", topics, home="red", within="red")
        assert verdict(world, topic) == ("unknown", "red-entity-operator")

        red["metadata"]["ownerReferences"] = [{"apiVersion": f"{group}/v1", "kind": "Kafka"}]
        assert verdict(world, topic) == ("gone",)

        install(world, "shop-entity-operator", topics, home="shop", within="shop")
        assert verdict(world, topic) == ("running", "shop-entity-operator")

    def test_operator_whose_binding_went_with_the_namespace(self, world):
        install(world, "kiln", OVENS, within="another-shop")

        assert verdict(world, held(world, manager="kiln")) == ("running", "kiln")


class TestSignsOfLife:
    @pytest.mark.parametrize(("age", "state"), [(5, "running"), (600, "gone")])
    def test_lease_of_a_providers_controller(self, world, age, state):
        lease(world, "ingress-gce-neg-lock", "master_1a2b", "kube-system", age)

        neg = held(world, "networking.gke.io/neg-finalizer", "glbc", "Neg.networking.gke.io")

        assert verdict(world, neg) == (state,)

    def test_lease_is_still_fresh_just_after_a_scale_down(self, world):
        install(world, "kiln", OVENS, ready=0)
        lease(world, "kiln-leader-election", "kiln-5d4f-x2x4q_1")

        assert verdict(world, held(world, manager="kiln")) == ("stopped", "kiln")

    @pytest.mark.parametrize(("finalizer", "state"), [(FINALIZER, "running"), ("x.org/y", "gone")])
    def test_event_counts_only_for_the_finalizer_of_its_source(self, world, finalizer, state):
        oven = held(world, finalizer, "kubectl")
        event = objects.warning(oven, "Hot", "still hot")
        world.add({**event, "lastTimestamp": ago(60), "reportingComponent": "oven-controller"})

        assert verdict(world, oven) == (state,)


class TestAnswerInTheSecondOfTheDeletion:
    @pytest.fixture
    def oven(self, world):
        oven = held(world, manager="oven-controller")
        oven["metadata"]["deletionTimestamp"] = ago(300)
        return oven

    def answer(self, oven, when=None):
        when = when or oven["metadata"]["deletionTimestamp"]
        entry = {"manager": "oven-controller", "subresource": "status", "time": when}
        oven["metadata"]["managedFields"].append(entry)

    def test_status_write_is_a_sign_of_life(self, world, oven):
        self.answer(oven)

        assert risks(world.plan(oven)) == {"live-controller"}

    def test_event_is_a_sign_of_life(self, world, oven):
        when = {"lastTimestamp": oven["metadata"]["deletionTimestamp"]}
        world.add({**objects.warning(oven, "Hot", "hot"), **when, "reportingComponent": "oven"})

        assert verdict(world, oven) == ("running",)

    def test_earlier_write_or_adding_the_finalizer_is_none(self, world, oven):
        oven["metadata"]["managedFields"][0]["time"] = oven["metadata"]["deletionTimestamp"]
        self.answer(oven, ago(302))

        assert verdict(world, oven) == ("gone",)

    @pytest.mark.parametrize(
        "leave",
        [
            lambda world: world.add(objects.namespace("shop"), deleting=True),
            lambda world: bind(world, "kiln", [OVENS], "kiln"),
            lambda world: lease(world, "leader.bakery.io", "kiln-5d4f-x2x4q_1", age=295),
        ],
        ids=["with its namespace", "its account is left", "its lease has run out"],
    )
    def test_writer_whose_workload_has_gone_since(self, world, oven, leave):
        self.answer(oven)
        leave(world)
        assert verdict(world, oven) == ("gone",)

        self.answer(oven, ago(200))
        assert verdict(world, oven) == ("running",)


def saying(message, kind="Deleting", status="False"):
    return {"status": {"conditions": [{"type": kind, "status": status, "message": message}]}}


@pytest.mark.parametrize(
    ("fields", "protected"),
    [
        ({"spec": {"deletionProtection": True}}, True),
        ({"spec": {"forProvider": {"deletion_protection_enabled": "true"}}}, True),
        ({"spec": {"terminationProtection": {"enabled": True}}}, True),
        ({"spec": {"lifecycle": [{"preventDestroy": True}]}}, True),
        (saying("deletion protection is on"), True),
        (saying("Cannot delete it, please disable deletion protection and try again"), True),
        (saying("it is protected from deletion"), True),
        (saying("", "DeletionProtected", "True"), True),
        ({"status": {"reason": "DeletionProtectionEnabled"}}, True),
        ({"spec": {"deletionProtection": False}}, False),
        ({"spec": {"description": "has deletion protection"}}, False),
        (saying("deletion protection is off"), False),
        (saying("deletion protection has been disabled"), False),
        (saying("it is not protected from deletion"), False),
        (saying("", "DeletionProtected", "False"), False),
    ],
)
def test_object_that_says_it_is_protected_needs_live_controller(world, fields, protected):
    plan = world.plan(held(world, **fields))

    assert risks(plan) == ({"live-controller"} if protected else set())


def test_scan_sees_protection_in_a_spec(world):
    oven = held(world, spec={"deletionProtection": True})
    oven["metadata"]["managedFields"][0]["fieldsV1"]["f:spec"] = {"f:deletionProtection": {}}

    (finding,) = world.plan(oven, mode=Mode.READ).findings

    assert "spec.deletionProtection: true" in finding.evidence


class TestTeamRules:
    def ruled(self, world, obj, controller):
        return verdict(world, obj, config=Config("f", (Rule("bakery.io/*", controller),)))

    def test_rule_outranks_everything(self, world):
        install(world, "kiln", OVENS)
        install(world, "night-shift", ready=0)

        oven = held(world, manager="kiln")

        assert self.ruled(world, oven, "ops/night-shift") == ("stopped", "night-shift")

    def test_external_controller_is_never_gone(self, world):
        assert self.ruled(world, held(world), "external") == ("unknown",)

    def test_rule_for_a_missing_workload_takes_no_risk_away(self, world):
        install(world, "platform", EVERYTHING)

        assert self.ruled(world, held(world), "ops/missing") == ("unknown", "platform")


def test_bindings_are_weighed_once_however_many_finalizers(world, monkeypatch):
    for number in range(30):
        bind(world, f"role-{number}", [writing("*", group="acme.io")], f"a{number}", within="shop")
    weighed, reach = [], rights.reach
    monkeypatch.setattr(rights, "reach", lambda *both: weighed.append(both) or reach(*both))
    finalizers = [f"op{number}.example.org/x" for number in range(20)]

    plan = world.plan(installs.held(world, kind="ConfigMap", finalizers=finalizers))

    assert (len(plan.findings), len(weighed)) == (20, 30)
