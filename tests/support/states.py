"""Steps that bring a cluster into a state, and return once it is there."""

import contextlib
import json
import time

from support import objects, reports
from support.cluster import ApiError, collection_path, dig, path
from support.waiting import repeating, wait_for


def install_crd(cluster, group, **options):
    definition = cluster.create(objects.crd(group, **options))
    cluster.wait_condition(definition, "Established")
    instances = collection_path(objects.instance(definition, "any"))
    wait_for(lambda: not error_of(cluster.request, "GET", instances), f"{instances} to be served")
    return definition


def remove_crd(cluster, definition):
    cluster.delete(definition)
    cluster.wait_gone(definition)
    group = f"/apis/{definition['spec']['group']}/v1"
    wait_for(lambda: error_of(cluster.request, "GET", group), f"{group} to leave discovery")


def terminate(cluster, name, until="NamespaceFinalizersRemaining", status="True"):
    """Delete a namespace, and wait until its controller has tried and reports this condition."""
    cluster.delete(objects.namespace(name))
    cluster.wait_condition(objects.namespace(name), until, status)


def force_away(cluster, name):
    """Follow the popular recipe: the Namespace goes, and its content stays in etcd."""
    namespace = objects.namespace(name, spec={"finalizers": []})
    cluster.delete(namespace)
    cluster.request("PUT", f"{path(namespace)}/finalize", namespace)
    cluster.wait_gone(namespace)


def half_delete(cluster, instance):
    """The server deletes in two writes: it marks the object, then removes it. Make the first."""
    metadata = instance["metadata"]
    suffix = f"/{metadata['namespace']}/{metadata['name']}"
    (key,) = (key for key in cluster.etcd_keys() if key.endswith(suffix))
    stored = json.loads(cluster.etcdctl("get", key, "--print-value-only"))
    stored["metadata"].update(
        deletionTimestamp=metadata["creationTimestamp"], deletionGracePeriodSeconds=0
    )
    cluster.etcdctl("put", key, json.dumps(stored))
    cluster.wait(instance, "metadata.deletionTimestamp")
    return instance


def strip_finalizers(cluster, obj):
    cluster.patch(obj, {"metadata": {"finalizers": None}})


def add_node(cluster, name, ready=True):
    annotations = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
    node = cluster.create(objects.manifest("Node", name, annotations=annotations))
    set_ready(cluster, node, ready)
    return node


def set_ready(cluster, node, ready):
    cluster.set_status(node, **reports.node(ready))


def mark_running(cluster, pod):
    return cluster.set_status(pod, **reports.running(pod))


def confirm_stopped(cluster, pod):
    """As the kubelet of a deleted pod: report that it has ended, and then delete it for good."""
    same = {"uid": pod["metadata"]["uid"]}
    with contextlib.suppress(ApiError):
        if dig(pod, "status.phase") not in ("Succeeded", "Failed"):
            # The uid keeps the report off a successor of the same name.
            change = {"metadata": same, "status": reports.finished(pod)}
            cluster.patch(pod, change, "/status", manager="kubelet")
    with contextlib.suppress(ApiError):
        cluster.delete(pod, gracePeriodSeconds=0, preconditions=same)


def grace_is_over(cluster, pod):
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return cluster.field(pod, "metadata.deletionTimestamp") < now


def pods_in(cluster, namespace):
    return cluster.list(objects.manifest("Pod", "", namespace))


def run_pods(cluster, deployment):
    """Start the pods of the only workload in its namespace, and return them."""
    pods = wait_for(lambda: pods_in(cluster, deployment["metadata"]["namespace"]), "a pod")
    for pod in pods:
        mark_running(cluster, pod)
    cluster.wait(deployment, "status.readyReplicas")
    return pods


def pods_succeeding(cluster, namespace):
    """A context in which every pod of the namespace runs to completion."""

    def finish():
        for pod in pods_in(cluster, namespace):
            if dig(pod, "status.phase") != "Succeeded":
                with contextlib.suppress(ApiError):
                    cluster.set_status(pod, **reports.finished(pod))

    return repeating(finish)


def kubelet(cluster, namespace):
    """A context in which every deleting pod of the namespace is confirmed stopped."""

    def confirm():
        for pod in pods_in(cluster, namespace):
            if dig(pod, "metadata.deletionTimestamp"):
                confirm_stopped(cluster, pod)

    return repeating(confirm)


def error_of(call, *arguments, **options):
    """The server's complaint about a call, or "" if it had none."""
    try:
        call(*arguments, **options)
    except ApiError as error:
        return str(error)
    return ""


def patch_error(cluster, obj):
    """What the server would say to removing the object's finalizers."""
    return error_of(cluster.patch, obj, {"metadata": {"finalizers": None}}, "?dryRun=All")


def delete_error(cluster, obj):
    return error_of(cluster.delete, obj, dryRun=["All"])


def let_namespace_controller_settle():
    """Wait out the pass that the namespace controller makes 5s after its own status write."""
    time.sleep(7)


def let_garbage_collector_catch_up(cluster, namespace):
    """It sees each kind through a watch, and overlooks a dependent that is only moments old."""
    owner = cluster.create(objects.manifest("ConfigMap", "gc-probe", namespace))
    probes = [
        cluster.create(
            objects.manifest(kind, "gc-probed", namespace, ownerReferences=objects.owned_by(owner))
        )
        for kind in ("ConfigMap", "Secret")
    ]
    cluster.delete(owner)
    for probe in probes:
        cluster.wait_gone(probe)
