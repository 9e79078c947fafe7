"""The workloads, Leases and RBAC of the cluster, cut down to what identifies a controller."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View
from kubectl_unstick.controllers import names
from kubectl_unstick.model import kinds
from kubectl_unstick.model.findings import Unread
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.times import parse_time

T = TypeVar("T")
# A ServiceAccount's namespace and name. In a binding to a group, either can be "*".
Account = tuple[str, str]

_WRITE_VERBS = {"update", "patch", "*"}
_NAME_LABELS = ("app", "app.kubernetes.io/name", "app.kubernetes.io/part-of")
# A controller keeps its Lease in its own namespace, or in one of these.
_COMMON_GROUND = ("kube-system", "default")
_WORKLOADS = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET)


@dataclass(frozen=True, eq=False)
class Workload:
    ref: Ref
    account: Account
    wanted: int
    ready: int
    deleting: bool
    # The API groups of its owners, if another controller made it.
    made_for: tuple[str, ...]
    # The names of its containers and images.
    parts: tuple[str, ...]
    # The files that its containers run.
    programs: tuple[str, ...]
    # The paths of its images, and the labels that name its product.
    origin: str
    # Its arguments, environment values and labels.
    settings: str

    @property
    def names(self) -> tuple[str, ...]:
        return (self.ref.name, self.account[1], *self.parts)

    @property
    def accounts(self) -> tuple[Account, ...]:
        return (self.account, (self.account[0], "*"), ("*", "*"))

    @cached_property
    def words(self) -> frozenset[str]:
        return names.spellings(*self.names, *self.programs, *self.origin.split())


class Lease(NamedTuple):
    ref: Ref
    holder: str
    renewed: float | None
    duration: float

    def is_fresh(self, now: float) -> bool:
        # A missed renewal or two is no proof of death.
        return self.renewed is not None and now - self.renewed < max(60, 2 * self.duration)


@dataclass(frozen=True, eq=False)
class Role:
    name: str
    # The API groups and the resources of each rule that allows a write.
    rules: tuple[tuple[tuple[str, ...], tuple[str, ...]], ...]

    @cached_property
    def custom_groups(self) -> frozenset[str]:
        return frozenset(it for groups, _ in self.rules for it in groups if names.is_custom(it))


class Grant(NamedTuple):
    binding: Ref
    account: Account
    role: Role


@dataclass
class Inventory:
    """Each index is built on first use, so that no finalizer costs a pass over the cluster."""

    workloads: list[Workload]
    leases: list[Lease]
    roles: list[Role]
    grants: list[Grant]
    unread: list[str]

    @cached_property
    def workloads_as(self) -> dict[Hashable, list[Workload]]:
        return index(self.workloads, lambda each: each.accounts)

    @cached_property
    def workloads_named(self) -> dict[Hashable, list[Workload]]:
        return index(self.workloads, lambda each: [each.ref.name])

    @cached_property
    def workloads_by_word(self) -> dict[Hashable, list[Workload]]:
        return index(self.workloads, lambda each: names.words(*each.names, *each.programs))

    @cached_property
    def leases_by_word(self) -> dict[Hashable, list[Lease]]:
        """Also by the whole name, and by the domain that it ends in."""
        return index(
            self.leases,
            lambda it: {it.ref.name, it.ref.name.partition(".")[2], *names.words(it.ref.name)},
        )

    @cached_property
    def leases_held_by(self) -> dict[Hashable, list[Lease]]:
        return index(self.leases, self.holders_of)

    @cached_property
    def grants_in(self) -> dict[Hashable, list[Grant]]:
        return index(self.grants, lambda grant: [grant.binding.namespace])

    @cached_property
    def grants_to(self) -> dict[Hashable, list[Grant]]:
        return index(self.grants, lambda grant: [grant.account])

    @cached_property
    def roles_by_word(self) -> dict[Hashable, list[Role]]:
        return index(self.roles, lambda role: names.words(role.name) if role.custom_groups else ())

    def grants_of(self, workload: Workload) -> list[Grant]:
        return look_up(self.grants_to, workload.accounts)

    def holders_of(self, lease: Lease) -> list[Workload]:
        """The holder is a pod's name: its workload's, and up to two more parts."""
        pod = lease.holder.partition("_")[0]
        for cut in range(3):
            if found := self.workloads_named.get(pod.rsplit("-", cut)[0]):
                here = [each for each in found if each.ref.namespace == lease.ref.namespace]
                return here or (found if lease.ref.namespace in _COMMON_GROUND else [])
        return []


def index(items: Iterable[T], keys: Callable[[T], Iterable[Hashable]]) -> dict[Hashable, list[T]]:
    found = defaultdict(list)
    for item in items:
        for key in keys(item):
            found[key].append(item)
    return dict(found)


def look_up(indexed: dict[Hashable, list[T]], keys: Iterable[Hashable]) -> list[T]:
    return list(dict.fromkeys(item for key in keys for item in indexed.get(key, ())))


async def inventory(view: View) -> Inventory:
    return await view.once("inventory", lambda: _read(view))


async def running_pods(view: View, namespace: str) -> dict[Hashable, list[Workload]] | Unread:
    """By their account. They stand in for a controller that is no Deployment or the like."""

    def pick(pod: Object) -> Workload | None:
        return _workload(pod) if pod.phase in ("Pending", "Running") and not pod.deleting else None

    async def read() -> dict[Hashable, list[Workload]] | Unread:
        pods = await view.pick(kinds.POD, pick, namespace)
        return pods if isinstance(pods, Unread) else index(pods, lambda pod: [pod.account])

    return await view.once(("running pods", namespace), read)


async def _read(view: View) -> Inventory:
    picks: dict[Kind, Callable[[Object], Any]] = {
        **dict.fromkeys(_WORKLOADS, _workload),
        **dict.fromkeys((kinds.ROLE, kinds.CLUSTER_ROLE), _role),
        **dict.fromkeys((kinds.ROLE_BINDING, kinds.CLUSTER_ROLE_BINDING), _binding),
        kinds.LEASE: _lease,
    }
    read = dict(zip(picks, await side_by_side(view.pick(*pick) for pick in picks.items())))

    def of(*wanted: Kind) -> list[Any]:
        return [item for kind in wanted for item in read[kind] or []]

    roles = dict(of(kinds.ROLE, kinds.CLUSTER_ROLE))
    grants = [
        Grant(binding, account, roles[role])
        for binding, role, accounts in of(kinds.ROLE_BINDING, kinds.CLUSTER_ROLE_BINDING)
        if role in roles
        for account in accounts
    ]
    unread = [kind.plural for kind, items in read.items() if isinstance(items, Unread)]
    return Inventory(of(*_WORKLOADS), of(kinds.LEASE), list(roles.values()), grants, unread)


def _workload(obj: Object) -> Workload:
    is_pod = obj.kind == kinds.POD
    pod = obj.get("spec" if is_pod else "spec.template.spec", {})
    parts, programs, settings = [], [], list(obj.labels.values())
    origin = [obj.labels[key] for key in _NAME_LABELS if key in obj.labels]
    for container in pod.get("containers", []):
        *folders, image = container.get("image", "").partition("@")[0].split("/")
        parts += [str(container["name"]), image.partition(":")[0]]
        # The first part of a longer path is a registry, which many products share.
        origin += folders[1:] or [each for each in folders if "." not in each]
        line = [*container.get("command", []), *container.get("args", [])]
        programs += [_program(each) for each in line[:1] if "command" in container or "/" in each]
        settings += [*line, *(each.get("value", "") for each in container.get("env", []))]
    ready = obj.get("status.readyReplicas") or obj.get("status.numberReady", 0)
    return Workload(
        obj.ref,
        (obj.namespace, str(pod.get("serviceAccountName") or "default")),
        wanted=int(obj.get("spec.replicas", obj.get("status.desiredNumberScheduled", 1))),
        ready=int(obj.phase == "Running" if is_pod else ready),
        deleting=obj.deleting,
        made_for=tuple(owner["apiVersion"].rpartition("/")[0] for owner in obj.owners),
        parts=tuple(dict.fromkeys(parts)),
        programs=tuple(filter(None, programs)),
        origin=" ".join(origin),
        settings=" ".join(dict.fromkeys(each for each in settings if len(each) < 200)),
    )


def _program(word: str) -> str:
    return "" if word.startswith("-") else word.partition(" ")[0].rpartition("/")[2]


def _lease(obj: Object) -> Lease | None:
    if obj.namespace == "kube-node-lease":
        return None
    renewed = parse_time(obj.get("spec.renewTime"))
    holder = obj.get("spec.holderIdentity", "")
    return Lease(obj.ref, holder, renewed, obj.get("spec.leaseDurationSeconds", 0))


def _role(obj: Object) -> tuple[tuple[str, str], Role] | None:
    rules = tuple(
        (tuple(rule.get("apiGroups") or ()), tuple(rule.get("resources") or ()))
        for rule in obj.get("rules", [])
        # A rule for named objects is for a controller's own lock or settings.
        if _WRITE_VERBS & set(rule["verbs"]) and not rule.get("resourceNames")
    )
    return ((obj.namespace, obj.name), Role(obj.name, rules)) if rules else None


def _binding(obj: Object) -> tuple[Ref, tuple[str, str], list[Account]] | None:
    role = (obj.namespace if obj.get("roleRef.kind") == "Role" else "", obj.get("roleRef.name"))
    accounts = list(filter(None, (_account(obj, each) for each in obj.get("subjects", []))))
    # Kubernetes' own controllers have accounts too, and no workloads.
    built_in = "kubernetes.io/bootstrapping" in obj.labels and obj.name.startswith("system:")
    return (obj.ref, role, accounts) if accounts and not built_in else None


def _account(binding: Object, subject: Json) -> Account | None:
    name = subject["name"]
    if subject["kind"] == "ServiceAccount":
        return subject.get("namespace") or binding.namespace, name
    if name == "system:authenticated" or name.startswith("system:serviceaccount"):
        namespace, account = [*name.split(":")[2:], "*", "*"][:2]
        return namespace, account
    return None
