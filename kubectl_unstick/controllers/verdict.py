"""From the workloads and Leases that are tied to a controller, to whether it exists."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers.inventory import Lease, Workload, inventory
from kubectl_unstick.model import kinds
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.text import some
from kubectl_unstick.model.times import format_duration


class ControllerState(Enum):
    RUNNING = Cause.CONTROLLER_RUNNING
    STOPPED = Cause.CONTROLLER_STOPPED
    UNKNOWN = Cause.CONTROLLER_UNKNOWN
    GONE = Cause.CONTROLLER_GONE


@dataclass(frozen=True)
class ControllerVerdict:
    state: ControllerState
    detail: str
    evidence: Sequence[str] = ()
    advice: Sequence[str] = ()
    workload: Workload | None = None


async def judge(
    context: CheckContext, workloads: list[Workload], leases: list[Lease], evidence: list[str]
) -> ControllerVerdict:
    known, now = await inventory(context.view), context.view.now
    holders = [each for each in known.workloads if any(_holds(each, lease) for lease in leases)]
    present = [each for each in dict.fromkeys(workloads + holders) if await _exists(context, each)]
    evidence = [*evidence, *map(_replicas, present), *(_renewal(each, now) for each in leases)]
    best = max(present, key=lambda each: each.ready, default=None)
    fresh = next((lease for lease in leases if lease.is_fresh(now)), None)
    if best:
        read_log = f"read its log: {log_command(context, best)}"
        if best.ready or fresh:
            detail = f"its controller runs: {best.ref.described}"
            return ControllerVerdict(ControllerState.RUNNING, detail, evidence, [read_log], best)
        detail = f"its controller is installed but stopped: {best.ref.described}"
        advice = read_log if best.wanted else _start(context, best)
        return ControllerVerdict(ControllerState.STOPPED, detail, evidence, [advice], best)
    if fresh:
        return ControllerVerdict(
            ControllerState.RUNNING,
            f"its controller runs: it renews {fresh.ref.described}",
            evidence,
        )
    if known.unread:
        unread = f"could not read {some(known.unread, 8)}"
        return ControllerVerdict(
            ControllerState.UNKNOWN, "its controller could not be checked", [*evidence, unread]
        )
    nothing = "no workload, fresh Lease or recent write belongs to it"
    return ControllerVerdict(
        ControllerState.GONE, "no sign of its controller", [*evidence, nothing]
    )


def log_command(context: CheckContext, workload: Workload) -> str:
    return context.commands.kubectl("logs", *workload.ref.words, "--all-containers", "--tail=500")


def _start(context: CheckContext, workload: Workload) -> str:
    if workload.ref.kind not in kinds.SCALABLE:
        describe = context.commands.kubectl("describe", *workload.ref.words)
        return f"see why it has no pod: {describe}"
    scale = context.commands.kubectl("scale", *workload.ref.words, "--replicas=1")
    return f"start it, which lets it delete what it manages: {scale}"


def _holds(workload: Workload, lease: Lease) -> bool:
    here = workload.ref.namespace == lease.ref.namespace
    return here and lease.holder.startswith(f"{workload.ref.name}-")


async def _exists(context: CheckContext, workload: Workload) -> bool:
    """One with no running pod cannot come back from a namespace that is going away."""
    if workload.ready:
        return True
    return not (workload.deleting or await context.is_ending(workload.ref.namespace))


def _replicas(workload: Workload) -> str:
    return f"{workload.ref.described} has {workload.ready} of {workload.wanted} replicas ready"


def _renewal(lease: Lease, now: float) -> str:
    when = f"{format_duration(now - lease.renewed)} ago" if lease.renewed else "never"
    return f"{lease.ref.described} was renewed {when}"
