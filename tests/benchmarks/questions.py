"""The other commands that only read: `why` from far away, `what-if`, `wait`, and a large `-f`."""

from benchmarks import filling
from benchmarks.distance import far_away
from benchmarks.measuring import Limit, medians, time_ratio
from support import objects, states
from support.waiting import wait_for

_NOT_READY = {"conditions": [{"type": "Ready", "status": "False", "message": "it has failed"}]}
_NO_IMAGE = {"waiting": {"reason": "ImagePullBackOff", "message": "app.invalid/app: not found"}}
_FIELD = "          field{}:\n            description: What this field is for, in a few words.\n"


def why_far_away(bench):
    cluster = bench.cluster
    filling.stuck_namespaces(cluster, ["stuck"], 3)
    cluster.create(objects.namespace("shop"))
    _deployment_without_image(cluster, "web", "shop")
    _chain(cluster, "shop", ["Site", "Tier", "Server", "Disk"])
    targets = {
        "a Terminating namespace": ("ns stuck", filling.FINALIZER),
        "a Deployment": ("deployment web -n shop", "app.invalid/app"),
        "a chain of four custom kinds": ("site one -n shop", "disk.chain.example.org/one"),
    }
    with far_away(cluster) as env:
        for work, (words, cause) in targets.items():
            line = f"kubectl unstick why {words} --older-than 0s -o json"
            far, near = medians(
                (bench.measure(line, 3, env), bench.measure(line, 3)) for _ in range(9)
            )
            assert cause in far.output
            bench.row(
                "why-far", f"`why` on {work}, 50 ms away", far, near, time_ratio(far, near, 2)
            )


def _deployment_without_image(cluster, name, namespace):
    states.add_node(cluster, "node")
    cluster.create(objects.workload("Deployment", name, namespace, pod=objects.pod_spec("node")))
    (pod,) = wait_for(lambda: states.pods_in(cluster, namespace), "its pod")
    container = {"name": "app", "image": "app.invalid/app", "imageID": "", "state": _NO_IMAGE}
    cluster.set_status(pod, containerStatuses=[{**container, "ready": False, "restartCount": 0}])


def _chain(cluster, namespace, kinds):
    """Each owns the next."""
    owners = []
    for kind in kinds:
        definition = states.install_crd(cluster, "chain.example.org", kind=kind)
        link = objects.instance(
            definition, "one", namespace, ownerReferences=owners, status=_NOT_READY
        )
        owners = objects.owned_by(cluster.create(link))


def what_if(bench):
    kinds = filling.install_kinds(bench.cluster, 10)

    def ask(count):
        """Half are custom objects, and one in ten has a finalizer that nobody serves."""
        name = f"holds-{count}"
        content = [
            objects.instance(kinds[n % 10], f"o{n}", name, status=filling.READY)
            if n % 2
            else objects.manifest("ConfigMap", f"o{n}", name)
            for n in range(count)
        ]
        for obj in content[: count // 10]:
            obj["metadata"]["finalizers"] = [filling.FINALIZER]
        bench.cluster.create(objects.namespace(name))
        filling.create_all(bench.cluster, content)
        return bench.median_of_3(f"kubectl unstick what-if delete ns {name}", 3)

    few, many = ask(1000), ask(10_000)
    limit = Limit(many.cpu / few.cpu, "times the CPU", 10)
    bench.row("what-if", "`what-if delete ns` on 10,000 objects", many, few, limit)


def wait(bench):
    """Their pods are never scheduled, which `wait` gives more time than it has here."""
    names = [f"web-{number}" for number in range(50)]
    filling.create_all(
        bench.cluster, [objects.workload("Deployment", it, "default") for it in names]
    )
    wait_for(lambda: len(states.pods_in(bench.cluster, "default")) == len(names), "their pods")
    line = f"kubectl unstick wait deployment {' '.join(names)} --timeout 1m --older-than 5m"
    measure = bench.measure(line, 3)
    assert measure.seconds >= 60
    limit = Limit(len(measure.requests) / measure.seconds, "requests a second", 2)
    bench.row("wait", "`wait` on 50 Deployments", measure, "", limit)


def large_file(bench):
    """Of 100 CRDs that are not in the cluster."""
    head = (
        "---\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n"
        "metadata:\n  name: kind{}s.large.example.org\n"
        "spec:\n  versions:\n  - schema:\n      openAPIV3Schema:\n        properties:\n"
    )
    fields = "".join(map(_FIELD.format, range(1950)))
    file = bench.cluster.folder / "large.yaml"
    file.write_text("".join(head.format(number) + fields for number in range(100)))
    assert 15.5 < file.stat().st_size / 2**20 < 16
    ours, plain = medians(
        (
            bench.measure(f"kubectl unstick -f {file} --wait --yes"),
            bench.measure(f"kubectl get -f {file} --ignore-not-found"),
        )
        for _ in range(3)
    )
    bench.row(
        "file", "`-f` on 16 MiB", ours, plain, Limit(ours.cpu / plain.cpu, "times the CPU", 2)
    )
