"""An object with a field missing, or of the wrong type, spoils no more than its own diagnosis."""

import asyncio
import copy
import random
from unittest.mock import Mock

import pytest

from kubectl_unstick.checks import registry
from kubectl_unstick.cli import arguments
from kubectl_unstick.cli.console import Console
from kubectl_unstick.cli.screen import Screen
from kubectl_unstick.cluster.view import Cluster
from kubectl_unstick.model.kinds import WEBHOOK_CONFIGURATIONS
from kubectl_unstick.model.results import Report
from kubectl_unstick.report.document import document
from kubectl_unstick.run.reading import scan
from kubectl_unstick.run.session import Clock, Session
from support import memory, objects
from support import memory_states as given
from support import memory_workloads as running
from support.stuck import cron_jobs

ODD = (None, 7, True, "text", [], ["text"], [{}], {}, {"key": None})
# The server guarantees the form of these, for every kind.
SOUND = ("apiVersion", "kind", "metadata")
ROUNDS = 5


def troubled(world):
    """Suspects for the checks in the registry."""
    cron_jobs.job_hangs(world)
    running.node(world, unschedulable=True, taints=[{"key": "karpenter.sh/disrupted"}])
    given.deleted(running.node(world, "n2", "Unknown"))["metadata"]["finalizers"] = ["a.example/b"]
    rule = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["n1"]}
    given.bound(
        world, nodeAffinity={"required": {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}}
    )
    given.attachment(world, attachError={"message": "no"})
    detaching = copy.deepcopy(given.attachment(memory.Memory(), deleting=True))
    detaching["metadata"].update(name="csi-2", uid="csi-2")
    world.add(detaching)
    given.storage_class(world, "kubernetes.io/no-provisioner", "WaitForFirstConsumer")
    given.claim(world, "Pending", "new")
    given.claim(world, "Lost", "lost", volumeName="gone")
    given.claim(world, "Bound", "old", deleting=True, volumeName="spare")
    given.released(world, name="spare")
    given.volume(world, "Available", "going", deleting=True)
    protection = ["kubernetes.io/vac-protection"]
    world.add(objects.manifest("VolumeAttributesClass", "gold", finalizers=protection), True)
    given.pod(world, deleting=True)
    running.pod(world, running.deployment(world, ready=1)[1], ready=True)
    running.budget(world)
    revisions = {"currentRevision": "v1", "updateRevision": "v2"}
    db = running.workload(world, "StatefulSet", "db", 2, status=revisions)
    running.pod(
        world, db, "db-0", waiting="ErrImagePull", labels={"controller-revision-hash": "v1"}
    )
    running.pod(world, db, "db-1", claim="data")
    running.unschedulable(running.pod(world, None, "homeless", claim="new"))
    running.workload(world, "DaemonSet", "agent", status={"desiredNumberScheduled": 1})
    world.add(objects.job("once", "shop"), failed=1)
    backend = running.refused(world, "hook", 'failed calling webhook "hook.shop.example"')
    backend["metadata"]["labels"] = {"kubectl-unstick/extra-replica": "any"}
    running.refused(world, "api", 'failed calling webhook "hook.shop.example"')
    world.add(objects.manifest("Service", "hook", "shop", spec={"selector": {"app": "hook"}}))
    client = {"service": {"namespace": "shop", "name": "hook"}}
    for kind in ("Validating", "Mutating"):
        world.add(objects.webhooks("gate", "shop", "pods", ["CREATE"], client, kind))
    given.crd(world, deleting=True)
    given.dead_api(world, "dead.example")
    world.add(objects.namespace("old", spec={"finalizers": ["kubernetes"]}), deleting=True)
    given.held(world, "canary")
    world.add(objects.manifest("ConfigMap", "lost", "shop"), deleting=True)


def spoil(obj, dice):
    """One field, at any depth, goes or gets another type."""
    places = list(fields_of({key: None for key in obj if key not in SOUND}, obj))
    holder, key = dice.choice(places or [(obj, "status")])
    if isinstance(holder, dict) and key in holder and dice.random() < 0.3:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(dice.choice(ODD))


def fields_of(keys, holder):
    for key in keys:
        yield holder, key
        if isinstance(inner := holder[key], (dict, list)):
            yield from fields_of(inner if isinstance(inner, dict) else range(len(inner)), inner)


def scanned(world):
    """The report of the real `scan`, once it has been printed in both forms."""
    report, options = Report(), arguments.parse(arguments.read(["scan"]))
    screen = Screen(Console(""), options, report)

    async def run():
        cluster = Cluster(memory._Client(world))
        clock, history = Clock(None, report), Mock(copies=lambda *_: ())
        session = Session(cluster, options, "", screen, report, clock, history)
        session.identity = None
        await scan(session)

    asyncio.run(run())
    screen.finish()
    return document(report, None)


def test_the_sound_world_trips_no_check(world):
    troubled(world)

    found = scanned(world)

    assert "a bug" not in found.get("error", "")
    assert [each["resource"] for each in found["unread"]] == ["dead.example/v1beta1"]


@pytest.mark.parametrize("check", registry.CHECKS, ids=lambda check: check.function)
def test_scan_goes_on_past_an_odd_object(check):
    dice = random.Random(check.function)
    for _ in range(ROUNDS):
        world = memory.Memory()
        troubled(world)
        for ref, obj in world.objects.items():
            # Every plan reads every webhook, whose form the server guarantees.
            if ref.kind not in WEBHOOK_CONFIGURATIONS and (
                ref.kind in check.kinds or dice.random() < 0.1
            ):
                spoil(obj, dice)

        assert "canary" in [each["object"]["name"] for each in scanned(world)["results"]]


def test_what_trips_us_is_our_bug(world):
    troubled(world)
    running.workload(world, "StatefulSet", "odd", status={"readyReplicas": "many"})

    assert "a bug in the plugin" in scanned(world)["error"]
