"""`ns --rescue`: a namespace that was deleted by mistake comes back. Its volumes are real."""

import json
import re
import signal

import pytest

from support import objects, snapshots, states
from support.cluster import dig
from support.controller import Operator
from support.helm import Helm
from support.mistakes import PASSWORD, Shop
from support.objects import held, manifest, owned_by
from support.relay import RESET, Relay, status
from support.storage import POLICY
from support.waiting import wait_for


@pytest.fixture
def shop(cluster, disks, name):
    return Shop(cluster, disks, name)


def rescue(plugin, shop, flags="", code=0):
    run = plugin.start(f"ns {shop.name} --rescue --yes {flags}")
    shop.stop_pods_once_reserved()
    return run.finish(code)


def apply_the_rest(plugin, result):
    return plugin.shell(re.search("kubectl apply .*", result.stdout)[0])


def managers(obj):
    entries = obj["metadata"]["managedFields"]
    return [each for each in entries if each.get("subresource") != "status"]


def test_next_upgrade_and_apply_work_as_if_nothing_had_happened(
    cluster, plugin, shop, name, tmp_path
):
    def chart(tag):
        web = objects.workload("Deployment", "web", name, minReadySeconds=tag)
        return helm.chart(web, manifest("ConfigMap", "theme", name, data={"tag": str(tag)}))

    helm = Helm(cluster, name, tmp_path, major=4)
    helm.run("install", *chart(1))
    scaled = objects.workload("Deployment", "scaled", name)
    del scaled["spec"]["replicas"]
    (plugin.home / "scaled.json").write_text(json.dumps(scaled))
    plugin.shell("kubectl apply -f scaled.json")
    plugin.shell(f"kubectl -n {name} scale deploy scaled --replicas=5")
    crd = states.install_crd(cluster, objects.domain(name))
    # Too large for the annotation that client-side apply writes.
    owner = cluster.create({**objects.instance(crd, "big", name), "spec": {"sql": "y" * 300_000}})
    reference = {**owned_by(owner)[0], "controller": True}
    cluster.patch(shop.secret, {"metadata": {"ownerReferences": [reference]}})
    before = cluster.get(scaled)
    shop.delete()

    apply_the_rest(plugin, rescue(plugin, shop).mentions("An owner may refuse", "secret/login"))

    assert managers(cluster.get(scaled)) == managers(before)
    reference["uid"] = cluster.field(owner, "metadata.uid")
    assert cluster.field(shop.secret, "metadata.ownerReferences") == [reference]
    helm.run("upgrade", *chart(2))
    plugin.shell("kubectl apply -f scaled.json")
    assert cluster.field(scaled, "spec.replicas") == 5


def test_token_comes_back_with_its_account(cluster, plugin, shop, name):
    cluster.create(manifest("ServiceAccount", "ci", name))
    marks = {"kubernetes.io/service-account.name": "ci"}
    token = manifest("Secret", "ci-token-admin", name, annotations=marks, data={"own": PASSWORD})
    token = cluster.create({**token, "type": "kubernetes.io/service-account-token"})
    old = cluster.wait(token, "data.token")["data"]["token"]
    shop.delete()

    rescue(plugin, shop).mentions("old tokens no longer work")

    data = cluster.wait(token, "data.token")["data"]
    assert (data["own"], data["token"] != old) == (PASSWORD, True)
    assert PASSWORD not in plugin.saved_text()


def test_unwritable_journal_loses_nothing(plugin, shop, name, tmp_path):
    shop.delete()

    run = plugin.start(
        f"ns {name} --rescue --yes --backup-dir /dev/null/runs", env={"TMPDIR": str(tmp_path)}
    )
    shop.stop_pods_once_reserved()
    result = run.finish()

    result.mentions("from memory", f"we set Retain on persistentvolume/{name}")
    shop.assert_is_back()
    assert not list(tmp_path.rglob("secrets.yaml"))
    apply_the_rest(plugin, result).mentions("pod/db serverside-applied", "field managers")


def test_old_password_is_kept_beside_a_new_one(cluster, plugin, shop, name):
    cluster.create(manifest("Secret", "other", name, data={"key": "b3RoZXIta2V5"}))
    shop.delete()

    def race(call):
        if call.is_write and call.method == "POST" and not cluster.get(shop.namespace):
            cluster.create(objects.namespace(name))
            cluster.create(manifest("Secret", "login", name, data={"password": "bmV3"}))

    with Relay(cluster, race) as relay:
        run = plugin.start(f"ns {name} --rescue --yes", env=relay.env)
        shop.stop_pods_once_reserved()
        result = run.finish(3)

    (file,) = plugin.state.rglob("secrets.yaml")
    result.mentions("secret/login", "differs", str(file))
    assert cluster.field(shop.secret, "data.password") == "bmV3"
    assert PASSWORD in file.read_text()
    assert "b3RoZXIta2V5" not in plugin.saved_text()

    cluster.delete(shop.secret)
    plugin(f"ns {name} --rescue --yes")
    shop.assert_is_back()
    assert PASSWORD not in plugin.saved_text()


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

    applied = apply_the_rest(plugin, result)
    assert sorted(re.findall(r"(\S+) serverside-applied", applied.stdout)) == [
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

    (file,) = plugin.state.rglob("secrets.yaml")
    assert file.stat().st_mode & 0o777 == 0o600
    assert plugin.saved_text().count(PASSWORD) == 1
    plugin("history").mentions("still holds copies of Secrets", str(file))

    result = plugin(f"ns {name} --rescue --yes")

    shop.assert_is_back()
    assert (PASSWORD in plugin.saved_text()) == bool(flags)
    assert bool(plugin("history -o json").json["runs"][-1]["savedSecrets"]) == bool(flags)
    apply_the_rest(plugin, result).mentions("pod/db serverside-applied")


def test_terminal_sets_retain_before_it_asks(cluster, plugin, shop, name):
    shop.delete()

    run = plugin.on_terminal(f"ns {name} --rescue").wait_for_prompt()

    assert cluster.field(shop.volume, POLICY) == "Retain"
    run.answer("n").finish(4).mentions("undo")
    assert [each.resource for each in cluster.our_writes(name)] == ["persistentvolumes"]


def test_late_rescue_brings_back_what_the_deletion_had_taken(cluster, plugin, name):
    namespace = cluster.create(objects.namespace(name, finalizers=["example.com/slow"]))
    secret = cluster.create(manifest("Secret", "login", name, data={"password": PASSWORD}))
    cluster.delete(namespace)
    cluster.wait_gone(secret)

    plugin.now(f"ns {name} --rescue --yes --force").mentions("rescued: ")

    assert cluster.field(secret, "data.password") == PASSWORD


def test_namespace_that_has_gone_comes_back_from_its_volumes(cluster, plugin, disks, ns):
    kept, claim = disks.bound("data", ns, "Retain")
    doubles = [disks.volume(f"logs-{number}", ns, "Retain") for number in (1, 2)]
    for number, volume in enumerate(doubles):
        cluster.patch(volume, {"spec": {"claimRef": {"name": "logs", "uid": f"old-{number}"}}})
    cluster.delete(objects.namespace(ns))
    cluster.wait_gone(objects.namespace(ns))
    for volume in (kept, *doubles):
        cluster.wait(volume, "status.phase", "Released")

    def compacted(call):
        return status(410, "too old") if "Exact" in call.uri else None

    with Relay(cluster, compacted) as relay:
        result = plugin(f"ns {ns} --rescue --yes", code=3, env=relay.env)

    result.mentions(
        "already lost", *(f"pv {dig(each, 'metadata.name')} --rescue" for each in doubles)
    )
    assert cluster.field(claim, "spec.volumeName") == kept["metadata"]["name"]
    assert cluster.field(claim, "status.phase") == "Bound"

    plugin(f"pv {dig(doubles[1], 'metadata.name')} --rescue --yes")
    with Relay(cluster, compacted) as relay:
        result = plugin(f"ns {ns} --rescue --yes", code=3, env=relay.env)
    result.mentions("rescued in part", "Lost: the namespace")
    assert cluster.field(doubles[0], "status.phase") == "Released"


def test_volume_that_was_destroyed_is_named_and_not_made_up(cluster, plugin, shop, name):
    shop.delete()
    plugin(f"ns {name} --rescue --yes --timeout 8s", code=3)
    cluster.delete(shop.volume)
    states.error_of(states.strip_finalizers, cluster, shop.volume)
    wait_for(lambda: not cluster.get(shop.volume), "the volume to go")
    shop.stop_pods()

    result = plugin(f"ns {name} --rescue --yes", code=3)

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
