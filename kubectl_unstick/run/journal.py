"""Writes each step to disk, with the object as it was, before its request is sent.

docs/reference.md describes the format. Every later release must keep reading it.
"""

from __future__ import annotations

import asyncio
import fcntl
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.kinds import POD, SECRET
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.results import Status
from kubectl_unstick.model.steps import Step
from kubectl_unstick.model.times import format_time
from kubectl_unstick.model.writes import Edit
from kubectl_unstick.model.yaml_text import as_yaml

FORMAT_VERSION = 1
JOURNAL = "journal.jsonl"
# Present from a run's first write until it, or a run that carries it on, has ended in order.
UNFINISHED = "unfinished"
_NEVER_DATA = ("kubernetes.io/", "helm.sh/", "meta.helm.sh/")
_SYNCING = ThreadPoolExecutor(16)


class JournalError(UnstickError):
    pass


class Entry(NamedTuple):
    step: Step
    before: Object | None
    targets: Sequence[Ref]


def ref_to_json(ref: Ref) -> Json:
    return {**ref.as_json(), "resource": ref.kind.plural}


class Journal:
    """Creates its folder at the first write. With no `root` it stores nothing."""

    def __init__(self, root: Path | None, run: str, header: Json) -> None:
        self.folder = root / run if root else None
        self._header: Json = {"type": "run", "formatVersion": FORMAT_VERSION, "run": run, **header}
        self._file = -1
        self._steps = 0
        self._error: JournalError | None = None
        self._turn = asyncio.Lock()
        self._on_failure: Callable[[str], None] | None = None

    @property
    def has_failed(self) -> bool:
        return self._error is not None

    @property
    def is_open(self) -> bool:
        return self._file >= 0

    def go_on_if_it_fails(self, tell: Callable[[str], None]) -> None:
        """For a run that would lose more by stopping. `tell` hears of the first failure."""
        self._on_failure = tell

    def copy_in(self, root: Path) -> Journal:
        """An empty journal of the same run, whose failure is silent."""
        other = Journal(root, self._header["run"], self._header)
        other.go_on_if_it_fails(lambda _: None)
        return other

    async def begin(self, entries: Sequence[Entry], agreed: Json) -> list[int]:
        """Returns the numbers of the steps, once they are on disk. The first carries `agreed`."""
        numbers = list(range(self._steps + 1, self._steps + len(entries) + 1))
        self._steps += len(entries)
        if self.folder is None or not entries:
            return numbers
        async with self._turn:
            with suppress(*self._forgiven), self._writing():
                folders = [] if self.is_open else self._open(self.folder)
                records = [self._save(self.folder, *pair) for pair in zip(numbers, entries)]
                records[0].update(agreed)
                copies = [self.folder / each["saved"] for each in records if "saved" in each]
                await _sync([*copies, self.folder / "objects", *folders])
                self._append(records)
                await _sync([self.folder / JOURNAL])
        return numbers

    async def attach(self, place: Path, files: Mapping[str, str]) -> None:
        """Stores further files in the run's folder, once `begin` has made it."""
        assert self.folder is not None
        folders = [self.folder / each for each in (*reversed(place.parents), place)]
        with suppress(*self._forgiven), self._writing():
            for folder in folders:
                folder.mkdir(mode=0o700, exist_ok=True)
            for name, text in files.items():
                with open(folders[-1] / name, "x", encoding="ascii", opener=_private) as file:
                    file.write(text)
            await _sync([*(folders[-1] / name for name in files), *folders])
        # Half a file may hold Secrets, which no later run would remove.
        if self.has_failed:
            shutil.rmtree(folders[-1], ignore_errors=True)

    def finish(self, number: int, status: Status) -> None:
        """A result that cannot be written reads as unknown, and the next `begin` stops the run."""
        if self.is_open:
            with suppress(JournalError), self._writing():
                self._append([{"type": "result", "step": number, "status": status.value}])

    def close(self, exit_code: int, *, in_order: bool) -> None:
        if self.folder and self.is_open:
            with suppress(JournalError), self._writing():
                self._append(
                    [{"type": "end", "time": format_time(time.time()), "exitCode": exit_code}]
                )
                if in_order:
                    (self.folder / UNFINISHED).unlink()
            os.close(self._file)

    @property
    def _forgiven(self) -> list[type[Exception]]:
        return [JournalError] if self._on_failure else []

    @contextmanager
    def _writing(self) -> Iterator[None]:
        # After a torn line, anything appended would be lost with it.
        if self._error:
            raise self._error
        try:
            yield
        except OSError as error:
            problem = f"cannot save to {self.folder}: {error.strerror}"
            if self._on_failure:
                self._on_failure(problem)
            self._error = JournalError(
                f"{problem}; nothing more was changed."
                " Choose another folder with --backup-dir, or go without with --no-backup"
            )
            raise self._error from None

    def _open(self, folder: Path) -> list[Path]:
        """Returns the folders that it changed."""
        for path in (folder.parent, folder, folder / "objects"):
            path.mkdir(mode=0o700, parents=True, exist_ok=path == folder.parent)
        self._file = _private(str(folder / JOURNAL), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        # The lock tells a run that is at work from one that was killed.
        fcntl.flock(self._file, fcntl.LOCK_EX)
        self._append([{**self._header, "started": format_time(time.time())}])
        (folder / UNFINISHED).touch(mode=0o600)
        return [folder, folder.parent]

    def _save(self, folder: Path, number: int, entry: Entry) -> Json:
        step = entry.step
        record: Json = {
            "type": "step",
            "step": number,
            "time": format_time(time.time()),
            "action": step.action.slug,
            "summary": step.summary,
            "object": ref_to_json(step.ref),
            "targets": [ref_to_json(target) for target in entry.targets],
        }
        if step.leaks:
            record["leaks"] = step.leaks
        if isinstance(step.write, Edit):
            record["changes"] = [
                {"path": change.path, "before": change.before, "after": change.after}
                for change in step.write.changes
                if not change.is_guard
            ]
        if entry.before:
            parts = (step.ref.kind.name.lower(), step.ref.namespace, step.ref.name)
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", "-".join(filter(None, parts)))[:120]
            record["saved"] = f"objects/{number:04}-{name}.yaml"
            with open(folder / record["saved"], "x", encoding="ascii", opener=_private) as file:
                file.write(as_yaml(_copy(step, entry.before)))
        return record

    def _append(self, records: list[Json]) -> None:
        data = "".join(json.dumps(record) + "\n" for record in records).encode()
        while data:
            data = data[os.write(self._file, data) :]


def _copy(step: Step, obj: Object) -> Json:
    metadata = {key: value for key, value in obj.raw["metadata"].items() if key != "managedFields"}
    copy = {
        "apiVersion": obj.kind.api_version,
        "kind": obj.kind.name,
        **obj.raw,
        "metadata": metadata,
    }
    if obj.kind == SECRET and not step.action.holds_secrets:
        copy.pop("data", None)
        # `kubectl apply` and other tools repeat the data in an annotation, in many encodings.
        metadata["annotations"] = {
            key: value for key, value in obj.annotations.items() if key.startswith(_NEVER_DATA)
        }
    if obj.kind == POD and "status" in copy:
        # They quote termination messages, which may hold secrets. No undo needs them.
        copy["status"] = {
            key: value
            for key, value in copy["status"].items()
            if not key.endswith("ontainerStatuses")
        }
    return copy


def rewrite(path: Path, text: str) -> None:
    """Replaces an attached file in one step, or removes it if there is no text."""
    if not text:
        path.unlink()
        return
    new = path.with_suffix(".new")
    with open(new, "w", encoding="ascii", opener=_private) as file:
        file.write(text)
    _sync_one(new)
    new.replace(path)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


async def _sync(paths: Sequence[Path]) -> None:
    """Side by side, so that the disk commits them together while earlier steps are being sent."""
    loop = asyncio.get_running_loop()
    await asyncio.gather(*(loop.run_in_executor(_SYNCING, _sync_one, path) for path in paths))


def _sync_one(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
