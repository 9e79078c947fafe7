"""The answer names the thing and the setting at fault, and keeps what a container wrote private."""

import time

import pytest

from support import memory_containers as given
from support import memory_workloads as running
from support import objects
from support.memory_clock import ago
from support.stuck import containers as states

WHY = "why deploy web -n shop"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
WEB_PER_HOST = [{"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "host"}]


@pytest.fixture
def owner(world):
    running.node(world)["status"]["allocatable"] = {"cpu": "2", "memory": "4194304Ki"}
    return running.deployment(world)[1]


def cause(world):
    """The finding at the end of the chain, once the answer is known to begin with it."""
    [web] = (each for each in world.objects.values() if each["kind"] == "Deployment")
    finding = world.plan(web).chain[-1]
    answer = world.command(f"{WHY} -o json", 3).json["results"][0]["answer"]
    assert finding.detail in answer.splitlines()[0]
    return finding


@pytest.mark.parametrize(
    ("said", "meaning", "permanent"),
    [
        ("rpc error: code = NotFound desc = r.invalid/denied:1: not found", "name or tag", True),
        ("reading manifest 1 in r.invalid/denied: manifest unknown", "name or tag", True),
        ("pull access denied, repository does not exist or may require authorization", "or", True),
        ("failed with status code [manifests 1]: 401 Unauthorized", "wants a login", True),
        ("failed with status code [manifests 1]: 403 Forbidden", "wants a login", True),
        ("429 Too Many Requests - Server message: toomanyrequests", "rate limit", False),
        ("code = NotFound desc = no match for platform in manifest: not found", "platform", True),
        ("dial tcp: lookup r.invalid on 10.0.0.2:53: no such host", "does not resolve", False),
        ("dial tcp 10.0.0.9:443: i/o timeout", "cannot reach", False),
        ("write /var/lib/x: no space left on device", "no space left on device", False),
    ],
)
@pytest.mark.parametrize("in_status", [True, False])
def test_pull_error_is_told_apart(world, owner, said, meaning, permanent, in_status):
    image = "r.invalid/denied:1"
    status = f'Back-off pulling image "{image}"' + f": ErrImagePull: {said}" * in_status
    state = given.waits("ImagePullBackOff", status)
    pod = given.pod(world, owner, state, container={"image": image})
    if not in_status:
        given.event(world, pod, "Failed", f'Failed to pull image "{image}": {said}')

    found = cause(world)

    assert image in found.detail
    assert meaning in found.detail
    assert found.permanent == permanent
    assert [each.command for each in found.advice] == ["kubectl edit deployment.apps/web -n shop"]


@pytest.mark.parametrize(
    ("reason", "spec", "words"),
    [
        ("Insufficient memory", {"resources": {"requests": {"memory": "9Gi"}}}, "has 4096Mi"),
        ("Insufficient cpu", {"resources": {"requests": {"cpu": "1"}}}, "1, more than any node"),
        ("node(s) had untolerated taint(s)", {}, "taint gpu=yes:NoSchedule"),
        (
            "node(s) didn't have free ports for the requested pod ports",
            {},
            "80/TCP is taken by pod/old",
        ),
        (
            "node(s) didn't match pod anti-affinity rules",
            {},
            "per host) keeps it away from pod/old",
        ),
        ("node(s) didn't satisfy existing pods anti-affinity rules", {}, "of pod/old keeps it out"),
        ("node(s) didn't match Pod's node affinity/selector", {}, "nodeSelector disk=ssd"),
        ("Too many pods", {}, "1 Too many pods"),
    ],
)
def test_scheduler_reason_comes_with_its_setting(world, owner, reason, spec, words):
    running.node(world, "n2", taints=[{"key": "gpu", "value": "yes", "effect": "NoSchedule"}])
    both = {
        "container": {"ports": [{"containerPort": 80, "hostPort": 80}], **spec},
        "affinity": {"podAntiAffinity": {REQUIRED: WEB_PER_HOST}},
    }
    given.pod(world, owner, given.runs(), ready=True, name="old", **both)
    pod = running.unschedulable(given.pod(world, owner, {}, nodeSelector={"disk": "ssd"}, **both))
    pod["status"]["conditions"][0]["message"] = (
        f"0/3 nodes are available: 1 {reason}, 2 node(s) were unschedulable. preemption:"
        " 0/3 nodes are available: 3 Preemption is not helpful for scheduling."
    )

    found = cause(world)

    assert words in found.detail.partition("; on other nodes, ")[0]
    assert not found.permanent


@pytest.mark.parametrize(
    ("said", "words", "permanent"),
    [
        (
            "exceeded quota: tight, requested: cpu=500m,memory=1Gi, used: cpu=800m,memory=1536Mi,"
            " limited: cpu=1,memory=2Gi",
            "cpu=500m, and 200m of 1 is left; a pod asks for memory=1Gi, and 512Mi of 2Gi is left",
            False,
        ),
        (
            "exceeded quota: tight, requested: cpu=4, used: cpu=1, limited: cpu=1",
            "nothing of 1",
            True,
        ),
        ("failed quota: tight: must specify limits.cpu for: app", "must specify limits.cpu", True),
        ("maximum cpu usage per Container is 1, but limit is 2", "LimitRange", True),
        (
            'violates PodSecurity "baseline:latest": host namespaces (hostPID=true), privileged'
            ' (container "app" must not set securityContext.privileged=true)',
            '"baseline:latest": host namespaces, privileged',
            True,
        ),
        (
            "ValidatingAdmissionPolicy 'p' denied request: serviceaccount \"ci\" not found",
            "serviceaccount/ci does not exist",
            False,
        ),
        ("no PriorityClass with name high was found", "PriorityClass with name high", False),
    ],
)
def test_refusal_is_told_in_the_first_line(world, said, words, permanent):
    world.add(objects.manifest("ResourceQuota", "tight", "shop", spec={"hard": {"cpu": "1"}}))
    running.refused(world, "web", f'pods "web-1-x7" is forbidden: {said}')

    found = cause(world)

    assert words in found.detail
    assert found.permanent == permanent


def test_missing_key_is_named_before_any_event_and_an_optional_one_is_not(world, owner):
    world.add(objects.manifest("ConfigMap", "settings", "shop", data={"a": "1"}))
    sources = [
        {"secret": {"name": "extra", "optional": True}},
        {"configMap": {"name": "settings", "items": [{"key": "a"}, {"key": "b"}]}},
    ]
    volumes = [{"name": "conf", "projected": {"sources": sources}}]
    given.pod(world, owner, given.waits("ContainerCreating"), age=1, volumes=volumes)

    assert cause(world).detail == "key b is not in configmap/settings"


def test_volume_that_no_container_mounts_is_no_cause(world, owner):
    unused = {"volumes": [{"name": "conf", "configMap": {"name": "settings"}}], "age": 1}
    given.pod(
        world, owner, given.waits("ContainerCreating"), container={"volumeMounts": []}, **unused
    )

    assert cause(world).cause.slug == "starting"


def test_event_about_a_secret_counts_only_until_the_secret_exists(world, owner):
    volumes = [{"name": "tls", "secret": {"secretName": "tls"}}]
    pod = given.pod(world, owner, given.waits("ContainerCreating"), volumes=volumes)
    said = 'MountVolume.SetUp failed for volume "tls" : secret "tls" not found'
    given.event(world, pod, "FailedMount", said)
    world.add(objects.manifest("Secret", "tls", "shop"))
    assert cause(world).cause.slug == "starting"

    world.forbid("secrets")
    assert cause(world).detail == "secret/tls does not exist"


def test_slow_pull_is_only_waiting(world, owner):
    pod = given.pod(world, owner, given.waits("ContainerCreating"))
    given.event(world, pod, "Pulling", 'Pulling image "big:1"', age=300)

    found = cause(world)

    assert (found.state.value, found.detail) == (
        "waiting",
        'it is starting: Pulling image "big:1" for 5m',
    )


def test_loop_counts_between_crashes_until_a_run_lasts(world):
    states.ready_between_crashes(world)

    found = cause(world)
    assert (found.restarts, found.permanent) == (3, False)
    assert found.since < time.time() - 60

    world.clock.advance(120)
    world.command(WHY, 0)


def test_pod_whose_node_restarted_did_not_crash(world, owner):
    pod = given.pod(world, owner, given.runs(5), given.ended(255, "Unknown"), 3)
    pod["status"]["conditions"][0]["lastTransitionTime"] = ago(9)

    found = cause(world)

    assert (found.cause.slug, found.restarts) == ("starting", 0)
    assert "after node n1 restarted" in found.detail


def test_old_crash_does_not_hide_a_failing_probe(world, owner):
    probe = {"readinessProbe": {"tcpSocket": {"port": 80}}}
    given.pod(world, owner, given.runs(900), given.ended(1, age=910), 1, container=probe)

    assert "readiness probe of container app (TCP port 80)" in cause(world).detail


def test_probe_on_a_port_name_that_the_container_lacks(world, owner):
    ports = [{"name": "http", "containerPort": 80}]
    spec = {"readinessProbe": {"httpGet": {"port": "web"}}, "ports": ports}
    given.pod(world, owner, given.runs(), container=spec)

    assert "no port of that name, only http" in cause(world).detail


def test_node_that_lacks_two_resources_is_not_two_nodes(world, owner):
    pod = running.unschedulable(given.pod(world, owner, {}))
    said = "0/1 nodes are available: 1 Insufficient cpu, 1 Insufficient memory."
    pod["status"]["conditions"][0]["message"] = said

    assert "free; Insufficient memory" in cause(world).detail


def test_pods_that_may_not_run_as_root_are_told_once(world, owner):
    for name in ("web-1-a", "web-1-b"):
        said = f'container has runAsNonRoot (pod: "{name}", container: app)'
        given.pod(world, owner, given.waits("CreateContainerConfigError", said), name=name)

    assert "and 1 more: container app cannot start" in world.command(WHY, 3).stderr


@pytest.mark.parametrize("spec", [{"node": "typo"}, {"claim": "typo"}])
def test_missing_node_or_claim_is_corrected_in_the_template(world, owner, spec):
    running.pod(world, owner, **spec)

    assert cause(world).advice[0].command == "kubectl edit deployment.apps/web -n shop"


def test_daemon_set_that_fits_no_node_says_so(world):
    running.workload(world, "DaemonSet", replicas=0)

    assert "nodeSelector" in world.command("why daemonset web -n shop", 0).stdout


def test_alike_pods_are_told_once_with_the_change_and_the_way_back(world):
    states.new_revision_crashes(world)

    result = world.command(WHY, 3)

    assert result.stderr.startswith("Cause: pod/web-2-a and 1 more: container app keeps crashing")
    assert "changed image (was app.invalid/app), env DB. To go back" in result.stderr
    assert "rollout undo deployment.apps/web -n shop --to-revision=1" in result.stderr
    assert "Cause:" not in result.stdout
    assert result.stdout.count("read its log") == 1


@pytest.mark.parametrize("failing", ["old", "new"])
def test_daemon_set_has_a_way_back_too(world, failing):
    running.node(world)
    counts = {"desiredNumberScheduled": 2, "currentNumberScheduled": 2, "numberReady": 1}
    agent = running.workload(world, "DaemonSet", "agent", status=counts)
    old = objects.manifest("ControllerRevision", "agent-old", "shop", apiVersion="apps/v1")
    world.add({**old, "revision": 4, "data": {"spec": agent["spec"]}})
    agent["spec"]["template"]["spec"]["containers"][0]["image"] = "typo"
    running.pod(world, agent, "agent-a", ready=True, labels={"controller-revision-hash": "old"})
    given.crashing(world, agent, name="agent-b", labels={"controller-revision-hash": failing})

    answer = world.command("why daemonset agent -n shop", 3).stderr

    assert ("undo daemonset.apps/agent -n shop --to-revision=4" in answer) == (failing == "new")


def test_healthy_conditions_and_stale_events_are_left_to_wide(world, owner):
    pod = given.pod(world, owner, given.waits("ContainerCreating"))
    pod["status"]["conditions"].append({"type": "Initialized", "status": "True", "reason": "fine"})
    given.event(world, pod, "Old", "long ago", age=3000)
    given.event(world, pod, "New", "just now")

    usual, wide = (world.command(f"{WHY} {flag}", 3).stdout for flag in ("", "-o wide"))

    assert [words in usual for words in ("True: fine", "long ago", "just now")] == [0, 0, 1]
    assert all(words in wide for words in ("True: fine", "long ago", "just now"))


@pytest.mark.parametrize(
    ("flags", "columns", "shown"),
    [
        ("", 200, True),
        ("--logs", 0, True),
        ("--logs -o json", 0, True),
        ("--logs=false", 200, False),
        ("-o json", 200, False),
        ("-o wide", 0, False),
        ("", 0, False),
    ],
)
def test_what_containers_wrote_is_shown_only_on_a_terminal_or_if_asked(
    world, owner, flags, columns, shown
):
    given.crashing(world, owner, given.ended(1, message="last-words"))
    world.logs["web-1-a"] = b"logged\x1b[2J\xff\n"
    probe = {"readinessProbe": {"exec": {"command": ["db", "--password=argument"]}}}
    probed = given.pod(world, owner, given.runs(), container=probe, name="web-1-b")
    given.event(world, probed, "Unhealthy", "Readiness probe failed: probe-output")

    result = world.command(f"{WHY} {flags}", 3, columns=columns)

    assert {words in result.output for words in ("logged", "last-words", "probe-output")} == {shown}
    assert "argument" not in result.output
    assert "\x1b" not in result.output
    assert any("/log?" in url for _, url in world.requests) == shown


def test_what_a_container_wrote_is_never_saved(world):
    running.node(world)
    status = {"currentRevision": "v1", "updateRevision": "v1"}
    db = running.workload(world, "StatefulSet", "db", status=status)
    old = {"controller-revision-hash": "v2"}
    given.crashing(world, db, given.ended(1, message="last-words"), name="db-0", labels=old)
    world.logs["db-0"] = b"logged\n"

    result = world.command("sts db -n shop --logs --yes --allow in-use --timeout 5s")

    assert world.writes
    assert "logged" in result.output
    saved = "".join(each.read_text() for each in world.home.rglob("*") if each.is_file())
    assert "db-0" in saved
    assert "logged" not in saved
    assert "last-words" not in saved


@pytest.mark.parametrize(
    ("node", "left", "words"),
    [
        ("Unknown", 5, "node n1 is unreachable"),
        ("True", 3000, "container app still runs; it is killed in"),
        ("True", 20, "it is stopping"),
    ],
)
def test_workload_says_why_its_old_pod_will_not_go_soon(world, node, left, words):
    running.node(world, ready=node)
    pod = given.pod(world, running.deployment(world)[1], given.runs())
    pod["metadata"].update(deletionTimestamp=ago(-left), deletionGracePeriodSeconds=left + 5)

    assert words in cause(world).detail


@pytest.mark.parametrize(
    ("state", "last", "reason", "said", "words"),
    [
        ("CrashLoopBackOff", 137, "FailedPostStartHook", "failed", "hook of container app fails"),
        ("ContainerCreating", 0, "Started", "Started app", "hook of container app has not ended"),
        ("ContainerCreating", 0, "FailedCreatePodSandBox", "(memory limit too low?)", "of 128m"),
        ("ContainerCreating", 0, "FailedPrepareDevices", "no driver", "Devices: no driver"),
    ],
)
def test_cause_that_only_an_event_shows(world, owner, state, last, reason, said, words):
    container = {"lifecycle": {"postStart": {"sleep": {"seconds": 900}}}}
    container["resources"] = {"limits": {"memory": "128m"}}
    end = last and given.ended(last)
    pod = given.pod(world, owner, given.waits(state), end, container=container)
    given.event(world, pod, reason, said)

    assert words in cause(world).detail


@pytest.mark.parametrize(("age", "is_told"), [(5, True), (600, False)])
def test_pods_that_the_node_rejects_one_after_another(world, owner, age, is_told):
    for number in range(3):
        gone = objects.pod(f"web-1-{number}", "shop")
        gone["metadata"].update(uid=f"gone-{number}", creationTimestamp=ago(age))
        given.event(world, gone, "SysctlForbidden", "forbidden sysctl: kernel.msgmax", age)
    running.pod(world, owner, age=1)

    assert ("kernel.msgmax" in world.command(WHY, 3).stderr) == is_told
