"""The answer is the deepest cause of any plan, whatever check made it."""

from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.kinds import DEPLOYMENT, POD, RELEASE
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.report import answer
from support.memory_containers import runs
from support.stuck import drains, workloads


def finding(kind, cause, state, *children, held_by=""):
    ref, advice = Ref(kind, "shop", "web"), [f"mend the {kind.name}"]
    return Finding(ref, cause, state, held_by, cause.slug, advice=advice, children=children)


def lines(pod, nested=True):
    web = finding(DEPLOYMENT, Cause.NOT_READY, State.WAITING, pod)
    lock = finding(RELEASE, Cause.HELM_PENDING, State.WAITING, *[web] * nested)
    return answer.with_fix([Plan(lock.ref, [lock] if nested else [web, lock])])


def test_ailment_comes_before_the_lock_that_it_causes():
    crash = finding(POD, Cause.CONTAINER_FAILING, State.WAITING)

    assert lines(crash) == ["Cause: pod/web: container-failing", "What to do: mend the Pod"]
    assert lines(crash, nested=False)[0] == "Cause: pod/web: container-failing (1 more cause below)"


def test_pod_that_only_starts_is_the_answer_only_if_it_says_what_it_waits_for():
    assert "helm-pending" in lines(finding(POD, Cause.STARTING, State.WAITING))[0]
    assert "pod/web" in lines(finding(POD, Cause.STARTING, State.WAITING, held_by="a probe"))[0]


def test_fix_under_another_command_is_not_called_no_safe_fix(world):
    target = workloads.outdated_pod(world)

    for line in (f"why {target}", f"{target} --yes", f"wait {target}", "wait sts db -n shop"):
        output = world.command(line, 3).output
        assert "kubectl unstick statefulset.apps/db" in output
        assert "no safe fix" not in output.lower()


def test_running_drain_is_warned_of_before_a_replica_is_added(world):
    target = drains.lone_replica(world)

    assert "stop a running drain" in world.command(f"why {target}", 3).stderr.splitlines()[1]
    assert "stop a running drain" in world.command("scan", 3).stdout


def test_sibling_that_uses_up_a_budget_is_told_with_its_probe(world):
    target = drains.budget_spent_by_a_sibling(world)
    pod = next(each for each in world.objects.values() if each["metadata"]["name"] == "web-1-b")
    pod["spec"]["containers"][0]["readinessProbe"] = {"tcpSocket": {"port": 53}}
    pod["status"]["containerStatuses"] = [{"name": "app", "state": runs()}]

    first = world.command(f"why {target}", 3).stderr.splitlines()[0]

    assert "(TCP port 53) fails: status 503" in first
