"""The commands whose time is mostly start-up."""

from benchmarks import filling
from benchmarks.measuring import STRIP, landed, median, medians, time_ratio
from support import objects
from support.cluster import dig
from support.storage import POLICY
from support.waiting import repeating

PATCH = "kubectl unstick patch-finalizers cm one --yes"


def patch_and_rescue(bench):
    cluster = bench.cluster

    def release(command):
        held = objects.held("one", "default", finalizers=[filling.FINALIZER])
        cluster.create_deleting(held)
        measure = bench.measure(command)
        assert cluster.get(held) is None
        return measure

    def stop_pods(name):
        """As the kubelet would, but only once the race is won."""
        volumes = cluster.list(objects.manifest("PersistentVolume", ""))
        ours = [each for each in volumes if dig(each, "spec.claimRef.namespace") == name]
        # They are reserved only after all is saved.
        if all(
            dig(each, POLICY) == "Retain" and not dig(each, "spec.claimRef.uid") for each in ours
        ):
            cluster.request("DELETE", f"/api/v1/namespaces/{name}/pods?gracePeriodSeconds=0")

    def rescue(name):
        claims = filling.used_claims(cluster, name, 20, "Running")
        cluster.delete(objects.namespace(name))
        with repeating(lambda: stop_pods(name), interval=2):
            measure = bench.measure(f"kubectl unstick ns {name} --rescue --yes")
        assert all(cluster.field(each, "status.phase") == "Bound" for each in claims)
        retained = landed(measure, "persistentvolumes", saying="'value': 'Retain'")
        assert retained.patches == len(claims)
        return retained

    ours, bare = medians(
        (release(PATCH), release(f"kubectl patch cm one {STRIP}")) for _ in range(21)
    )
    bench.row("patch", "`patch-finalizers`", ours, bare, time_ratio(ours, bare, 5))
    if bench.wants("rescue"):
        last = median([rescue(f"mistake-{number}") for number in range(3)])
        work = "`ns --rescue`, until the last `Retain`"
        bench.row("rescue", work, last, ours, time_ratio(last, ours, 2))
