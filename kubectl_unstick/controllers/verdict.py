"""From the workloads and Leases that are tied to a controller, to whether it exists."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers.inventory import Lease, Workload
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


def of_workload(
    context: CheckContext, workload: Workload, evidence: list[str], *, renews: bool
) -> ControllerVerdict:
    """A fresh Lease shows that it works, even with no ready replica."""
    read_log = f"read its log: {log_command(context, workload)}"
    if workload.ready or renews:
        detail = f"its controller runs: {workload.ref.described}"
        return ControllerVerdict(ControllerState.RUNNING, detail, evidence, [read_log], workload)
    detail = f"its controller is installed but stopped: {workload.ref.described}"
    advice = read_log if workload.wanted else _start(context, workload)
    return ControllerVerdict(ControllerState.STOPPED, detail, evidence, [advice], workload)


def of_lease(lease: Lease, evidence: list[str]) -> ControllerVerdict:
    detail = f"its controller runs: it renews {lease.ref.described}"
    return ControllerVerdict(ControllerState.RUNNING, detail, evidence)


def not_found(unread: list[str], evidence: list[str]) -> ControllerVerdict:
    if unread:
        evidence = [*evidence, f"could not read {some(unread, 8)}"]
        detail = "its controller could not be checked"
        return ControllerVerdict(ControllerState.UNKNOWN, detail, evidence)
    evidence = [*evidence, "no workload or fresh Lease belongs to it"]
    return ControllerVerdict(ControllerState.GONE, "no sign of its controller", evidence)


def log_command(context: CheckContext, workload: Workload) -> str:
    return context.commands.kubectl("logs", *workload.ref.words, "--all-containers", "--tail=500")


def _start(context: CheckContext, workload: Workload) -> str:
    if workload.ref.kind not in kinds.SCALABLE:
        describe = context.commands.kubectl("describe", *workload.ref.words)
        return f"see why it has no pod: {describe}"
    scale = context.commands.kubectl("scale", *workload.ref.words, "--replicas=1")
    return f"start it, which lets it delete what it manages: {scale}"


async def exists(context: CheckContext, workload: Workload) -> bool:
    """One with no running pod cannot come back from a namespace that is going away."""
    if workload.ready:
        return True
    return not (workload.deleting or await context.is_ending(workload.ref.namespace))


def replicas(workload: Workload) -> str:
    return f"{workload.ref.described} has {workload.ready} of {workload.wanted} replicas ready"


def renewal(lease: Lease, now: float) -> str:
    when = f"{format_duration(now - lease.renewed)} ago" if lease.renewed else "never"
    return f"{lease.ref.described} was renewed {when}"
