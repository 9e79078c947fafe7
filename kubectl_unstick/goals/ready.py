"""The goal of `wait`: the plan of `why` without steps, which has a result only once all is ready.

Each of its top findings is one object on its own way to being ready.
"""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks import readiness
from kubectl_unstick.checks.helm import awaited, deployers, flux, hooks
from kubectl_unstick.checks.helm.records import UnreadableRecordError
from kubectl_unstick.checks.helm.releases import PENDING, Release, read
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import only_for_detail, required
from kubectl_unstick.context import CheckContext
from kubectl_unstick.goals import free
from kubectl_unstick.goals.helm import upgrade
from kubectl_unstick.kube.health import still_running
from kubectl_unstick.kube.pods import container_statuses
from kubectl_unstick.kube.workloads import is_observed, replicas
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import CannotTellError, Exit
from kubectl_unstick.model.findings import Finding, Plan, State, walk
from kubectl_unstick.model.kinds import DAEMON_SET, POD, SCALABLE
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.text import Advice, count
from kubectl_unstick.model.times import parse_time
from kubectl_unstick.model.waits import FINAL_RESTARTS, WaitFor

_ROLLS = (*SCALABLE, DAEMON_SET)


async def plan(context: CheckContext, target: Ref) -> Plan:
    obj = required(await context.view.get(target))
    if obj is None:
        return context.gone(target)
    if obj.deleting:
        return Plan(obj.ref, [_never(readiness.not_yet(obj, "it is being deleted"))])
    planned = await free.plan_for(context, obj)
    if planned.exit is Exit.CANNOT_TELL:
        # Its controller may be about to write a status that we can read.
        wait = context.wait_for(WaitFor.CONTROLLER, _last_write(obj))
        silent = replace(readiness.not_yet(obj, "its status does not say yet"), wait=wait)
        return Plan(obj.ref, [silent]) if wait else planned
    if planned.result or planned.harmless:
        found = [] if planned.harmless else readiness.unfinished(obj)
    else:
        found = readiness.without_steps(context, obj, planned.findings)
    found = await _judged(context, obj, found)
    said = (planned.result or "it harms nobody as it is").removeprefix("not stuck: ")
    said = said.removeprefix("it is not being deleted; ").removeprefix("it is ready: ")
    return Plan(obj.ref, found, "ready", result="" if found else f"ready: {said}")


async def release(context: CheckContext, target: Ref) -> Plan:
    found = await read(context.view, target, context.intent.helm_driver)
    if found is None:
        return context.gone(target)
    try:
        planned = await _release(context, found)
        return replace(planned, notes=await _way_back(context, found, planned))
    except UnreadableRecordError as error:
        raise CannotTellError(f"cannot read {error.record.ref.described}: {error}") from None


async def _way_back(context: CheckContext, release: Release, planned: Plan) -> list[str]:
    """Flux would undo a rollback, and helm looks for the objects beside the records."""
    status = release.latest.status
    is_deploy = status in ("deployed", "failed", *PENDING) and release.owner == release.ref
    if not (is_deploy and planned.having(State.BLOCKED) and release.records[1:]):
        return []
    with only_for_detail():
        if await flux.managing(context.view, release):
            return []
        purpose = "Once its helm has ended, to go back" if status in PENDING else "To go back"
        return await upgrade.rollback(context, release, purpose)


async def _release(context: CheckContext, release: Release) -> Plan:
    latest = release.latest
    state = f"revision {latest.revision} is {latest.status}"
    objects, _ = await awaited.objects_of(context.view, release)
    # While a hook runs, the objects may be those of the revision before.
    found = [] if latest.status == "deployed" else await hooks.troubles(context, latest)
    for obj in [] if found else objects:
        below = [each for each in await awaited.not_ready(context, obj) if not each.harmless]
        found += await _judged(context, obj, below)
    if latest.status == "deployed":
        ready = f"ready: {state}, with {count(len(objects), 'object')}"
        return Plan(release.ref, found, "ready", result="" if found else ready)
    if latest.status not in PENDING:
        ended = replace(release.finding(Cause.HELM_WAITS_FOR, state), children=found)
        return Plan(release.ref, [_never(ended)], "ready")
    if not found:
        unlock = context.commands.unstick(*release.ref.words)
        lock = replace(
            release.finding(Cause.HELM_PENDING, "nothing is left to wait for, yet it is locked"),
            state=State.BLOCKED,
            advice=[Advice("if its helm has ended, unlock it", unlock)],
            children=await deployers.explain(context, release, objects),
        )
        is_old = (lock.since or 0) + context.intent.release_stuck_after < context.view.now
        found = [_never(lock) if is_old else lock]
    return Plan(release.ref, found, "ready")


async def _judged(context: CheckContext, obj: Object, found: list[Finding]) -> list[Finding]:
    """A gate asks more than `why`: Ready must last, and only the new pods count against it."""
    if obj.kind in _ROLLS and obj.get("spec.minReadySeconds"):
        available = obj.get("status.availableReplicas") or obj.get("status.numberAvailable", 0)
        if available < replicas(obj).ready:
            return [readiness.not_yet(obj, "its pods have yet to be Ready for minReadySeconds")]
    if not found and (running := still_running(obj)):
        return [readiness.not_yet(obj, f"it has not completed: {running}")]
    if not found and obj.kind in (*_ROLLS, POD):
        wait = context.wait_for(WaitFor.FIRST_CRASH, _last_write(obj))
        return [replace(readiness.not_yet(obj, "it has just become Ready"), wait=wait)] * bool(wait)
    found = [await _unless_running(context, top) for top in found]
    ends = [each for _, each in walk(found) if not each.children]
    mixed = len({(each.permanent, each.restarts >= FINAL_RESTARTS) for each in ends}) > 1
    if obj.kind in _ROLLS and (not is_observed(obj) or (replicas(obj).outdated and mixed)):
        # The pods that fail may be the very ones that this rollout replaces.
        return [top.changed(_forgiven) for top in found]
    return found


async def _unless_running(context: CheckContext, finding: Finding) -> Finding:
    """A container that has crashed often and now runs again may have recovered."""
    below = await side_by_side(_unless_running(context, each) for each in finding.children)
    pod = await context.view.get(finding.ref) if finding.restarts >= FINAL_RESTARTS else None
    runs = pod and any(
        finding.held_by.endswith(f" {status['name']}") and "running" in status["state"]
        for status in container_statuses(pod)
    )
    return replace(
        finding, children=below, restarts=FINAL_RESTARTS - 1 if runs else finding.restarts
    )


def _forgiven(finding: Finding) -> Finding:
    return replace(finding, permanent=False, restarts=0) if finding.ref.kind == POD else finding


def _never(finding: Finding) -> Finding:
    return replace(finding, state=State.BLOCKED, permanent=True)


def _last_write(obj: Object) -> float:
    times = (parse_time(each.get("time")) for each in obj.writers)
    return max(filter(None, times), default=obj.created_at)
