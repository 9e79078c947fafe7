"""Exit 0 for a cordoned node means that its drain ends."""

import pytest

from support import memory_workloads as given
from support import objects
from support.memory import ago, steps
from support.stuck import drains


def evictions(world):
    return [url for _, url in world.requests if "/eviction" in url]


def the_pod(world, name="web-1-a"):
    return world.get(objects.manifest("Pod", name, "shop"))


def test_refused_eviction_is_quoted_and_asked_once_and_never_by_scan(world):
    drains.eviction_refused(world)

    world.command("scan", 0)
    assert not evictions(world)

    world.command("why node n1", 3).mentions("its operator will move it")
    assert len(evictions(world)) == 1


@pytest.mark.parametrize(
    ("code", "said"), [(500, "etcd is away"), (400, 'webhook "x" does not support dry run')]
)
def test_dry_run_without_an_answer_proves_nothing(world, code, said):
    drains.only_cordoned(world)
    world.refuse("POST", "pods", code, said)

    world.command("why node n1", 5).mentions(said)


def test_without_the_right_to_evict_only_a_webhook_leaves_a_doubt(world):
    drains.only_cordoned(world)
    world.forbid("pods", "POST")
    world.command("why node n1", 0)

    world.add(objects.webhooks("guard", "shop", "pods/eviction", ["CREATE"]))
    world.command("why node n1", 5)


def test_finished_pod_that_a_finalizer_holds_is_freed(world):
    drains.only_cordoned(world)
    pod = the_pod(world)
    pod["metadata"].update(deletionTimestamp=ago(600), finalizers=[objects.finalizer("gone")])
    pod["status"]["phase"] = "Succeeded"

    world.command("why node n1", 3).mentions("pod/web-1-a", objects.finalizer("gone"))
    world.command("node n1 --yes --force", 0)
    assert the_pod(world) is None


@pytest.mark.parametrize(("grace", "code"), [(300, 0), (86400, 5)])
def test_pod_that_may_take_a_day_to_stop_is_a_doubt(world, grace, code):
    drains.only_cordoned(world)
    the_pod(world)["spec"]["terminationGracePeriodSeconds"] = grace

    world.command("why node n1", code)


def test_long_grace_period_hides_no_budget_from_scan(world):
    drains.hook_in_a_long_grace_period(world)
    drains.budget_allows_nothing(world)

    world.command("scan", 3).mentions("poddisruptionbudget/web")


def test_bare_pod_is_named_and_kept_while_the_rest_is_fixed(world):
    drains.bare_pod_and_scratch_data(world)
    world.clock.after(5, lambda: world.remove(the_pod(world)))

    world.command("node n1 --yes --allow in-use", 3).mentions("emptyDir spool", "--force")

    assert [each.name for each in world.writes] == ["web-1-a"]


def test_sibling_is_deleted_once_and_the_good_pod_never(world):
    drains.budget_spent_by_a_sibling(world)

    def replace():
        old = world.remove(the_pod(world, "web-1-b"))
        fresh = {"name": "web-1-c", "uid": "new", "creationTimestamp": ago(0)}
        metadata = {key: value for key, value in old["metadata"].items() if "deletion" not in key}
        world.add({**old, "metadata": {**metadata, **fresh}})

    world.clock.after(5, replace)

    world.command("node n1 --yes --allow in-use", 3)

    assert [(each.method, each.name) for each in world.writes] == [("DELETE", "web-1-b")]


@pytest.mark.parametrize("why_not", ["startup probe", "crashed", "dead node", "no room"])
def test_sibling_is_kept_where_a_deletion_is_early_or_useless(world, why_not):
    drains.budget_spent_by_a_sibling(world)
    sibling = the_pod(world, "web-1-b")
    if why_not == "startup probe":
        sibling["spec"]["containers"][0]["startupProbe"] = {"failureThreshold": 720}
    if why_not == "crashed":
        ended = {"terminated": {"exitCode": 1}}
        sibling["status"]["containerStatuses"] = [{"name": "app", "lastState": ended}]
    if why_not == "dead node":
        given.node(world, "n2", "Unknown")
    if why_not == "no room":
        given.budget(world, expected=2, desired=2)

    assert steps(world.plan(objects.manifest("Node", "n1"))) == []


def test_dead_node_frees_all_its_pods_for_its_name_typed_once(world):
    drains.dead_node_with_pods(world)
    given.pod(world, None, "not-yet", ready=True)
    world.command("pod db-0 db-1 -n shop", 4, answers=["db-0 db-1"]).mentions("type n1:")

    world.command("node n1", 0, answers=["n1"]).mentions("still unreachable")

    assert sorted(each.name for each in world.writes) == ["db-0", "db-1"]


class TestExtraReplica:
    @pytest.fixture
    def deployment(self, world):
        drains.lone_replica(world)
        return world.get(objects.manifest("Deployment", "web", "shop"))

    @pytest.fixture
    def second(self, world, deployment):
        """It is Ready from the moment of the scale-up."""
        given.node(world, "n2")
        status = {"name": "app", "restartCount": 0}

        def start(_):
            owner = world.get(objects.manifest("ReplicaSet", "web-1", "shop"))
            pod = given.pod(world, owner, "web-1-b", ready=True, age=0, node="n2")
            pod["status"]["containerStatuses"] = [status]
            given.budget(world, healthy=2, expected=2)

        world.on("PATCH", "deployments", start, times=1)
        return status

    @pytest.mark.parametrize(("min_ready", "crash_after"), [(0, 15), (120, 100)])
    def test_first_pod_stays_if_the_second_crashes(
        self, world, deployment, second, min_ready, crash_after
    ):
        deployment["spec"]["minReadySeconds"] = min_ready
        world.clock.after(crash_after, lambda: second.update(restartCount=1))

        world.command("node n1 --yes --allow in-use", 3).mentions("has crashed")

        assert "eviction" not in [each.subresource for each in world.writes]
        assert deployment["spec"]["replicas"] == 1
        assert "pod-deletion-cost" in str(the_pod(world, "web-1-b")["metadata"])

    @pytest.mark.parametrize("min_ready", [0, 400])
    def test_first_pod_goes_once_the_second_is_available(
        self, world, deployment, second, min_ready
    ):
        deployment["spec"]["minReadySeconds"] = min_ready
        world.on(
            "POST", "pods", lambda _: world.clock.after(1, lambda: world.remove(the_pod(world)))
        )

        world.command("node n1 --yes --allow in-use --timeout 10m", 0)

        assert [each.method for each in world.writes] == ["PATCH", "POST", "PATCH"]

    @pytest.mark.parametrize("surge", [0, "0%"])
    def test_none_is_added_without_surge(self, world, deployment, surge):
        deployment["spec"]["strategy"] = {"rollingUpdate": {"maxSurge": surge}}

        world.command("node n1 --yes --allow in-use", 3).mentions("maxSurge")
        assert not world.writes

    def test_first_revert_ends_the_run(self, world, deployment):
        deployment["metadata"]["annotations"] = {"argocd.argoproj.io/tracking-id": "shop"}
        world.clock.after(2, lambda: deployment["spec"].update(replicas=1))

        world.command("node n1 --yes --allow in-use", 3).mentions("Argo CD")

        assert len(world.writes) == 2
        assert (deployment["spec"]["replicas"], deployment["metadata"]["labels"]) == (1, {})
