"""The verdict on a status of any kind, and the words that are given for it."""

import random

import pytest

from kubectl_unstick.kube.events import Event
from kubectl_unstick.kube.health import Verdict, health_of, is_plainly_well, worries
from kubectl_unstick.kube.references import references_of
from kubectl_unstick.model import kinds
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.times import parse_time

WIDGET = Kind("example.test", "v1", "Widget", "widgets")
INGRESS = Kind("networking.k8s.io", "v1", "Ingress", "ingresses")
FLOW_SCHEMA = Kind("flowcontrol.apiserver.k8s.io", "v1", "FlowSchema", "flowschemas")
EARLY, LATE = "2025-01-01T00:00:00Z", "2025-01-02T00:00:00Z"
WARNING = Event(2, "", True, "event SyncFailed: no subnet is free", "SyncFailed")
NORMAL = Event(3, "", False, "event Synced: all is well", "Synced")
READY, NOT_READY = Verdict.READY, Verdict.NOT_READY


def make(status, kind=WIDGET, spec=None, **metadata):
    raw = {"metadata": {"name": "one", **metadata}, "spec": spec}
    return Object(kind, raw if status is None else {**raw, "status": status})


def says(*conditions, **fields):
    """Each condition is `Type=Status Reason the message`."""
    keys = ("type", "status", "reason", "message")
    listed = [dict(zip(keys, each.replace("=", " ", 1).split(" ", 3))) for each in conditions]
    return {"conditions": listed, **fields}


STATUSES = {
    READY: [
        says("Ready=True"),
        says("Ready=True", "CacheAvailable=False NotInUse", "Warning=True OneReplica"),
        says("Available=True", "Progressing=False", "Degraded=False", "ScalingUp=False"),
        says("Ready=False PodCompleted", phase="Succeeded"),
        says("TLSReady=False NotRequired", phase="Running"),
        says("Ready=True", history=[{"error": "it failed once"}], lastError="long ago"),
        says("Failed=True", "Failed=False"),
        {"phase": "Succeeded", "steps": [{"phase": "Failed"}, {"phase": "Succeeded"}]},
        {"state": "Cluster is in a healthy state", "error": ""},
        {"health": "green"},
        {"state": "NoPodsFailed"},
        {"readyToUse": True},
        {"replicas": 2, "readyReplicas": 2},
        {"parents": [says("Accepted=True", "ResolvedRefs=True")]},
        says("Ready=True", "ErrorBudgetAvailable=True", "ConflictsResolved=True"),
        says("MigrationComplete=True", "UpdateAvailable=False", "Active=False"),
        says("TLSConfigured=False NotConfigured", "BackupsEnabled=False", phase="Running"),
        {"phase": "Streaming", "error": "No error", "onFailure": "Restart"},
        {"phase": "ProvisioningComplete", "lastFailure": EARLY},
    ],
    NOT_READY: [
        says("Ready=False"),
        says("Ready=Unknown Progressing"),
        says("NotReady=True"),
        says("Available=True", "Degraded=True"),
        says("Ready=True", "Synced=False"),
        says("Ready=True", "Backup=False UploadFailed"),
        says("Available=True", "Progressing=False ProgressDeadlineExceeded"),
        says("Complete=True JobFailed"),
        says("example.test/pods-ready=False", phase="Running"),
        says("Paused=True", phase="Failed"),
        says("Accepted=True", listeners=[says("ResolvedRefs=False")]),
        {"conditions": [{"type": "ComparisonError", "message": "no such repository"}]},
        {"conditions": {"ready": {"status": False}}},
        {"phase": "Ready", "health": "red"},
        {"phase": "Running", "database": {"state": "Failed"}},
        {"health": {"status": "Healthy"}, "sync": {"status": "OutOfSync"}},
        says("Configured=True", failureMessage="the machine is gone"),
        says("PodsHealthy=False", phase="Running", error="no room"),
        says("FailedToComplete=True"),
        says("Finished=True Failed"),
        says("Adopted=False Ignored nobody serves this zone"),
        {"state": "TIMED_OUT"},
        {"state": "Rebalancing"},
        {"state": "NotYetReady"},
        {"state": "could not connect: error 5"},
        {"health": {"status": "OutOfSync"}},
        {"error": {"message": "no room"}},
        {"phase": "Running", "replicas": 3, "readyReplicas": 2},
        {"workersReady": "0/2"},
        "Failed",
    ],
    Verdict.PAUSED: [says("Ready=True", "Paused=True"), says("Ready=False", state="Stopped")],
    Verdict.CANNOT_TELL: [
        {"phase": "Purple"},
        says("Configured=True", phase="Purple"),
        says("Configured=True", "Maintenance=False"),
        # The evidence is mixed.
        says("Ready=True", error="it failed once"),
        says("Ready=True", "Completed=False"),
        says("Ready=True", atProvider=says("Ready=False")),
        says("Progressing=True", phase="Running"),
        says("Ready=True UsingFallback"),
        {"observedGeneration": 1},
        {"kopf": {"progress": {}}, "create_fn": {"message": "hello"}},
    ],
    Verdict.NO_STATUS: [None, {}, {"conditions": []}],
}


@pytest.mark.parametrize(
    ("verdict", "status"), [(verdict, it) for verdict, each in STATUSES.items() for it in each]
)
def test_a_custom_kind(verdict, status):
    assert health_of(make(status)).verdict is verdict


BALANCED = {"type": "LoadBalancer"}
SPENT = "DisruptionAllowed=False InsufficientPods"


@pytest.mark.parametrize(
    ("kind", "spec", "status", "verdict"),
    [
        (kinds.SERVICE, {"type": "ClusterIP"}, {"loadBalancer": {}}, READY),
        (kinds.SERVICE, BALANCED, {"loadBalancer": {}}, NOT_READY),
        (kinds.SERVICE, BALANCED, {"loadBalancer": {"ingress": [{"ip": "127.0.0.1"}]}}, READY),
        (INGRESS, {}, {"loadBalancer": {}}, Verdict.NO_STATUS),
        (kinds.CLAIM, {}, says("ControllerResizeError=True", phase="Bound"), NOT_READY),
        (kinds.CLAIM, {}, {"phase": "Bound"}, READY),
        # It may only be waiting for its first pod.
        (kinds.CLAIM, {}, {"phase": "Pending"}, Verdict.CANNOT_TELL),
        (
            kinds.AUTOSCALER,
            {},
            says("AbleToScale=True", "ScalingActive=False FailedGet"),
            NOT_READY,
        ),
        (kinds.AUTOSCALER, {}, says("AbleToScale=True", "ScalingLimited=True TooFew"), READY),
        (kinds.AUTOSCALER, {}, says("AbleToScale=True", "ScalingActive=False Disabled"), READY),
        (kinds.JOB, {}, says("Failed=True BackoffLimitExceeded"), NOT_READY),
        (kinds.JOB, {}, says("Complete=True", failed=2), READY),
        (kinds.JOB, {}, {"active": 1, "ready": 1}, READY),
        (kinds.CRON_JOB, {}, {}, READY),
        (kinds.CRON_JOB, {}, {"active": [{"name": "run"}]}, Verdict.CANNOT_TELL),
        (kinds.BUDGET, {}, says(SPENT, currentHealthy=1, desiredHealthy=1), READY),
        (kinds.BUDGET, {}, says(SPENT, currentHealthy=0, desiredHealthy=1), NOT_READY),
        (kinds.BUDGET, {}, says(SPENT, currentHealthy=0, desiredHealthy=1, expectedPods=0), READY),
        (kinds.BUDGET, {}, says("DisruptionAllowed=False SyncFailed"), NOT_READY),
        (kinds.STATEFUL_SET, {"replicas": 1}, {"replicas": 1, "updatedReplicas": 1}, NOT_READY),
        (kinds.DEPLOYMENT, {"replicas": 0}, says("Available=True"), READY),
        (kinds.NODE, {}, says("Ready=True", "DiskPressure=False"), READY),
        (kinds.NODE, {}, says("Ready=True", "DiskPressure=True"), NOT_READY),
        (kinds.CRD, {}, says("NamesAccepted=True NoConflicts", "Established=True"), READY),
        (kinds.QUOTA, {}, {"hard": {"pods": "1"}, "used": {"pods": "1"}}, READY),
        (FLOW_SCHEMA, {}, says("Dangling=False Found"), READY),
        (WIDGET, {"replicas": 0}, says("Available=False"), Verdict.PAUSED),
    ],
)
def test_by_kind_and_spec(kind, spec, status, verdict):
    assert health_of(make(status, kind, spec)).verdict is verdict


def test_the_cause_comes_before_the_summary():
    health = health_of(make(says("Ready=False Waiting not all is up", "Disk=False Error no room")))
    assert list(map(str, health.signs)) == [
        "condition Disk=False: no room",
        "condition Ready=False: not all is up",
    ]


def test_since_is_that_of_the_deciding_condition():
    status = says("Configured=True", "Ready=False")
    for condition, time in zip(status["conditions"], (EARLY, LATE)):
        condition["lastTransitionTime"] = time
    assert health_of(make(status)).since == parse_time(LATE)
    assert health_of(make({"phase": "Failed"})).since is None


def test_a_status_for_an_older_spec_is_no_proof():
    status = says("Ready=True", observedGeneration=1)
    edit = {"time": LATE, "fieldsV1": {"f:spec": {"f:size": {}}}}
    health = health_of(make(status, generation=2, managedFields=[edit, {"subresource": "status"}]))
    assert (health.verdict, health.since) == (NOT_READY, parse_time(LATE))
    # Without the subresource, writing the status raised the generation.
    assert health_of(make(status, generation=2, managedFields=[edit])).verdict is READY


def test_a_number_that_the_controller_does_not_keep_up_is_no_alarm():
    edit = {"time": EARLY, "fieldsV1": {"f:spec": {"f:size": {}}}}
    writers = [edit, {"subresource": "status", "time": LATE}]
    lagging = make(says("Ready=True", observedGeneration=1), generation=2, managedFields=writers)
    assert health_of(lagging).verdict is Verdict.CANNOT_TELL
    hashed = make(says("Ready=True", observedGeneration=-8347), generation=2)
    assert health_of(hashed).verdict is READY


@pytest.mark.parametrize(
    ("early", "late", "verdict"),
    [
        ("Failed=True", "Running=True", Verdict.CANNOT_TELL),
        ("Tested=False TestFailed", "Ready=True", Verdict.CANNOT_TELL),
        ("Synced=False", "Ready=True", NOT_READY),
        ("Running=True", "Failed=True", NOT_READY),
        ("Degraded=True", "Available=True", NOT_READY),
        ("Failed=True", "CleanedUp=True", NOT_READY),
    ],
)
def test_a_log_of_phases_is_read_from_its_end(early, late, verdict):
    status = says(early, late)
    for condition, time in zip(status["conditions"], (EARLY, LATE)):
        condition["lastTransitionTime"] = time
    assert health_of(make(status)).verdict is verdict


def test_a_condition_that_is_only_a_remark_is_no_alarm():
    status = says("Ready=True", "Active=False TimedOut")
    status["conditions"][1]["severity"] = "Info"
    assert health_of(make(status)).verdict is READY


def test_worries_are_told_beside_a_ready_condition():
    node = make(says("Ready=True", "KernelDeadlock=True Hung", "DiskPressure=False"), kinds.NODE)
    assert worries(node) == ["condition KernelDeadlock=True: Hung"]


def test_an_entry_left_from_an_older_spec_is_ignored():
    old, new = says("Accepted=False"), says("Accepted=True")
    old["conditions"][0]["observedGeneration"], new["conditions"][0]["observedGeneration"] = 1, 2
    assert health_of(make({"parents": [old, new]}, generation=2)).verdict is READY


def test_a_pause_is_said_first_and_hides_nothing():
    health = health_of(make({"observedGeneration": 1}, spec={"suspend": True}, generation=2))
    assert health.verdict is Verdict.PAUSED
    assert list(map(str, health.signs)) == [
        "spec.suspend is true",
        "its status is for generation 1, and its spec is at 2",
    ]


def test_warnings_decide_only_what_the_status_leaves_open():
    assert health_of(make({"id": 1}), [WARNING]).verdict is NOT_READY
    assert health_of(make({"id": 1}), [NORMAL, WARNING]).verdict is Verdict.CANNOT_TELL
    assert health_of(make(says("Ready=True")), [WARNING]).verdict is READY
    assert health_of(make(None, kinds.CONFIG_MAP), [WARNING]).verdict is Verdict.NO_STATUS
    balancer = health_of(make({}, kinds.SERVICE, BALANCED), [WARNING])
    assert str(balancer.signs[0]) == WARNING.text


def test_metadata_alone_tells_nothing():
    unread = Object(WIDGET, {"metadata": {"name": "one"}}, whole=False)
    assert health_of(unread).verdict is Verdict.CANNOT_TELL


KEYS = (
    "conditions type status reason message phase error errors ready replicas readyReplicas name "
    "observedGeneration lastTransitionTime kind namespace apiVersion group secretRef id suspend "
    "loadBalancer ingress active updateStrategy parallelism completions dependsOn Name _ fieldsV1"
)
LEAVES = [None, True, False, 0, -1, 3, 1.5, 1e400, "", "Ready", "False", "Failed", "a/b", "²", LATE]


def anything(rng, depth):
    shape, size = rng.random(), range(rng.randrange(7))
    if not depth or shape < 0.3:
        return rng.choice(LEAVES)
    if shape < 0.5:
        return [anything(rng, depth - 1) for _ in size]
    return {rng.choice(KEYS.split()): anything(rng, depth - 1) for _ in size}


def test_any_shape_gets_an_answer():
    rng, seen = random.Random(1), set()
    for _ in range(2000):
        kind = rng.choice([WIDGET, WIDGET, kinds.SERVICE, *kinds.WORKLOADS])
        metadata = {key: anything(rng, 1) for key in ("generation", "managedFields", "annotations")}
        obj = make(anything(rng, 4), kind, anything(rng, 3), **metadata)
        health = health_of(obj)
        seen.add(health.verdict)
        assert all(map(str, health.signs))
        assert health.signs or health.verdict in (Verdict.CANNOT_TELL, Verdict.NO_STATUS)
        assert all(each.kind and each.name for each in references_of(obj))
    assert seen == set(Verdict)


def test_quick_test_never_clears_what_the_full_one_would_not():
    rng, cleared = random.Random(2), 0
    for _ in range(2000):
        extra = anything(rng, 3)
        status = {**(extra if isinstance(extra, dict) else {}), **says("Ready=True")}
        status["conditions"] += says(rng.choice(["Synced=False", "Degraded=True", "A=True"]))[
            "conditions"
        ]
        obj = make(status, generation=3)
        if is_plainly_well(obj):
            cleared += 1
            assert health_of(obj).verdict in (READY, Verdict.PAUSED), status
    assert cleared > 200
