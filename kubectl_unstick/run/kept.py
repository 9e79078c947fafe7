"""The volumes that past runs set to Retain, and that still rest unclaimed in this cluster."""

from __future__ import annotations

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.kube.storage import Disk, claim_ref, policy
from kubectl_unstick.model.history import PastStep
from kubectl_unstick.model.kinds import VOLUME
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.options import Commands
from kubectl_unstick.model.results import KeptVolume, RestingVolume
from kubectl_unstick.model.times import parse_run_time
from kubectl_unstick.run.history import saved_copy
from kubectl_unstick.run.session import Session
from kubectl_unstick.safety.retain import destroy_command


async def resting_volumes(session: Session) -> list[RestingVolume]:
    """Oldest first."""
    runs = [run for run in reversed(session.history.runs) if run.cluster.same_as(session.identity)]
    # By name, because --rescue creates a volume again. Its disk tells whether it is the same one.
    kept = {
        step.ref.by_name: (run, step)
        for run in runs
        for step in run.kept
        if step.ref.kind == VOLUME
    }
    view = session.cluster.view()
    volumes = await session.in_time(side_by_side(map(view.get, kept)))
    return [
        _describe(volume, run.id, session.options.commands)
        for volume, (run, step) in zip(volumes, kept.values())
        if volume and _is_same(volume, step) and _rests(volume)
    ]


def _is_same(volume: Object, step: PastStep) -> bool:
    if volume.uid == step.ref.uid:
        return True
    before = saved_copy(step)
    return bool(before and Disk.of(before).handle and Disk.of(before) == Disk.of(volume))


def _rests(volume: Object) -> bool:
    return policy(volume) == "Retain" and volume.phase != "Bound"


def _describe(volume: Object, run: str, commands: Commands) -> RestingVolume:
    former = claim_ref(volume)
    claim = f"{former.namespace}/{former.name}" if former else ""
    destroy = destroy_command(commands, volume.ref)
    if volume.phase == "Available":
        # Kubernetes reclaims only a volume that a claim has left, so the policy would do nothing.
        destroy = Disk.of(volume).cloud_command(delete=True)
        destroy = destroy and f"{destroy} && {commands.kubectl('delete', *volume.ref.words)}"
    return RestingVolume(
        KeptVolume(volume.name, claim, *Disk.of(volume), destroy),
        str(volume.get("spec.capacity.storage", "")),
        volume.phase,
        run,
        parse_run_time(run),
        commands.unstick("pv", volume.name, "--for", claim or "NAMESPACE/CLAIM"),
    )
