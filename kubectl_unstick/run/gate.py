"""`wait`: sends only GETs, until its targets are ready or one of them will not be."""

from __future__ import annotations

import asyncio
import math
import re
import time
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View, only_for_detail
from kubectl_unstick.context import Mode
from kubectl_unstick.kube.health import Verdict, health_of
from kubectl_unstick.model.errors import Exit, NotFoundError, OutOfTimeError, UnstickError
from kubectl_unstick.model.findings import Finding, Plan, State, walk
from kubectl_unstick.model.kinds import JOB, POD, RELEASE, Kind
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.results import Outcome
from kubectl_unstick.model.text import count, some
from kubectl_unstick.model.times import format_duration
from kubectl_unstick.model.waits import FINAL_RESTARTS, NO_PROGRESS, NO_PROGRESS_AT_WORK, WaitFor
from kubectl_unstick.planning.planner import planner_for
from kubectl_unstick.run.selection import every_selected, resolve_targets
from kubectl_unstick.run.session import Session
from kubectl_unstick.run.target import Target, fine

# Seconds between two looks at the targets, and between two diagnoses if they show no change.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.0, 8.0
_REQUESTS_A_SECOND = 1.5
# An age in a message grows by itself.
_AGE = re.compile(r"\b\d+[smhd]\b")


async def wait(session: Session) -> None:
    # In a teardown, what a manifest names may have gone. Here it must exist.
    session.options = session.options._replace(ignore_not_found=False)
    report, selects = session.report, session.options.selection.selects
    refs = [] if selects else await session.in_time(resolve_targets(session))
    if report.outcomes:
        # These are the objects whose kind is not served.
        report.outcomes = [_as_missing(each) for each in report.outcomes]
        return
    gate = _Gate(session, refs)
    if not (await session.clock.limit(gate.run()) or report.signal):
        if not gate.plans:
            raise OutOfTimeError(f"the time ran out (--timeout) while reading from {report.server}")
        gate.give_up(dict.fromkeys(gate.unready, "the time ran out (--timeout)"))
    report.outcomes += (gate.outcomes[ref] for ref in gate.refs if ref in gate.outcomes)


def _as_missing(outcome: Outcome) -> Outcome:
    text = f"{outcome.target.described} not found: {outcome.text.partition(': ')[2]}"
    return outcome._replace(exit=Exit.ERROR, text=text) if outcome.exit is Exit.OK else outcome


@dataclass
class _Way:
    """One object on its way to being ready: a target, or an object of a release."""

    target: Ref
    # Empty once it is ready.
    findings: Sequence[Finding] = ()
    # To come back to an earlier state, as a crash loop does, is no progress.
    states: set[Hashable] = field(default_factory=set)
    moved_at: float = 0
    # Since when it has looked hopeless.
    hopeless_since: float = math.inf
    # Its restarts when another last made progress, which it may have been waiting for.
    excused_restarts: int = 0
    told: str = ""

    @property
    def chain(self) -> list[Finding]:
        return [each for _, each in walk(self.findings) if each.state is not State.INFO]

    @property
    def restarts(self) -> int:
        return max((each.restarts for each in self.chain), default=0)

    @property
    def is_at_work(self) -> bool:
        """Whether it only takes time, such as a pull, a Job, or an autoscaler's new node."""
        chain = self.chain
        return bool(chain) and not self.restarts and all(it.state is State.WAITING for it in chain)

    def makes_progress(self, now: float) -> bool:
        """A pod or Job may work in silence. One that crashes is no help, however it changes."""
        if not self.is_at_work:
            return self.moved_at == now and len(self.states) > 1 and not self.restarts
        runs = any(each.ref.kind in (POD, JOB) for each in self.chain)
        return runs or now < self.moved_at + WaitFor.START.seconds

    def observe(self, findings: Sequence[Finding], now: float) -> None:
        self.findings = findings
        state = frozenset(_AGE.sub("", str(each.likeness)) for each in self.chain)
        if state not in self.states:
            self.states.add(state)
            self.moved_at = now

    @property
    def news(self) -> str:
        if not self.chain:
            return "ready"
        top = self.chain[0]
        cause = max(
            (each for each in self.chain if not each.children or each is self.chain[-1]),
            key=lambda each: (each.permanent, each.restarts, each.state is not State.WAITING),
        )
        # A terminal cuts the line short, so the cause comes first.
        where = "" if str(cause.ref) in cause.detail else f" ({cause.ref})"
        return top.detail if cause is top else f"{cause.detail}{where}; {top.detail}"


class _Gate:
    def __init__(self, session: Session, refs: Sequence[Ref]) -> None:
        self._session = session
        self.refs = refs
        self._ways: dict[Ref, _Way] = {}
        self._hurried_for: set[Ref] = set()
        self.plans: dict[Ref, Plan] = {}
        self.outcomes: dict[Ref, Outcome] = {}

    @property
    def unready(self) -> list[Ref]:
        return [ref for ref in self.plans if ref not in self.outcomes]

    async def run(self) -> None:
        client, seen, due = self._session.cluster.client, None, 0.0
        while True:
            started, sent = time.monotonic(), client.requests_sent
            view = self._session.cluster.view()
            if self._session.options.selection.selects:
                await self._select(view)
            view.focus_on(ref.scope_name for ref in self.refs)
            versions = await self._look(view)
            if versions != seen or view.now >= due:
                seen = versions
                if await self._is_over(view):
                    return
                due = self._next_diagnosis(view.now)
            pause = max(_SHORTEST_PAUSE, (client.requests_sent - sent) / _REQUESTS_A_SECOND)
            await self._rest(started + pause)

    async def _rest(self, until: float) -> None:
        """A walk can cost a minute's worth of requests. Good news must not wait for so long."""
        while until - time.monotonic() > _LONGEST_PAUSE:
            await asyncio.sleep(_LONGEST_PAUSE / 2)
            unready = (ref for ref, way in self._ways.items() if way.chain and ref.kind != RELEASE)
            if ref := next((each for each in unready if each not in self._hurried_for), None):
                with only_for_detail():
                    obj = await self._session.cluster.view().get(ref)
                if obj and health_of(obj).verdict is Verdict.READY:
                    self._hurried_for.add(ref)
                    return
        await asyncio.sleep(until - time.monotonic())

    async def _select(self, view: View) -> None:
        """Afresh at each look, since a rollout replaces the pods that a selector finds."""
        found = [ref.by_name for ref in await every_selected(self._session, view)]
        if not (found or self.refs):
            raise NotFoundError("nothing matches, so there is nothing to wait for")
        pods = [await view.get(ref) for ref in found if ref.kind == POD]
        staying = [pod.ref.by_name for pod in pods if pod and not pod.deleting]
        # Any other target that goes is a failure, as it is when it was named.
        others = [ref for ref in (*self.refs, *found) if ref.kind != POD]
        self.refs = list(dict.fromkeys([*others, *staying])) or found or self.refs
        for gone in set(self.plans) - set(self.refs):
            del self.plans[gone]
            self.outcomes.pop(gone, None)
            self._ways.pop(gone, None)

    async def _look(self, view: View) -> list[object]:
        """One request for each kind and namespace. A diagnosis in this view reads none again."""
        groups: dict[tuple[Kind, str], list[Ref]] = defaultdict(list)
        for ref in self.refs:
            groups[ref.kind, ref.namespace].append(ref)

        async def versions(refs: list[Ref]) -> object:
            if refs[0].kind == RELEASE:
                return None
            many = len(refs) > 1 or view.scope_for(refs[0].namespace) != refs[0].namespace
            if many and not self._session.options.selection.selects:
                view.remember(await view.objects(refs[0].kind, refs[0].namespace) or [])
            found = await side_by_side(map(view.get, refs))
            return [obj and obj.get("metadata.resourceVersion") for obj in found]

        with only_for_detail():
            return await side_by_side(map(versions, groups.values()))

    def _next_diagnosis(self, now: float) -> float:
        ends = [it.wait.until for way in self._ways.values() for it in way.chain if it.wait]
        ends += (way.hopeless_since + WaitFor.LAST_CHANCE.seconds for way in self._ways.values())
        # A release has no one object that shows a change.
        has_release = any(ref.kind == RELEASE for ref in self.refs)
        return now if has_release else min([now + _LONGEST_PAUSE, *(it for it in ends if it > now)])

    async def _is_over(self, view: View) -> bool:
        await side_by_side(self._diagnose(view, ref) for ref in self.refs)
        self._session.report.unread = view.unread
        self._observe(view.now)
        failed = any(each.exit is Exit.ERROR for each in self.outcomes.values())
        reasons = {} if failed else self._hopeless(view.now) or self._stalled(view.now)
        if failed or reasons:
            self.give_up(reasons)
        return not self.unready

    async def _diagnose(self, view: View, ref: Ref) -> None:
        session, earlier = self._session, self.outcomes.pop(ref, None)
        try:
            plan = await session.plan(
                planner_for(session.options.goals), view, Target(ref), Mode.READ
            )
        except UnstickError as error:
            self.plans[ref] = Plan(ref)
            # A Job may be cleaned up once it has completed.
            was_done = earlier if isinstance(error, NotFoundError) else None
            self.outcomes[ref] = was_done or Outcome(ref, error.exit_code, str(error))
            return
        self.plans[ref] = plan
        if plan.result:
            self.outcomes[ref] = fine(plan, plan.result)

    def _observe(self, now: float) -> None:
        found: dict[Ref, list[Finding]] = {ref: [] for ref in self._ways}
        for target, plan in self.plans.items():
            for top in plan.findings:
                self._ways.setdefault(top.ref.by_name, _Way(target))
                found.setdefault(top.ref.by_name, []).append(top)
        done = f"{len(self.outcomes)} of {len(self.refs)} ready; " * (len(self.refs) > 1)
        left = some([str(ref) for ref, findings in found.items() if findings], 3)
        for ref, way in self._ways.items():
            way.observe(found[ref], now)
            if (told := _AGE.sub("", way.news)) != way.told:
                way.told = told
                rest = f"; still waiting for {left}" if left and not way.findings else ""
                self._session.frontend.progress(f"{done}{ref}: {way.news}{rest}")

    def _hopeless(self, now: float) -> dict[Ref, str]:
        """The targets that cannot become ready by themselves, each with the reason."""
        reasons, ways = {}, self._ways.values()
        helping = any(way.makes_progress(now) for way in ways)
        for way in ways:
            if helping:
                way.excused_restarts = way.restarts
            reason = ""
            if any(each.permanent and not each.restarts for each in way.chain):
                reason = "it cannot become ready by itself"
            elif way.restarts >= FINAL_RESTARTS and way.restarts > way.excused_restarts:
                reason = f"it still crashes after {count(way.restarts, 'restart')}"
            way.hopeless_since = min(way.hopeless_since, now) if reason else math.inf
            if now >= way.hopeless_since + WaitFor.LAST_CHANCE.seconds:
                reasons[way.target] = reason
        return reasons

    def _stalled(self, now: float) -> dict[Ref, str]:
        """One target often waits for another, so the progress of any counts for all."""
        options, ways = self._session.options, [it for it in self._ways.values() if it.chain]
        if not ways:
            return {}
        older_than = options.intent.older_than
        limit = NO_PROGRESS if older_than is None else older_than
        at_work = any(way.is_at_work or any(each.wait for each in way.chain) for way in ways)
        if at_work:
            limit = math.inf if options.timeout else max(limit, NO_PROGRESS_AT_WORK)
        if now < max(way.moved_at for way in self._ways.values()) + limit:
            return {}
        flag = "--timeout" if at_work else "--older-than"
        reason = f"nothing has moved for {format_duration(limit)} (see {flag})"
        return {way.target: reason for way in ways}

    def give_up(self, reasons: dict[Ref, str]) -> None:
        """Only a target with a reason is explained, so that its cause is the answer."""
        for ref in self.unready:
            plan = self.plans[ref]
            if ref in reasons:
                self._session.report.add([plan])
                self._session.report.note(plan.notes)
                outcome = Outcome(plan.target, Exit.STUCK, f"not ready: {reasons[ref]}", plan)
            else:
                outcome = Outcome(plan.target, Exit.STUCK, "not ready yet, when the wait ended")
            self.outcomes[ref] = outcome
