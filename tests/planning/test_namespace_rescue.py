"""`ns --rescue`: a namespace that was deleted by mistake comes back. Its volumes are real."""

import re
import signal

import pytest

from support import objects, snapshots, states
from support.cluster import dig
from support.controller import Operator
from support.mistakes import PASSWORD, Shop
from support.objects import held, manifest, owned_by
from support.relay import RESET, Relay
from support.storage import POLICY
from support.waiting import wait_for


@pytest.fixture
def shop(cluster, disks, name):
    return Shop(cluster, disks, name)


def rescue(plugin, shop, flags="", code=0):
    run = plugin.start(f"ns {shop.name} --rescue --yes {flags}")
    shop.stop_pods_once_reserved()
    return run.finish(code)


def test_data_survives_while_a_control_loses_its_own(cluster, plugin, disks, shop, name):
    control = cluster.create(objects.namespace(f"{name}-control"))
    doomed, _ = disks.bound("data", f"{name}-control")
    web = cluster.create(objects.workload("Deployment", "web", name))
    service = manifest(
        "Service", "web", name, spec={"selector": {"a": "b"}, "ports": [{"port": 1}]}
    )
    cluster.create(service)
    job = objects.job("import", name)
    job["spec"]["suspend"] = True
    cluster.create(job)
    cluster.delete(control)
    shop.delete()

    warned = plugin(f"ns {name} --yes", code=3)
    assert shop.volume["metadata"]["name"] in warned.stderr
    plugin(f"ns {name} --rescue", code=4)
    plugin(f"ns {name} --rescue --dry-run").mentions("set Retain", "create it again")
    assert not cluster.our_writes(name)

    run = plugin.start(warned.offered("--rescue").removeprefix("kubectl unstick"))
    shop.stop_pods_once_reserved()
    result = run.finish()

    shop.assert_is_back()
    disks.wait_destroyed(doomed)
    assert cluster.field(shop.claim, "metadata.labels") == {"app": "db"}
    assert cluster.our_writes(name)[0].name == shop.volume["metadata"]["name"]
    assert PASSWORD not in plugin.saved_text() + result.output
    assert cluster.get(web) is None

    applied = plugin.shell(re.search("kubectl apply .*", result.stdout)[0]).stdout
    assert sorted(line.split()[0] for line in applied.splitlines()) == [
        "deployment.apps/web",
        "job.batch/import",
        "pod/db",
        "service/web",
    ]
    plugin(f"ns {name} --rescue --yes").mentions("nothing to rescue")


def test_stateful_set_of_three_with_a_snapshot_and_a_held_object(
    cluster, plugin, disks, shop, name
):
    pod = objects.pod_spec(shop.node, terminationGracePeriodSeconds=600)
    volumes = [disks.volume(f"store-db-{number}", name) for number in range(3)]
    database = objects.workload(
        "StatefulSet",
        "db",
        name,
        3,
        pod,
        podManagementPolicy="Parallel",
        volumeClaimTemplates=[{"metadata": {"name": "store"}, "spec": objects.claim_spec(name)}],
        persistentVolumeClaimRetentionPolicy={"whenDeleted": "Delete"},
    )
    database = cluster.create(database)
    claims = [
        cluster.wait(objects.claim(f"store-db-{number}", name, name), "status.phase", "Bound")
        for number in range(3)
    ]
    content = [cluster.create(each) for each in snapshots.manifests("nightly", name)]
    (content,) = (each for each in content if each["kind"] == "VolumeSnapshotContent")
    notes = cluster.create(held("notes", name, ownerReferences=owned_by(database)))
    shop.delete()

    run = plugin.start(f"ns {name} --rescue --yes -o json")
    shop.stop_pods_once_reserved(shop.volume, *volumes)
    result = run.finish()

    shop.assert_is_back()
    for volume, claim in zip(volumes, claims):
        shop.assert_claim_is_back(volume, claim)
    assert cluster.field(content, "spec.deletionPolicy") == "Retain"
    assert len(result.json["keptSnapshots"]) == 1
    assert cluster.get(notes)["metadata"].keys().isdisjoint({"finalizers", "ownerReferences"})
    assert cluster.get(database) is None


def test_dead_webhook_is_asked_about_while_the_secrets_still_exist(cluster, plugin, shop, name):
    backend = {"service": {"namespace": name, "name": "policy"}}
    hooks = objects.webhooks(name, name, "secrets", ["CREATE"], backend)
    hooks["webhooks"][0]["rules"][0]["resources"] += ["configmaps", "persistentvolumeclaims"]
    hooks = cluster.create(hooks)
    shop.delete()

    plugin(f"ns {name} --rescue --yes", code=4).mentions("--allow webhook", "login")
    assert cluster.field(shop.volume, POLICY) == "Retain"

    rescue(plugin, shop, "--allow webhook")

    shop.assert_is_back()
    assert cluster.field(hooks, "webhooks") == hooks["webhooks"]


def test_refused_object_holds_up_no_other(cluster, plugin, shop, name):
    cluster.create(objects.webhooks(name, name, "configmaps", ["CREATE"]))
    shop.delete()

    rescue(plugin, shop, code=4)

    cluster.wait(shop.claim, "status.phase", "Bound")
    assert cluster.field(shop.secret, "data.password") == PASSWORD
    assert cluster.get(shop.settings) is None

    plugin(f"ns {name} --rescue --yes --allow webhook")
    shop.assert_is_back()


def test_tool_that_races_us_gets_the_same_disk(cluster, plugin, disks, shop, name):
    decoy = disks.volume("decoy", name)
    cluster.patch(decoy, {"spec": {"claimRef": None}})
    shop.delete()

    def race(call):
        if call.is_write and call.method == "POST" and not cluster.get(shop.namespace):
            cluster.create(objects.namespace(name))
            cluster.create(objects.claim("data", name, name))

    with Relay(cluster, race) as relay:
        run = plugin.start(f"ns {name} --rescue --yes", env=relay.env)
        shop.stop_pods_once_reserved()
        run.finish()

    shop.assert_is_back()
    assert cluster.field(decoy, "status.phase") == "Available"


@pytest.mark.parametrize("flags", ["", "--save-secrets"])
def test_rerun_finishes_from_the_saved_copies(cluster, plugin, shop, name, flags):
    shop.delete()

    def kill_at_creation(call):
        if call.is_write and call.method == "POST":
            run.process.kill()
            return RESET
        return None

    with Relay(cluster, kill_at_creation) as relay:
        run = plugin.start(f"ns {name} --rescue --yes {flags}", env=relay.env)
        shop.stop_pods_once_reserved()
        run.finish(-signal.SIGKILL)
    assert cluster.get(shop.namespace) is None

    result = plugin(f"ns {name} --rescue --yes")

    shop.assert_is_back(secret=bool(flags))
    assert (PASSWORD in plugin.saved_text()) == bool(flags)
    assert ("Lost: secret/login" in result.stdout) != bool(flags)
    assert (
        "name: db"
        in plugin.shell(re.search("kubectl apply .*", result.stdout)[0] + " -o yaml").stdout
    )


def test_terminal_sets_retain_before_it_asks(cluster, plugin, shop, name):
    shop.delete()

    run = plugin.on_terminal(f"ns {name} --rescue").wait_for_prompt()

    assert cluster.field(shop.volume, POLICY) == "Retain"
    run.answer("n").finish(4).mentions("undo")
    assert [each.resource for each in cluster.our_writes(name)] == ["persistentvolumes"]


def test_namespace_that_has_gone_comes_back_from_its_volumes(cluster, plugin, disks, ns):
    kept, claim = disks.bound("data", ns, "Retain")
    doubles = [disks.volume(f"logs-{number}", ns, "Retain") for number in (1, 2)]
    for number, volume in enumerate(doubles):
        cluster.patch(volume, {"spec": {"claimRef": {"name": "logs", "uid": f"old-{number}"}}})
    cluster.delete(objects.namespace(ns))
    cluster.wait_gone(objects.namespace(ns))
    for volume in (kept, *doubles):
        cluster.wait(volume, "status.phase", "Released")

    result = plugin(f"ns {ns} --rescue --yes", code=3)

    result.mentions(
        "already lost", *(f"pv {dig(each, 'metadata.name')} --rescue" for each in doubles)
    )
    assert cluster.field(claim, "spec.volumeName") == kept["metadata"]["name"]
    assert cluster.field(claim, "status.phase") == "Bound"

    plugin(f"pv {dig(doubles[1], 'metadata.name')} --rescue --yes")
    plugin(f"ns {ns} --rescue --yes")
    assert cluster.field(doubles[0], "status.phase") == "Released"


def test_volume_that_was_destroyed_is_named_and_not_made_up(cluster, plugin, shop, name):
    shop.delete()
    plugin(f"ns {name} --rescue --yes --timeout 8s", code=3)
    cluster.delete(shop.volume)
    states.error_of(states.strip_finalizers, cluster, shop.volume)
    wait_for(lambda: not cluster.get(shop.volume), "the volume to go")
    shop.stop_pods()

    result = plugin(f"ns {name} --rescue --yes")

    result.mentions("rescued in part", "Lost: the data of persistentvolumeclaim/data")
    assert cluster.get(shop.volume) is None
    assert cluster.get(shop.claim) is None


def test_running_controller_is_named_with_the_command_that_stops_it(cluster, plugin, shop, name):
    operator = Operator(cluster, name)
    deployment = operator.install(replicas=1)
    operator.widget(status={"arn": "arn:aws:rds:eu-west-1:123456789012:db:orders"})
    shop.delete()

    warned = plugin(f"ns {name} --rescue --dry-run -o json").json["warnings"]

    (warning,) = (each for each in warned if "db:orders" in each["text"])
    plugin.shell(warning["command"])
    assert cluster.field(deployment, "spec.replicas") == 0


def test_nothing_to_rescue(cluster, plugin, disks, ns):
    volume, claim = disks.bound("data", ns)
    _, old = disks.bound("old", ns, "Retain")
    cluster.delete(old)
    cluster.wait_gone(old)

    plugin(f"ns {ns} --rescue --yes").mentions("nothing to rescue")
    plugin(f"ns {ns}-typo --rescue --yes", code=1).mentions("not found")

    assert not cluster.our_writes(ns)
    assert cluster.field(volume, POLICY) == "Delete"
    assert cluster.is_untouched(claim)
