"""The verdict on the operator behind a finalizer, from the strongest evidence."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers import catalogue, names
from kubectl_unstick.controllers.candidates import MOST_SHOWN, Candidates, find_candidates
from kubectl_unstick.controllers.clues import Clues, telling_words
from kubectl_unstick.controllers.evidence import Evidence, Strength, lease_tie
from kubectl_unstick.controllers.inventory import Workload, inventory
from kubectl_unstick.controllers.rights import writers
from kubectl_unstick.controllers.verdict import (
    ControllerState,
    ControllerVerdict,
    log_command,
    not_found,
    of_lease,
    of_workload,
    renewal,
    replicas,
)
from kubectl_unstick.kube.events import deletion_started, events_of, status_writers
from kubectl_unstick.model.config import EXTERNAL
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.text import Advice
from kubectl_unstick.model.times import format_duration, parse_time

# controller-runtime retries at most 1000s apart.
_RECENT = 20 * 60


class _Sign(NamedTuple):
    moment: float
    source: str
    did: str


async def controller_of(context: CheckContext, obj: Object, finalizer: str) -> ControllerVerdict:
    clues = Clues.of(obj, finalizer)
    context.view.read_ahead(inventory)
    signs = await _activity(context, obj, clues)
    actors = tuple(sorted({sign.source for sign in signs}))
    verdict = await context.view.once(
        ("controller", clues, obj.namespace, actors, context.planned_deletions),
        lambda: _verdict(context, clues, obj.namespace, actors),
    )
    if not signs:
        return verdict
    moment, source, did = max(signs)
    is_found = verdict.state in (ControllerState.RUNNING, ControllerState.STOPPED)
    # Timestamps have whole seconds, and a controller answers within one.
    if not is_found and moment <= deletion_started(obj):
        key = ("controller left", clues, obj.namespace, moment, context.planned_deletions)
        if await context.view.once(key, lambda: _has_left(context, clues, obj.namespace, moment)):
            return verdict
    said = f'"{source}" {did} {format_duration(context.view.now - moment)} ago, since the deletion'
    verdict = replace(
        verdict, evidence=[str(Evidence(Strength.STRONG, 0, said)), *verdict.evidence]
    )
    if is_found:
        return verdict
    detail = "its controller runs, perhaps outside the cluster"
    return replace(verdict, state=ControllerState.RUNNING, detail=detail)


async def controller_by(context: CheckContext, clues: Clues, namespace: str) -> ControllerVerdict:
    """For an object that is not being deleted."""
    return await context.view.once(
        ("controller", clues, namespace, (), context.planned_deletions),
        lambda: _verdict(context, clues, namespace, ()),
    )


async def workload_behind(context: CheckContext, owner: Object, manager: str) -> Workload | None:
    """The operator of this owner that writes as this field manager, if one clearly is."""
    clues = Clues(owner.kind, "", manager)
    verdict = await context.view.once(
        ("maker", clues, owner.namespace),
        lambda: _verdict(context, clues, owner.namespace, (manager,)),
    )
    return verdict.workload


async def _has_left(context: CheckContext, clues: Clues, namespace: str, moment: float) -> bool:
    """Whether what wrote at that moment ran in the cluster, and has gone since."""
    # An operator that goes with its namespace takes its account, roles and Lease along.
    if namespace and await context.is_ending(namespace):
        return True
    if (await writers(context.view, clues.kind, namespace)).idle:
        return True
    return any(
        lease.is_fresh(moment) and not lease.is_fresh(context.view.now) and lease_tie(clues, lease)
        for lease in (await inventory(context.view)).leases
    )


async def _verdict(
    context: CheckContext, clues: Clues, namespace: str, actors: tuple[str, ...]
) -> ControllerVerdict:
    known, now = await inventory(context.view), context.view.now
    found = await find_candidates(context, clues, namespace, actors)
    evidence = await _evidence(context, clues, namespace, found)
    fresh = [lease for lease in found.leases if lease.is_fresh(now)]
    unseen = [lease for lease in fresh if not known.holders_of(lease)]
    if found.leaders:
        first, *others = (each.workload for each in found.leaders)
        own = any(first in known.holders_of(lease) for lease in fresh) and first.wanted > 0
        if first.ready or not any(lease_tie(clues, it) is Strength.STRONG for it in unseen):
            verdict = of_workload(context, first, evidence, renews=own or bool(unseen))
            alike = "".join(f", or {each.ref.described}" for each in others[: MOST_SHOWN - 1])
            return replace(verdict, detail=verdict.detail + alike)
    if unseen:
        return of_lease(unseen[0], evidence)
    if found.ranked:
        workloads = [each.workload for each in found.ranked]
        shown = ", or ".join(each.ref.described for each in workloads[:MOST_SHOWN])
        shown += ", or others" if workloads[MOST_SHOWN:] else ""
        advice = [
            Advice("look for the object in this log", log_command(context, each))
            for each in workloads[:MOST_SHOWN]
            if each.wanted
        ]
        detail = f"its controller is not known; it could be {shown}"
        return ControllerVerdict(ControllerState.UNKNOWN, detail, evidence, advice)
    if context.intent.config.rule_for(clues.finalizer).controller == EXTERNAL:
        detail = "your team's rule says that its controller runs outside the cluster"
        return ControllerVerdict(ControllerState.UNKNOWN, detail, evidence)
    able = await writers(context.view, clues.kind, namespace)
    verdict = not_found([*known.unread, *able.unread], evidence)
    if verdict.state is ControllerState.GONE and clues.row.controllers:
        return replace(verdict, detail=f"{verdict.detail} ({clues.row.project})")
    return verdict


async def _evidence(
    context: CheckContext, clues: Clues, namespace: str, found: Candidates
) -> list[str]:
    """Strongest first, and then the plain facts."""
    shown = (found.leaders or found.ranked)[:MOST_SHOWN]
    ranked = [each for candidate in shown for each in candidate.evidence if each.text]
    lines = [str(each) for each in sorted(ranked, key=lambda each: -each.strength)]
    lines += [replicas(candidate.workload) for candidate in shown]
    lines += [renewal(lease, context.view.now) for lease in found.leases[:MOST_SHOWN]]
    if clues.manager:
        lines.append(f'added by field manager "{clues.manager}"')
    if found.leaders:
        return lines
    able = await writers(context.view, clues.kind, namespace)
    lines += [
        f"{grant.binding} lets serviceaccount {'/'.join(grant.account)} write it,"
        " but nothing runs as that account"
        for grant in able.idle[:MOST_SHOWN]
    ]
    ruled = context.intent.config.rule_for(clues.finalizer).controller
    if "/" in ruled:
        lines.append(f"your team's rule names {ruled}, which was not found")
    if clues.row.managed:
        lines.append("some providers run this controller in their control plane, out of our sight")
    return lines


async def _activity(context: CheckContext, obj: Object, clues: Clues) -> list[_Sign]:
    """The writes and events, since the deletion, of what may be the finalizer's controller."""
    if obj.deleted_at is None:
        return []
    deleted, of_status = deletion_started(obj), status_writers(obj)
    signs = [
        _Sign(parse_time(each.get("time")) or 0, each.get("manager", ""), "wrote to it")
        for each in obj.writers
        if each in of_status
        # In the second of the deletion, it may only have added the finalizer.
        or (each.get("manager") == clues.manager and (parse_time(each.get("time")) or 0) > deleted)
    ]
    signs += [
        _Sign(each.time, each.source, "reported on it")
        for each in await events_of(context.view, obj)
    ]
    since = max(deleted, context.view.now - _RECENT)
    return [sign for sign in signs if sign.moment >= since and _may_serve(clues, sign.source)]


def _may_serve(clues: Clues, source: str) -> bool:
    """A kind's own controller goes on working while another's finalizer holds the object."""
    if clues.is_tool(source):
        return False
    if source == clues.manager or catalogue.matches(clues.row.controllers, [source]):
        return True
    if clues.framework and source == clues.framework:
        return True
    return clues.is_native or bool(
        telling_words(source) & (clues.manager_words | names.words(names.project_of(clues.domain)))
    )
