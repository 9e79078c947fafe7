"""Creates many objects quickly, over connections that stay open."""

import json
from concurrent.futures import ThreadPoolExecutor

from support import objects, states
from support.cluster import collection_path, path
from support.waiting import wait_for

FINALIZER = "gone.example.com/cleanup"
READY = {
    "observedGeneration": 1,
    "conditions": [
        {
            "type": "Ready",
            "status": "True",
            "reason": "Reconciled",
            "message": "the latest change has been applied",
            "lastTransitionTime": "2024-01-01T00:00:00Z",
        }
    ],
}
_CONNECTIONS = 8


def create_all(cluster, manifests):
    _send(cluster, [("POST", collection_path(each), each) for each in manifests])


def delete_all(cluster, manifests):
    _send(cluster, [("DELETE", path(each), {}) for each in manifests])


def set_status_all(cluster, manifests, **status):
    _send(cluster, [("PATCH", f"{path(each)}/status", {"status": status}) for each in manifests])


def _send(cluster, requests):
    def send(share):
        connection = cluster.connect()
        for method, uri, body in share:
            style = "merge-patch+json" if method == "PATCH" else "json"
            headers = {"Content-Type": f"application/{style}"}
            connection.request(method, uri, json.dumps(body), headers)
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
    """Of 2 KiB each and with a status, spread over the kinds and over 20 namespaces."""
    spec = {"payload": "x" * 2048}
    return [
        objects.instance(
            kinds[number % len(kinds)],
            f"o{number}",
            f"team-{number // 7 % 20}",
            spec=spec,
            status=READY,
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


def healthy_pods(cluster, count):
    """Running and Ready, of about 4 KiB each, on 50 nodes and in the namespaces of the kinds."""
    for number in range(50):
        states.add_node(cluster, f"node-{number}")
    pods = [objects.pod(f"p{n}", f"team-{n % 20}", f"node-{n % 50}") for n in range(count)]
    for pod in pods:
        settings = [{"name": f"SETTING_{n}", "value": "x" * 40} for n in range(15)]
        pod["spec"]["containers"][0]["env"] = settings
    create_all(cluster, pods)
    set_status_all(cluster, pods, phase="Running", conditions=[{"type": "Ready", "status": "True"}])


def used_claims(cluster, name, count, phase):
    """A new namespace with Bound claims on Delete volumes, and a pod in this phase for each."""
    cluster.create(objects.namespace(name))
    states.add_node(cluster, name)
    names = [f"{name}-{number}" for number in range(count)]
    claims = [objects.claim(each, name, name, {"volumeName": each}) for each in names]
    pods = [objects.pod(each, name, name, each) for each in names]
    create_all(cluster, [objects.volume(each, name, "disk.example.com") for each in names])
    create_all(cluster, claims)

    def are_bound():
        return all(each["status"]["phase"] == "Bound" for each in cluster.list(claims[0]))

    wait_for(are_bound, "the claims to be Bound", timeout=600)
    create_all(cluster, pods)
    set_status_all(cluster, pods, phase=phase)
    return claims
