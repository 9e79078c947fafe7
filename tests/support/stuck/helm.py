"""Helm releases."""

import base64
import copy
import gzip
import json

from support import memory_states as given
from support import memory_workloads as running
from support import objects
from support.memory_clock import ago

APP = "helm app -n shop"
HOOK = {"helm.sh/hook": "any"}


def _record(world, status, *documents, revision=1, manager="helm", home="shop", **payload):
    manifest = "".join(f"---\n{json.dumps(each)}\n" for each in documents)
    payload = {"name": "app", "namespace": "shop", "version": revision, **payload}
    text = json.dumps({"info": {"status": status}, "manifest": manifest, **payload})
    secret = objects.manifest(
        "Secret",
        f"sh.helm.release.v1.app.v{revision}",
        home,
        labels={"owner": "helm", "name": "app", "status": status, "version": str(revision)},
        data={"release": base64.b64encode(base64.b64encode(gzip.compress(text.encode()))).decode()},
    )
    secret["metadata"]["managedFields"] = [{"manager": manager}]
    return world.add(secret)


def _owned(obj):
    owner = {"meta.helm.sh/release-name": "app", "meta.helm.sh/release-namespace": "shop"}
    for key, added in (
        ("labels", {"app.kubernetes.io/managed-by": "Helm"}),
        ("annotations", owner),
    ):
        obj["metadata"][key] = {**(obj["metadata"].get(key) or {}), **added}
    return obj


def _settings(world, **fields):
    return _owned(world.add(objects.manifest("ConfigMap", "settings", "shop", **fields)))


def _hook(event, phase="Running"):
    return {
        "manifest": json.dumps(objects.job("chore")),
        "events": [event],
        "delete_policies": ["hook-succeeded"],
        "last_run": {"phase": phase},
    }


def deployed(world):
    _record(world, "deployed", _settings(world))
    return APP


def pending_install(world):
    _record(world, "pending-install", _settings(world))
    return APP


def pending_upgrade(world):
    deployed(world)
    _record(world, "pending-upgrade", _settings(world), revision=2)
    return APP


def pending_on_a_workload(world):
    web, replica_set = running.deployment(world)
    running.node(world)
    running.pod(world, replica_set, waiting="ImagePullBackOff")
    _record(world, "pending-install", _owned(web))
    return APP


def _rollout(world, status):
    """The pod of revision 1 is still Ready."""
    web, old = running.deployment(world, ready=1)
    web["status"]["replicas"] = 2
    running.node(world)
    running.pod(world, old, ready=True)
    new = running.workload(world, "ReplicaSet", "web-2", owner=web)
    old["spec"] = copy.deepcopy(old["spec"])
    old["spec"]["template"]["spec"]["containers"][0]["image"] = "app.invalid/app:good"
    for number, each in enumerate((old, new), 1):
        each["metadata"]["annotations"] = {"deployment.kubernetes.io/revision": str(number)}
    running.pod(world, new, "web-2-a", waiting="InvalidImageName")
    _record(world, "deployed", _owned(web))
    _record(world, status, web, revision=2)
    return APP


def pending_on_a_rollout(world):
    return _rollout(world, "pending-upgrade")


def failed_on_a_rollout(world):
    return _rollout(world, "failed")


def young_lock(world):
    record = _record(world, "pending-install", _settings(world))
    record["metadata"]["creationTimestamp"] = ago(120)
    return APP


def deployer_cannot_update(world):
    rbac, verbs = "rbac.authorization.k8s.io/v1", ["get", "list", "create", "patch"]
    rule = {"apiGroups": [""], "resources": ["secrets", "configmaps"], "verbs": verbs}
    named = {"apiVersion": rbac, "metadata": {"name": "release-writer", "namespace": "shop"}}
    world.add({**named, "kind": "Role", "rules": [rule]})
    role, account = {"kind": "Role", "name": "release-writer"}, {"kind": "User", "name": "ci"}
    world.add({**named, "kind": "RoleBinding", "roleRef": role, "subjects": [account]})
    return pending_install(world)


def pending_on_a_hook(world):
    world.add(objects.job("chore", "shop", annotations=HOOK))
    _record(world, "pending-install", hooks=[_hook("pre-install")])
    return APP


def pending_under_flux(world):
    _record(world, "pending-install", manager="helm-controller")
    version = "helm.toolkit.fluxcd.io/v2"
    world.add(objects.manifest("HelmRelease", "app", "shop", apiVersion=version, spec={}))
    return APP


def failed(world):
    deployed(world)
    _record(world, "failed", revision=2)
    return APP


def corrupt_record(world):
    _record(world, "pending-install")["data"]["release"] = "bm8="
    return APP


def uninstalling(world):
    _record(world, "uninstalling", _owned(given.held(world)))
    return APP


def uninstalling_with_a_failed_hook(world):
    failure = {"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"}
    world.add(objects.job("chore", "shop", annotations=HOOK), conditions=[failure])
    _record(world, "uninstalling", _settings(world), hooks=[_hook("pre-delete")])
    return APP


def uninstalling_on_a_hook_without_pods(world):
    job = world.add(objects.job("chore", "shop", annotations=HOOK))
    refusal = (
        'Error creating: pods "chore-" is forbidden: error looking up service account'
        ' shop/cleanup: serviceaccount "cleanup" not found'
    )
    world.add(objects.warning(job, "FailedCreate", refusal))
    _record(world, "uninstalling", hooks=[_hook("pre-delete")])
    return APP


def uninstall(world):
    claim, _ = given.bound(world, policy="Delete")
    kept = _settings(world, annotations={"helm.sh/resource-policy": "keep"})
    _record(world, "deployed", _owned(claim), kept)
    return f"{APP} --uninstall"


def uninstall_without_hooks(world):
    return f"{uninstalling_with_a_failed_hook(world)} --uninstall --no-hooks"


def forget(world):
    return f"{deployed(world)} --forget"


def orphans(world):
    _settings(world)
    return APP


def orphans_uninstalled(world):
    return f"{orphans(world)} --uninstall"


def record_elsewhere(world):
    _record(world, "deployed", _settings(world), manager="helm-controller", home="fleet")
    return APP


def removed_api(world):
    _record(world, "deployed", objects.manifest("Deployment", "web", apiVersion="apps/v1beta2"))
    return APP


def removed_api_repaired(world):
    return f"{removed_api(world)} --repair"


def field_conflict(world):
    charted = objects.manifest("ConfigMap", "settings", data={"colour": "red"})
    _record(world, "deployed", charted, apply_method="ssa")
    entry = {"manager": "kubectl-edit", "operation": "Update", "apiVersion": "v1"}
    owners = [{**entry, "fieldsV1": {"f:data": {"f:colour": {}}}}]
    _settings(world, data={"colour": "blue"})["metadata"]["managedFields"] = owners
    return APP


def field_conflict_repaired(world):
    return f"{field_conflict(world)} --repair"
