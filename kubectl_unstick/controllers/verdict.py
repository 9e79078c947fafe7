"""From the workloads and Leases of a controller or a CSI driver, to whether it runs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum

from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers.inventory import Lease, Workload, inventory
from kubectl_unstick.kube.storage import CLOUDS
from kubectl_unstick.model import kinds
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.kinds import CSI_DRIVER, DAEMON_SET
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.text import Advice, shell, some
from kubectl_unstick.model.times import format_duration

_SIDECAR = re.compile("(csi|external)-(attacher|provisioner)")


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
    read_log = Advice("read its log", log_command(context, workload))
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
        return Advice("see why it has no pod", describe)
    scale = context.commands.kubectl("scale", *workload.ref.words, "--replicas=1")
    return Advice("start it, which lets it delete what it manages", scale)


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


async def driver_controller(
    context: CheckContext, driver: str, *search_for: str
) -> ControllerVerdict:
    """With the command that shows its log lines about `search_for`."""
    owner = await context.view.once(
        ("driver", driver, context.planned_deletions), lambda: _installed(context, driver)
    )
    if not (owner.workload and owner.workload.wanted):
        return owner
    patterns = (word for text in search_for if text for word in ("-e", text))
    command = f"{log_command(context, owner.workload)} | {shell('grep', '-F', *patterns)}"
    return replace(owner, advice=[Advice("read the driver's log", command)])


async def _installed(context: CheckContext, driver: str) -> ControllerVerdict:
    known = await inventory(context.view)
    dashed = re.sub("[^a-z0-9]", "-", driver.lower())
    workloads = [each for each in known.workloads if driver and _serves(each, driver, dashed)]
    leases = [
        each for each in known.leases if f"-{dashed}-" in f"-{each.ref.name.replace('.', '-')}-"
    ]
    workloads += (holder for lease in leases for holder in known.holders_of(lease))
    present = [each for each in dict.fromkeys(workloads) if await exists(context, each)]
    now = context.view.now
    evidence = [*map(replicas, present), *(renewal(lease, now) for lease in leases)]
    fresh = [lease for lease in leases if lease.is_fresh(now)]
    if present:
        # Each of them is a part of this driver, so any that runs will do.
        best = max(present, key=lambda each: bool(each.ready))
        return of_workload(context, best, evidence, renews=bool(fresh))
    owner = of_lease(fresh[0], evidence) if fresh else not_found(known.unread, evidence)
    if (
        owner.state is ControllerState.GONE
        and driver
        and await context.view.get(Ref(CSI_DRIVER, "", driver))
    ):
        # Managed clusters run the controller where we cannot see it.
        detail = f"driver {driver} is registered, but its controller is not in sight"
        return ControllerVerdict(ControllerState.UNKNOWN, detail, owner.evidence)
    return owner


def _serves(workload: Workload, driver: str, dashed: str) -> bool:
    has_sidecar = any(map(_SIDECAR.search, workload.names))
    if workload.ref.kind == DAEMON_SET and not has_sidecar:
        return False
    alias = CLOUDS[driver].controller if driver in CLOUDS else driver.rpartition("/")[2]
    return driver in workload.settings or any(
        dashed in name or ("-" in alias and alias in name) for name in workload.names
    )
