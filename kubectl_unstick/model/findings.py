"""What a diagnosis found, and the plan that follows from it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Any, Literal, NamedTuple

from kubectl_unstick.model.actions import Effect
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import Exit, is_denial
from kubectl_unstick.model.kinds import METRICS_GROUPS
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Risk, Step
from kubectl_unstick.model.text import Advice, as_advice, some
from kubectl_unstick.model.waits import Wait, WaitFor


class State(str, Enum):
    # A link in the chain, or context.
    INFO = "info"
    # Somebody else is expected to clear it.
    WAITING = "waiting"
    # Our steps clear it.
    FIXABLE = "fixable"
    # The user's flags or rights put it out of reach. The other steps still go ahead.
    LEFT = "left"
    # No safe fix: nothing is written for the target.
    BLOCKED = "blocked"


class Standing(Enum):
    """The one answer to "is it stuck?"."""

    SETTLED = "it is in its goal state"
    HARMLESS = "it could be changed, but harms nobody as it is"
    AILING = "it is unwell in a way that counts only if it was named"
    YOUNG = "it has not waited long enough"
    STUCK = "it is stuck"


class Remedy(Advice):
    """It answers what the object itself reports, so it is told before any step of ours."""


class Offer(NamedTuple):
    """Another way to go, which a refusal names first."""

    purpose: str
    flag: str


@dataclass(frozen=True)
class Finding:
    ref: Ref
    cause: Cause
    state: State
    held_by: str
    detail: str
    since: float | None = None
    evidence: Sequence[str] = ()
    # One that has a command is an `Advice`.
    advice: Sequence[str] = ()
    children: Sequence[Finding] = ()
    steps: Sequence[Step] = ()
    # The writes that Kubernetes' own controllers must make. We probe them and never send them.
    expects: Sequence[Step] = ()
    # What it waits for, if that has an end. The loop looks again by then.
    wait: Wait | None = None
    # A flag, besides --yes and --allow, without which the plan is refused.
    needs_flag: str = ""
    offer: Offer | None = None
    # A step that was skipped or could not be tried, and why.
    caveat: str = ""
    # The finalizer that `held_by` names, if it names one.
    finalizer: str = ""
    # For a target that is not being deleted, what it should become: "Bound".
    goal: str = ""
    # A user with more rights would get further.
    beyond_rights: bool = False
    # It harms nobody as it is, so it does not count as stuck.
    harmless: bool = False
    # It cannot clear by itself: an image that does not exist, but not a registry's rate limit.
    permanent: bool = False
    # How often the container has restarted, if the cause is a crash loop.
    restarts: int = 0
    # The chain that leads to it has a link that we guessed.
    below_a_guess: bool = False
    # `detail` without what differs between pods that have the same cause, such as a count.
    gist: str = ""
    # What a container wrote. It may hold secrets: it is set only under --logs, and is never saved.
    log: Sequence[str] = field(default=(), repr=False)

    @property
    def likeness(self) -> Hashable:
        """Findings that share it are told once."""
        return self.ref.kind, self.cause, self.held_by, self.gist or self.detail

    @property
    def refers_on(self) -> bool:
        """Whether its first advice is another command of ours."""
        return any(as_advice(it).command.startswith("kubectl unstick ") for it in self.advice[:1])

    @property
    def grace_ends(self) -> float | None:
        return self.wait.until if self.wait and self.wait.what is WaitFor.GRACE_PERIOD else None

    def changed(self, change: Callable[[Finding], Finding]) -> Finding:
        """With `change` applied to all below it, and then to itself."""
        below = [child.changed(change) for child in self.children]
        return change(replace(self, children=below) if below else self)

    def unless(self, wait: Wait | None) -> Finding:
        """As it is once the wait is over. Until then it is only waiting, and has no steps."""
        return replace(self, state=State.WAITING, wait=wait, steps=()) if wait else self


def held_by_finalizer(
    obj: Object, name: str, cause: Cause, state: State, detail: str, **more: Any
) -> Finding:
    return Finding(
        obj.ref, cause, state, f"finalizer {name}", detail, obj.deleted_at, finalizer=name, **more
    )


def settled(obj: Object, result: str) -> Finding:
    """For a check to say that its target has reached the goal."""
    return Finding(obj.ref, Cause.SETTLED, State.INFO, "", result)


def healthy(obj: Object, state: str) -> Finding:
    """The same, in words that also fit a target that was never stuck: "it is Ready"."""
    return replace(settled(obj, state), harmless=True)


def walk(findings: Iterable[Finding], depth: int = 0) -> Iterator[tuple[int, Finding]]:
    for finding in findings:
        yield depth, finding
        yield from walk(finding.children, depth + 1)


def has_real_cause(findings: Sequence[Finding]) -> bool:
    """Whether they tell of more than a workload's own ailments."""
    return any(
        not each.cause.is_ailment
        or has_real_cause([child for child in each.children if child.state is not State.INFO])
        for each in findings
    )


class AlsoDeleted(NamedTuple):
    """An object that Kubernetes deletes because of a plan."""

    ref: Ref
    because: Ref
    # An Active Namespace, or a CRD or volume that nobody has deleted.
    grave: bool
    # False if a link to it could not be read, so that we only assume it.
    certain: bool


@dataclass(frozen=True)
class Plan:
    target: Ref
    findings: Sequence[Finding] = ()
    # How the last step reads: "gone" gives "wait until gone".
    goal: str = "gone"
    # Set once the target is in its goal state.
    result: str = ""
    # When the target will have waited long enough to count as stuck.
    stuck_from: float | None = None
    # Told to the user at the end, if the target reached its goal.
    notes: Sequence[str] = ()
    # Its steps would change it, but it harms nobody as it is, so it does not count as stuck.
    harmless: bool = False
    also_deleted: Sequence[AlsoDeleted] = ()
    # It goes ahead at any age, also during a grace period.
    at_any_age: bool = False
    # Told at once, because the user may have only seconds to act on them.
    alerts: Sequence[Advice] = ()
    # What a plan with a `result` ends with.
    exit: Exit = Exit.OK
    # The failed reads that could have changed it.
    unread: frozenset[Unread] = frozenset()

    @cached_property
    def chain(self) -> list[Finding]:
        return [finding for _, finding in walk(self.findings)]

    @cached_property
    def steps(self) -> list[Step]:
        return in_order(step for finding in self.chain for step in finding.steps)

    @property
    def risks(self) -> frozenset[Risk]:
        return frozenset(risk for step in self.steps for risk in step.risks)

    @property
    def has_work(self) -> bool:
        """Whether a step can be applied now that does more than save time or take consent."""
        return any(step.ready and step.write and not step.optional for step in self.steps)

    @property
    def due(self) -> float:
        """When it starts to count as stuck. A grace period that holds it puts that off."""
        ends = [] if self.has_work else [each.grace_ends for each in self.chain if each.grace_ends]
        return 0 if self.at_any_age else max(self.stuck_from or 0, min(ends, default=0))

    def standing(self, now: float) -> Standing:
        if self.harmless:
            return Standing.HARMLESS
        if self.result:
            return Standing.SETTLED
        if self.findings and not has_real_cause(self.findings):
            return Standing.AILING
        return Standing.YOUNG if self.due > now else Standing.STUCK

    @property
    def caveats(self) -> list[str]:
        return list(dict.fromkeys(finding.caveat for finding in self.chain if finding.caveat))[:3]

    @property
    def names_to_type(self) -> list[str]:
        """What the user vouches for: the node that is off, and the target whose data may go."""
        down = (each for each in self.chain if each.cause is Cause.NODE_DOWN)
        nodes = [each.held_by.removeprefix("node/") for each in down]
        names = (nodes or [self.target.name]) if Risk.NODE_DOWN in self.risks else []
        return names + [self.target.name] * (Risk.DATA_LOSS in self.risks)

    @property
    def needed_flags(self) -> list[str]:
        return sorted({finding.needs_flag for finding in self.chain} - {""})

    @property
    def needs_administrator(self) -> bool:
        """Whether the user's rights end before a safe fix does."""
        if "--delete-volumes" in self.needed_flags:
            return True
        ends = self.having(State.BLOCKED, State.LEFT)
        denied = any(each.forbidden for each in self.unread)
        return any(each.beyond_rights or (denied and not each.cause.is_ailment) for each in ends)

    @property
    def is_on_offer(self) -> bool:
        """Whether we put its steps to the user. Knowing less never unlocks more."""
        return not self.having(State.BLOCKED) and "--delete-volumes" not in self.needed_flags

    @property
    def dead_end(self) -> str:
        """Why it has no steps. A fix may exist all the same, under another target or flag."""
        refer_on = {each.refers_on for each in self.having(State.BLOCKED)} == {True}
        return "it takes another command" if refer_on else "no safe fix"

    @property
    def offers(self) -> tuple[Offer, ...]:
        return tuple(dict.fromkeys(finding.offer for finding in self.chain if finding.offer))

    def having(self, *states: State) -> list[Finding]:
        return [finding for finding in self.chain if finding.state in states]

    def changed(self, change: Callable[[Finding], Finding]) -> Plan:
        return replace(self, findings=[finding.changed(change) for finding in self.findings])

    def without_steps(self) -> Plan:
        return replace(self.changed(lambda finding: replace(finding, steps=())), also_deleted=())

    def plus(self, findings: Sequence[Finding]) -> Plan:
        return replace(self, findings=[*self.findings, *findings]) if findings else self


def also_deleted_by(plans: Iterable[Plan]) -> list[AlsoDeleted]:
    """Each object once, and none that a step deletes or that is a target."""
    plans = list(plans)
    named = {plan.target for plan in plans}
    named |= {
        step.ref for plan in plans for step in plan.steps if step.action.effect is Effect.DELETES
    }
    # Targets in one namespace share one list.
    lists = {id(plan.also_deleted): plan.also_deleted for plan in plans}.values()
    return list(
        {each.ref: each for listed in lists for each in listed if each.ref not in named}.values()
    )


def in_order(steps: Iterable[Step]) -> list[Step]:
    """Each step once, with the risks of every finding that asked for it."""
    unique: dict[Step, Step] = {}
    for step in steps:
        first = unique.setdefault(step, step)
        if not step.risks <= first.risks:
            unique[step] = replace(first, risks=first.risks | step.risks)
    return sorted(unique.values(), key=lambda step: step.order)


@dataclass(frozen=True)
class Unread:
    """What a read gives if it fails. It is false, as nothing was found, but it proves nothing."""

    resource: str
    namespace: str
    error: Exception = field(compare=False)

    def __bool__(self) -> Literal[False]:
        return False

    @property
    def reason(self) -> str:
        return str(self.error)

    @property
    def forbidden(self) -> bool:
        return is_denial(self.reason)

    @property
    def may_hide_objects(self) -> bool:
        return self.resource.partition("/")[0] not in METRICS_GROUPS


def plainest_first(resources: Iterable[str]) -> list[str]:
    """Short names, such as nodes, tell the most and fit on one line."""
    return sorted(set(resources), key=lambda name: (len(name), name))


def could_not_read(unread: Collection[Unread]) -> str:
    names = some(plainest_first(each.resource for each in unread), 3)
    return f"could not read {names}" + " (forbidden)" * all(each.forbidden for each in unread)
