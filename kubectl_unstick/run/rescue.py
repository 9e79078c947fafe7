"""The writes of `ns --rescue` that are outside the loop: Retain at once, and its files.

Most of planning/rescue is imported only once the volumes are safe.
"""

from __future__ import annotations

import asyncio
import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View, required
from kubectl_unstick.context import CheckContext, Mode
from kubectl_unstick.goals.rescue.volumes import lost_its_claim_with, volumes_of
from kubectl_unstick.kube.storage import VOLUME_KINDS
from kubectl_unstick.model.errors import Exit, UnstickError
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.history import INDEX_FILE, RESCUED, SECRETS_FILE
from kubectl_unstick.model.kinds import NAMESPACE, SECRET
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.results import Status
from kubectl_unstick.model.steps import Step
from kubectl_unstick.model.text import Advice, count, some
from kubectl_unstick.planning.planner import Planner
from kubectl_unstick.run.journal import Entry, Journal, rewrite
from kubectl_unstick.run.session import Session
from kubectl_unstick.run.target import Target
from kubectl_unstick.run.writer import Writer
from kubectl_unstick.safety.retain import retention

if TYPE_CHECKING:
    from kubectl_unstick.goals.rescue.saved import SavedNamespace

# A dead webhook can hold a write for 30s, and the content does not wait that long.
_HEAD_START = 2.0


class NamespaceRescue:
    """It leaves every other target, and every other goal, to `planner`."""

    def __init__(
        self, session: Session, planner: Planner, writer: Writer, journal: Journal
    ) -> None:
        self._session = session
        self._planner = planner
        self._writer = writer
        self._journal = journal
        self._saved: dict[Ref, SavedNamespace] = {}
        # Those that an earlier run had brought back.
        self._restored: set[Ref] = set()
        consent = session.options.consent
        self._may_write = not consent.dry_run and (consent.yes or session.frontend.can_ask)

    async def start(self, targets: Sequence[Target]) -> None:
        """While Kubernetes is still deleting."""
        targets = [each for each in targets if each.ref.kind == NAMESPACE]
        if not (targets and self._session.options.intent.rescue):
            return
        self._journal.go_on_if_it_fails(self._tell_of_disk)
        retaining = asyncio.ensure_future(self._retain(targets))
        try:
            await asyncio.wait([retaining], timeout=_HEAD_START)
            await side_by_side(map(self._capture, targets))
            await retaining
        finally:
            retaining.cancel()

    async def plan(self, context: CheckContext, target: Ref) -> Plan:
        if target.by_name not in self._saved:
            return await self._planner(context, target)
        from kubectl_unstick.goals.rescue.plan import plan

        return await plan(context, target, self._saved[target.by_name])

    def finish(self) -> None:
        """However the run ends."""
        for ref, saved in self._saved.items() if self._may_write else ():
            from kubectl_unstick.goals.rescue.summary import next_steps

            self._session.report.note(self._update_files(saved))
            if saved.is_back and ref not in self._restored:
                self._session.report.note(next_steps(saved, self._session.options))

    def _tell_of_disk(self, problem: str) -> None:
        self._session.alert([Advice(f"{problem}. The rescue goes on from memory")])

    async def _retain(self, targets: Sequence[Target]) -> None:
        if not self._may_write:
            return
        view = self._session.cluster.view()
        found = await side_by_side(self._retentions(view, target) for target in targets)
        steps = {step: target for target, listed in zip(targets, found) for step in listed}
        kept = [str(step.ref) for step in await self._apply(self._writer, steps)]
        if kept and self._journal.has_failed:
            self._session.alert([Advice(f"we set Retain on {', '.join(kept)}")])
        elif kept and not self._session.options.consent.yes:
            text = (
                f"we set Retain on {some(kept)} without asking, since"
                " every second counts. Retain harms nothing. Once the claims are back, undo takes"
                " it back"
            )
            undo = self._session.options.commands.unstick("undo", self._session.run)
            self._session.alert([Advice(text, undo)])

    async def _retentions(self, view: View, target: Target) -> list[Step]:
        try:
            found, volumes = await asyncio.gather(
                view.get(target.ref.by_name), volumes_of(view, target.ref.name)
            )
            namespace = required(found)
        except UnstickError:
            # The plan meets the same error, and reports it.
            return []
        if namespace and not namespace.deleting:
            volumes = [each for each in volumes if lost_its_claim_with(namespace, each)]
        context = self._session.context(view, Mode.WRITE, target)
        fragile = (each for each in volumes if VOLUME_KINDS[each.kind].policy(each) != "Retain")
        return [step for volume in fragile for step in retention(context, volume).steps]

    async def _capture(self, target: Target) -> None:
        from kubectl_unstick.goals.rescue.capture import capture
        from kubectl_unstick.goals.rescue.past import newest_revision
        from kubectl_unstick.goals.rescue.saved import load

        session, ref = self._session, target.ref.by_name
        runs = session.history.rescues(session.identity, ref.name)
        try:
            view, client = session.cluster.view(), session.cluster.client
            namespace = required(await view.get(ref))
            newest = 0 if namespace else await newest_revision(client)
            earlier = load(runs, ref.name, namespace)
            saved = self._saved[ref] = await capture(view, ref.name, earlier, newest)
        except UnstickError as error:
            target.end(error.exit_code, str(error))
            return
        if saved.restored_uid:
            self._restored.add(ref)
        elif saved.manifests and self._may_write:
            await self._save(target, saved)

    async def _save(self, target: Target, saved: SavedNamespace) -> None:
        from kubectl_unstick.goals.rescue.plan import saving
        from kubectl_unstick.goals.rescue.summary import where_it_is

        journal, options = self._journal, self._session.options
        if journal.folder:
            step = saving(target.ref, saved)
            # With a writer of its own, since Retain may still be waiting for a webhook.
            await self._apply(Writer(self._session, journal), {step: target})
            await self._attach(journal, saved)
            if not saved.folder:
                await self._save_elsewhere(Entry(step, None, [target.ref]), saved)
            if not saved.folder:
                saved.disk_failed = True
                self._session.report.steps[step] = Status.FAILED
        self._session.alert(where_it_is(saved, options))

    async def _attach(self, journal: Journal, saved: SavedNamespace) -> None:
        place, keep = Path(RESCUED, saved.name), self._session.options.intent.save_secrets
        await journal.attach(place, saved.files())
        await journal.attach(place, {INDEX_FILE: saved.index(keep_secrets=keep)})
        if journal.folder and not journal.has_failed:
            saved.folders = {journal.folder / place: keep, **saved.folders}
            self._session.report.folder = str(journal.folder)

    async def _save_elsewhere(self, entry: Entry, saved: SavedNamespace) -> None:
        """As a run of its own, in a new private folder. One in memory serves if a disk is full."""
        for parent in (os.environ.get("TMPDIR"), "/tmp", "/dev/shm"):
            with suppress(OSError):
                if parent and not saved.folder:
                    root = tempfile.mkdtemp(prefix="kubectl-unstick-", dir=parent)
                    spare = self._journal.copy_in(Path(root).absolute())
                    await spare.begin([entry], {})
                    await self._attach(spare, saved)
                    spare.close(Exit.OK, in_order=True)

    async def _apply(self, writer: Writer, steps: dict[Step, Target]) -> list[Step]:
        """Returns those that were applied. The plan finds out why any other was not."""
        if reviewed := self._session.options.reviewed:
            steps = {step: target for step, target in steps.items() if not reviewed.lacks(step)}
        results = await writer.apply({step: [target.ref] for step, target in steps.items()})
        applied = [step for step, result in results.items() if result.status is Status.APPLIED]
        for step in applied:
            steps[step].earlier = steps[step].earlier.plus(
                [step], self._session.cluster.client.now()
            )
        return applied

    def _update_files(self, saved: SavedNamespace) -> list[str]:
        """Removes the copy of each Secret that is back. Returns what there is to tell."""
        from kubectl_unstick.goals.rescue.saved import documents

        held = saved.objects(SECRET)
        left = [each.raw for each in held if each.name not in saved.verified]
        notes = []
        for folder, keep in saved.folders.items():
            secrets = folder / SECRETS_FILE
            try:
                if saved.is_back and folder == saved.folder:
                    rewrite(folder / INDEX_FILE, saved.index(keep_secrets=keep))
                if saved.verified and not keep and secrets.exists():
                    rewrite(secrets, documents(left))
            except OSError as error:
                notes.append(f"Could not update {folder}: {error.strerror}")
        files = [str(path) for each in saved.folders if (path := each / SECRETS_FILE).exists()]
        if files:
            return [*notes, f"Copies of Secrets remain on this machine, in {', '.join(files)}"]
        removed = f"Removed the copies of {count(len(held), 'Secret')} from this machine"
        return [*notes, removed] if held and saved.folders else notes
