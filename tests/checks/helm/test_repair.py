"""What stops an upgrade besides a lock. Real Helm fails before each repair, and works after it."""

import gzip
import json
import re

import pytest

from support import objects, states
from support.helm import PRIVATE_VALUE, Helm
from support.helm_states import IDLE, SETTINGS, both_helms, live, lock_upgrade, placed
from support.objects import manifest
from support.storage import POLICY
from support.waiting import wait_for

helm_4 = pytest.mark.parametrize("major", [4], ids=["helm4"])

GONE = "apiVersion: policy/v1beta1\nkind: PodSecurityPolicy\nmetadata:\n  name: strict\n"
IMAGE = '.spec.template.spec.containers[name="app"].image'


def widget(helm, version, size):
    api_version = f"{objects.domain(helm.namespace)}/{version}"
    return manifest("Widget", "one", apiVersion=api_version, spec={"size": size})


def outlive_v1(helm, **spec):
    """Install a Widget at v1. Then an operator migrates it, and v1 leaves the CRD."""
    cluster, group = helm.cluster, objects.domain(helm.namespace)
    definition = states.install_crd(cluster, group)
    helm.install(SETTINGS, widget(helm, "v1", 1))
    v1, v2 = objects.crd_version("v1", storage=False), objects.crd_version("v2")
    cluster.patch(definition, {"spec": {"versions": [v1, v2]}})

    def migrated():
        cluster.patch(placed(helm, widget(helm, "v1", 1)), {"spec": spec})
        key = f"/registry/{group}/widgets/{helm.namespace}/one"
        return f'"apiVersion":"{group}/v2"' in cluster.etcdctl("get", key)[:200]

    wait_for(migrated, "the Widget to be stored as v2")
    cluster.set_status(definition, storedVersions=["v2"])
    cluster.patch(definition, {"spec": {"versions": [v2]}})
    wait_for(lambda: states.error_of(cluster.request, "GET", f"/apis/{group}/v1"), "v1 to go")
    return live(helm, widget(helm, "v2", 1))


def hot_fix(helm):
    image = ["set", "image", "deployment/web", "app=app.invalid/patched"]
    helm.cluster.kubectl(*image, "-n", helm.namespace)


def managers(obj):
    return {each["manager"]: each["fieldsV1"] for each in obj["metadata"]["managedFields"]}


@both_helms
def test_kind_that_has_gone_is_dropped(cluster, plugin, helm, ns):
    helm.install(SETTINGS)
    healthy, chart = helm.payload(1), helm.chart(SETTINGS)
    helm.add_to_manifest(1, GONE)
    broken = helm.payload(1)
    assert "from current release manifest" in helm.run("upgrade", *chart, succeeds=False)

    why = plugin(f"why helm app -n {ns}", code=3).mentions("PodSecurityPolicy policy/v1beta1")
    plain = plugin(f"helm app -n {ns} --yes").mentions("PodSecurityPolicy policy/v1", "--repair")
    assert "not stuck" not in plain.output
    planned = plugin(f"helm --all -n {ns} --repair --dry-run").mentions("strict")
    assert not cluster.our_writes(ns)

    first = plugin(f"helm app -n {ns} --repair --yes -o json")
    assert helm.payload(1) == healthy
    plugin(f"undo {first.json['run']} --yes")
    assert helm.payload(1) == broken
    result = plugin.shell(why.offered("--repair"))

    assert PRIVATE_VALUE not in why.output + planned.output + first.output + result.output
    helm.follow(result, "upgrade --install", chart)


@both_helms
def test_version_that_has_gone_is_rewritten(cluster, plugin, helm, ns):
    before = outlive_v1(helm)
    chart = helm.chart(SETTINGS, widget(helm, "v2", 2))
    helm.run("upgrade", *chart, succeeds=False)

    plugin(f"why helm app -n {ns}", code=3).mentions(f"Widget {objects.domain(ns)}/v1")
    first = plugin(f"helm app -n {ns} --repair --yes -o json")
    plugin(f"undo {first.json['run']} --yes")
    helm.run("upgrade", *chart, succeeds=False)
    result = plugin(f"helm app -n {ns} --repair --yes")

    assert managers(cluster.get(before)) == managers(before)
    helm.follow(result, "upgrade --install", chart)
    assert cluster.is_untouched(before)
    assert cluster.field(before, "spec") == {"size": 2}


@helm_4
def test_managers_alone_name_a_version_that_has_gone(plugin, helm, ns):
    outlive_v1(helm)
    # As a tool that mends only the record leaves it.
    payload = json.dumps(helm.payload(1)).replace(".example/v1", ".example/v2")
    helm.overwrite(1, gzip.compress(payload.encode()))
    chart = helm.chart(SETTINGS, widget(helm, "v2", 2))
    refusal = helm.run("upgrade", *chart, succeeds=False)
    assert "request to convert CR to an invalid group/version" in refusal

    plugin(f"why helm app -n {ns}", code=3).mentions("managedFields")
    plugin(f"helm app -n {ns} --repair --yes")

    helm.run("upgrade", *chart)


@helm_4
def test_hot_fix_at_a_version_that_has_gone(cluster, plugin, helm, ns):
    before = outlive_v1(helm, size=5, colour="red")

    plugin(f"helm app -n {ns} --repair --yes --allow in-use").mentions(".spec.size")

    assert managers(cluster.get(before))["kubectl"] == {"f:spec": {"f:colour": {}}}
    helm.run("upgrade", *helm.chart(SETTINGS, widget(helm, "v2", 2)))


@helm_4
def test_managers_that_the_server_has_erased(cluster, plugin, helm, ns):
    before = outlive_v1(helm)

    assert "managedFields" not in cluster.patch(before, {"status": {"ready": True}})["metadata"]
    plugin(f"helm app -n {ns} --repair --yes")

    helm.run("upgrade", *helm.chart(SETTINGS, widget(helm, "v2", 2)))

    cluster.patch(before, {"metadata": {"managedFields": [{}]}})
    chart = helm.chart(SETTINGS, widget(helm, "v2", 3))
    assert "before-first-apply" in helm.run("upgrade", *chart, succeeds=False)
    plugin(f"why helm app -n {ns}", code=3).mentions("before-first-apply", ".spec.size")
    plugin(f"helm app -n {ns} --repair --yes --allow in-use")

    helm.run("upgrade", *chart)


@both_helms
def test_built_in_version_behind_a_lock(cluster, plugin, helm, ns):
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "none"}}}
    budget = manifest("PodDisruptionBudget", "web", apiVersion="policy/v1", spec=spec)
    lock_upgrade(helm, budget)
    before = live(helm, budget)
    for revision in (1, 2):
        helm.add_to_manifest(
            revision, f"{json.dumps({**budget, 'apiVersion': 'policy/v1beta1'})}\n"
        )

    planned = plugin.now(f"helm app -n {ns} --dry-run").mentions("policy/v1beta1", "--repair")
    result = plugin.now(f"helm app -n {ns} --repair --yes")

    assert "helm upgrade" not in planned.output
    assert helm.statuses() == ["deployed", "failed"]
    assert not any("v1beta1" in helm.payload(revision)["manifest"] for revision in (1, 2))
    helm.follow(result, "upgrade --install", helm.chart(SETTINGS, IDLE, budget))
    assert cluster.is_untouched(before)


@helm_4
def test_hot_fix_is_released_and_nothing_else(cluster, plugin, helm, ns):
    helm.install(IDLE)
    hot_fix(helm)
    cluster.kubectl("set", "env", "deployment/web", "DEBUG=1", "-n", ns)
    before, chart = managers(live(helm, IDLE)), helm.chart(IDLE)
    assert IMAGE in helm.run("upgrade", *chart, succeeds=False)
    line = f"helm app -n {ns} --repair --yes"

    why = plugin(f"why helm app -n {ns}", code=3)
    why.mentions(IMAGE, "kubectl-set", '"app.invalid/patched"', '"app.invalid/app"')
    plugin(f"helm app -n {ns} --yes").mentions(IMAGE, "--repair")
    plugin(f"{line} --force", code=4).mentions("in-use")
    assert not cluster.our_writes(ns)

    first = plugin(f"{line} --allow in-use -o json")
    plugin(f"undo {first.json['run']} --yes")
    assert managers(live(helm, IDLE))["kubectl-set"] == before["kubectl-set"]
    result = plugin(f"{line} --allow in-use").mentions("takes the hot fix back")

    assert "DEBUG" in str(managers(live(helm, IDLE))["kubectl-set"])
    helm.follow(result, "rollback")
    helm.follow(result, "upgrade --install", chart)
    (container,) = live(helm, IDLE)["spec"]["template"]["spec"]["containers"]
    assert (container["image"], container["env"][0]["name"]) == ("app.invalid/app", "DEBUG")


@helm_4
def test_we_name_the_very_conflicts_that_the_server_does(cluster, plugin, helm, ns):
    pod = objects.pod_spec(nodeSelector={"disk": "fast"})
    pod["containers"][0].update(
        args=["a"], ports=[{"containerPort": 80, "name": "http"}], resources={"limits": {"cpu": 1}}
    )
    web = objects.workload("Deployment", "web", None, 0, pod, minReadySeconds=1)
    secret = manifest("Secret", "keys", data={"a": "b2xk", "b": "b2xk"}, stringData={"c": "old"})
    settings = manifest("ConfigMap", "settings", labels={"tier": "a"}, data={"a.b": "1"})
    helm.install(web, secret, settings)
    app = "/spec/template/spec/containers/0"
    edits = {
        f"{app}/args": ["a", "b"],
        f"{app}/ports/0/name": "other",
        f"{app}/resources/limits/cpu": "2",
        f"{app}/workingDir": "/not-in-the-chart",
        "/spec/template/spec/nodeSelector/zone": "a",
    }
    patch = [{"op": "add", "path": path, "value": value} for path, value in edits.items()]
    cluster.patch(placed(helm, web), [*patch, {"op": "remove", "path": "/spec/minReadySeconds"}])
    cluster.kubectl("scale", "deployment/web", "--replicas=1", "-n", ns)
    cluster.patch(placed(helm, secret), {"data": {"a": "aHVudGVyMg==", "c": "aHVudGVyMg=="}})
    changed = {"metadata": {"labels": {"tier": "b", "own": "x"}}, "data": {"a.b": "2"}}
    cluster.patch(placed(helm, settings), changed, manager="somebody")
    chart = helm.chart(web, secret, settings)
    refusal = helm.run("upgrade", *chart, succeeds=False).partition("UPGRADE FAILED")[2]

    why = plugin(f"why helm app -n {ns} -o json", code=3)

    fields = {each["heldBy"] for each in why.json["findings"] if each["heldBy"].startswith(".")}
    assert fields == set(re.findall(r'[:-] (\.(?:[\w./\[\]=,]|"\w+")+)', refusal))
    assert len(fields) == 8
    assert not any(value in why.output for value in ("aHVudGVyMg", "hunter2", "b2xk"))
    plugin(f"helm app -n {ns} --repair --yes --allow in-use")
    helm.run("upgrade", *chart)


@helm_4
def test_field_of_an_autoscaler_is_left_to_it(cluster, plugin, helm, ns):
    helm.install(IDLE)
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "maxReplicas": 3}
    cluster.create(
        manifest("HorizontalPodAutoscaler", "web", ns, apiVersion="autoscaling/v2", spec=spec)
    )
    cluster.patch(
        placed(helm, IDLE), {"spec": {"replicas": 2}}, "/scale", "kube-controller-manager"
    )
    helm.run("upgrade", *helm.chart(IDLE), succeeds=False)

    result = plugin(f"helm app -n {ns} --repair --yes --force --allow in-use", code=3)

    result.mentions(".spec.replicas", "horizontalpodautoscaler/web", "out of the chart")
    assert not cluster.our_writes(ns)
    spec = {key: value for key, value in IDLE["spec"].items() if key != "replicas"}
    helm.run("upgrade", *helm.chart({**IDLE, "spec": spec}))
    plugin(f"why helm app -n {ns}")


def test_hot_fix_does_not_block_a_release_from_helm_3(cluster, plugin, helm, ns, tmp_path):
    helm.install(IDLE)
    newer = Helm(cluster, ns, tmp_path, major=4)
    for each in (newer, helm):
        hot_fix(helm)

        plugin(f"why helm app -n {ns}")

        each.run("upgrade", *helm.chart(IDLE))


@both_helms
def test_our_own_writes_warn_of_the_conflict(cluster, plugin, helm, storage, ns, major):
    volume = objects.volume(storage.volume_name, ns, objects.domain(ns))
    data = objects.claim("data", None, ns, {"volumeName": storage.volume_name})
    pod = objects.pod_spec(states.add_node(cluster, ns)["metadata"]["name"], "data")
    chart = helm.chart(volume, data, objects.workload("StatefulSet", "db", None, pod=pod))
    helm.run("install", *chart)
    cluster.wait(placed(helm, data), "status.phase", "Bound")
    wait_for(lambda: states.pods_in(cluster, ns), "the pod")
    cluster.delete(placed(helm, data))

    with states.kubelet(cluster, ns):
        result = plugin.now(f"pvc data -n {ns} --yes --allow in-use")

    if major == 3:
        assert "conflict" not in result.output
        return
    result.mentions("--force-conflicts", 'Policy back to "Delete"', ".spec.replicas back to 1")
    result.mentions("kubectl scale")
    assert "kubectl-unstick" in helm.run("upgrade", *chart, succeeds=False)
    plugin(f"helm app -n {ns} --repair --yes --allow in-use", code=4).mentions("data-loss")
    # Or Delete would now destroy the Released volume's data, as the warning says.
    cluster.patch(volume, {"spec": {"claimRef": None}})
    wait_for(lambda: cluster.field(volume, "status.phase") != "Released", "the volume to be free")
    helm.run("upgrade", *chart, "--force-conflicts")
    assert cluster.field(volume, POLICY) == "Delete"
