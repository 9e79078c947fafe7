"""The same chart is installed twice. Real Helm uninstalls one copy, and we uninstall the other."""

import json
from itertools import product

import pytest

from support import objects, states
from support.helm import Helm
from support.helm_states import SETTINGS, both_helms, claim, live, placed
from support.objects import manifest
from support.waiting import wait_for

POLICY = "helm.sh/resource-policy"
KEEP = {POLICY: "keep"}
ELSEWHERE = "{{ .Release.Namespace }}-other"

POLICIES = {
    "plain": {},
    "keep": KEEP,
    "shouted": {POLICY: " KEEP "},
    "delete": {POLICY: "delete"},
    "empty": {POLICY: ""},
    "lookalike": {"helm.sh/resource-policies": "keep"},
}
HEAD = "apiVersion: v1\nkind: ConfigMap\n"
# Ways to write one ConfigMap. META stands for its metadata, as JSON.
SHAPES = {
    "block": HEAD + "metadata: META\n",
    "json": '#\n{\n\t"apiVersion": "v1",\n\t"kind": "ConfigMap",\n\t"metadata": META\n}\n',
    "tabs": HEAD + "metadata:\tMETA\t\ndata:\n  a: b\t# note\n",
    "crlf": (HEAD + "metadata: META\ndata:\n  a: b\n").replace("\n", "\r\n"),
    "anchors": HEAD + "data: &x {a: b}\nbinaryData: &x {}\nmetadata: META\n",
    "merge": HEAD + "metadata:\n  <<: META\n",
    "twice": HEAD + "metadata: {name: first}\ndata: {a: b}\nmetadata: META\n",
    "last": "data:\n  a: |\n    kind: Secret\n    ---\nmetadata: META\n" + HEAD,
    "scalars": HEAD + 'metadata: META\ndata:\n  a: =\n  b: 2024-13-45\n  c: !own x\n  d: "\\\'"\n',
    "ended": "--- # note\n" + HEAD + "metadata: META\n...\n---\n# nothing\n---\n",
}


def config_map(shape, name, annotations, namespace=None):
    metadata = manifest("ConfigMap", name, namespace, annotations=annotations)["metadata"]
    return SHAPES[shape].replace("META", json.dumps(metadata))


def listed(*items, kind="List", **metadata):
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, "items": list(items)}


def hook(event, policy=None):
    annotations = {"helm.sh/hook": event}
    annotations.update({"helm.sh/hook-delete-policy": policy} if policy else {})
    return manifest("ConfigMap", f"{event}-{policy or 'hook'}", annotations=annotations)


def left_in(helm):
    """The names of the ConfigMaps and Secrets in both namespaces, records included."""
    return {
        (suffix, obj["metadata"]["name"])
        for suffix, kind in product(("", "-other"), ("ConfigMap", "Secret"))
        for obj in helm.cluster.list(manifest(kind, "", helm.namespace + suffix))
        if obj["metadata"]["name"] != "kube-root-ca.crt"
    }


@pytest.fixture
def uninstalled(cluster, plugin, name, tmp_path, major):
    """Returns what there was, what Helm left, and what we left."""

    def run(*manifests, subchart=(), meanwhile=lambda helm: None):
        copies = [Helm(cluster, f"{name}-{who}", tmp_path, major) for who in ("helm", "us")]
        for helm in copies:
            cluster.create(objects.namespace(helm.namespace))
            cluster.create(objects.namespace(f"{helm.namespace}-other"))
            # Helm would otherwise pace its requests.
            helm.run("install", *helm.chart(*manifests, subchart=subchart), "--qps=500")
            meanwhile(helm)
        theirs, ours = copies
        before = left_in(ours)
        assert left_in(theirs) == before
        theirs.run("uninstall", "--qps=500")
        plugin(f"helm app -n {ours.namespace} --uninstall --yes")
        return before, left_in(theirs), left_in(ours)

    return run


@both_helms
def test_we_leave_what_helm_leaves(uninstalled):
    written = [
        config_map(shape, f"{shape}-{policy}", POLICIES[policy])
        for shape, policy in product(SHAPES, ("plain", "keep"))
    ]
    policies = [
        config_map("block", f"policy-{policy}", annotations, namespace)
        for (policy, annotations), namespace in product(POLICIES.items(), (None, ELSEWHERE))
    ]
    lists = [
        listed(manifest("ConfigMap", "item"), manifest("Secret", "item", ELSEWHERE)),
        listed(manifest("ConfigMap", "item-of-kept-list"), annotations=KEEP),
        listed({"metadata": {"name": "item-with-no-kind"}}, kind="ConfigMapList"),
        listed(),
    ]
    hooks = [hook("pre-install"), hook("post-install", "hook-succeeded"), hook("test")]
    parts = [config_map("block", f"part-{policy}", POLICIES[policy]) for policy in POLICIES]

    before, helms, ours = uninstalled(*written, *policies, *lists, *hooks, subchart=parts)

    assert ours == helms
    assert {("", f"{shape}-keep") for shape in SHAPES} <= ours
    assert {("", f"{shape}-plain") for shape in SHAPES} <= before - ours


@both_helms
def test_we_keep_what_any_version_of_helm_keeps(uninstalled):
    changes = {
        "pinned": {"annotations": KEEP},
        "unpinned": {"annotations": {POLICY: None}},
        "unlabelled": {"labels": {"app.kubernetes.io/managed-by": None}},
        "renamed": {"annotations": {"meta.helm.sh/release-name": "another"}},
        "moved": {"annotations": {"meta.helm.sh/release-namespace": "another"}},
    }

    def edit(helm):
        for name, metadata in changes.items():
            helm.cluster.patch(manifest("ConfigMap", name, helm.namespace), {"metadata": metadata})

    _, helms, ours = uninstalled(
        *(config_map("block", name, KEEP if name == "unpinned" else {}) for name in changes),
        listed(manifest("ConfigMap", "item", annotations=KEEP), SETTINGS),
        meanwhile=edit,
    )

    assert helms <= ours
    assert {name for _, name in ours} == {*changes, "item"}


def test_kept_objects_outlive_their_neighbours(cluster, plugin, helm, storage, ns):
    volume = objects.volume(f"{ns}-disk", ns, objects.domain(ns), "Retain")
    data = objects.claim("data", None, ns, {"volumeName": f"{ns}-disk"}, annotations=KEEP)
    space = objects.namespace(f"{ns}-other")
    inside = manifest("Secret", "inside", f"{ns}-other", annotations=KEEP)
    owner, owned = manifest("ConfigMap", "owner"), manifest("Secret", "owned", annotations=KEEP)
    helm.install(SETTINGS, volume, data, space, inside, owner, owned)
    references = objects.owned_by(live(helm, owner))
    cluster.patch(placed(helm, owned), {"metadata": {"ownerReferences": references}})
    staying = [
        cluster.wait(placed(helm, data), "status.phase", "Bound"),
        *map(cluster.get, (volume, space, inside, placed(helm, owner), placed(helm, owned))),
    ]

    result = plugin(f"helm app -n {ns} --uninstall --yes --allow in-use,data-loss")

    result.mentions(f"persistentvolume/{ns}-disk", f"namespace/{ns}-other", "configmap/owner")
    assert all(map(cluster.is_untouched, staying))
    assert (live(helm, SETTINGS), helm.records()) == (None, [])


def test_claim_goes_with_its_own_pods_but_never_takes_others(cluster, plugin, helm, storage, ns):
    spec = objects.pod_spec(states.add_node(cluster, ns)["metadata"]["name"], "own")
    helm.install(
        claim("own", ns), claim("shared", ns), objects.workload("Deployment", "web", None, pod=spec)
    )
    wait_for(lambda: states.pods_in(cluster, ns), "the release's pod")
    guest = cluster.create(objects.pod("guest", ns, ns, "shared"))
    shared = live(helm, claim("shared", ns))

    with states.kubelet(cluster, ns):
        plugin(f"helm app -n {ns} --uninstall --yes --allow in-use").mentions("pod/guest")

    assert cluster.is_untouched(guest)
    assert cluster.is_untouched(shared)
    assert (live(helm, claim("own", ns)), helm.records()) == (None, [])
