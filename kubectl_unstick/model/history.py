"""A past run, as its journal tells it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.results import Status
from kubectl_unstick.model.writes import Change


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
    status: Status = Status.UNKNOWN

    @property
    def may_have_applied(self) -> bool:
        return self.status in (Status.APPLIED, Status.UNKNOWN)


@dataclass
class PastRun:
    id: str
    folder: Path
    started: str = ""
    command: str = ""
    context: str = ""
    cluster: ClusterId = field(default_factory=lambda: ClusterId("", ""))
    steps: list[PastStep] = field(default_factory=list)
    exit_code: int | None = None
    running: bool = False
    # Why the journal could be read only in part, or not at all.
    problem: str = ""
    readable: bool = True
