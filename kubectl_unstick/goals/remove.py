"""`--remove`: a claim that is pinned to a node that has gone, or webhooks whose Services have."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks.storage.bound import pinned
from kubectl_unstick.cluster.view import recording, required
from kubectl_unstick.context import CheckContext
from kubectl_unstick.goals import free
from kubectl_unstick.kube import storage
from kubectl_unstick.kube.binding import lost_pin
from kubectl_unstick.kube.pods import unwell_pods
from kubectl_unstick.kube.webhooks import is_leftover, webhooks_in
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import CannotTellError, NotApplicableError
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.kinds import POD, STATEFUL_SET
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.text import some
from kubectl_unstick.model.writes import Change, Delete


async def claim(context: CheckContext, target: Ref) -> Plan:
    view = context.view
    claim = required(await view.get(target.by_name))
    with recording() as failed:
        waiting = (await unwell_pods(view, target.namespace)).waiting_for(target)
        is_same = claim and target.uid in ("", claim.uid)
        volume = await storage.volume_of(view, claim) if claim and is_same else None
        pin = await lost_pin(view, volume) if volume else None
    if unread := sorted({each.resource for each in failed}):
        raise CannotTellError(f"--remove must read {' and '.join(unread)}, and could not")
    if claim and volume and pin and pin.is_node:
        finding = replace(pinned(context, claim, volume, pin, waiting), advice=[])
        return await _remove(context, claim, finding, waiting)
    if context.earlier or await _was_removed(context, target, claim):
        return _afterwards(context, target, claim, waiting)
    if claim is None:
        return context.gone(target)
    raise NotApplicableError(
        f"--remove is only for a claim that is pinned to a node that has gone, and {target} is not"
    )


async def _remove(
    context: CheckContext, claim: Object, finding: Finding, waiting: list[Object]
) -> Plan:
    if claim.deleting:
        held = await context.follow_deletion(claim)
        return Plan(claim.ref, [replace(finding, state=State.WAITING, children=held)])
    delete = step_on(
        claim,
        Action.DELETE,
        "delete",
        Delete(guards=(Change.guard(claim, "spec", "volumeName"),)),
        f"its pods lose the data on {finding.held_by}",
        [Risk.DATA_LOSS, Risk.IN_USE],
    )
    placed = await storage.users_of(context.view, claim.ref) or []
    pods = {pod.uid: pod for pod in (*waiting, *placed) if not pod.deleting}.values()
    steps = [delete, *map(_deletion, pods)]
    finding = replace(finding, state=State.FIXABLE, steps=steps)
    return Plan(claim.ref, [finding], stuck_from=context.stuck_from(finding.since))


def _deletion(pod: Object) -> Step:
    consequence = "its controller makes a new one" if pod.controller else "nothing creates it again"
    step = step_on(pod, Action.DELETE, "delete", Delete(), consequence, [Risk.IN_USE])
    # After the claim, or the new pod would be given the old one.
    return replace(step, rank=1)


def _afterwards(
    context: CheckContext, target: Ref, new: Object | None, waiting: list[Object]
) -> Plan:
    """A StatefulSet creates the claim again with its pod. For any other pod, the user must."""
    if new:
        return Plan(target, result="removed; a new claim has its name")
    done = {step.ref.name for step in context.earlier.of(Action.DELETE) if step.ref.kind == POD}
    of_sets = [pod for pod in waiting if pod.controller.get("kind") == STATEFUL_SET.name]
    if left := [_deletion(pod) for pod in of_sets if pod.name not in done]:
        detail = "it has been removed, and its pod still waits for it"
        return Plan(
            target, [Finding(target, Cause.CLAIM_MISSING, State.FIXABLE, "", detail, steps=left)]
        )
    old = next(iter(context.saved(target)), None)
    # A claim from a StatefulSet's template ends in its pod's name.
    returns = old and any(old.name.endswith(f"-{name}") for name in done)
    notes = [] if returns else [f"If a workload still needs {target}, create that claim again."]
    return Plan(target, result="removed", notes=notes)


async def _was_removed(context: CheckContext, target: Ref, now: Object | None) -> bool:
    """By a run that was cut off, after which a StatefulSet may have made a new claim."""
    old = next(iter(context.saved(target)), None)
    if old is None or (now and now.uid == old.uid):
        return False
    volume = await storage.volume_of(context.view, old)
    pin = await lost_pin(context.view, volume) if volume else None
    return bool(pin and pin.is_node)


async def webhooks(context: CheckContext, target: Ref) -> Plan:
    configuration = required(await context.view.get(target))
    if configuration is None or configuration.deleting:
        return await free.plan(context, target)
    finding = _leftover(configuration, await is_leftover(context.view, configuration))
    return Plan(configuration.ref, [finding], stuck_from=context.stuck_from(finding.since))


def _leftover(configuration: Object, leftover: bool) -> Finding:
    if not leftover:
        raise NotApplicableError(
            "--remove is only for a webhook configuration whose Services have all gone,"
            f" and we cannot show that of {configuration.ref}"
        )
    hooks = webhooks_in(configuration)
    write = Delete(guards=(Change.guard(configuration, "webhooks"),))
    consequence = "its webhooks check nothing from now on; undo creates it again"
    return Finding(
        configuration.ref,
        Cause.DEAD_WEBHOOK,
        State.FIXABLE,
        f"webhook {some([hook.name for hook in hooks])}",
        f"{some(list(dict.fromkeys(str(hook.backend) for hook in hooks)))} does not exist",
        configuration.created_at,
        steps=[step_on(configuration, Action.DELETE, "delete", write, consequence, [Risk.WEBHOOK])],
    )
