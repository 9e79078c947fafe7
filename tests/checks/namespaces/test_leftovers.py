"""`ns` on a namespace that somebody forced away, whose content is still in etcd."""

import time

from support import access, objects, states
from support.objects import held, manifest
from support.storage import POLICY
from support.waiting import wait_for


def namespace_writes(cluster, name):
    return [each for each in cluster.our_writes(name) if each.resource.startswith("namespaces")]


def test_plain_leftovers_are_deleted_without_bringing_the_namespace_back(cluster, plugin, ns):
    cluster.create(manifest("Secret", "login", ns, stringData={"password": "hunter2"}))
    states.force_away(cluster, ns)

    why = plugin.now(f"why ns {ns} -o json", code=3).mentions("login")
    plugin.now(f"ns {ns}", code=4)
    assert not cluster.our_writes(ns)

    result = plugin.now(f"ns {ns} --yes")

    assert cluster.is_erased(ns)
    assert not namespace_writes(cluster, ns)
    for secret in ("hunter2", "aHVudGVyMg"):
        assert secret not in why.output + result.output + plugin.saved_text()


def test_for_a_held_leftover_the_namespace_returns_only_to_be_deleted(cluster, plugin, ns):
    cluster.create(manifest("Secret", "login", ns))
    notes = cluster.create_deleting(held("notes", ns))
    states.force_away(cluster, ns)
    assert "404" in states.patch_error(cluster, notes)

    plugin.now(f"ns {ns} --yes")

    assert cluster.is_erased(ns)
    writes = [(each.verb, each.resource) for each in cluster.our_writes(ns)]
    assert writes[writes.index(("create", "namespaces")) + 1] == ("delete", "namespaces")


def test_leftover_workloads_and_claims_need_in_use_and_keep_their_volume(
    cluster, plugin, storage, ns
):
    volume, _ = storage.bound()
    cluster.create(objects.workload("Deployment", "web", ns, replicas=0))
    states.force_away(cluster, ns)

    plugin.now(f"ns {ns} --yes", code=4).mentions("in-use")
    assert not cluster.our_writes(ns)

    plugin.now(f"ns {ns} --yes --allow in-use").mentions(storage.volume_name)

    assert cluster.is_erased(ns)
    assert cluster.field(volume, POLICY) == "Retain"


def test_leftover_that_cannot_be_deleted_without_its_namespace(cluster, plugin, ns):
    # The webhook is for another namespace, but the server must read ours to find that out.
    login = cluster.create(manifest("Secret", "login", ns, labels={"guarded": f"{ns}-other"}))
    cluster.create(objects.delete_webhooks(ns, f"{ns}-other", "secrets"))
    states.force_away(cluster, ns)
    wait_for(lambda: "404" in states.delete_error(cluster, login), "the webhook to take effect")

    plugin.now(f"ns {ns} --yes")

    assert cluster.is_erased(ns)


def test_namespace_that_somebody_created_again_is_not_deleted(cluster, plugin, ns):
    cluster.create(held("notes", ns))
    states.force_away(cluster, ns)
    theirs = cluster.create(objects.namespace(ns))

    plugin.now(f"ns {ns} --yes --force")

    assert cluster.is_untouched(theirs)
    assert not cluster.our_writes(ns)


def test_without_leftovers_the_namespace_is_not_found(cluster, plugin, name):
    plugin(f"ns {name} --yes", code=1).mentions(name)
    plugin(f"ns {name} --yes --ignore-not-found")

    assert not cluster.our_writes(name)


def test_reopened_namespace_that_has_come_into_use_is_not_deleted(cluster, plugin, name):
    reopened = cluster.create(
        objects.namespace(name, annotations={"kubectl-unstick/reopened": "1"})
    )
    time.sleep(1)  # Timestamps are whole seconds.
    cluster.create(manifest("Secret", "login", name))

    plugin.now(f"ns {name} --yes --force", code=3).mentions("login")

    assert cluster.is_untouched(reopened)


def test_namespace_is_not_reopened_by_a_user_who_could_not_delete_it(cluster, plugin, ns):
    cluster.create_deleting(held("notes", ns))
    states.force_away(cluster, ns)
    rules = [access.rule(verbs=(*access.READ, "patch")), access.rule(["namespaces"], ["create"])]
    env = {"KUBECONFIG": access.restricted_kubeconfig(cluster, ns, everywhere=rules)}

    plugin.now(f"ns {ns} --yes", code=1, env=env).mentions("delete", "namespaces")

    assert not cluster.our_writes(ns)
