"""Jobs of several writes, and a way to kill a run at any one of those writes."""

import json
import signal
import threading
from typing import NamedTuple

from support import objects, states
from support.helm import Helm
from support.plugin import NOW
from support.relay import RESET, Relay
from support.storage import POLICY, PROVISIONER_FINALIZER
from support.waiting import wait_for


class Job(NamedTuple):
    line: str
    check: object  # Asserts the goal, given the result of the run that reached it.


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


def _job(line, check):
    return Job(f"{line} --yes {NOW} -o json", check)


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
