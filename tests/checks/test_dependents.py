"""Kubernetes' own finalizers: what they wait for is freed, unless it keeps coming back."""

import time

from support import objects, states
from support.objects import finalizer, held, manifest, owned_by
from support.waiting import wait_for


def written_names(cluster, name):
    return {each.name for each in cluster.our_writes(name)}


def test_foreground_deletion_is_followed_to_the_dependent_that_blocks(cluster, plugin, ns):
    top = cluster.create(manifest("ConfigMap", "top", ns))
    middle = cluster.create(manifest("Secret", "middle", ns, ownerReferences=owned_by(top)))
    bottom = cluster.create(held("bottom", ns, ownerReferences=owned_by(middle)))
    loose = cluster.create(held("loose", ns, ownerReferences=owned_by(top, block=False)))
    states.let_garbage_collector_catch_up(cluster, ns)
    cluster.delete(top, propagationPolicy="Foreground")
    cluster.wait(bottom, "metadata.deletionTimestamp")

    plugin.now(f"why cm top -n {ns}", code=3).mentions("middle", "bottom", finalizer(ns))
    plugin.now(f"cm top -n {ns} --yes")

    assert cluster.get(top) is None
    assert written_names(cluster, ns) == {"bottom"}
    assert cluster.field(loose, "metadata.finalizers") == [finalizer(ns)]


def test_dependent_that_was_created_again_is_left_to_the_background(cluster, plugin, ns):
    top = cluster.create(manifest("ConfigMap", "top", ns))
    old = cluster.create(held("old", ns, ownerReferences=owned_by(top)))
    states.let_garbage_collector_catch_up(cluster, ns)
    cluster.delete(top, propagationPolicy="Foreground")
    cluster.wait(old, "metadata.deletionTimestamp")
    # Timestamps have whole seconds.
    time.sleep(1.1)
    cluster.create(held("young", ns, ownerReferences=owned_by(top)))

    # The collector deletes `young` once `old` has gone. With no wait, it would count as stuck too.
    result = plugin(f"cm top -n {ns} --yes --older-than 10s")

    result.mentions("keeps creating its dependents", "background")
    assert (cluster.get(top), cluster.get(old)) == (None, None)
    assert written_names(cluster, ns) == {"old", "top"}


def test_owners_that_own_each_other_are_freed(cluster, plugin, ns):
    first = cluster.create(held("first", ns))
    second = cluster.create(held("second", ns, ownerReferences=owned_by(first)))
    cluster.patch(first, {"metadata": {"ownerReferences": owned_by(second)}})
    states.let_garbage_collector_catch_up(cluster, ns)
    cluster.delete(first, propagationPolicy="Foreground")
    cluster.delete(second, propagationPolicy="Foreground")

    plugin.now(f"why cm first -n {ns}", code=3)
    plugin.now(f"cm first -n {ns} --yes")

    assert cluster.get(first) is None


def stuck_orphaning(cluster, ns):
    """A dead webhook keeps the garbage collector from taking the owner off its dependent."""
    owner = cluster.create(manifest("ConfigMap", "owner", ns))
    dependent = cluster.create(manifest("Secret", "dependent", ns, ownerReferences=owned_by(owner)))
    hooks = cluster.create(objects.webhooks(ns, ns, "secrets", ["UPDATE"]))
    wait_for(lambda: states.patch_error(cluster, dependent), "the webhook to take effect")
    states.let_garbage_collector_catch_up(cluster, ns)
    cluster.delete(owner, propagationPolicy="Orphan")
    return owner, dependent, hooks


def test_orphan_is_left_to_the_garbage_collector(cluster, plugin, ns):
    owner, dependent, hooks = stuck_orphaning(cluster, ns)

    plugin.now(f"cm owner -n {ns} --yes", code=4).mentions("dependent", "webhook")
    plugin.now(f"cm owner -n {ns} --yes --allow webhook")

    assert cluster.get(owner) is None
    assert cluster.is_untouched(dependent)
    assert not cluster.field(dependent, "metadata.ownerReferences")
    # The owner may get an annotation, to wake the collector.
    assert not any("finalizers" in str(each.body) for each in cluster.our_writes(ns))
    assert cluster.field(hooks, "webhooks") == hooks["webhooks"]


def test_stripping_orphan_needs_data_loss(cluster, plugin, ns):
    stuck_orphaning(cluster, ns)

    plugin(f"patch-finalizers cm owner -n {ns} --yes --force", code=4).mentions("data-loss")

    assert not cluster.our_writes(ns)


def test_deleting_crd_is_finished_by_freeing_its_instances_everywhere(cluster, plugin, ns):
    crd = states.install_crd(cluster, objects.domain(ns))
    crd_name = crd["metadata"]["name"]
    cluster.create(objects.namespace(f"{ns}-b"))
    for name, namespace in (("near", ns), ("far", f"{ns}-b")):
        last = cluster.create(objects.instance(crd, name, namespace, finalizers=[finalizer(ns)]))
    cluster.delete(crd)
    cluster.wait(last, "metadata.deletionTimestamp")

    plugin(f"patch-finalizers crd {crd_name} --yes --force", code=4).mentions("orphans")
    assert plugin.now(f"why crd {crd_name} -o json", code=3).found("Widget") == {"near", "far"}
    plugin.now(f"crd {crd_name} --yes")

    assert cluster.get(crd) is None
    assert written_names(cluster, ns) == {"near", "far"}
    assert not [key for key in cluster.etcd_keys() if objects.domain(ns) in key]
