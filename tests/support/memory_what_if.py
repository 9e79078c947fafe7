"""For the tests of `what-if` in memory: an operator, a release, and a short form of the answer."""

import json

from support import memory_workloads as running
from support import objects
from support.worlds import tenants
from support.worlds.model import RECORD

FINALIZER = "ovens.example/cool"


def ask(world, question, code):
    """Each part of the one answer as {name: cause}, with a "?" after what is not certain."""
    __tracebackhide__ = True
    (answer,) = json.loads(world.command(f"what-if {question} -o json", code).stdout)["whatIf"]
    assert not world.writes
    for part in ("destroyed", "hangs", "breaks"):
        answer[f"{part} in full"] = answer[part]
        answer[part] = {
            each["object"]["name"]: each["cause"] + "?" * (not each["certain"])
            for each in answer[part]
        }
    answer["commands"] = [each["command"] for each in answer["way"] if each["command"]]
    return answer


def operator(world, ready=1):
    """In namespace shop. Returns its parts by kind."""
    name = "ovens-operator"
    spec = objects.pod_spec(serviceAccountName=name)
    deployment, replicas = running.deployment(world, name, ready=ready, pod=spec)
    running.node(world)
    running.pod(world, replicas, "ovens-operator-1-a", ready=True)
    rules = [{"apiGroups": ["ovens.example"], "resources": ["ovens"], "verbs": ["*"]}]
    subjects = [{"kind": "ServiceAccount", "name": name, "namespace": "shop"}]
    role = {"kind": "ClusterRole", "name": name}
    parts = [
        objects.manifest("ServiceAccount", name, "shop"),
        objects.manifest("ClusterRole", name, rules=rules),
        objects.manifest("ClusterRoleBinding", name, roleRef=role, subjects=subjects),
        objects.manifest("Service", "backend", "shop", spec={"selector": {"app": name}}),
        objects.crd("ovens.example", "Oven"),
    ]
    return {each["kind"]: each for each in (deployment, *map(world.add, parts))}


def oven(world, namespace, name="big", finalizers=(FINALIZER,), **fields):
    definition = objects.crd("ovens.example", "Oven")
    return world.add(
        objects.instance(definition, name, namespace, finalizers=list(finalizers), **fields)
    )


def release(world, *members, hooks=()):
    """The release app, in namespace shop."""
    for each in members:
        metadata = each["metadata"]
        metadata["labels"] = {**metadata.get("labels", {}), "app.kubernetes.io/managed-by": "Helm"}
        owner = {"meta.helm.sh/release-name": "app", "meta.helm.sh/release-namespace": "shop"}
        metadata["annotations"] = {**(metadata.get("annotations") or {}), **owner}
    return world.add(tenants.record(RECORD._replace(namespace="shop"), members, {}, list(hooks)))
