"""The volumes that runs set to Retain: some rest unclaimed, and some are in use again."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.context import Mode
from kubectl_unstick.kube.storage import VOLUME_KINDS, Disk, claim_ref, policy
from kubectl_unstick.model.errors import CannotTellError, UnstickError
from kubectl_unstick.model.findings import Unread
from kubectl_unstick.model.history import PastStep
from kubectl_unstick.model.kinds import VOLUME
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.options import Commands
from kubectl_unstick.model.results import KeptVolume, RestingVolume, Status
from kubectl_unstick.model.text import Advice
from kubectl_unstick.model.times import parse_run_time
from kubectl_unstick.run.history import saved_copy
from kubectl_unstick.run.journal import Journal
from kubectl_unstick.run.session import Session
from kubectl_unstick.run.target import Target
from kubectl_unstick.run.writer import Writer
from kubectl_unstick.safety.retain import KEPT_BY, destroy_command, kept_at, unlabel, why_kept


async def resting_volumes(session: Session) -> list[RestingVolume]:
    """Oldest first. Only a saved run knows of a volume that has no label."""
    runs = [run for run in reversed(session.history.runs) if run.cluster.same_as(session.identity)]
    # By name, because --rescue creates a volume again. Its disk tells whether it is the same one.
    saved = {
        step.ref.by_name: (run, step)
        for run in runs
        for step in run.kept
        if step.ref.kind == VOLUME
    }
    view = session.cluster.view()
    labelled = await session.in_time(view.objects(VOLUME, labels=KEPT_BY))
    view.remember(labelled or [])
    volumes = await session.in_time(side_by_side(map(view.get, saved)))
    kept = {
        volume.name: (volume, run.id)
        for volume, (run, step) in zip(volumes, saved.values())
        if volume and _is_same(volume, step)
    }
    kept.update((volume.name, (volume, volume.labels[KEPT_BY])) for volume in labelled or [])
    if isinstance(labelled, Unread):
        session.report.error = CannotTellError(
            f"cannot tell which volumes other machines have kept: {labelled.reason}"
        )
    resting = [
        _describe(volume, run, session.options.commands)
        for volume, run in kept.values()
        if _rests(volume)
    ]
    return sorted(resting, key=lambda each: each.since or 0)


async def unlabel_used(session: Session, journal: Journal, written: Iterable[Ref]) -> set[str]:
    """Takes our labels off the volumes that a claim uses again. Returns their names."""
    view, used = session.cluster.view(), set()

    async def look_at(ref: Ref) -> None:
        context = session.context(view, Mode.READ, Target(ref))
        with suppress(UnstickError):
            volume = await view.get(ref)
            if volume and KEPT_BY in volume.labels and not await why_kept(context, volume):
                used.add(ref.name)
                step = unlabel(volume)
                result = (await Writer(session, journal).apply({step: []}))[step]
                if result.status is not Status.APPLIED:
                    undo = session.options.commands.unstick("undo", volume.labels[KEPT_BY])
                    text = f"{ref} is in use, but is still labelled as kept. To remove the label"
                    session.report.note([Advice(text, undo)])

    await side_by_side(map(look_at, {ref.by_name for ref in written if ref.kind in VOLUME_KINDS}))
    return used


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
        kept_at(volume) or parse_run_time(run),
        commands.unstick("pv", volume.name, "--for", claim or "NAMESPACE/CLAIM"),
    )
