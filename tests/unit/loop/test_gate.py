"""`wait` ends early only for what cannot clear by itself."""

import json

import pytest

from support import custom, objects
from support import memory_containers as given
from support import memory_workloads as running
from support.memory import ago
from support.stuck import helm, workloads

WEB = "wait deploy/web -n shop"
MISSING_TAG = {"reason": "ErrImagePull", "message": "manifest unknown"}
RATE_LIMIT = {"reason": "ErrImagePull", "message": "429 Too Many Requests"}
NO_SECRET = {"reason": "CreateContainerConfigError", "message": 'secret "login" not found'}
CREATING = {"reason": "ContainerCreating"}


class App:
    """A Deployment with one new pod, whose kubelet a test plays."""

    def __init__(self, world, name="web", waiting=CREATING, **spec):
        self.world = world
        self.top, self.replica_set = running.deployment(world, name, **spec)
        self.pod = running.pod(world, self.replica_set, f"{name}-1-a", waiting="any", age=0)
        self.container = self.pod["status"]["containerStatuses"][0]
        self.container["state"] = {"waiting": waiting}
        running.node(world)

    def crash(self, restarts):
        end = {"exitCode": 3, "startedAt": ago(1), "finishedAt": ago(0)}
        self.container.update(
            state={"waiting": {"reason": "CrashLoopBackOff"}},
            lastState={"terminated": end},
            restartCount=restarts,
        )
        return self

    def get_ready(self):
        self.pod["status"] = {
            "phase": "Running",
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        for each in (self.top, self.replica_set):
            each["status"].update(readyReplicas=1, replicas=1, updatedReplicas=1)
            each["metadata"]["resourceVersion"] = "2"


def took(world, line, code):
    start = world.clock.elapsed
    result = world.command(line, code)
    assert {method for method, _ in world.requests} == {"GET"}
    return world.clock.elapsed - start, result


def test_ready_target_takes_no_time(world):
    App(world).get_ready()

    assert took(world, WEB, 0)[0] < 1


def test_permanent_pull_error_ends_it_early_with_the_cause(world):
    App(world, waiting=MISSING_TAG)

    seconds, result = took(world, f"{WEB} -o json", 3)

    assert seconds < 30
    assert "no such name or tag" in result.json["results"][0]["answer"]


@pytest.mark.parametrize("waiting", [RATE_LIMIT, NO_SECRET, CREATING])
def test_cause_that_often_clears_is_given_its_time(world, waiting):
    world.clock.after(150, App(world, waiting=waiting).get_ready)

    seconds, result = took(world, WEB, 0)

    assert 150 < seconds < 160
    assert result.stderr.splitlines()[-1] == "deployment/web: ready"
    assert len(result.stderr.splitlines()) <= 3


@pytest.mark.parametrize(
    ("flags", "limit"), [("", 180), ("--older-than 20s", 20), ("--timeout 40s", 40)]
)
def test_it_ends_with_the_cause_when_nothing_moves(world, flags, limit):
    App(world, waiting=NO_SECRET)

    seconds, result = took(world, f"{WEB} {flags}", 3)

    assert limit <= seconds < limit + 10
    assert "Cause: pod/web-1-a: secret/login does not exist" in result.stderr


def test_going_round_in_circles_is_no_progress(world):
    app = App(world, waiting=RATE_LIMIT)
    for turn in range(1, 40):
        waiting = NO_SECRET if turn % 2 else RATE_LIMIT
        world.clock.after(20 * turn, lambda it=waiting: app.container["state"].update(waiting=it))

    assert took(world, WEB, 3)[0] < 240


@pytest.mark.parametrize(("restarts", "code"), [(2, 0), (3, 3)])
def test_crash_loop_is_final_at_three_restarts(world, restarts, code):
    world.clock.after(60, App(world).crash(restarts).get_ready)

    took(world, WEB, code)


@pytest.mark.parametrize("recovers", [True, False])
def test_application_may_crash_until_its_database_is_up(world, recovers):
    web, database = App(world).crash(3), App(world, "db")
    world.clock.after(50, database.get_ready)
    world.clock.after(120, web.get_ready if recovers else lambda: web.crash(4))

    seconds, _ = took(world, "wait deploy web db -n shop", 0 if recovers else 3)

    assert 120 < seconds < 150


def test_container_that_runs_again_may_have_recovered(world):
    app = App(world).crash(4)
    app.container["state"] = {"running": {"startedAt": ago(0)}}
    world.clock.after(25, app.get_ready)

    took(world, WEB, 0)


def test_broken_pod_that_the_rollout_replaces_is_no_reason_to_fail(world):
    app = App(world, status={"replicas": 2})
    old = running.workload(world, "ReplicaSet", "web-0", owner=app.top)
    broken = running.pod(world, old, "web-0-a", waiting="InvalidImageName")
    world.clock.after(50, app.get_ready)
    world.clock.after(50, lambda: world.remove(broken))

    took(world, WEB, 0)


def test_broken_pod_that_nothing_replaces_ends_it_early(world):
    target = workloads.outdated_pod(world)
    pod = next(each for each in world.objects.values() if each["metadata"]["name"] == "db-2")
    crash = {"state": given.waits("CrashLoopBackOff"), "lastState": given.ended(3)}
    pod["status"]["containerStatuses"][0].update(crash, restartCount=4)

    for line in (target, "sts db -n shop"):
        assert took(world, f"wait {line}", 3)[0] < 30


def test_paused_rollout_ends_it_whatever_its_pods_do(world):
    App(world, status={"replicas": 2}, paused=True)

    assert took(world, WEB, 3)[0] < 30


def test_pod_that_is_ready_for_a_moment_does_not_pass(world):
    app = App(world)
    app.get_ready()
    app.top["metadata"]["managedFields"] = [{"manager": "kube", "time": ago(0)}]
    world.clock.after(3, lambda: App(world, waiting=MISSING_TAG))

    took(world, WEB, 3)


def test_job_must_complete(world):
    job = world.add(objects.job("migrate", "shop"), active=1, ready=1)
    done = [{"type": "Complete", "status": "True"}]
    world.clock.after(1200, lambda: job["status"].update(conditions=done))

    assert 600 <= took(world, "wait job migrate -n shop", 3)[0] < 620
    took(world, "wait job migrate -n shop --timeout 1h", 0)


@pytest.mark.parametrize(
    ("labels", "limit"), [({}, 180), ({"kueue.x-k8s.io/queue-name": "batch"}, 600)]
)
def test_suspended_job_may_be_resumed(world, labels, limit):
    job = world.add(objects.job("train", "shop", labels=labels))
    job["spec"]["suspend"] = True

    seconds, result = took(world, "wait job train -n shop", 3)

    assert limit <= seconds < limit + 20
    assert ("kubectl patch" in result.stderr) == (not labels)
    done = [{"type": "Complete", "status": "True"}]
    world.clock.after(100, lambda: job.update(status={"conditions": done}))
    took(world, "wait job train -n shop", 0)


def test_fifty_deployments_cost_under_two_requests_a_second(world):
    for number in range(50):
        world.clock.after(number + 1, App(world, f"web{number}").get_ready)

    seconds, _ = took(world, f"wait deploy {' '.join(f'web{n}' for n in range(50))} -n shop", 0)

    assert len(world.requests) / seconds < 2


def test_what_does_not_exist_is_an_error_also_in_a_manifest(world, tmp_path):
    App(world)
    for manifest in (
        objects.workload("Deployment", "other", "shop"),
        objects.manifest("Oven", "big", "shop", apiVersion="example.com/v1"),
    ):
        (tmp_path / "app.json").write_text(json.dumps(manifest))
        assert "not found" in world.command(f"wait -f {tmp_path}", 1).stderr

    assert took(world, "wait deploy web other -n shop", 1)[0] < 1
    world.command("wait helm app -n shop", 1)


def test_object_that_is_being_deleted_never_becomes_ready(world):
    world.add(objects.held("settings", "shop"), deleting=True)

    assert took(world, "wait cm settings -n shop", 3)[0] < 30


class TestSelection:
    def test_it_takes_all_that_match_and_no_other(self, world):
        web, api, _ = App(world), App(world, "api"), App(world, "other", waiting=MISSING_TAG)
        for app in (web, api):
            app.top["metadata"]["labels"] = {"part-of": "shop"}
        web.get_ready()
        world.clock.after(40, api.get_ready)

        seconds, result = took(world, "wait deploy,sts -l part-of=shop -n shop -o json", 0)

        assert 40 < seconds < 50 and len(result.json["results"]) == 2
        assert "no such name or tag" in world.command("wait deploy --all -n shop", 3).stderr
        world.command("wait deploy -A", 3)

    def test_no_match_is_an_error(self, world):
        App(world).get_ready()

        assert "nothing matches" in world.command("wait deploy -l app=typo -n shop", 1).stderr

    def test_pod_may_be_replaced(self, world):
        app = App(world)
        world.clock.after(20, lambda: running.pod(world, app.replica_set, "web-1-b", ready=True))
        world.clock.after(30, lambda: world.remove(app.pod))

        assert took(world, "wait pod --all -n shop", 0)[0] > 30

    def test_workload_that_goes_is_not_ready(self, world):
        App(world, "api").get_ready()
        app = App(world)
        world.clock.after(20, lambda: world.remove(app.top))

        world.command("wait deploy --all -n shop", 1)

    def test_status_of_any_kind_counts(self, world):
        oven = objects.manifest("Oven", "big", "shop", apiVersion="example.com/v1")
        world.add(oven, conditions=[{"type": "Ready", "status": "False", "message": "no gas"}])

        assert "no gas" in world.command("wait oven --all -n shop", 3).stderr

    def test_releases(self, world):
        helm._record(world, "deployed", helm._owned(App(world, waiting=MISSING_TAG).top))

        assert "no such name or tag" in world.command("wait helm --all -n shop", 3).stderr


class TestAnyKind:
    LINE = "wait oven big -n shop"

    @pytest.fixture
    def oven(self, world):
        oven = objects.manifest("Oven", "big", "shop", apiVersion="example.com/v1", status={})
        oven["metadata"]["creationTimestamp"] = ago(0)
        world.with_status.add(world.ref(oven).kind)
        return world.add(oven)

    def test_empty_status_is_given_its_time(self, world, oven):
        ready = {"conditions": [{"type": "Ready", "status": "True"}]}
        world.clock.after(20, lambda: oven.update(status=ready))

        assert took(world, self.LINE, 0)[0] > 20

    def test_status_that_we_cannot_read(self, world, oven):
        oven["status"] = {"degrees": 180}

        assert 30 <= took(world, self.LINE, 5)[0] < 60

    @pytest.mark.parametrize(
        ("kind", "waits"), [("Workflow", True), ("BakeJob", True), ("Oven", False)]
    )
    def test_work_that_runs_must_complete(self, world, kind, waits):
        made = objects.manifest(kind, "big", "shop", apiVersion="example.com/v1")
        made = world.add(made, phase="Running")
        world.clock.after(100, lambda: made["status"].update(phase="Succeeded"))

        world.command(f"why {kind} big -n shop", 0)
        assert (took(world, f"wait {kind} big -n shop", 0)[0] >= 100) is waits

    def test_paused_before_it_was_ready(self, world, oven):
        oven["spec"] = {"paused": True}

        assert "paused" in world.command(self.LINE, 3).stderr

    def test_its_own_words_are_the_cause(self, world, oven):
        oven["status"] = {"conditions": [{"type": "Ready", "status": "False", "message": "no gas"}]}

        assert "no gas" in world.command(self.LINE, 3).stderr


def test_costly_walk_does_not_delay_good_news(world):
    for number in range(60):
        custom.add(world, f"Kind{number}", "one", custom.READY)
    oven = custom.add(world, "Oven", "big", custom.unready("heating"))
    world.clock.after(5, lambda: oven.update(status=custom.READY))

    assert took(world, "wait oven/big -n shop", 0)[0] < 12


class TestRelease:
    LINE = "wait helm app -n shop"

    def test_it_is_ready_once_helm_and_its_objects_are(self, world):
        app = App(world)
        record = helm._record(world, "pending-install", helm._owned(app.top))
        record["metadata"]["creationTimestamp"] = ago(0)
        world.clock.after(20, app.get_ready)
        world.clock.after(40, lambda: helm._record(world, "deployed", app.top))

        assert 40 < took(world, self.LINE, 0)[0] < 50

    @pytest.mark.parametrize("status", ["pending-upgrade", "deployed", "failed"])
    def test_bad_image(self, world, status):
        helm._record(world, status, helm._owned(App(world, waiting=MISSING_TAG).top))

        seconds, result = took(world, f"{self.LINE} -o json", 3)

        assert seconds < 30
        assert "no such name or tag" in result.json["results"][0]["answer"]

    @pytest.mark.parametrize(("old", "new"), [("deployed", "failed"), ("superseded", "deployed")])
    def test_way_back_is_printed(self, world, old, new):
        web = helm._owned(App(world, waiting=MISSING_TAG).top)
        helm._record(world, old, web)
        helm._record(world, new, web, revision=2)

        assert "helm rollback app 1 -n shop" in world.command(self.LINE, 3).stdout

    @pytest.mark.parametrize("state", [helm.failed, helm.pending_upgrade, helm.uninstalling])
    def test_release_that_no_helm_will_finish(self, world, state):
        state(world)

        assert took(world, self.LINE, 3)[0] < 30

    def test_load_balancer_that_never_comes_excuses_no_crash_loop(self, world):
        spec = {"type": "LoadBalancer"}
        balancer = world.add(objects.manifest("Service", "web", "shop", spec=spec))
        app = App(world).crash(3)
        helm._record(world, "deployed", helm._owned(app.top), helm._owned(balancer))
        world.clock.after(80, lambda: app.crash(4))

        assert took(world, self.LINE, 3)[0] < 100

    def test_unread_object_is_not_ready(self, world):
        helm.deployed(world)
        world.forbid("configmaps")

        world.command(self.LINE, 5)
