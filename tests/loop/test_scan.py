"""`scan`, and freeing in bulk what it finds."""

import shlex
import signal

from support import access, objects, states, webhook
from support.helm import PRIVATE_VALUE, Helm
from support.objects import finalizer, held, manifest
from support.plugin import NOW
from support.relay import Relay
from support.storage import Storage
from support.waiting import wait_for


def targets(document):
    """The causes of each stuck thing, by "Kind/name"."""
    found = {}
    for group in document["groups"]:
        for each in group["objects"]:
            found.setdefault(f"{each['kind']}/{each['name']}", set()).add(group["cause"])
    return found


class TestOneNamespace:
    def test_held_objects_of_a_kind_are_read_whole_with_one_list(self, cluster, plugin, ns):
        kind = states.install_crd(cluster, objects.domain(ns))
        for number in range(5):
            cluster.create(objects.instance(kind, f"well-{number}", ns))
            status = {"message": f"backup {number} is still running"}
            fields = {"finalizers": [finalizer(ns)], "status": status}
            cluster.create_deleting(objects.instance(kind, f"held-{number}", ns, **fields))

        result = plugin.now(f"scan -n {ns} -o json", code=3)

        result.mentions(*(f"backup {number} is still running" for number in range(5)))
        reads = cluster.our_requests(f"{objects.domain(ns)}/v1/namespaces/{ns}/")
        assert {each.verb for each in reads} == {"list"}
        assert "well-4" in reads[-1].uri
        names = plugin.now(f"scan -n {ns} -o name", code=3).stdout.splitlines()
        assert sum("/held-" in line for line in names) == 5
        assert (
            len(cluster.our_requests(f"{objects.domain(ns)}/v1/namespaces/{ns}/")) == len(reads) + 1
        )
        for number in range(5):
            states.strip_finalizers(cluster, objects.instance(kind, f"held-{number}", ns))
        states.remove_crd(cluster, kind)

    def test_unread_is_not_healthy_and_does_not_hide_a_finding(self, cluster, plugin, ns):
        rules = [access.rule(["configmaps", "namespaces"], access.READ, [""])]
        env = {"KUBECONFIG": access.restricted_kubeconfig(cluster, ns, ns, rules)}

        blind = plugin.now(f"scan -n {ns} -o json", code=5, env=env)
        assert "secrets" in {each["resource"] for each in blind.json["unread"]}

        cluster.create_deleting(held("notes", ns))
        plugin.now(f"scan -n {ns}", code=3, env=env).mentions("notes", "could not")


class TestTheServersCache:
    @staticmethod
    def is_cached(call):
        return "resourceVersion" in call.query

    def test_scan_reads_it_and_no_write_rests_on_it(self, cluster, plugin, ns):
        cluster.create(held("notes", ns))
        states.terminate(cluster, ns)

        with Relay(cluster) as scanning, Relay(cluster) as freeing:
            plugin.now(f"scan -n {ns}", code=3, env=scanning.env)
            plugin.now(f"ns {ns} --yes", env=freeing.env)

        assert any(map(self.is_cached, scanning.calls))
        assert not any(map(self.is_cached, freeing.calls))
        assert cluster.is_erased(ns)


def test_whole_cluster(private_cluster, private_plugin, tmp_path):
    """One test, since a control plane is slow to start. Each stage leaves it healthy."""
    cluster, plugin = private_cluster, private_plugin
    each_finding_comes_with_what_frees_it(cluster, plugin, tmp_path)
    one_dead_apiservice_is_one_entry(cluster, plugin)
    all_namespaces_share_one_question_and_one_discovery(cluster, plugin)
    healthy_is_quiet_at_a_fixed_cost(cluster, plugin)


def each_finding_comes_with_what_frees_it(cluster, plugin, folder):
    resting = in_namespace(cluster, "resting").released()
    pending = in_namespace(cluster, "pending")
    pending.released()
    claim = pending.claim()
    lost = lose_claim(cluster, "lost")
    attachment = strand_attachment(cluster, "detaching")
    helm = lock_release(cluster, "locked", folder)
    for name in ("ending", "forced", "plain"):
        cluster.create(objects.namespace(name))
    notes = cluster.create_deleting(held("notes", "plain"))
    crd = states.install_crd(cluster, "plain.example", scope="Cluster")
    widget = cluster.create_deleting(objects.instance(crd, "one", finalizers=[finalizer("plain")]))
    cluster.create(held("inside", "ending"))
    cluster.create(manifest("Secret", "login", "forced", stringData={"password": "hunter2"}))
    states.force_away(cluster, "forced")
    hooks = abandon_exemption(cluster, plugin, "guarded")
    states.terminate(cluster, "ending")

    result, _ = scan(cluster, plugin, "-o json", code=3)

    found = targets(result.json)
    assert set(found) == {
        "ConfigMap/notes",
        "Widget/one",
        "Namespace/ending",
        "Namespace/forced",
        "PersistentVolumeClaim/data",
        "PersistentVolumeClaim/lost",
        f"VolumeAttachment/{attachment['metadata']['name']}",
        "Release/app",
        "MutatingWebhookConfiguration/guarded",
    }
    assert found["MutatingWebhookConfiguration/guarded"] == {"dead-webhook", "abandoned-exemption"}
    assert "resting-pv" in str(result.json["notes"])
    for secret in ("hunter2", "aHVudGVyMg", PRIVATE_VALUE):
        assert secret not in result.output

    names = scan(cluster, plugin, "-o name", code=3)[0].stdout.splitlines()
    assert len(names) == len(found)
    plugin.now(f"{next(each for each in names if 'notes' in each)} --yes")
    assert cluster.get(notes) is None

    table = scan(cluster, plugin, "", code=3)[0]
    plugin.shell(table.offered("undo"))
    assert cluster.field(hooks, "webhooks") == hooks["webhooks"]
    cluster.delete(hooks)
    # An object with two causes has the same command under both.
    for command in sorted({each for group in result.json["groups"] for each in group["commands"]}):
        if "notes" not in command:
            plugin.shell(table.offered(command))

    assert cluster.get(widget) is None
    assert cluster.get(attachment) is None
    assert cluster.is_erased("ending")
    assert cluster.is_erased("forced")
    assert cluster.field(claim, "spec.volumeName") == pending.volume_name
    assert cluster.field(lost, "status.phase") == "Bound"
    assert helm.statuses() == ["failed"]
    helm.run("uninstall")
    scan(cluster, plugin, "", code=0)[0].mentions("resting-pv")
    cluster.delete(resting)


def one_dead_apiservice_is_one_entry(cluster, plugin):
    api = cluster.create(objects.api_service("departed.example", "departed"))
    cluster.wait_condition(api, "Available", "False")
    names = terminate_many(cluster, "waiting", "NamespaceDeletionDiscoveryFailure")

    (group,) = scan(cluster, plugin, "-o json", code=3)[0].json["groups"]

    assert group["cause"] == "dead-apiservice"
    assert {each["name"] for each in group["objects"]} == {*names, api["metadata"]["name"]}
    for command in group["commands"]:
        plugin.shell(command)
    assert cluster.get(api) is None
    assert all(map(cluster.is_erased, names))


def all_namespaces_share_one_question_and_one_discovery(cluster, plugin):
    names = terminate_many(cluster, "bulk", "NamespaceFinalizersRemaining", content=True)
    active = cluster.get(objects.namespace("plain"))
    before = len(cluster.our_requests())

    # A second question would go unanswered, and fail the run.
    plugin.on_terminal(f"ns --all {NOW}").answer("y").finish()

    assert all(map(cluster.is_erased, names))
    assert cluster.is_untouched(active)
    assert [each.uri for each in cluster.our_requests()[before:]].count("/apis") == 1


def healthy_is_quiet_at_a_fixed_cost(cluster, plugin):
    add_healthy(cluster, "first")
    few = healthy_is_quiet(cluster, plugin)

    for name in ("second", "third", "fourth"):
        add_healthy(cluster, name)
    many = healthy_is_quiet(cluster, plugin)

    assert len(many) <= len(few), sorted({each.uri for each in many} - {each.uri for each in few})


def scan(cluster, plugin, flags, code):
    """Return its result and its requests, which must all be GETs."""
    before = len(cluster.our_requests())
    result = plugin.now("scan", *shlex.split(flags), code=code)
    requests = cluster.our_requests()[before:]
    assert {each.verb for each in requests} == {"get", "list"}
    return result, requests


def healthy_is_quiet(cluster, plugin):
    result, requests = scan(cluster, plugin, "-A", code=0)
    assert result.output == ""
    return requests


def in_namespace(cluster, name):
    cluster.create(objects.namespace(name))
    return Storage(cluster, name, watch=None)


def add_healthy(cluster, name):
    storage = in_namespace(cluster, name)
    for index in range(20):
        cluster.create(held(f"settings-{index}", name))
    storage.bound("Retain")
    states.mark_running(cluster, storage.pod())
    storage.attachment()


def lose_claim(cluster, name):
    storage = in_namespace(cluster, name)
    volume = storage.volume("Retain")
    claim = storage.claim(name, spec={"volumeName": storage.volume_name})
    cluster.wait(claim, "status.phase", "Bound")
    cluster.patch(volume, {"spec": {"claimRef": {"uid": "of-an-earlier-claim"}}})
    return cluster.wait(claim, "status.phase", "Lost")


def strand_attachment(cluster, name):
    storage = in_namespace(cluster, name)
    storage.bound("Retain")
    pod, attachment = storage.pod(), storage.attachment()
    cluster.delete(pod, gracePeriodSeconds=0)
    cluster.wait(attachment, "metadata.deletionTimestamp")
    cluster.delete(storage.node())
    return attachment


def lock_release(cluster, name, folder):
    cluster.create(objects.namespace(name))
    helm = Helm(cluster, name, folder)
    chart = helm.chart(objects.workload("Deployment", "web", None))
    helm.kill_during("install", *chart, "--wait", until=lambda: states.pods_in(cluster, name))
    return helm


def abandon_exemption(cluster, plugin, name):
    """Kill a run at its first write past a webhook whose Service is gone, and return that."""
    cluster.create(objects.namespace(name))
    blocked = cluster.create_deleting(held("blocked", name))
    gone = {"service": {"namespace": name, "name": "departed"}}
    hooks = cluster.create(objects.webhooks(name, name, "configmaps", ["UPDATE"], gone, "Mutating"))
    wait_for(lambda: states.patch_error(cluster, blocked), "the webhook to take effect")

    def kill(request):
        if not request["dryRun"]:
            run.process.kill()
        return {"allowed": True}

    with webhook.serving(cluster, kill) as client:
        spy = cluster.create(objects.webhooks("spy", name, "configmaps", ["UPDATE"], client))
        run = plugin.start(f"cm blocked -n {name} --yes --allow webhook {NOW}")
        run.finish(-signal.SIGKILL)
        cluster.delete(spy)
    # The write that was cut off may or may not have landed.
    wait_for(
        lambda: (
            not (
                states.error_of(states.strip_finalizers, cluster, blocked) and cluster.get(blocked)
            )
        ),
        "the exempt object to go",
    )
    return hooks


def terminate_many(cluster, prefix, until, content=False):
    names = [f"{prefix}-{index}" for index in range(3)]
    for name in names:
        cluster.create(objects.namespace(name))
        if content:
            cluster.create(held("notes", name))
        cluster.delete(objects.namespace(name))
    for name in names:
        cluster.wait_condition(objects.namespace(name), until)
    return names
