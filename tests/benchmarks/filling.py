"""Creates many objects quickly, over connections that stay open."""

import json
from concurrent.futures import ThreadPoolExecutor

from support import objects
from support.cluster import collection_path, path

FINALIZER = "gone.example.com/cleanup"
_CONNECTIONS = 8


def create_all(cluster, manifests):
    _send(cluster, [("POST", collection_path(each), each) for each in manifests])


def delete_all(cluster, manifests):
    _send(cluster, [("DELETE", path(each), {}) for each in manifests])


def _send(cluster, requests):
    def send(share):
        connection = cluster.connect()
        for method, uri, body in share:
            connection.request(method, uri, json.dumps(body), {"Content-Type": "application/json"})
            reply = connection.getresponse()
            text = reply.read()
            assert reply.status < 300, text

    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        list(pool.map(send, [requests[start::_CONNECTIONS] for start in range(_CONNECTIONS)]))


def install_kinds(cluster, count):
    kinds = [
        objects.crd(f"g{number // 10}.example.org", f"Kind{number}") for number in range(count)
    ]
    create_all(cluster, kinds)
    for kind in kinds:
        cluster.wait_condition(kind, "Established")
    create_all(cluster, [objects.namespace(f"team-{number}") for number in range(20)])
    return kinds


def instances(kinds, numbers, **fields):
    """Of 2 KiB each, spread over the kinds and over 20 namespaces."""
    spec = {"payload": "x" * 2048}
    return [
        objects.instance(
            kinds[number % len(kinds)],
            f"o{number}",
            f"team-{number // 7 % 20}",
            spec=spec,
            **fields,
        )
        for number in numbers
    ]


def stuck_namespaces(cluster, names, held):
    create_all(cluster, map(objects.namespace, names))
    create_all(
        cluster,
        [
            objects.manifest("ConfigMap", f"c{n}", name, finalizers=[FINALIZER], data={"n": str(n)})
            for name in names
            for n in range(held)
        ],
    )
    delete_all(cluster, map(objects.namespace, names))
    for name in names:
        cluster.wait_condition(objects.namespace(name), "NamespaceFinalizersRemaining", timeout=900)
