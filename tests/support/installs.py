"""Operators as their installers leave them, for the cluster in memory."""

from support import access, objects
from support.memory_clock import ago
from support.objects import manifest

GROUP = "ovens.bakery.io"
FINALIZER = "bakery.io/cool-down"
EVERYTHING = access.rule()


def writing(*resources, group=GROUP):
    return access.rule(resources, ["update", "patch"], [group])


def bind(world, role, rules, account, home="ops", within=None, binding=None):
    """`within` limits the binding to one namespace."""
    world.add(manifest("ClusterRole", role, rules=rules))
    world.add(
        manifest(
            "RoleBinding" if within else "ClusterRoleBinding",
            binding or f"{role}-{home}-{account}",
            within,
            roleRef={"kind": "ClusterRole", "name": role},
            subjects=[{"kind": "ServiceAccount", "name": account, "namespace": home}],
        )
    )


def install(world, name, *rules, home="ops", ready=1, role=None, within=None, **container):
    """A Deployment with an account of its own name."""
    container = {"name": "main", "image": f"registry.invalid/{name}:1", **container}
    pod = {"serviceAccountName": name, "containers": [container]}
    if rules:
        bind(world, role or name, list(rules), name, home, within)
    return world.add(objects.workload("Deployment", name, home, ready, pod), readyReplicas=ready)


def lease(world, name, holder, home="ops", age=0):
    spec = {"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": ago(age)}
    return world.add(manifest("Lease", name, home, spec=spec))


def held(world, finalizer=FINALIZER, manager="manager", kind=f"Oven.{GROUP}", **fields):
    """A deleting object in namespace shop, to which `manager` added the finalizer."""
    name, _, group = kind.partition(".")
    version = {"apiVersion": f"{group}/v1"} if group else {}
    deleting = fields.pop("deleting", True)
    obj = manifest(name, "one", "shop", **{"finalizers": [finalizer], **version, **fields})
    added = {"f:metadata": {"f:finalizers": {f'v:"{finalizer}"': {}}}}
    obj["metadata"]["managedFields"] = [{"manager": manager, "time": ago(3000), "fieldsV1": added}]
    # As on a real server, they name all that the object has.
    if rest := {f"f:{key}": {} for key in ("spec", "status") if obj.get(key)}:
        entry = {"manager": manager, "time": ago(1700), "fieldsV1": rest}
        obj["metadata"]["managedFields"].append(entry)
    return world.add(obj, deleting=deleting)


def verdict(world, obj, **intent):
    """The state of the object's one controller, and the workloads that the finding names."""
    (finding,) = world.plan(obj, **intent).findings
    named = [word.strip(",") for word in finding.detail.split() if word.startswith("deployment/")]
    state = finding.cause.slug.removeprefix("controller-")
    return (state, *(name.removeprefix("deployment/") for name in named))
