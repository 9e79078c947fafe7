"""Shapes whose cost could grow faster than the job. Each is measured beside a smaller one."""

import base64
import gzip
import json

from benchmarks import filling
from benchmarks.measuring import Limit, memory
from support import objects


def claims(bench):
    def scan(count):
        name = f"claims-{count}"
        held = filling.used_claims(bench.cluster, name, count, "Succeeded")
        filling.delete_all(bench.cluster, held)
        measure = bench.median_of_3(f"kubectl unstick scan -n {name} --older-than 0s -o name", 3)
        assert len(measure.output.splitlines()) == count
        return measure

    few, many = scan(40), scan(400)
    limit = Limit(many.cpu / few.cpu, "times the CPU", 6)
    bench.row("claims", "`scan` of 400 held claims", many, few, limit)


def neighbours(bench):
    cluster = bench.cluster
    held = [objects.held(f"h{number}", "default") for number in range(9)]

    def free():
        filling.create_all(cluster, held)
        filling.delete_all(cluster, held)
        measure = bench.measure("kubectl unstick cm --all --yes --older-than 0s")
        assert not any(map(cluster.get, held))
        return measure

    alone, data = free(), {"x": "a" * 10**6}
    large = [objects.manifest("ConfigMap", f"big{n}", "default", data=data) for n in range(100)]
    filling.create_all(cluster, large)
    crowded = free()
    bench.row("neighbours", "free 9 objects beside 100 MB", crowded, alone, memory(crowded))


def bindings(bench):
    cluster = bench.cluster
    rules = [
        {"apiGroups": [f"g{n}.example.net"], "resources": ["*"], "verbs": ["*"]} for n in range(20)
    ]
    cluster.create(objects.manifest("ClusterRole", "wide", rules=rules))
    for name, count in (("one", 1), ("many", 200)):
        cluster.create(objects.namespace(name))
        held = [
            objects.held(f"h{n}", name, finalizers=[f"op{n}.example.org/x"]) for n in range(count)
        ]
        filling.create_all(cluster, held)
        filling.delete_all(cluster, held)

    def plan(name):
        return bench.median_of_3(f"kubectl unstick cm --all -n {name} --dry-run --older-than 0s")

    finalizers_alone = plan("many")
    role = {"kind": "ClusterRole", "name": "wide"}
    subjects = ([{"kind": "ServiceAccount", "name": f"s{n}"}] for n in range(1000))
    filling.create_all(
        cluster,
        [
            objects.manifest("RoleBinding", each[0]["name"], "many", roleRef=role, subjects=each)
            for each in subjects
        ],
    )
    bindings_alone, both = plan("one"), plan("many")
    apart = f"{finalizers_alone.cpu:.2f} s + {bindings_alone.cpu:.2f} s CPU"
    limit = Limit(both.cpu / (finalizers_alone.cpu + bindings_alone.cpu), "times their sum", 1)
    bench.row("bindings", "200 finalizers and 1,000 RoleBindings", both, apart, limit)


def releases(bench):
    filling.create_all(bench.cluster, [objects.namespace(f"apps-{n}") for n in range(8)])

    def plan(numbers):
        records = [_record(number, revision) for number in numbers for revision in range(1, 6)]
        filling.create_all(bench.cluster, records)
        return bench.median_of_3("kubectl unstick helm -A --dry-run --older-than 0s")

    few, many = plan(range(16)), plan(range(16, 160))
    lists = [
        event
        for event in many.requests
        if event["verb"] == "list" and event["objectRef"]["resource"] == "secrets"
        if "continue=" not in event["requestURI"]
    ]
    limits = (Limit(many.cpu / few.cpu, "times the CPU"), Limit(len(lists), "lists of Secrets", 1))
    bench.row("releases", "`helm -A` on 160 releases", many, few, *limits)


def _record(number, revision):
    name, status = f"r{number}", "pending-upgrade" if revision == 5 else "superseded"
    payload = gzip.compress(json.dumps({"info": {"status": status}, "manifest": ""}).encode())
    return objects.manifest(
        "Secret",
        f"sh.helm.release.v1.{name}.v{revision}",
        f"apps-{number % 8}",
        type="helm.sh/release.v1",
        labels={"owner": "helm", "name": name, "status": status, "version": str(revision)},
        data={"release": base64.b64encode(base64.b64encode(payload)).decode()},
    )
