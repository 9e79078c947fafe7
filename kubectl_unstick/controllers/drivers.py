"""Whether the controller of a CSI driver runs."""

from __future__ import annotations

import re
from dataclasses import replace

from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers.inventory import Workload, inventory
from kubectl_unstick.controllers.verdict import (
    ControllerState,
    ControllerVerdict,
    exists,
    log_command,
    not_found,
    of_lease,
    of_workload,
    renewal,
    replicas,
)
from kubectl_unstick.kube.disks import CLOUDS
from kubectl_unstick.model.kinds import CSI_DRIVER, DAEMON_SET
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.text import shell

_SIDECAR = re.compile("(csi|external)-(attacher|provisioner)")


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
    return replace(owner, advice=[f"read the driver's log: {command}"])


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
        and await context.view.try_get(Ref(CSI_DRIVER, "", driver))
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
