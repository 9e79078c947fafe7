"""Prints one table row for each piece of work."""

import sys

from benchmarks import filling
from benchmarks.measuring import Bench, median, medians, row
from support import objects
from support.control_plane import ControlPlane
from support.relay import Relay

ROUND_TRIP = 0.05
SCAN = "kubectl unstick scan --older-than 0s -o name"
GET_EVERYTHING = (
    'kubectl get "$(kubectl api-resources --verbs=list -o name | paste -sd,)"'
    " -A -o json 2>/dev/null"
    " | jq -r '.items[] | select(.metadata.deletionTimestamp) | .metadata.name'"
)
STRIP = """--type=merge -p '{"metadata":{"finalizers":null}}'"""


def scan(bench, wanted):
    cluster = bench.cluster
    kinds = filling.install_kinds(cluster, 200)
    held = filling.instances(kinds, range(1000), finalizers=[filling.FINALIZER])
    filling.create_all(cluster, held + filling.instances(kinds, range(1000, 20_000)))
    filling.delete_all(cluster, held)

    def ours(env=None):
        measure = bench.measure(SCAN, 3, env)
        assert len(measure.output.splitlines()) == len(held)
        return measure

    def in_turns(env=None):
        return medians((ours(env), bench.measure(GET_EVERYTHING, env=env)) for _ in range(5))

    base, recipe = in_turns()
    if "scan" in wanted:
        row("`scan`", base, recipe)
        with Relay(cluster, delay=ROUND_TRIP) as relay:
            bench.measure("kubectl api-resources", env=relay.env)
            row("`scan`, 50 ms away", *in_turns(relay.env))
    if "scan-x10" in wanted:
        for start in range(20_000, 200_000, 20_000):
            filling.create_all(cluster, filling.instances(kinds, range(start, start + 20_000)))
        row("`scan`, ten times the objects", median([ours() for _ in range(3)]), base)


def free(bench, names, held, line, env=None):
    filling.stuck_namespaces(bench.cluster, names, held)
    measure = bench.measure(line, env=env)
    assert all(bench.cluster.is_erased(name) for name in names)
    return measure


def namespace(bench, wanted):
    def ours(name, held=1000, env=None):
        return free(bench, [name], held, f"kubectl unstick ns {name} --yes --older-than 0s", env)

    def recipe(name, env=None):
        line = (
            f"kubectl get cm -n {name} -o name | xargs -P8 -n1 kubectl patch -n {name} {STRIP}"
            f" && kubectl wait --for=delete ns/{name} --timeout=10m"
        )
        return free(bench, [name], 1000, line, env)

    base = median([ours(f"ours-{number}") for number in range(3)])
    if "ns" in wanted:
        row("`ns`", base, recipe("recipe"))
        with Relay(bench.cluster, delay=ROUND_TRIP) as relay:
            bench.measure("kubectl api-resources", env=relay.env)
            row("`ns`, 50 ms away", ours("far", env=relay.env), recipe("far-recipe", relay.env))
    if "ns-x10" in wanted:
        row("`ns`, ten times the held objects", ours("large", 10_000), base)


def patch(bench, _):
    def measure(command):
        held = objects.held("one", "default", finalizers=[filling.FINALIZER])
        bench.cluster.create_deleting(held)
        return bench.measure(command)

    pairs = [
        (
            measure("kubectl unstick patch-finalizers cm one --yes"),
            measure(f"kubectl patch cm one {STRIP}"),
        )
        for _ in range(51)
    ]
    row("`patch-finalizers`", *medians(pairs))


def bulk(bench, _):
    line = "kubectl unstick ns --all --yes --older-than 0s"
    one = median([free(bench, [f"one-{number}"], 3, line) for number in range(3)])
    row("`ns --all` on 100", free(bench, [f"many-{number}" for number in range(100)], 3, line), one)


WORK = {
    patch: ["patch"],
    scan: ["scan", "scan-x10"],
    namespace: ["ns", "ns-x10"],
    bulk: ["bulk"],
}


def main():
    known = [name for names in WORK.values() for name in names]
    wanted = set(sys.argv[1:] or known)
    if not wanted <= set(known):
        sys.exit(f"choose from: {' '.join(known)}")
    print("| Work | Ours | Beside | Ratio |\n|---|---|---|---|", flush=True)
    for work, names in WORK.items():
        if wanted & set(names):
            with ControlPlane() as plane:
                work(Bench(plane.cluster), wanted)


main()
