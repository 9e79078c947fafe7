"""A past run, as its journal tells it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.results import Status
from kubectl_unstick.model.writes import Change

# In a run's folder, `ns --rescue` keeps each namespace in RESCUED/NAME.
RESCUED = "rescued"
SECRETS_FILE = "secrets.yaml"
# Written last, so that a folder with it is whole.
INDEX_FILE = "index.json"


class ClusterId(NamedTuple):
    server: str
    # Of namespace kube-system. Empty if the user may not read it.
    uid: str

    def same_as(self, other: ClusterId) -> bool:
        """A tunnel changes the address of a cluster, and a rebuilt one keeps its address."""
        return self.uid == other.uid if self.uid and other.uid else self.server == other.server


@dataclass
class PastStep:
    number: int
    action: Action
    summary: str
    ref: Ref
    targets: list[Ref]
    changes: list[Change]
    saved: Path | None
    leaks: list[str]
    status: Status = Status.UNKNOWN

    @property
    def may_have_applied(self) -> bool:
        return self.status in (Status.APPLIED, Status.UNKNOWN)


class PastCause(NamedTuple):
    slug: str
    held_by: str
    detail: str
    objects: tuple[str, ...]


@dataclass
class PastRun:
    id: str
    folder: Path
    started: str = ""
    ended: str = ""
    command: str = ""
    # Like `causes` and `risks`, it is empty for a run of release 0.1.
    user: str = ""
    context: str = ""
    cluster: ClusterId = field(default_factory=lambda: ClusterId("", ""))
    steps: list[PastStep] = field(default_factory=list)
    causes: list[PastCause] = field(default_factory=list)
    risks: list[str] = field(default_factory=list)
    unfinished: bool = False
    exit_code: int | None = None
    running: bool = False
    # The files in which a rescue still holds the data of Secrets.
    secret_files: list[Path] = field(default_factory=list)
    # Why the journal could be read only in part, or not at all.
    problem: str = ""
    readable: bool = True

    @property
    def kept(self) -> list[PastStep]:
        """The steps that kept a volume or a snapshot from being destroyed."""
        return [
            step for step in self.steps if step.action is Action.RETAIN and step.may_have_applied
        ]
