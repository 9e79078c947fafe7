"""What a command has to tell, as the tables and the JSON document both show it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

from kubectl_unstick.model.errors import Exit, UnstickError, worst
from kubectl_unstick.model.findings import (
    AlsoDeleted,
    Finding,
    Offer,
    Plan,
    Unread,
    also_deleted_by,
    walk,
)
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.steps import Risk, Step
from kubectl_unstick.model.text import Advice

if TYPE_CHECKING:
    from kubectl_unstick.model.forecast import Forecast


class Status(str, Enum):
    PLANNED = "planned"
    APPLIED = "applied"
    # The object had changed, so we read it and planned again.
    STALE = "stale"
    SKIPPED = "skipped"
    FAILED = "failed"
    # Sent, and neither answered nor read back.
    UNKNOWN = "unknown"


class Needs(NamedTuple):
    """What a refused plan lacks."""

    risks: frozenset[Risk]
    flags: tuple[str, ...]
    offers: tuple[Offer, ...]


class Way(NamedTuple):
    """A complete command that goes on from a refusal."""

    purpose: str
    command: str
    # Those that it accepts.
    risks: frozenset[Risk] = frozenset()


class Outcome(NamedTuple):
    target: Ref
    exit: Exit
    text: str
    # The last plan, where it tells what still holds the target.
    plan: Plan | None = None
    needs: Needs | None = None


class KeptVolume(NamedTuple):
    """Or a kept snapshot's content, with its snapshot as `claim`."""

    name: str
    claim: str
    driver: str
    handle: str
    destroy: str


class RestingVolume(NamedTuple):
    """A kept volume that no claim uses."""

    volume: KeptVolume
    size: str
    phase: str
    # The run that kept it, and when.
    run: str
    since: float | None
    reuse: str


class Group(NamedTuple):
    """One root cause, and the targets that it holds."""

    root: Finding
    plans: list[Plan]
    commands: list[str]
    # The workloads that it leaves with no Ready pod.
    down: tuple[Ref, ...] = ()

    @property
    def fixable(self) -> list[Plan]:
        return [plan for plan in self.plans if plan.is_on_offer]

    @property
    def risks(self) -> frozenset[Risk]:
        return frozenset(risk for plan in self.fixable for risk in plan.risks)


@dataclass
class Report:
    context: str = ""
    server: str = ""
    # As the kubeconfig names it.
    user: str = ""
    # Of namespace kube-system, if the user may read it.
    cluster_uid: str = ""
    # Set by the first write.
    run: str = ""
    folder: str = ""
    # Each with its target and its depth in the chain.
    findings: dict[object, tuple[Ref, int, Finding]] = field(default_factory=dict)
    steps: dict[Step, Status] = field(default_factory=dict)
    outcomes: list[Outcome] = field(default_factory=list)
    unread: dict[tuple[str, str], Unread] = field(default_factory=dict)
    kept_volumes: list[KeptVolume] = field(default_factory=list)
    kept_snapshots: list[KeptVolume] = field(default_factory=list)
    also_deleted: dict[Ref, AlsoDeleted] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    forecasts: list[Forecast] = field(default_factory=list)
    # The server's time, at a scan.
    now: float = 0
    # The one namespace that a scan took, because the user may not list across the cluster.
    narrowed_to: str = ""
    too_young: int = 0
    # With --unwell, the objects whose status we cannot read.
    unjudged: int = 0
    # Each with the reason that was given for it.
    ignored: dict[Ref, str] = field(default_factory=dict)
    alerts: list[Advice] = field(default_factory=list)
    # What the run needs, and the file of --plan does not have.
    not_reviewed: list[str] = field(default_factory=list)
    error: UnstickError | None = None
    signal: int = 0

    @property
    def exit_code(self) -> int:
        codes = [outcome.exit for outcome in self.outcomes]
        codes += [self.error.exit_code] if self.error else []
        return 128 + self.signal if self.signal else worst(codes)

    def add(self, plans: Iterable[Plan]) -> None:
        plans = list(plans)
        self.also_deleted.update((each.ref, each) for each in also_deleted_by(plans))
        for plan in plans:
            for depth, finding in walk(plan.findings):
                # "12 objects" and "3 objects" are one finding at two times.
                held_by = "" if finding.cause.counts else finding.held_by
                key = (plan.target.by_name, finding.ref, finding.cause, held_by)
                self.findings.setdefault(key, (plan.target, depth, finding))
            for step in plan.steps:
                self.steps.setdefault(step, Status.PLANNED)

    def note(self, notes: Iterable[str]) -> None:
        self.notes = list(dict.fromkeys([*self.notes, *notes]))


def fleet_exit_code(reports: Iterable[Report]) -> int:
    codes = {report.exit_code for report in reports}
    by_signal = codes - set(Exit)
    return max(by_signal) if by_signal else worst(map(Exit, codes))
