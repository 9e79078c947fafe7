"""`scan` of a large cluster beside the usual recipe, and of many small clusters."""

import json
import re

from benchmarks import filling
from benchmarks.distance import far_away
from benchmarks.measuring import median, medians, memory, time_ratio
from support import objects

JSON = "application/json"
METADATA = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
SCAN = "kubectl unstick scan --older-than 0s -o name"
GET_EVERYTHING = (
    'kubectl get "$(kubectl api-resources --verbs=list -o name | paste -sd,)"'
    " -A -o json 2>/dev/null"
    " | jq -r '.items[] | select(.metadata.deletionTimestamp) | .metadata.name'"
)


def large_cluster(bench):
    cluster = bench.cluster
    kinds = filling.install_kinds(cluster, 200)
    held = filling.instances(kinds, range(1000), finalizers=[filling.FINALIZER])
    filling.create_all(cluster, held + filling.instances(kinds, range(1000, 20_000)))
    filling.delete_all(cluster, held)

    def run(line, code=0, env=None):
        measure = bench.measure(line, code, env)
        assert len(measure.output.splitlines()) == len(held)
        return measure

    def ours(env=None, flag=""):
        return median([run(f"{SCAN} {flag}", 3, env) for _ in range(3)])

    def table():
        measure = bench.median_of_3(SCAN.removesuffix(" -o name"), 3)
        assert f"and {len(held) - 2} more" in measure.output
        return measure

    if bench.wants("scan", "scan-table", "scan-unwell"):
        scan, told, unwell, recipe = medians(
            (ours(), table(), ours(flag="--unwell"), run(GET_EVERYTHING)) for _ in range(3)
        )
        for name, work, each, most in (
            ("scan", "20,000 objects, as names", scan, 0.08),
            ("scan-table", "the same, with causes and risks", told, 0.08),
            ("scan-unwell", "the same, with `--unwell`", unwell, 0.25),
        ):
            bench.row(name, work, each, recipe, time_ratio(each, recipe, most), memory(each))
    if bench.wants("scan-floor"):
        bare = f"{bench.bare_client} list {_lists_of_scan(bench)}"
        scan, floor = medians((run(SCAN, 3), bench.measure(bare)) for _ in range(9))
        assert int(floor.output) > 20_000
        work = "`scan`, beside a bare client"
        bench.row("scan-floor", work, scan, floor, time_ratio(scan, floor, 1.5))
    if bench.wants("scan-far"):
        with far_away(cluster) as env:
            bench.measure("kubectl api-resources", env=env)
            bench.row("scan-far", "the same, 50 ms away", ours(env), run(GET_EVERYTHING, env=env))
    if bench.wants("scan-pods"):
        filling.healthy_pods(cluster, 5000)
        scan, recipe = medians((ours(), run(GET_EVERYTHING)) for _ in range(3))
        limits = time_ratio(scan, recipe, 0.1), memory(scan)
        bench.row("scan-pods", "the same, and 5,000 pods", scan, recipe, *limits)
    if bench.wants("scan-x10"):
        base = ours()
        for start in range(20_000, 200_000, 20_000):
            filling.create_all(cluster, filling.instances(kinds, range(start, start + 20_000)))
        bench.row("scan-x10", "200,000 objects", ours(), base)


def _lists_of_scan(bench):
    """A file with the lists that it sends."""
    log = bench.measure(f"{SCAN} -v 2>&1", 3).output
    lists = re.findall(r"^GET (\S+\?\S+) 200 in \w+(, metadata only)?$", log, re.M)
    file = bench.cluster.folder / "lists.json"
    file.write_text(json.dumps([(url, METADATA if part else JSON) for url, part in lists]))
    return file


def fleet(bench):
    bench.cluster.create_deleting(objects.held("one", "default"))
    with far_away(bench.cluster, contexts=10) as env:
        ten, one = medians(
            (bench.measure(f"{SCAN} --all-contexts", 3, env), bench.measure(SCAN, 3, env))
            for _ in range(5)
        )
    assert len(ten.output.splitlines()) == 10
    bench.row("fleet", "`scan` of 10 clusters, 50 ms away", ten, one, time_ratio(ten, one, 4))
