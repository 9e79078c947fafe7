"""Ties a finalizer to an operator, by its domain's API groups and its field manager.

The kind alone ties nothing: many controllers may write ConfigMaps.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers.inventory import Grant, Workload, inventory, workload
from kubectl_unstick.controllers.verdict import ControllerState, ControllerVerdict, judge
from kubectl_unstick.kube.events import events_of
from kubectl_unstick.model.kinds import POD, Kind
from kubectl_unstick.model.objects import Object, dig
from kubectl_unstick.model.times import format_duration, parse_time

# Field managers that are a person's tool or Kubernetes itself.
_NO_OPERATOR = re.compile(
    r"kubectl.*|kube-.*|kubelet|helm|curl|k9s|oc|terraform.*|before-first-apply|garbage-collector.*",
    re.I,
)
# Field managers that many operators share.
_NAMELESS = re.compile(
    r"|manager|main|app|controller|controller-manager|operator|unknown|go-http-client|python.*"
    r"|openapi-generator|fabric8.*|okhttp|node-fetch|kopf|kr8s",
    re.I,
)
# Every operator that is built on one of these uses its finalizer.
_FRAMEWORKS = ("kopf.zalando.org", "sdk.operatorframework.io")
# controller-runtime retries at most 1000s apart.
_RECENT = 20 * 60


class _Clues(NamedTuple):
    kind: Kind
    domain: str
    manager: str
    # Parts of the names under which a well-known finalizer's controller is installed.
    aliases: tuple[str, ...]

    def owns_group(self, group: str) -> bool:
        if not self.domain:
            return group == self.kind.group and not self.kind.built_in
        if "." not in group or Kind(group, "", "", "").built_in:
            return False
        return f".{group}".endswith(f".{self.domain}") or self.domain.endswith(f".{group}")

    def names(self, name: str) -> bool:
        stem = re.escape(self.domain.partition(".")[0])
        named = not (_NAMELESS.fullmatch(self.manager) or _NO_OPERATOR.fullmatch(self.manager))
        return bool(
            any(alias in name for alias in self.aliases)
            or (named and f"-{self.manager.lower()}-" in f"-{name}-")
            or (stem and re.search(rf"(^|-){stem}-(operator|controller|manager)", name))
        )

    def names_lease(self, name: str) -> bool:
        domain = self.domain or ("" if self.kind.built_in else self.kind.group)
        prefix, _, rest = name.partition(".")
        # kubebuilder names a Lease after the domain above its API groups.
        scaffolded = re.fullmatch("[0-9a-f]{8}", prefix) and "." in rest
        ours = domain in (name, rest) or (scaffolded and domain.partition(".")[2] == rest)
        return self.names(name) or bool(domain and ours)


async def controller_of(
    context: CheckContext, obj: Object, finalizer: str, aliases: Sequence[str] = ()
) -> ControllerVerdict:
    clues = _Clues(obj.kind, _domain(finalizer), _manager(obj, finalizer), tuple(aliases))
    owner = await context.view.once(
        ("owner", clues, obj.namespace, context.planned_deletions),
        lambda: _installed(context, clues, obj.namespace),
    )
    activity = await _activity(context, obj, clues)
    if not activity:
        return owner
    if owner.state in (ControllerState.RUNNING, ControllerState.STOPPED):
        return replace(owner, evidence=[*owner.evidence, activity])
    return ControllerVerdict(
        ControllerState.RUNNING, "its controller runs, perhaps outside the cluster", [activity]
    )


def _domain(finalizer: str) -> str:
    """`finalizers.fluxcd.io` and `fluxcd.io/prune` both give `fluxcd.io`."""
    domain = re.sub(r"^[^.]*finalizers?\.", "", finalizer.partition("/")[0].lower())
    return domain if "." in domain and not domain.endswith(_FRAMEWORKS) else ""


def _manager(obj: Object, finalizer: str) -> str:
    path = ("fieldsV1", "f:metadata", "f:finalizers", f'v:"{finalizer}"')
    return next(
        (each.get("manager", "") for each in obj.writers if dig(each, path) is not None), ""
    )


async def _installed(context: CheckContext, clues: _Clues, namespace: str) -> ControllerVerdict:
    known = await inventory(context.view)
    related, named = await context.view.once(("tied", clues), lambda: _tied(context, clues))
    accounts = {grant.account for grant in related}
    theirs = (grant for grant in known.grants if grant.account in accounts)
    writers = {grant.account for grant in theirs if grant.covers(clues.kind, namespace)}
    grants = [grant for grant in related if grant.account in writers]
    evidence = [f'added by field manager "{clues.manager}"'] if clues.manager else []
    workloads = list(named)
    for account, grant in {grant.account: grant for grant in grants}.items():
        evidence.append(f"{grant.binding} lets serviceaccount {'/'.join(account)} write it")
        running_as = [each for each in known.workloads if each.account == account]
        workloads += running_as or await _bare_pods(context, grant)
    leases = [lease for lease in known.leases if clues.names_lease(lease.ref.name)]
    return await judge(context, workloads, leases, evidence)


async def _tied(context: CheckContext, clues: _Clues) -> tuple[list[Grant], list[Workload]]:
    known = await inventory(context.view)
    return (
        [grant for grant in known.grants if any(map(clues.owns_group, grant.groups))],
        [each for each in known.workloads if any(map(clues.names, each.names))],
    )


async def _bare_pods(context: CheckContext, grant: Grant) -> list[Workload]:
    pods = await context.view.try_list(POD, grant.account[0]) or []
    alive = (workload(pod) for pod in pods if pod.phase in ("Pending", "Running"))
    return [pod for pod in alive if pod.account == grant.account and not pod.deleting]


async def _activity(context: CheckContext, obj: Object, clues: _Clues) -> str:
    """A write or an event, since the deletion, from what may be the finalizer's controller."""
    if obj.deleted_at is None:
        return ""
    now = context.view.now
    deleted = obj.deleted_at - obj.get("metadata.deletionGracePeriodSeconds", 0)
    signs = [
        (parse_time(each.get("time")) or 0, each.get("manager", ""), "wrote to it")
        for each in obj.writers
        if each.get("manager") == clues.manager or each.get("subresource") == "status"
    ]
    signs += [
        (each.time, each.source, "reported on it") for each in await events_of(context.view, obj)
    ]
    for moment, source, did in signs:
        tied = clues.owns_group(obj.kind.group) or source == clues.manager or clues.names(source)
        if tied and moment > max(deleted, now - _RECENT) and not _NO_OPERATOR.fullmatch(source):
            return f'"{source}" {did} {format_duration(now - moment)} ago, since the deletion'
    return ""
