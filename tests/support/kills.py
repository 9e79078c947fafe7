"""Jobs of several writes, and a way to kill a run at any one of those writes."""

import contextlib
import json
import signal
import threading
from pathlib import Path
from typing import NamedTuple

from support import objects, states
from support.helm import Helm
from support.plugin import NOW
from support.relay import RESET, Relay
from support.storage import POLICY, PROVISIONER_FINALIZER
from support.waiting import repeating, wait_for
from support.workloads import Site, uid

_SELECTED_NODE = "volume.kubernetes.io/selected-node"


class Job(NamedTuple):
    line: str
    check: object  # Asserts the goal, given the result of the run that reached it.
    # Makes a context in which the parts of a cluster that we lack are played.
    meanwhile: object = contextlib.nullcontext
    # A command to run first. Its run's id takes the place of RUN in `line`.
    first: str = ""


@contextlib.contextmanager
def under_way(plugin, job):
    with job.meanwhile():
        run = plugin(job.first).json["run"] if job.first else ""
        yield job._replace(line=job.line.replace("RUN", run))


class Kill(NamedTuple):
    result: object
    action: object  # Of the write at which the run was killed. None if it ended by itself.


def run_until(plugin, cluster, job, is_fatal, applied):
    """Kill the run at the first write for which is_fatal(number, action) holds, counting from 1."""
    earlier, actions, fatal = set(_journals(plugin)), [], []
    one_at_a_time = threading.Lock()

    def hook(call):
        if not call.is_write:
            return None
        with one_at_a_time:
            if fatal:
                return RESET
            # This fails unless the step is on disk before its request is sent.
            (journal,) = set(_journals(plugin)) - earlier
            actions.append(_last_action(journal))
            if not is_fatal(len(actions), actions[-1]):
                return call.forward()
            fatal.append(actions[-1])
            if applied:
                call.forward()
            run.process.kill()
            return RESET

    with Relay(cluster, hook) as relay:
        run = plugin.start(job.line, env=relay.env)
        result = run.finish(None)
    return Kill(result.expect(-signal.SIGKILL if fatal else 0), fatal[0] if fatal else None)


def _journals(plugin):
    return plugin.state.rglob("journal.jsonl")


def _last_action(journal):
    whole_lines = journal.read_text().split("\n")[:-1]
    return [each["action"] for each in map(json.loads, whole_lines) if "action" in each][-1]


def dead_webhook_for(cluster, obj, group=""):
    """Return a configuration that fails every update of this kind in this namespace."""
    namespace, resource = obj["metadata"]["namespace"], f"{obj['kind'].lower()}s"
    hooks = objects.webhooks(namespace, namespace, resource, ["UPDATE"], group=group)
    hooks = cluster.create(hooks)
    wait_for(lambda: states.patch_error(cluster, obj), "the webhook to take effect")
    return hooks


def namespace_with_webhook(cluster, storage, folder):
    name = storage.namespace
    volume, _ = storage.bound()
    # While a pod remains the controller deletes nothing else, so the claim is still Bound.
    pod = cluster.create(objects.pod("anchor", name, finalizers=[objects.finalizer(name)]))
    hooks = dead_webhook_for(cluster, pod)
    foreign = objects.namespace(name, spec={"finalizers": ["kubernetes", objects.finalizer(name)]})
    cluster.request("PUT", f"/api/v1/namespaces/{name}/finalize", foreign)
    cluster.delete(foreign)
    cluster.wait(pod, "metadata.deletionTimestamp")

    def check(result):
        assert cluster.is_erased(name)
        assert cluster.field(hooks, "webhooks") == hooks["webhooks"]
        _assert_kept(cluster, volume, result)

    return _job(f"ns {name} --allow webhook", check)


def leftovers(cluster, storage, folder):
    name = storage.namespace
    cluster.create(objects.held("notes", name))
    states.force_away(cluster, name)

    def check(_):
        assert cluster.is_erased(name)

    return _job(f"ns {name}", check)


def volume_rescue(cluster, storage, folder):
    volume, claim = storage.bound(finalizers=[PROVISIONER_FINALIZER], labels={"tier": "gold"})
    pod = storage.pod()
    cluster.delete(volume)

    def check(_):
        _assert_bound(cluster, volume, claim, pod)
        assert cluster.is_untouched(claim)
        assert cluster.field(volume, "metadata.labels") == {"tier": "gold"}

    return _job(f"pv {storage.volume_name} --rescue", check)


def claim_rescue(cluster, storage, folder):
    volume, claim = storage.bound()
    cluster.patch(claim, {"metadata": {"labels": {"app": "shop"}}})
    pod = storage.pod()
    cluster.delete(claim)

    def check(_):
        _assert_bound(cluster, volume, claim, pod)
        assert cluster.is_untouched(volume)
        assert cluster.field(claim, "metadata.labels") == {"app": "shop"}

    return _job(f"pvc data -n {storage.namespace} --rescue", check)


def namespace_rescue(cluster, storage, folder):
    name = storage.namespace
    volume, claim = storage.bound()
    pod = storage.pod()
    login = cluster.create(objects.manifest("Secret", "login", name, data={"key": "a2V5"}))
    tls = cluster.create(objects.manifest("Secret", "tls", name, data={"key": "dGxz"}))
    cluster.delete(objects.namespace(name))
    cluster.wait(pod, "metadata.deletionTimestamp")

    def stop_pod_once_reserved():
        """As a pod would whose grace period outlasts the first writes, however often they fail."""
        if not cluster.field(volume, "spec.claimRef.uid") and cluster.get(pod):
            cluster.delete(pod, gracePeriodSeconds=0)

    def check(result):
        assert cluster.field(objects.namespace(name), "status.phase") == "Active"
        assert cluster.field(volume, "spec.claimRef.uid") == uid(cluster.get(claim)) != uid(claim)
        assert cluster.is_untouched(volume)
        for each in (login, tls):
            assert cluster.field(each, "data") == each["data"]
        assert "rescued: " in result.stdout
        assert not list(Path(folder).rglob("secrets.yaml"))

    line = f"ns {name} --rescue"
    return _job(line, check, meanwhile=lambda: repeating(stop_pod_once_reserved))


def helm_uninstall(cluster, storage, folder):
    name = storage.namespace
    helm, volume = Helm(cluster, name, folder), storage.volume()
    owned = [objects.held("settings", name), objects.claim("data", name, name)]
    keys = objects.manifest("Secret", "keys", name, annotations={"helm.sh/resource-policy": "keep"})
    helm.install(*owned, keys)
    helm.run("upgrade", *helm.chart(*owned, keys))
    cluster.wait(volume, "status.phase", "Bound")
    keys = cluster.get(keys)

    def check(result):
        assert [cluster.get(each) for each in owned] == [None, None]
        assert helm.records() == []
        assert cluster.is_untouched(keys)
        _assert_kept(cluster, volume, result)

    return _job(f"helm app -n {name} --uninstall", check)


def helm_unlock(cluster, storage, folder):
    name = storage.namespace
    helm, settings = Helm(cluster, name, folder), objects.manifest("ConfigMap", "settings", name)
    helm.install(settings)
    slow = objects.workload("Deployment", "web", name)
    helm.kill_during(
        "upgrade", *helm.chart(settings, slow), "--wait", until=lambda: cluster.get(slow)
    )

    def check(_):
        assert helm.statuses() == ["deployed", "failed"]

    return _job(f"helm app -n {name}", check)


def scale_down(cluster, storage, folder):
    name = storage.namespace
    workload, _, claim, volume = storage.stateful_set()
    cluster.delete(claim)

    def check(result):
        assert (cluster.field(workload, "spec.replicas"), cluster.get(claim)) == (0, None)
        _assert_kept(cluster, volume, result)

    line = f"pvc data-db-0 -n {name} --allow in-use"
    return _job(line, check, meanwhile=lambda: states.kubelet(cluster, name))


def dead_node(cluster, storage, folder):
    volume, claim = storage.bound()
    pod, attachment, node = storage.pod(), storage.attachment(), storage.node()
    cluster.set_status(node, volumesInUse=[f"kubernetes.io/csi/{storage.driver}^{storage.handle}"])
    states.set_ready(cluster, node, False)
    cluster.delete(pod)

    def check(_):
        assert (cluster.get(pod), cluster.get(attachment)) == (None, None)
        assert str(cluster.field(node, "spec.taints")).count("out-of-service") == 1
        assert cluster.is_untouched(claim)
        assert cluster.field(volume, "status.phase") == "Bound"

    line = f"volumeattachment {attachment['metadata']['name']} --allow node-down,in-use"
    return _job(line, check, meanwhile=lambda: storage.attacher(attachment))


def unpin(cluster, storage, folder):
    storage.storage_class("WaitForFirstConsumer")
    claim = storage.claim(annotations={_SELECTED_NODE: f"{storage.namespace}-retired"})

    def check(_):
        assert cluster.is_untouched(claim)
        assert _SELECTED_NODE not in str(cluster.field(claim, "metadata.annotations"))

    return _job(f"pvc data -n {storage.namespace}", check)


def owner_cycle(cluster, storage, folder):
    name = storage.namespace
    first = cluster.create(objects.held("first", name))
    second = cluster.create(objects.held("second", name, ownerReferences=objects.owned_by(first)))
    cluster.patch(first, {"metadata": {"ownerReferences": objects.owned_by(second)}})
    states.let_garbage_collector_catch_up(cluster, name)
    # The garbage collector breaks the cycle itself, unless both are deleting by then.
    for policy in ("Background", "Foreground"):
        for each in (first, second):
            cluster.delete(each, propagationPolicy=policy)

    def check(_):
        assert cluster.get(first) is None

    return _job(f"cm first -n {name}", check)


def undo(cluster, storage, folder):
    name = storage.namespace
    notes = cluster.create(objects.held("notes", name))

    def check(_):
        assert cluster.field(notes, "metadata.finalizers") == notes["metadata"]["finalizers"]

    first = f"patch-finalizers cm notes -n {name} --yes --allow in-use -o json"
    return _job("undo RUN", check, first=first)


def lost_delete(cluster, storage, folder):
    name = storage.namespace
    crd = states.install_crd(cluster, objects.domain(name))
    widget = states.half_delete(cluster, cluster.create(objects.instance(crd, "one", name)))

    def check(_):
        assert cluster.get(widget) is None

    return _job(f"{crd['metadata']['name']} one -n {name}", check)


def wedged_stateful_set(cluster, storage, folder):
    site = Site(cluster, storage.namespace)
    _, good, bad = site.wedged()

    def check(_):
        assert cluster.field(bad, "spec.containers") != bad["spec"]["containers"]
        assert cluster.get(bad)
        assert cluster.is_untouched(good)

    return _job(f"sts db -n {site.namespace} --allow in-use", check, meanwhile=site.kubelet)


def webhook_deadlock(cluster, storage, folder):
    site = Site(cluster, storage.namespace)
    site.node("a")
    hooks, *_ = site.deadlock()

    def check(_):
        assert (len(site.pods("hook")), site.pods("web")) == (1, [])
        for each in hooks:
            assert cluster.field(each, "webhooks") == each["webhooks"]
            cluster.delete(each)

    return _job(f"deploy hook -n {site.namespace} --allow webhook", check)


def drain(cluster, storage, folder):
    site = Site(cluster, storage.namespace)
    _, deployment, first, budget = site.lone_replica()
    site.node("b")

    def check(_):
        now = cluster.get(deployment)
        assert (now["spec"], now["metadata"].get("labels")) == (deployment["spec"], None)
        assert not cluster.is_untouched(first)
        assert cluster.field(budget, "spec") == budget["spec"]
        cluster.wait(deployment, "status.readyReplicas", 1)

    return _job(f"node {site.namespace}-a --allow in-use", check, meanwhile=site.kubelet)


def claim_removal(cluster, storage, folder):
    pod, claim, volume = Site(cluster, storage.namespace).pinned(storage)

    def check(_):
        assert cluster.is_untouched(volume)
        assert cluster.field(volume, POLICY) == "Retain"
        assert uid(cluster.wait(claim)) != uid(claim)
        cluster.wait(pod)

    return _job(f"pvc data-db-0 -n {storage.namespace} --remove --allow data-loss,in-use", check)


def webhook_removal(cluster, storage, folder):
    hooks = Site(cluster, storage.namespace).webhook(["CREATE"])

    def check(_):
        assert cluster.get(hooks) is None

    line = f"validatingwebhookconfiguration {storage.namespace} --remove --allow webhook"
    return _job(line, check)


# Each with the actions of the writes at which it must have been killed.
JOBS = {
    namespace_with_webhook: "retain exempt remove-finalizers finalize unexempt",
    helm_uninstall: "retain mark-uninstalling delete remove-finalizers delete-record",
    leftovers: "reopen remove-finalizers",
    volume_rescue: "retain remove-finalizers create",
    claim_rescue: "retain set-claim-ref remove-finalizers create",
    namespace_rescue: "retain set-claim-ref create repair-managers unlabel",
    webhook_deadlock: "exempt wake unexempt",
    drain: "add-replica evict drop-replica",
    claim_removal: "retain delete",
    scale_down: "retain scale-down",
    dead_node: "delete taint",
    owner_cycle: "unblock-owner remove-finalizers",
    wedged_stateful_set: "delete",
    helm_unlock: "mark-failed",
    unpin: "unpin",
    undo: "revert",
    lost_delete: "delete",
    webhook_removal: "delete",
}


def _job(line, check, **more):
    return Job(f"{line} --yes {NOW} -o json", check, **more)


def _assert_kept(cluster, volume, result):
    assert cluster.is_untouched(volume)
    assert cluster.field(volume, POLICY) == "Retain"
    assert volume["metadata"]["name"] in json.dumps(result.json["keptVolumes"])


def _assert_bound(cluster, old_volume, old_claim, pod):
    volume, claim = cluster.get(old_volume), cluster.get(old_claim)
    for each in (volume, claim):
        assert each["status"]["phase"] == "Bound"
        assert "deletionTimestamp" not in each["metadata"]
    assert volume["spec"]["csi"] == old_volume["spec"]["csi"]
    assert volume["spec"]["claimRef"]["uid"] == claim["metadata"]["uid"]
    assert cluster.is_untouched(pod)
