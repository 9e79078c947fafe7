"""A rollout that does not end, followed to the pod that holds it."""

from support import objects, states
from support.objects import manifest
from support.waiting import wait_for
from support.workloads import BAD_IMAGE, uid


def test_wedged_stateful_set_loses_its_outdated_pod_alone(cluster, plugin, site, ns):
    stateful_set, good, bad = site.wedged()

    plugin.now(f"why pod db-1 -n {ns}", code=3).mentions("unstick statefulset.apps/db")
    scan = plugin.now(f"scan -n {ns}", code=3).mentions("outdated-pod")
    plugin.now(f"sts db -n {ns} --yes --force", code=4).mentions("in-use", "ImagePullBackOff")
    assert not cluster.our_writes(ns)

    with states.kubelet(cluster, ns):
        plugin.shell(scan.offered("in-use")).mentions("pod/db-1 is back on revision")

    new = cluster.get(bad)
    assert uid(new) != uid(bad)
    revision = new["metadata"]["labels"]["controller-revision-hash"]
    assert revision == stateful_set["status"]["updateRevision"]
    assert [(each.verb, each.name) for each in cluster.our_writes(ns)] == [("delete", "db-1")]
    assert cluster.is_untouched(good)


def test_bad_image_in_the_newest_revision_is_only_quoted(cluster, plugin, site, ns):
    site.broken_rollout()

    result = plugin.now(f"sts db -n {ns} --yes --allow in-use", code=3)

    result.mentions("pod/db-1", "ImagePullBackOff", BAD_IMAGE)
    assert not cluster.our_writes(ns)


def test_multi_attach_names_the_old_pod_and_its_advice_works(cluster, plugin, site, storage, ns):
    storage.bound()
    first = site.node("node")
    deployment = site.workload("Deployment", "web", pod=site.pod_spec("data"))
    old = site.start(site.placed("web"))
    attachment = storage.attachment()
    site.node("b")
    site.cordon(first)
    site.set_image(deployment, "app.invalid/app:2")
    site.placed("web", but=[old])

    for line in ("scan", "why pvc data", "deploy web --yes --force --allow in-use,node-down"):
        result = plugin.now(f"{line} -n {ns}", code=3)
        result.mentions(f"pod/{old['metadata']['name']}", "strategy: Recreate")
    assert not cluster.our_writes(ns)
    assert cluster.is_untouched(attachment)

    plugin.shell(result.stdout.partition("before the new: ")[2].splitlines()[0])
    cluster.wait(old, "metadata.deletionTimestamp")


def test_pod_that_waits_for_a_dead_nodes_disk_gets_it(cluster, plugin, site, storage, ns):
    storage.bound()
    dead = site.node("node")
    site.workload("Deployment", "web", pod=site.pod_spec("data"))
    old = site.start(site.placed("web"))
    attachment = storage.attachment()
    site.node("b")
    site.cordon(dead)
    cluster.set_status(dead, volumesInUse=[f"kubernetes.io/csi/{storage.driver}^{storage.handle}"])
    states.set_ready(cluster, dead, False)
    cluster.delete(old)
    new = site.placed("web", but=[old])
    wait_for(lambda: states.grace_is_over(cluster, old), "its grace period to end")
    line = f"pod {new['metadata']['name']} -n {ns}"

    for asked in (f"why {line}", f"why pvc data -n {ns}", f"why deploy web -n {ns}"):
        plugin.now(asked, code=3).mentions(f"node {ns}-node is unreachable")
    plugin.now(f"{line} --yes --force", code=4)
    assert not cluster.our_writes(ns)

    with storage.attacher(attachment):
        plugin.now(f"{line} --yes --allow node-down,in-use")

    assert (cluster.get(old), cluster.get(attachment)) == (None, None)
    assert cluster.is_untouched(new)


def test_busy_cluster_scans_clean(cluster, plugin, site, ns):
    node = site.node("a")
    with site.kubelet():
        rolling = site.workload("Deployment", "rolling", 3)
        cluster.wait(rolling, "status.readyReplicas", 3)
        site.workload("Deployment", "typo", pod=site.pod_spec(image=BAD_IMAGE))
        cluster.wait(site.placed("typo"), "status.containerStatuses")
    site.budget("rolling", maxUnavailable=2)
    site.workload("Deployment", "crashing")
    site.fail(site.placed("crashing"))
    site.set_image(rolling, "app.invalid/app:2")
    job = cluster.create(objects.job("done", ns))
    like = manifest("Pod", "", ns)
    (worker,) = wait_for(lambda: cluster.list(like, "job-name=done"), "the Job's pod")
    cluster.set_status(worker, phase="Succeeded")
    cluster.wait_condition(job, "Complete")
    site.cordon(node)
    site.workload("StatefulSet", "homeless")
    cluster.wait_condition(manifest("Pod", "homeless-0", ns), "PodScheduled", "False")

    scan = plugin.now(f"scan -n {ns}").mentions("unwell, but not stuck: 4")

    assert not scan.stdout
    assert {each.verb for each in cluster.our_requests(ns)} <= {"get", "list"}
    plugin.now(f"why job/done -n {ns}")
    plugin.now(f"why node {ns}-a", code=5).mentions("lets only")
    named = plugin.now(f"why deploy/crashing deploy/typo sts/homeless -n {ns}", code=3)
    named.mentions("CrashLoopBackOff", "ImagePullBackOff", "the scheduler says")
    assert "not stuck" not in named.output
