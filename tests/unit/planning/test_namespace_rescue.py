"""What a rescue saved, what it waits for, and what it counts as back."""

import shutil
from functools import partial

import pytest

from kubectl_unstick.context import Mode
from kubectl_unstick.goals.rescue.plan import plan
from kubectl_unstick.goals.rescue.saved import Part, SavedNamespace, load
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.errors import Exit, UnstickError
from kubectl_unstick.model.kinds import NAMESPACE
from kubectl_unstick.model.objects import Object
from kubectl_unstick.run.history import History
from kubectl_unstick.run.target import awaited
from support import memory_states as given
from support import memory_workloads as running
from support import objects
from support.memory import ago, causes
from support.objects import manifest
from support.plugin import PROJECT

JOURNALS = PROJECT / "tests" / "journals"


@pytest.fixture
def saved():
    return SavedNamespace(given.NAMESPACE, "old-uid")


@pytest.fixture
def rescue(world, saved):
    target = objects.namespace(given.NAMESPACE)
    return partial(world.plan, target, partial(plan, saved=saved), rescue=True)


def kinds(saved, part):
    return sorted(each["kind"] for each in saved.of(part))


def test_files_of_a_released_version_open_whole_and_resume(world, tmp_path):
    history = History(shutil.copytree(JOURNALS / "v1-rescue", tmp_path / "runs"))
    finished = history.find("20260101-120000-cccc")
    (finished.folder / "unfinished").touch()
    run = history.find(finished.id)

    saved = load([run], "oops", None)

    assert load([finished], "oops", None) is None
    assert (run.problem, run.user, len(run.steps)) == ("", "admin", 8)
    assert [each.slug for each in run.causes][:1] == ["deleted-by-mistake"]
    assert kinds(saved, Part.STATE) == ["ConfigMap", "Namespace", "PersistentVolumeClaim"]
    assert kinds(saved, Part.REST) == ["Pod"]
    resumed = world.plan(objects.namespace("oops"), partial(plan, saved=saved), rescue=True)
    created = [str(step.ref) for step in resumed.steps if step.action is Action.CREATE]
    assert created == ["namespace/oops", "configmap/settings"]


def test_files_with_secrets_and_managers_open_whole():
    (run,) = History(JOURNALS / "v1-rescue-secrets").runs
    another = Object(
        NAMESPACE, {"metadata": {"name": "oops", "uid": "x", "deletionTimestamp": ago(1)}}
    )

    saved = load([run], "oops", None)

    assert (kinds(saved, Part.SECRETS), saved.missing_secrets) == (["Secret"], set())
    assert all(each["managedFields"] for each in saved.metadata.values())
    assert len(saved.metadata) == len(saved.manifests)
    assert load([run], "oops", another) is None


def test_damaged_file_is_named_and_not_quoted(tmp_path):
    (run,) = History(shutil.copytree(JOURNALS / "v1-rescue-secrets", tmp_path / "runs")).runs
    run.secret_files[0].write_text("data: {password: [CANARY")

    with pytest.raises(UnstickError, match=run.id) as raised:
        load([run], "oops", None)

    assert "CANARY" not in str(raised.value)


@pytest.mark.parametrize("kind", ["PersistentVolumeClaim", "ConfigMap"])
@pytest.mark.parametrize("owner_goes", [True, False])
def test_leftover_is_not_back_while_its_owner_goes(world, saved, rescue, kind, owner_goes):
    owner = given.held(world, "owner", deleting=owner_goes)
    obj = given.held(world, deleting=False) if kind == "ConfigMap" else given.bound(world)[0]
    obj["metadata"]["ownerReferences"] = objects.owned_by(owner)
    saved.add(Part.STATE, {**obj, "metadata": {**obj["metadata"], "uid": ""}})

    planned = rescue()

    expected = (["going"], False) if owner_goes else ([], True)
    assert (causes(planned), bool(planned.result)) == expected


@pytest.mark.parametrize(
    ("gap", "code"),
    [("", Exit.OK), ("lost", Exit.STUCK), ("maybe_lost", Exit.CANNOT_TELL)],
)
def test_exit_0_needs_proof_also_when_run_again(world, saved, rescue, gap, code):
    saved.add(Part.SECRETS, manifest("Secret", "login", given.NAMESPACE))
    world.add(manifest("Secret", "login", given.NAMESPACE))
    if gap:
        getattr(saved, gap).append("something")

    first, second = rescue(), rescue()

    assert (first.exit, second.exit) == (code, code)
    assert first.result.startswith("rescued: ") == (code is Exit.OK)
    assert saved.verified == {"login"}


def test_secret_without_a_copy_is_lost(world, saved, rescue):
    saved.add(Part.STATE, world.add(objects.namespace(given.NAMESPACE)))
    saved.missing_secrets = {"login"}

    planned = rescue()

    assert planned.exit is Exit.STUCK
    assert planned.notes[0].startswith("Lost: secret/login")


def test_without_a_disk_the_old_data_stays_in_the_cluster(world, saved, rescue):
    saved.add(Part.SECRETS, manifest("Secret", "login", given.NAMESPACE, data={"a": "b2xk"}))
    world.add(manifest("Secret", "login", given.NAMESPACE, data={"a": "bmV3"}))

    (step,) = rescue().steps
    spare = world.add(step.write.manifest)
    planned = rescue()

    assert (spare["data"], saved.verified, planned.exit) == ({"a": "b2xk"}, set(), Exit.STUCK)
    assert f"secret/{spare['metadata']['name']}" in planned.notes[0]


@pytest.mark.parametrize(("deleted", "waits"), [(None, True), (45, True), (3600, False)])
def test_load_balancer_is_waited_for_before_any_risk_is_asked(world, saved, rescue, deleted, waits):
    namespace = objects.namespace(given.NAMESPACE, spec={"finalizers": ["kubernetes"]})
    saved.add(Part.STATE, namespace)
    world.add(namespace, deleting=True)
    lease = {"holderIdentity": "provider", "leaseDurationSeconds": 120, "renewTime": ago(1)}
    world.add(manifest("Lease", "cloud-controller-manager", "kube-system", spec=lease))
    service = manifest("Service", "web", given.NAMESPACE, spec={"type": "LoadBalancer"})
    service["metadata"]["finalizers"] = ["service.kubernetes.io/load-balancer-cleanup"]
    if deleted:
        service["metadata"]["deletionTimestamp"] = ago(deleted)
    world.add(service, loadBalancer={"ingress": [{"hostname": "lb.example.invalid"}]})

    assert bool(rescue(mode=Mode.WRITE).risks) != waits


def test_progress_names_the_pod_that_it_waits_for(world, saved, rescue):
    namespace = objects.namespace(given.NAMESPACE, spec={"finalizers": ["kubernetes"]})
    saved.add(Part.STATE, namespace)
    world.add(namespace, deleting=True)
    running.node(world)
    pod = running.pod(world, None, "db", ready=True)
    pod["metadata"].update(deletionTimestamp=ago(-20), deletionGracePeriodSeconds=30)
    world.applied(rescue())

    assert awaited(rescue(mode=Mode.WRITE)).startswith("pod/db: ")


@pytest.mark.parametrize(("spare", "code"), [("", 0), ("/dev/null", 3)])
def test_workloads_are_lost_only_if_no_folder_can_be_written(world, monkeypatch, spare, code):
    namespace = world.add(objects.namespace("shop", spec={"finalizers": ["kubernetes"]}))
    namespace["metadata"]["deletionTimestamp"] = ago(0)
    content = [
        world.add(manifest("ConfigMap", "kube-root-ca.crt", "shop")),
        world.add(manifest("ServiceAccount", "default", "shop")),
        world.add(objects.workload("Deployment", "web", "shop")),
    ]
    world.clock.after(2, lambda: list(map(world.remove, [*content, namespace])))
    monkeypatch.setattr("tempfile.mkdtemp", lambda **_: spare or str(world.home))

    result = world.command("ns shop --rescue --yes --backup-dir /dev/null/runs", code)

    result.mentions("Lost: deployment/web" if code else f"--backup-dir={world.home}")
