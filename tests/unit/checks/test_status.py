"""Objects of any kind: what their status says, and the walk to the cause."""

import pytest

from support import custom, installs, objects
from support import memory_states as given
from support import memory_workloads as running
from support.custom import READY, add, unready
from support.memory import ago, causes
from support.stuck import kinds


def chain(plan):
    return [(each.ref.name, each.cause.slug) for each in plan.chain]


def oven(world, said="not yet", **spec):
    return add(world, "Oven", "big", unready(said), **spec)


@pytest.mark.parametrize(
    ("state", "words"),
    [
        (kinds.reason_three_owners_down, ["challenge.bakery.io/www-1-1-1", "404"]),
        (kinds.waits_for_a_suspended_one, ["infra", "spec.suspend"]),
        (kinds.missing_secret_of_its_store, ["secret/token", "a guess"]),
        (kinds.controller_crashes, ["oven-controller", "CrashLoopBackOff"]),
        (kinds.controller_gone, ["no sign of its controller"]),
        (kinds.sync_waits_for_a_hook_that_needs_the_rest, ["serviceaccount/robot"]),
        (kinds.load_balancer_whose_port_is_taken, ["front-door", "80/TCP"]),
        (kinds.claim_that_cannot_grow, ["16Ti"]),
        (kinds.operator_withholds_a_change, ["2Gi, not 512Mi"]),
    ],
)
def test_deepest_cause_is_the_answer_and_nothing_is_written(world, state, words):
    target = state(world)

    answer = world.command(f"why {target}", 3, columns=300).stdout.splitlines()[0]
    world.command(f"{target} --yes --force", 3)

    assert all(word in answer for word in words), answer
    assert not world.writes


@pytest.mark.parametrize(
    ("status", "spec", "code", "words"),
    [
        (READY, {}, 0, "it is ready"),
        (unready("cold"), {}, 3, "cold"),
        (unready("cold"), {"suspend": True}, 0, "it is paused"),
        ({"celsius": 180}, {}, 5, "cannot tell"),
        ({**READY, "error": "cold"}, {}, 5, "but also: status.error"),
    ],
)
def test_exit_code_follows_the_status(world, status, spec, code, words):
    add(world, "Oven", "big", status, **spec)

    result = world.command("why oven big -n shop", code)

    assert words in result.stdout + result.stderr


def test_kind_without_a_status_is_fine_and_needs_no_other_right(world):
    world.with_status.remove(world.ref(add(world, "Recipe", "rye", None)).kind)
    world.forbid("events")

    assert "no status" in world.command("why recipe rye -n shop", 0).stdout


@pytest.mark.parametrize(("ready", "code"), [(1, 5), (0, 3)])
def test_empty_status_is_judged_by_its_controller(world, ready, code):
    add(world, "Oven", "big", None)
    installs.install(world, "worker", installs.writing("*", group=custom.GROUP), ready=ready)

    result = world.command("why oven big -n shop", code)

    assert ("--replicas=1" in result.stdout) == (code == 3)


def test_status_that_lags_while_its_controller_is_stopped_is_an_alarm(world):
    metadata = add(world, "Oven", "big", {**READY, "observedGeneration": 1})["metadata"]
    metadata["generation"], metadata["managedFields"][1]["time"] = 2, ago(60)
    world.command("why oven big -n shop", 5)

    installs.install(world, "worker", installs.writing("*", group=custom.GROUP), ready=0)
    world.command("why oven big -n shop", 3)


def test_controller_outside_the_cluster_shows_by_its_writes(world):
    writers = add(world, "Oven", "big", None)["metadata"]["managedFields"]
    writers.append({"manager": "kopf", "time": ago(60), "fieldsV1": {"f:metadata": {}}})

    world.command("why oven big -n shop", 5)


def test_controller_outside_the_cluster_shows_by_its_work_on_other_objects(world):
    add(world, "Oven", "big", None)["metadata"]["creationTimestamp"] = ago(600)
    status_writer = add(world, "Tray", "one", READY)["metadata"]["managedFields"][1]
    world.command("why oven big -n shop", 3)

    status_writer["time"] = ago(60)
    world.command("why oven big -n shop", 5)


def test_old_object_that_is_changing_now_is_young(world):
    oven(world)["metadata"]["managedFields"][1]["time"] = ago(5)

    assert "waiting" in world.command("why oven big -n shop", 3).stdout
    assert "too young" in world.command("scan --unwell", 0).stderr


def test_fix_below_an_unknown_kind_is_only_advised(world):
    held = given.held(world)
    oven(world, settingsRef={"kind": "ConfigMap", "name": "settings"})

    result = world.command("oven big -n shop --yes --force", 3)

    assert "kubectl unstick configmap/settings -n shop" in result.stdout
    assert world.get(held)
    assert not world.writes


def test_secret_that_may_be_its_output_is_not_blamed(world):
    assert causes(world.plan(oven(world, secretName="tls"))) == ["status-not-ready"]


def test_unwell_dependent_outranks_what_a_message_says_is_missing(world):
    top = oven(world, 'secret "tls" does not exist')
    assert chain(world.plan(top))[1:] == [("tls", "reference-missing")]

    add(world, "Tray", "one", unready("bent"), top)
    assert chain(world.plan(top))[1:] == [("one", "status-not-ready")]


def test_what_its_status_lists_is_not_blamed_for_being_missing(world):
    top = oven(world, "repository not accessible")
    top["status"]["resources"] = [{"kind": "Service", "name": "web"}]

    assert causes(world.plan(top)) == ["status-not-ready"]


@pytest.mark.parametrize(("said", "blamed"), [("waiting", ["two"]), ("error: no gas", [])])
def test_among_ready_siblings_the_silent_one_is_suspected(world, said, blamed):
    installs.install(world, "bakery-operator", installs.writing("*", group=custom.GROUP))
    top = oven(world, said)
    add(world, "Tray", "one", READY, top)
    add(world, "Tray", "two", None, top)

    below = world.plan(top).chain[1:]

    assert [each.ref.name for each in below] == blamed
    assert all("a guess" in each.detail for each in below)


@pytest.mark.parametrize(("ref", "is_guess"), [({"kind": "Tray"}, False), ({}, True)])
def test_answer_behind_a_guessed_link_says_so(world, ref, is_guess):
    oven(world, trayRef={"name": "one", **ref})
    tray = add(world, "Tray", "one", unready("waiting"))
    add(world, "Loaf", "rye", unready("error: burnt"), tray)

    cause = world.command("why oven big -n shop", 3).stderr.splitlines()[0]

    assert "burnt" in cause
    assert ("a guess" in cause) is is_guess


def test_walk_goes_through_an_object_that_says_nothing(world):
    running.node(world)
    middle = add(world, "Tray", "one", {"celsius": 9}, oven(world))
    pod = running.pod(world, None, waiting="CrashLoopBackOff")
    pod["metadata"]["ownerReferences"] = running.controlled_by(middle)

    assert "CrashLoopBackOff" in world.command("why oven big -n shop", 3).stdout


def test_job_that_has_run_again_is_history(world):
    top = oven(world)
    for name, age, end in (("bake-1", 3000, "Failed"), ("bake-2", 900, "Complete")):
        job = objects.job(name, "shop", ownerReferences=running.controlled_by(top))
        job["metadata"]["creationTimestamp"] = ago(age)
        world.add(job, conditions=[{"type": end, "status": "True"}])

    assert causes(world.plan(top)) == ["status-not-ready"]


def test_earlier_revision_is_history(world):
    top = oven(world)
    for number, said in enumerate(("failed: too hot", "waiting for gas"), 1):
        tray = add(world, "Tray", f"t{number}", unready(said), top)
        tray["metadata"]["annotations"] = {"bakery.io/oven-revision": str(number)}

    assert [name for name, _ in chain(world.plan(top))] == ["big", "t2"]
    top["status"] = tray["status"] = READY
    world.command("scan --unwell", 0)
    world.command("why tray t1 -n shop", 3)


def test_each_entry_of_a_scan_has_its_own_advice(world):
    top = oven(world)
    for name in ("left", "right"):
        add(world, "Tray", name, unready(f"the {name} one is bent"), top)

    assert world.command("scan --unwell", 3).stdout.count("describe tray.bakery.io/left") == 1


def test_fault_outranks_a_branch_that_only_waits(world):
    top = oven(world)
    add(world, "Rack", "idle", unready("waiting for the door"), top)
    add(world, "Door", "front", unready("failed to close"), top)
    add(world, "Tray", "old", READY, top, replicas=0)

    plan = world.plan(top)

    assert [name for name, _ in chain(plan)] == ["big", "front", "idle"]
    assert "idle" not in world.command("scan --unwell", 3).stdout


def test_next_attempt_is_not_hidden_by_the_one_that_failed(world):
    top = oven(world)
    for name, age, said in (("first", 900, "failed: too hot"), ("next", 600, "waiting for gas")):
        add(world, "Tray", name, unready(said), top)["metadata"]["creationTimestamp"] = ago(age)

    assert chain(world.plan(top))[1][0] == "next"


@pytest.mark.parametrize(
    ("said", "answer"),
    [('error: Secret "login" not found', "login"), ("error: no such size", "big")],
)
def test_what_its_settings_lack_is_the_cause_if_nothing_else_has_failed(world, said, answer):
    add(world, "GasSupply", "main", {"users": 1}, secretRef={"name": "login"})
    top = oven(world, said, supplyRef={"name": "main"})

    assert chain(world.plan(top))[-1][0] == answer
    assert "secret/login" in world.command("why oven big -n shop", 3).stdout


def test_what_it_failed_to_create_is_not_blamed_for_being_missing(world):
    top = oven(world, 'failed to create service "web": over the quota')

    assert causes(world.plan(top)) == ["status-not-ready"]


def test_name_in_passing_counts_only_if_it_exists(world):
    top = oven(world, "waiting for tray left-1 to cool", rack={"name": "tall"})
    add(world, "Rack", "other", READY)
    add(world, "Tray", "other", READY)
    assert causes(world.plan(top)) == ["status-not-ready"]

    add(world, "Rack", "tall", unready("bent"))
    assert chain(world.plan(top))[-1][0] == "tall"

    add(world, "Tray", "left-1", unready("hot"))
    assert chain(world.plan(top))[-1][0] == "left-1"


def test_link_back_to_an_owner_further_up_is_no_circle(world):
    top = oven(world)
    rack = add(world, "Rack", "tall", unready("waiting"), top)
    add(world, "Tray", "one", unready('no room in oven "big"'), rack)

    assert [name for name, _ in chain(world.plan(top))] == ["big", "tall", "one"]


def test_circle_is_named(world):
    first = add(world, "Layer", "a", unready("waiting"), dependsOn=[{"name": "b"}])
    add(world, "Layer", "b", unready("waiting"), dependsOn=[{"name": "a"}])

    assert chain(world.plan(first))[-1] == ("a", "reference-cycle")


def test_link_back_to_an_owner_is_no_circle(world):
    top = oven(world)
    add(world, "Tray", "one", unready('oven "big" is not ready'), top)

    assert [name for name, _ in chain(world.plan(top))] == ["big", "one"]


def test_walk_is_bounded_in_depth_and_in_requests(world):
    below = top = oven(world)
    for number in range(20):
        below = add(world, "Tray", f"t{number}", unready("waiting"), below)
    many = [{"kind": "ConfigMap", "name": f"c{number}"} for number in range(2000)]
    wide = add(world, "Rack", "wide", {**unready("waiting"), "resources": many})

    assert causes(world.plan(top))[-1] == "too-deep"
    world.requests.clear()
    assert "1800 more links" in str(world.plan(wide).findings[0].evidence)
    assert len(world.requests) < 300


def test_unread_link_is_said_and_not_taken_for_missing(world):
    oven(world, secretRef={"kind": "Secret", "name": "gas"})
    world.forbid("secrets")

    shown = world.command("why oven big -n shop", 3, columns=200).stdout

    assert "secret/gas, which we could not read" in shown
    assert "does not exist" not in shown


def test_kind_that_is_only_guessed_and_not_served_is_dropped(world):
    top = oven(world, 'flavour "rye" is unknown', bakerName="anna")

    assert causes(world.plan(top)) == ["status-not-ready"]


def test_autoscaler_without_metrics_does_not_blame_its_target(world):
    running.deployment(world)
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    scaler = objects.manifest(
        "HorizontalPodAutoscaler", "web", "shop", spec={"scaleTargetRef": target}
    )
    failure = {"type": "ScalingActive", "status": "False", "reason": "FailedGetResourceMetric"}

    assert causes(world.plan(world.add(scaler, conditions=[failure]))) == ["status-not-ready"]


def test_load_balancer_shows_its_event(world):
    service = objects.manifest("Service", "edge", "shop", spec={"type": "LoadBalancer"})
    world.add(objects.warning(world.add(service, loadBalancer={}), "Failed", "no subnet fits"))

    assert "no subnet fits" in world.command("why service edge -n shop", 3).stdout


def test_change_that_was_passed_down_is_not_called_withheld(world):
    target = kinds.operator_withholds_a_change(world)
    pod = world.get(objects.pod("db-0", "shop"))
    pod["spec"]["containers"][0]["resources"] = {"requests": {"memory": "0.5Gi"}}

    assert "passed that on" not in world.command(f"why {target}", 3).stdout


def test_withheld_change_is_told_from_the_owner_too(world):
    kinds.operator_withholds_a_change(world)
    pod = world.get(objects.pod("db-0", "shop"))
    pod["status"]["conditions"][0]["message"] = "2 Insufficient memory"

    shown = world.command("why ring ring -n shop", 3).stdout

    assert "2Gi, not 512Mi" in shown
    assert "edit ring" not in shown


def test_missing_class_explains_an_object_that_only_waits(world):
    world.add(objects.manifest("OvenClass", "gas", apiVersion=f"{custom.GROUP}/v1"))
    top = oven(world, "waiting for a controller", ovenClassName="wood")
    assert chain(world.plan(top))[-1] == ("wood", "reference-missing")

    top["status"] = {}
    installs.install(world, "worker", installs.writing("*", group=custom.GROUP))
    assert "ovenclass.bakery.io/wood" in world.command("why oven big -n shop", 5).stderr


def test_plain_word_in_a_message_is_a_name_if_the_spec_has_it(world):
    add(world, "GasSupply", "main", unready("failed: no pressure"))
    top = oven(world, "GasSupply main is unavailable", supply="main")

    assert chain(world.plan(top))[-1][0] == "main"


def test_pod_that_a_message_names_is_told_below_its_workload(world):
    top, db = oven(world, "pod db-0 is not ready"), running.workload(world, "StatefulSet", "db")
    db["metadata"]["ownerReferences"] = running.controlled_by(top)
    running.unschedulable(running.pod(world, db, "db-0"))

    assert causes(world.plan(top)) == ["status-not-ready", "not-ready", "unschedulable"]


@pytest.mark.parametrize(
    ("said", "answer"), [("failed: deadline exceeded", "web-1-a"), ("error: bad values", "big")]
)
def test_workload_with_its_label_explains_why_it_waits(world, said, answer):
    web, replica_set = running.deployment(world)
    web["metadata"]["labels"] = {f"{custom.GROUP}/name": "big"}
    running.unschedulable(running.pod(world, replica_set))

    assert chain(world.plan(oven(world, said)))[-1][0] == answer


def test_budget_is_followed_to_the_pods_that_it_selects(world):
    running.unschedulable(running.pod(world, None, labels={"app": "web"}))

    assert causes(world.plan(running.budget(world, healthy=0)))[-1] == "unschedulable"


def test_field_may_name_a_kind_of_the_same_project(world):
    add(world, "Tank", "main", unready("empty"), group=f"gas.{custom.GROUP}")

    assert chain(world.plan(oven(world, tank={"name": "main"})))[-1][0] == "main"


@pytest.mark.parametrize(
    ("status", "words"),
    [
        ({**READY, "burner": {"health": "HEALTH_ERR"}}, "HEALTH_ERR"),
        ({**unready(""), "model": {"lastFailureInfo": {"message": "no such rack"}}}, "such rack"),
    ],
)
def test_failure_further_down_in_the_status_is_the_answer(world, status, words):
    assert words in world.plan(add(world, "Oven", "big", status)).findings[0].detail


def test_queued_job_quotes_its_queue(world):
    job = objects.job("bake", "shop", labels={"kueue.x-k8s.io/queue-name": "night"})
    job["spec"]["suspend"] = True
    job = world.add(job)
    add(world, "Workload", "bake", unready("too little quota"), job, group="kueue.x-k8s.io")

    assert "too little quota" in world.plan(job).findings[0].detail
