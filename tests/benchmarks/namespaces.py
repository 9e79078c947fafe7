"""`ns` beside the usual recipe, beside the floor, and at ten and a hundred times the size."""

from benchmarks import filling
from benchmarks.distance import far_away
from benchmarks.measuring import STRIP, landed, median, medians, time_ratio


def one(bench):
    def ours(name, held=1000, env=None):
        return _free(bench, [name], held, f"kubectl unstick ns {name} --yes --older-than 0s", env)

    def recipe(name, env=None):
        line = (
            f"kubectl get cm -n {name} -o name | xargs -P8 -n1 kubectl patch -n {name} {STRIP}"
            f" && kubectl wait --for=delete ns/{name} --timeout=10m"
        )
        return _free(bench, [name], 1000, line, env)

    def bare(name):
        return _free(bench, [name], 1000, f"{bench.bare_client} free {name}")

    runs = [ours(f"ours-{number}") for number in range(3)]
    base = median(runs)
    if bench.wants("ns"):
        usual = recipe("recipe")
        bench.row("ns", "1,000 held objects", base, usual, time_ratio(base, usual, 0.1))
    if bench.wants("floor"):
        floors = [bare(f"floor-{number}") for number in range(3)]
        bench.row("floor", "the same, beside a bare client", base, median(floors))
        patched = medians([landed(each, "configmaps") for each in two] for two in zip(runs, floors))
        bench.row("floor", "the same, until the last patch", *patched, time_ratio(*patched, 1.4))
    if bench.wants("ns-far"):
        with far_away(bench.cluster) as env:
            bench.measure("kubectl api-resources", env=env)
            bench.row("ns-far", "50 ms away", ours("far", env=env), recipe("far-recipe", env))
    if bench.wants("ns-x10"):
        bench.row("ns-x10", "10,000 held objects", ours("large", 10_000), base)


def many(bench):
    line = "kubectl unstick ns --all --yes --older-than 0s"
    single = _free(bench, ["one"], 3, line)
    hundred = _free(bench, [f"many-{number}" for number in range(100)], 3, line)
    bench.row("ns-all", "`ns --all` on 100", hundred, single)


def _free(bench, names, held, line, env=None):
    filling.stuck_namespaces(bench.cluster, names, held)
    measure = bench.measure(line, env=env)
    stored = bench.cluster.etcd_keys()
    left = [key for key in stored if set(key.split("/")[3:]) & set(names) and "/events/" not in key]
    assert not left, left
    return measure
