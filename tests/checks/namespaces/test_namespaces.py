"""`ns`: a Terminating namespace goes, and nothing of it stays in etcd."""

import json

from support import access, objects, states
from support.objects import finalizer, held, manifest
from support.plugin import NOW
from support.storage import POLICY


def finalize_calls(cluster, name):
    return [each for each in cluster.our_writes(name) if each.resource == "namespaces/finalize"]


def test_content_is_freed_before_the_namespace_is_finalized(cluster, plugin, name):
    cluster.create(objects.namespace(name, spec={"finalizers": [finalizer(name)]}))
    cluster.create(held("notes", name))
    states.terminate(cluster, name)

    plugin.now(f"ns {name} --yes").mentions("notes", finalizer(name), cluster.server)

    assert cluster.is_erased(name)
    written = [each.resource for each in cluster.our_writes(name)]
    assert written.index("configmaps") < written.index("namespaces/finalize")


def test_foreign_spec_finalizer_is_removed_by_a_conditional_put(cluster, plugin, name):
    namespace = cluster.create(objects.namespace(name, spec={"finalizers": [finalizer(name)]}))
    states.terminate(cluster, name, "NamespaceContentRemaining", "False")
    cluster.wait(namespace, "spec.finalizers", [finalizer(name)])

    plugin.now(f"ns {name} --yes").mentions(finalizer(name))

    assert cluster.is_erased(name)
    call = finalize_calls(cluster, name)[-1]
    assert call.verb == "update"
    assert call.body["metadata"]["uid"] == namespace["metadata"]["uid"]
    assert call.body["metadata"]["resourceVersion"]


def test_metadata_finalizer_is_removed_by_a_patch(cluster, plugin, name):
    namespace = cluster.create_deleting(objects.namespace(name, finalizers=[finalizer(name)]))
    cluster.wait(namespace, "spec", {})

    plugin.now(f"ns {name} --yes").mentions(finalizer(name))

    assert cluster.is_erased(name)
    assert not finalize_calls(cluster, name)


def test_with_the_operator_gone_kubernetes_finishes_the_namespace(cluster, plugin, ns):
    crd = states.install_crd(cluster, objects.domain(ns))
    cluster.create(objects.instance(crd, "relic", ns, finalizers=[finalizer(ns)]), f"{ns}-operator")
    cluster.create(manifest("Secret", "login", ns, stringData={"password": "hunter2"}))
    states.terminate(cluster, ns)

    assert plugin.now(f"why ns {ns} -o json", code=3).found("Widget") == {"relic"}
    assert not cluster.our_writes(ns)

    plugin.now(f"ns {ns} --yes").mentions(finalizer(ns))

    assert cluster.is_erased(ns)
    assert not finalize_calls(cluster, ns)
    assert cluster.is_untouched(crd)


def test_first_plan_shows_content_that_will_block_once_the_pods_are_gone(cluster, plugin, ns):
    cluster.create(objects.pod("first", ns, finalizers=[finalizer(ns)]))
    later = cluster.create(held("later", ns, finalizers=[finalizer(ns, "second-wave")]))
    cluster.delete(objects.namespace(ns))
    cluster.wait(manifest("Pod", "first", ns), "metadata.deletionTimestamp")

    plugin.now(f"ns {ns} --dry-run").mentions("first", "later", finalizer(ns, "second-wave"))
    assert cluster.is_untouched(later)

    plugin.now(f"ns {ns} --yes")

    assert cluster.is_erased(ns)


def test_more_content_than_one_page_is_all_found(cluster, plugin, ns):
    # While this pod remains, the controller deletes nothing else.
    cluster.create(objects.pod("anchor", ns, finalizers=[finalizer(ns)]))
    for number in range(510):
        cluster.create(manifest("ConfigMap", f"filler-{number}", ns))
    cluster.create(held("zzz-last", ns))
    cluster.delete(objects.namespace(ns))

    assert "zzz-last" in plugin.now(f"why ns {ns} -o json", code=3).found("ConfigMap")
    for each in (held("zzz-last", ns), manifest("Pod", "anchor", ns)):
        states.strip_finalizers(cluster, each)


def test_alike_objects_fold_into_one_row_unless_wide(cluster, plugin, ns):
    names = [f"part-{number:02}" for number in range(12)]
    for each in names:
        cluster.create(held(each, ns))
    states.terminate(cluster, ns)

    folded = plugin.now(f"why ns {ns}", code=3).mentions("12")
    plugin.now(f"why ns {ns} -o wide", code=3).mentions(*names)
    plugin.now(f"ns {ns} --yes")

    assert not all(each in folded.stdout for each in names)
    assert cluster.is_erased(ns)


def test_sleeping_controller_is_woken(cluster, plugin, ns):
    # The controller sleeps for half the grace period that it saw, though the pod goes sooner.
    states.add_node(cluster, ns)
    pod = cluster.create(objects.pod("slow", ns, node=ns, grace=3600))
    states.terminate(cluster, ns, "NamespaceDeletionDiscoveryFailure", "False")
    cluster.wait(pod, "metadata.deletionTimestamp")
    states.let_namespace_controller_settle()
    cluster.delete(pod, gracePeriodSeconds=0)

    plugin.now(f"ns {ns} --yes")

    assert cluster.is_erased(ns)
    assert {each.resource for each in cluster.our_writes(ns)} == {"namespaces"}


def test_one_missing_namespace_does_not_stop_the_others(cluster, plugin, name):
    names = [f"{name}-a", f"{name}-b"]
    for each in names:
        cluster.create(objects.namespace(each))
        cluster.create(held("notes", each))
        cluster.delete(objects.namespace(each))

    plugin.now(f"ns {name}-missing {' '.join(names)} --yes", code=1).mentions(f"{name}-missing")

    assert all(cluster.is_erased(each) for each in names)


def test_run_that_was_killed_is_finished_by_the_next(cluster, plugin, name):
    cluster.create(objects.namespace(name, spec={"finalizers": [finalizer(name)]}))
    content = cluster.create(held("notes", name))
    states.terminate(cluster, name)
    first = plugin.start(f"ns {name} --yes {NOW}")
    cluster.wait_gone(content)
    first.kill()

    plugin.now(f"ns {name} --yes --ignore-not-found")

    assert cluster.is_erased(name)


def test_volume_is_retained_before_any_other_write(cluster, plugin, storage, ns):
    volume, _ = storage.bound()
    storage.pod("Succeeded", finalizers=[finalizer(ns)])
    cluster.delete(objects.namespace(ns))

    result = plugin.now(f"ns {ns} --yes -o json")

    assert cluster.is_erased(ns)
    assert cluster.our_writes(ns)[0].name == storage.volume_name
    assert cluster.field(volume, POLICY) == "Retain"
    assert storage.volume_name in json.dumps(result.json["keptVolumes"])


def test_user_confined_to_the_namespace_frees_its_content(cluster, plugin, ns):
    # The right is cluster-wide only so that it outlasts the namespace's own RoleBindings.
    mine = [
        access.rule(["configmaps"]),
        {**access.rule(["namespaces"], ["get"]), "resourceNames": [ns]},
    ]
    env = {"KUBECONFIG": access.restricted_kubeconfig(cluster, ns, ns, everywhere=mine)}
    content = cluster.create(held("notes", ns))
    states.terminate(cluster, ns)

    refused = plugin.now(f"ns {ns} --yes -o json", code=4, env=env).mentions("live-controller")
    assert "secrets" in json.dumps(refused.json["unread"])

    # It can read no claim and no volume, so it cannot tell whose data goes with the namespace.
    blind = plugin.now(f"ns {ns} --yes --allow live-controller", code=4, env=env)
    assert not cluster.our_writes(ns)
    blind.mentions("Send this to your cluster administrator")
    giving_up = "--delete-volumes --allow live-controller,data-loss"
    plugin.now(f"ns {ns} --yes {giving_up}", code=(0, 5), env=env)

    assert cluster.get(content) is None
    cluster.wait_gone(objects.namespace(ns))


def test_unread_kinds_block_finalize(cluster, plugin, name):
    rules = [access.rule(["namespaces", "namespaces/finalize", "configmaps"])]
    env = {"KUBECONFIG": access.restricted_kubeconfig(cluster, name, everywhere=rules)}
    namespace = cluster.create(objects.namespace(name, spec={"finalizers": [finalizer(name)]}))
    cluster.delete(namespace)
    cluster.wait(namespace, "spec.finalizers", [finalizer(name)])

    result = plugin.now(f"ns {name} --yes --force -o json", code=(3, 5), env=env)

    assert "secrets" in json.dumps(result.json["unread"])
    assert cluster.get(namespace)
    assert not finalize_calls(cluster, name)
