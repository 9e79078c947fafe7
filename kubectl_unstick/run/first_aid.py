"""What `ns --rescue` does before the loop, while Kubernetes is still deleting: Retain, and save."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import Mode
from kubectl_unstick.kube.stores import STORES
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.findings import Alert
from kubectl_unstick.model.history import PastRun
from kubectl_unstick.model.results import Status
from kubectl_unstick.model.steps import Step
from kubectl_unstick.model.text import some
from kubectl_unstick.planning.rescue.volumes import lost_its_claim_with, stores_of
from kubectl_unstick.run.journal import Journal
from kubectl_unstick.run.session import Session
from kubectl_unstick.run.target import Target
from kubectl_unstick.run.writer import Writer
from kubectl_unstick.safety.retain import retention

# A dead webhook can hold a write for 30s, and the content does not wait that long.
_HEAD_START = 2.0


class FirstAid:
    def __init__(
        self, session: Session, writer: Writer, journal: Journal, interrupted: list[PastRun]
    ) -> None:
        self._session = session
        self._writer = writer
        self._journal = journal
        self._interrupted = interrupted
        consent = session.options.consent
        self._may_write = not consent.dry_run and (consent.yes or session.frontend.can_ask)

    async def give(self, targets: Sequence[Target]) -> None:
        view = self._session.cluster.view()
        retaining = asyncio.ensure_future(self._retain(view, targets))
        try:
            await asyncio.wait([retaining], timeout=_HEAD_START)
            await side_by_side(self._capture(view, target) for target in targets)
            await retaining
        finally:
            retaining.cancel()
        for target in targets:
            await self._save(target)

    async def _retain(self, view: View, targets: Sequence[Target]) -> None:
        if not self._may_write:
            return
        found = await side_by_side(self._retentions(view, target) for target in targets)
        steps = {step: target for target, listed in zip(targets, found) for step in listed}
        kept = await self._apply(steps)
        if kept and not self._session.options.consent.yes:
            text = (
                f"we set Retain on {some([str(step.ref) for step in kept])} without asking, since"
                " every second counts. Retain harms nothing. Once the claims are back, undo takes"
                " it back"
            )
            undo = self._session.options.commands.unstick("undo", self._session.run)
            self._session.alert([Alert(text, undo)])

    async def _retentions(self, view: View, target: Target) -> list[Step]:
        try:
            namespace, stores = await asyncio.gather(
                view.get(target.ref.by_name), stores_of(view, target.ref.name)
            )
        except UnstickError:
            # The plan meets the same error, and reports it.
            return []
        if namespace and not namespace.deleting:
            stores = [each for each in stores if lost_its_claim_with(namespace, each)]
        context = self._session.context(view, Mode.WRITE, target.progress)
        fragile = (each for each in stores if STORES[each.kind].policy(each) != "Retain")
        return [step for store in fragile for step in retention(context, store).steps]

    async def _capture(self, view: View, target: Target) -> None:
        # Imported only now that the volumes are safe.
        from kubectl_unstick.planning.rescue.capture import capture
        from kubectl_unstick.run.salvage_files import load

        try:
            namespace = await view.get(target.ref.by_name)
            uid = namespace.uid if namespace and namespace.deleting else ""
            earlier = load(self._interrupted, target.ref.name, uid)
            target.progress.salvage = await capture(view, target.ref.name, earlier)
        except UnstickError as error:
            target.end(error.exit_code, str(error))

    async def _save(self, target: Target) -> None:
        from kubectl_unstick.planning.rescue.steps import saving
        from kubectl_unstick.run.salvage_files import save

        salvage, options = target.progress.salvage, self._session.options
        if salvage and salvage.manifests and self._may_write and not options.no_backup:
            await self._apply({saving(target.ref, salvage, options.intent): target})
            await save(self._journal, target.ref.name, salvage, secrets=options.intent.save_secrets)

    async def _apply(self, steps: dict[Step, Target]) -> list[Step]:
        """Returns those that were applied. The plan finds out why any other was not."""
        results = await self._writer.apply({step: [target.ref] for step, target in steps.items()})
        applied = [step for step, result in results.items() if result.status is Status.APPLIED]
        for step in applied:
            steps[step].progress.add(step, self._session.cluster.client.now())
        return applied
