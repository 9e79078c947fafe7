"""The workloads, Leases and RBAC of the cluster, cut down to what identifies a controller."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from kubectl_unstick.cluster.view import View, side_by_side
from kubectl_unstick.model import kinds
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.times import parse_time

# A ServiceAccount's namespace and name.
Account = tuple[str, str]

_WRITE_VERBS = {"update", "patch", "*"}


class Workload(NamedTuple):
    ref: Ref
    account: Account
    wanted: int
    ready: int
    deleting: bool
    # Its own name, and those of its account, containers and images.
    names: frozenset[str]
    # Its arguments, environment values and labels.
    settings: str


class Lease(NamedTuple):
    ref: Ref
    holder: str
    renewed: float | None
    duration: float

    def is_fresh(self, now: float) -> bool:
        # A missed renewal or two is no proof of death.
        return self.renewed is not None and now - self.renewed < max(60, 2 * self.duration)


class Grant(NamedTuple):
    """The rules of one binding that let a ServiceAccount write."""

    binding: Ref
    account: Account
    rules: list[Json]

    @property
    def groups(self) -> set[str]:
        return {group for rule in self.rules for group in rule.get("apiGroups") or []}

    def covers(self, kind: Kind, namespace: str) -> bool:
        return self.binding.namespace in ("", namespace) and any(
            {kind.group, "*"} & set(rule.get("apiGroups") or [])
            and {kind.plural, "*"} & {name.split("/")[0] for name in rule.get("resources") or []}
            for rule in self.rules
        )


class Inventory(NamedTuple):
    workloads: list[Workload]
    leases: list[Lease]
    grants: list[Grant]
    unread: list[str]


async def inventory(view: View) -> Inventory:
    return await view.once("inventory", lambda: _read(view))


async def _read(view: View) -> Inventory:
    picks: dict[Kind, Callable[[Object], Any]] = {
        **dict.fromkeys((kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET), workload),
        **dict.fromkeys((kinds.ROLE, kinds.CLUSTER_ROLE), _role),
        **dict.fromkeys((kinds.ROLE_BINDING, kinds.CLUSTER_ROLE_BINDING), _binding),
        kinds.LEASE: _lease,
    }
    read = dict(zip(picks, await side_by_side(view.try_pick(*pick) for pick in picks.items())))

    def of(*wanted: Kind) -> list[Any]:
        return [item for kind in wanted for item in read[kind] or []]

    roles = dict(of(kinds.ROLE, kinds.CLUSTER_ROLE))
    grants = [
        Grant(binding, account, roles[role])
        for binding, role, accounts in of(kinds.ROLE_BINDING, kinds.CLUSTER_ROLE_BINDING)
        if role in roles
        for account in accounts
    ]
    return Inventory(
        of(kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET),
        of(kinds.LEASE),
        grants,
        [kind.plural for kind, items in read.items() if items is None],
    )


def workload(obj: Object) -> Workload:
    is_pod = obj.kind == kinds.POD
    pod = obj.get("spec" if is_pod else "spec.template.spec", {})
    account = pod.get("serviceAccountName") or "default"
    names, settings = {obj.name, account}, list(obj.labels.values())
    for container in pod.get("containers", []):
        image = container.get("image", "").rpartition("/")[2].partition("@")[0].partition(":")[0]
        names |= {container["name"], image}
        settings += [*container.get("command", []), *container.get("args", [])]
        settings += [variable.get("value", "") for variable in container.get("env", [])]
    ready = obj.get("status.readyReplicas") or obj.get("status.numberReady", 0)
    return Workload(
        obj.ref,
        (obj.namespace, account),
        wanted=obj.get("spec.replicas", obj.get("status.desiredNumberScheduled", 1)),
        ready=int(obj.phase == "Running") if is_pod else ready,
        deleting=obj.deleting,
        names=frozenset(names),
        settings=" ".join(setting for setting in settings if len(setting) < 200),
    )


def _lease(obj: Object) -> Lease | None:
    if obj.namespace == "kube-node-lease":
        return None
    renewed = parse_time(obj.get("spec.renewTime"))
    holder = obj.get("spec.holderIdentity", "")
    return Lease(obj.ref, holder, renewed, obj.get("spec.leaseDurationSeconds", 0))


def _role(obj: Object) -> tuple[tuple[str, str], list[Json]] | None:
    rules = [rule for rule in obj.get("rules", []) if _WRITE_VERBS & set(rule["verbs"])]
    return ((obj.namespace, obj.name), rules) if rules else None


def _binding(obj: Object) -> tuple[Ref, tuple[str, str], list[Account]]:
    role = (obj.namespace if obj.get("roleRef.kind") == "Role" else "", obj.get("roleRef.name"))
    accounts = [
        (subject.get("namespace") or obj.namespace, subject["name"])
        for subject in obj.get("subjects", [])
        if subject["kind"] == "ServiceAccount"
    ]
    return obj.ref, role, accounts
