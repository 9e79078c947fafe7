"""Reads journals. One that is torn, or from a newer release, hides no other."""

from __future__ import annotations

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from kubectl_unstick.model.actions import ACTIONS
from kubectl_unstick.model.errors import NotFoundError, UnstickError
from kubectl_unstick.model.history import (
    INDEX_FILE,
    RESCUED,
    SECRETS_FILE,
    ClusterId,
    PastCause,
    PastRun,
    PastStep,
)
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.results import Status
from kubectl_unstick.model.text import suggestion
from kubectl_unstick.model.writes import Change
from kubectl_unstick.run.journal import FORMAT_VERSION, JOURNAL, UNFINISHED


class History:
    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def runs(self) -> list[PastRun]:
        """Newest first."""
        return [_read(folder) for folder in self._folders(JOURNAL)]

    def unfinished(self) -> list[PastRun]:
        runs = map(_read, self._folders(UNFINISHED))
        return [run for run in runs if run.readable and not run.running]

    def rescues(self, cluster: ClusterId, namespace: str) -> list[PastRun]:
        """The runs that have saved a namespace of this name, newest first."""
        index = Path(RESCUED, namespace, INDEX_FILE)
        runs = (_read(each) for each in self._folders(JOURNAL) if os.path.exists(each / index))
        return [run for run in runs if run.cluster.same_as(cluster)]

    def find(self, name: str) -> PastRun:
        folders = {folder.name: folder for folder in self._folders(JOURNAL)}
        if name not in folders:
            hint = suggestion(name, folders) or "; see kubectl unstick history"
            raise NotFoundError(f'no run "{name}" in {self.root}{hint}')
        run = _read(folders[name])
        if not run.readable:
            raise UnstickError(f"run {name}: {run.problem}")
        return run

    def copies(self, cluster: ClusterId, ref: Ref) -> Iterator[Object]:
        """The saved copies of whatever had this name, newest first."""
        for run in self.runs:
            for step in reversed(run.steps) if run.cluster.same_as(cluster) else ():
                if step.ref.by_name == ref.by_name and (copy := saved_copy(step)):
                    yield copy

    def _folders(self, holding: str) -> list[Path]:
        found = []
        with suppress(OSError):
            found = [path.parent for path in self.root.glob(f"*/{holding}")]
        # Ids tell the second. Within one, the folder's last change tells the order.
        return sorted(found, key=lambda folder: (folder.name[:15], _created(folder)), reverse=True)


def saved_copy(step: PastStep) -> Object | None:
    # Most runs read no copy, and need not wait for the YAML parser to load.
    import yaml

    with suppress(OSError, yaml.YAMLError, LookupError, TypeError):
        copy = (
            Object(step.ref.kind, yaml.safe_load(step.saved.read_bytes())) if step.saved else None
        )
        return copy if copy and copy.ref == step.ref else None
    return None


def mark_finished(run: PastRun) -> None:
    with suppress(OSError):
        (run.folder / UNFINISHED).unlink()


def _created(folder: Path) -> float:
    with suppress(OSError):
        return (folder / JOURNAL).stat().st_mtime
    return 0


def _read(folder: Path) -> PastRun:
    run = PastRun(folder.name, folder, unfinished=os.path.exists(folder / UNFINISHED))
    try:
        run.secret_files = sorted(folder.glob(f"{RESCUED}/*/{SECRETS_FILE}"))
        with open(folder / JOURNAL, "rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                run.running = True
            lines = [line for line in file if line.strip()]
    except OSError as error:
        run.problem, run.readable = f"its journal cannot be read: {error.strerror}", False
        return run
    steps: dict[int, PastStep] = {}
    for number, line in enumerate(lines or [b""], 1):
        try:
            record = json.loads(line)
            if number == 1:
                _header(run, record)
            else:
                _record(run, steps, record)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            state = "torn" if number >= len(lines) else "damaged"
            run.problem, run.readable = f"line {number} of its journal is {state}", number > 1
        if not run.readable:
            break
    run.steps = list(steps.values())
    return run


def _header(run: PastRun, record: Json) -> None:
    if record["formatVersion"] > FORMAT_VERSION:
        version = record["formatVersion"]
        run.problem = (
            f"its journal has format version {version}; upgrade kubectl-unstick to read it"
        )
        run.readable = False
        return
    run.started, run.command, run.context = (
        str(record[key]) for key in ("started", "command", "context")
    )
    run.user = str(record.get("user", ""))
    run.cluster = ClusterId(str(record["server"]), str(record["clusterUid"]))


def _record(run: PastRun, steps: dict[int, PastStep], record: Json) -> None:
    if record["type"] == "step":
        steps[record["step"]] = PastStep(
            record["step"],
            ACTIONS[record["action"]],
            str(record["summary"]),
            _ref(record["object"]),
            [_ref(target) for target in record["targets"]],
            [
                Change(tuple(each["path"]), each["before"], each["after"])
                for each in record.get("changes", [])
            ],
            run.folder / record["saved"] if "saved" in record else None,
            list(map(str, record.get("leaks", []))),
        )
        causes = [
            PastCause(
                str(each["cause"]),
                str(each["heldBy"]),
                str(each["detail"]),
                tuple(map(str, each["objects"])),
            )
            for each in record.get("causes", [])
        ]
        if causes:
            run.causes = list(dict.fromkeys(run.causes + causes))
            run.risks = list(dict.fromkeys([*run.risks, *map(str, record["acceptedRisks"])]))
    elif record["type"] == "result":
        steps[record["step"]].status = Status(record["status"])
    elif record["type"] == "end":
        run.exit_code, run.ended = int(record["exitCode"]), str(record.get("time", ""))


def _ref(named: Json) -> Ref:
    group, _, version = named["apiVersion"].rpartition("/")
    kind = Kind(group, version, named["kind"], named["resource"], bool(named["namespace"]))
    return Ref(kind, named["namespace"], named["name"], named["uid"])
