"""From an object that says it is not ready, down to the deepest cause. It plans no write.

The top condition is mostly a symptom. So we ask whether the object's controller runs, and then go
on to what it owns and refers to. Of the causes found there, only the likeliest sort is told.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum

from kubectl_unstick.checks import makers
from kubectl_unstick.checks.status import controller
from kubectl_unstick.checks.status.deadlock import with_deadlock
from kubectl_unstick.checks.status.links import Link, is_superseded, links_of, read_descendants
from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.view import in_full, only_for_detail, required
from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers.inventory import inventory
from kubectl_unstick.controllers.verdict import ControllerState, ControllerVerdict
from kubectl_unstick.kube.events import Quote, events_of
from kubectl_unstick.kube.health import Health, Verdict, health_of, is_behind
from kubectl_unstick.kube.managed_fields import last_write
from kubectl_unstick.kube.references import Making, making, references_of
from kubectl_unstick.model import kinds
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, Unread, healthy, walk
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.options import Purpose
from kubectl_unstick.model.text import Advice, count, some
from kubectl_unstick.model.waits import WaitFor

_DEEPEST = 8
_MOST_READS = 200
_MOST_CAUSES = 5
_MOST_QUOTES = 4
# If their own checks find nothing, they are well.
_CHECKED_IN_FULL = (kinds.POD, kinds.NODE, *kinds.POD_CONTROLLERS)
_SAYS_MISSING = re.compile(r"not ?found|not exist|n't exist|missing|no such|unknown|find", re.I)
_SAYS_LATE = re.compile(r"timed? ?out|deadline|not ready|stalled", re.I)


class _Odds(Enum):
    """That a link leads to the cause, from the best to the worst."""

    FIRM = "it is owned, stated or named in a message, and it is unwell"
    SAID = "a message names it, and it is missing or silent"
    SLIGHT = "we only guessed the link"
    SILENT = "it only does not say that it is ready"


async def explain(context: CheckContext, given: Object) -> list[Finding]:
    # A check that follows a built-in object asks only what that kind's own checks know.
    if not context.tells_unwell or (given.kind.built_in and not context.is_target):
        return []
    obj = required(await in_full(context.view, given))
    if obj is None:
        return []
    health = health_of(obj)
    if not obj.kind.built_in and health.verdict is Verdict.NOT_READY:
        context.view.read_ahead(inventory)
        context.view.read_ahead(read_descendants, obj)
    health = await _with_events(context, obj, health)
    if not await _has_status(context, obj, health):
        return []
    if health.verdict is Verdict.READY:
        # These have a phase to tell, and after a fix its own goal says more than "ready".
        has_other_words = (
            obj.kind in (kinds.NAMESPACE, kinds.CLAIM, kinds.VOLUME) or context.earlier
        )
        return [] if has_other_words else _ready(obj, health)
    if health.verdict is Verdict.PAUSED:
        return [healthy(obj, f"it is paused: {'; '.join(map(str, health.signs[:_MOST_QUOTES]))}")]
    is_named = not (context.selects or context.purpose is Purpose.SURVEY)
    if not is_named and await is_superseded(context.view, obj):
        return []
    finding = await _Walk(obj).unready(context, obj, health)
    if finding.state is State.INFO:
        if is_named and context.is_target and health.verdict is Verdict.NO_STATUS:
            finding = await _with_what_it_lacks(context, obj, finding)
        return [finding] if context.is_target else []
    finding = finding.changed(lambda each: _as_advice(context, each))
    wait = context.wait_for(WaitFor.CONTROLLER, finding.since)
    return [finding.changed(lambda each: each.unless(wait))]


async def _with_events(context: CheckContext, obj: Object, health: Health) -> Health:
    is_clear = health.verdict in (Verdict.READY, Verdict.PAUSED)
    if is_clear or not await _has_status(context, obj, health):
        return health
    events = await events_of(context.view, obj)
    return health_of(obj, events) if events else health


async def _has_status(context: CheckContext, obj: Object, health: Health) -> bool:
    """Or is meant to have one."""
    with_status = (await context.view.api_resources()).with_status
    return health.verdict is not Verdict.NO_STATUS or obj.kind in with_status


async def _with_what_it_lacks(context: CheckContext, obj: Object, silence: Finding) -> Finding:
    """A controller leaves alone what names no class or parent of its own. That proves no fault."""
    needs = [it for it in references_of(obj) if it.is_asked_for and not it.may_be_output]
    with only_for_detail():
        links, _ = await links_of(context.view, obj, needs, _MOST_CAUSES, by_label=False)
    if absent := [str(it.ref) for it in links if it.found is None]:
        detail = f"{silence.detail}, and it refers to what does not exist: {some(absent)}"
        return replace(silence, detail=detail)
    return silence


def _ready(obj: Object, health: Health) -> list[Finding]:
    return [healthy(obj, f"it is ready: {health.signs[0].source}")]


def _as_advice(context: CheckContext, finding: Finding) -> Finding:
    """We do not know what a write below it would mean to its controller, so the user decides."""
    if not (finding.steps or finding.expects):
        return finding
    finding = replace(finding, expects=(), needs_flag="", offer=None)
    if not finding.steps:
        return finding
    fix = Advice("see the plan that frees it", context.commands.unstick(*finding.ref.words))
    return replace(finding, state=State.BLOCKED, steps=(), advice=[fix, *finding.advice])


class _Walk:
    def __init__(self, start: Object) -> None:
        self._start = start.ref
        self._told = {start.ref.by_name}
        self._reads_left = _MOST_READS
        self._blamed: set[Ref] = set()
        # That a dependent names one of these, however far up, makes no circle.
        self._owners: set[str] = set()
        # Ends of chains that tell of no fault of their own.
        self._waiting: set[Ref] = set()

    async def unready(self, context: CheckContext, obj: Object, health: Health) -> Finding:
        """Its state is INFO if it says nothing, and we find no reason for that."""
        own, verdict = _in_its_own_words(context, obj, health), None
        with_status = (await context.view.api_resources()).with_status
        owes_status = health.verdict is Verdict.NO_STATUS and obj.kind in with_status
        # One whose status we do not understand may be well, whatever its controller does now.
        needs_it = owes_status or health.verdict is Verdict.NOT_READY or is_behind(obj)
        if needs_it and not obj.kind.built_in:
            verdict = await controller.controller_of(context, obj)
        if verdict and owes_status and await controller.has_gone(context, obj, verdict):
            return controller.gone(own)
        causes = await controller.stopped(context, verdict) if verdict else []
        if not causes:
            causes, remarks = await self._causes(context, obj, health)
            own = replace(own, evidence=[*own.evidence, *remarks])
        if any(each.state is State.BLOCKED for _, each in walk(causes)):
            return replace(own, state=State.WAITING, children=causes)
        if causes and own.state is not State.INFO:
            return replace(own, children=causes)
        if not health.tells_of_failure:
            self._waiting.add(obj.ref)
        return _as_the_end(context, obj, own, verdict)

    async def _causes(
        self, context: CheckContext, obj: Object, health: Health
    ) -> tuple[list[Finding], list[str]]:
        """With remarks on the links that we could not follow."""
        is_silent = health.verdict is not Verdict.NOT_READY
        if len(context.path) >= _DEEPEST or not self._reads_left:
            return [] if is_silent else [_too_deep(context, obj)], []
        said = [each.text for each in await events_of(context.view, obj) if each.warning]
        # That a silent object refers to a broken one does not show that it needs that one. But
        # on the way down from one that is not ready, what its settings lack is worth telling.
        is_start = obj.ref == self._start
        references = [] if is_silent and is_start else references_of(obj, said[:_MOST_QUOTES])
        if is_silent:
            references = [it for it in references if it.is_asked_for and not it.may_be_output]
        waits = not health.tells_of_failure or _says(health, _SAYS_LATE)
        links, left = await links_of(
            context.view, obj, references, self._reads_left, by_label=waits and not is_silent
        )
        self._reads_left -= len(links)
        links = [link for link in links if _may_explain(health, link)]
        found: dict[_Odds, list[Finding]] = {odds: [] for odds in _Odds}
        for link in links:
            if sum(map(self._has_fault, found[_Odds.FIRM])) >= _MOST_CAUSES:
                left += 1
            elif link.is_acted_on and health.tells_of_failure:
                continue
            elif link.ref.by_name not in self._told or link.ref.uid in context.path:
                odds, findings = await self._follow(context, obj, link)
                found[odds] += (_marked(each, link) for each in findings)
                self._blamed.update(each.ref.by_name for each in findings)
            elif (link.is_awaited or link.is_asked_for) and link.ref.by_name in self._blamed:
                self._waiting.add(obj.ref)
        # A failure in its own words says more than another's silence.
        aside = found.pop(_Odds.SILENT) if health.tells_of_failure else []
        causes = next(filter(None, found.values()), [])
        if is_silent:
            causes = [it for it in found[_Odds.FIRM] if it.cause is not Cause.FAILED]
            causes = causes or [it for it in found[_Odds.SLIGHT] if not it.children]
        causes = self._faults_first(causes, links)
        left += len(causes[_MOST_CAUSES:])
        causes = causes[:_MOST_CAUSES]
        self._told.update(each.ref.by_name for each in causes)
        remarks = [f"we did not follow {count(left, 'more link')}"] if left else []
        remarks += (
            Quote(f"{each.ref} refers to {ref}, which does not exist")
            for each in aside
            for ref in _lacks(each)[:1]
        )
        if unread := [str(link.ref) for link in links if isinstance(link.found, Unread)]:
            remarks.append(Quote(f"the cause may be in {some(unread)}, which we could not read"))
        return [await with_deadlock(context, obj, each, links) for each in causes], remarks

    def _has_fault(self, finding: Finding) -> bool:
        return any(not (it.children or it.ref in self._waiting) for _, it in walk([finding]))

    def _faults_first(self, causes: Sequence[Finding], links: Sequence[Link]) -> list[Finding]:
        """A branch that only waits is no cause, if another one ends in a fault."""
        born = {link.ref: link.found.created_at for link in links if link.found}
        faults = [each for each in causes if self._has_fault(each)]

        def counts(each: Finding) -> bool:
            # It may be the next attempt, after those that have failed.
            return each in faults or all(
                it.ref.kind == each.ref.kind and born.get(it.ref, 0) < born.get(each.ref, 0)
                for it in faults
            )

        def aside(each: Finding) -> Finding:
            return replace(each, state=State.WAITING, advice=(), evidence=())

        return [*filter(counts, causes), *(it.changed(aside) for it in causes if not counts(it))]

    async def _follow(
        self, context: CheckContext, obj: Object, link: Link
    ) -> tuple[_Odds, list[Finding]]:
        other = link.found
        if other is None:
            odds, findings = _missing(obj, link)
            if findings and (below := await makers.behind(context, link.ref)):
                findings = [replace(findings[0], state=State.WAITING, children=below)]
            return odds, findings
        odds = _Odds.SLIGHT if link.is_guess and not link.is_awaited else _Odds.FIRM
        # An owner is mostly not ready because of its dependent, and not the other way round.
        if isinstance(other, Unread) or (_owns(other, obj) and not link.is_awaited):
            return odds, []
        if other.uid in context.path:
            is_circle = link.is_awaited and not link.is_loose and other.uid not in self._owners
            return odds, _circle(obj, other) if is_circle and not _owns(other, obj) else []
        if _owns(obj, other):
            self._owners.add(obj.uid)
        self._told.add(link.ref.by_name)
        if other.kind.built_in or other.deleting:
            findings = await _by_its_own_checks(context, other)
            self._told.update(each.ref.by_name for _, each in walk(findings))
            if findings or other.kind in _CHECKED_IN_FULL:
                return odds, findings
        health = await _with_events(context, other, health_of(other))
        if health.verdict is Verdict.PAUSED:
            if not link.is_awaited:
                # Owners keep their old sets, with no replicas.
                is_part = link.reference is None and other.get("spec.replicas") != 0
                odds = _Odds.SAID if is_part else _Odds.SILENT
            return odds, [_paused(context, other, health)]
        has_status = await _has_status(context, other, health)
        if health.verdict is Verdict.READY or (other.kind.built_in and not has_status):
            return odds, []
        inner = replace(context, path=(*context.path, other.uid))
        finding = await self.unready(inner, other, health)
        if health.verdict is not Verdict.NOT_READY and (lacks := _lacks(finding)):
            is_said = link.is_awaited or any(it.name in str(obj.get("status")) for it in lacks)
            finding = replace(finding, detail="it refers to something that is missing")
            return _Odds.SAID if is_said else _Odds.SILENT, [finding]
        if finding.children or health.verdict is Verdict.NOT_READY:
            return odds, [finding]
        if odds is _Odds.SLIGHT or not has_status:
            return odds, []
        return _Odds.SAID if link.is_awaited else _Odds.SILENT, _suspected(finding, link, health)


def _may_explain(health: Health, link: Link) -> bool:
    if link.found is not None:
        return health.verdict is Verdict.NOT_READY or link.reference is None
    # An object can outlive its class, as a bound claim does.
    is_class = link.reference and link.reference.source.endswith("ClassName")
    if link.is_loose or (is_class and health.tells_of_failure and not link.is_mentioned):
        return False
    # What it has failed to create is missing too, but is not the cause.
    says_missing = _says(health, _SAYS_MISSING)
    return link.is_asked_for or says_missing or not link.is_mentioned or not health.tells_of_failure


def _says(health: Health, words: re.Pattern[str]) -> bool:
    return any(words.search(sign.message) for sign in health.signs)


async def _by_its_own_checks(context: CheckContext, obj: Object) -> list[Finding]:
    try:
        findings = await context.follow(obj)
    except ApiError as error:
        context.view.note_unread(str(obj.ref), obj.namespace, error)
        return []
    return [each for each in findings if each.state is not State.INFO and not each.harmless]


def _in_its_own_words(context: CheckContext, obj: Object, health: Health) -> Finding:
    # An old object that is changing just now has not been unready since its creation.
    since = min(health.since or last_write(obj, "spec", "status"), context.view.now)
    said = list(dict.fromkeys(map(str, health.signs)))[:_MOST_QUOTES]
    finding = Finding(obj.ref, Cause.STATUS_SILENT, State.INFO, "", "", since, goal="ready")
    if health.verdict is Verdict.NO_STATUS:
        return replace(finding, detail="its status is empty")
    if health.verdict is Verdict.CANNOT_TELL:
        heaviest = sorted(health.signs, key=lambda sign: -sign.weight)[:1]
        if any(sign.weak for sign in heaviest):
            return replace(finding, detail=f"it says that it is well, but also: {heaviest[0]}")
        detail = "we do not understand its status" + "".join(f" ({it})" for it in heaviest)
        return replace(finding, detail=detail)
    return replace(
        finding,
        cause=Cause.STATUS_NOT_READY,
        state=State.BLOCKED,
        detail=said[0],
        evidence=list(map(Quote, said[1:])),
    )


def _as_the_end(
    context: CheckContext, obj: Object, own: Finding, verdict: ControllerVerdict | None
) -> Finding:
    """Nothing below it is to blame, so its controller knows best."""
    describe = Advice("read all that it says", context.commands.kubectl("describe", *obj.ref.words))
    if verdict is None:
        return replace(own, advice=[describe])
    runs = verdict.state is ControllerState.RUNNING
    logs = [it for it in verdict.advice if isinstance(it, Advice) and runs]
    advice = [Advice("read its controller's log", each.command) for each in logs]
    note = verdict.detail + "; it has not answered the latest change" * (runs and is_behind(obj))
    return replace(own, evidence=[*own.evidence, note], advice=[*advice, describe][:1])


def _suspected(silent: Finding, link: Link, health: Health) -> list[Finding]:
    """Among ready siblings, the one that says nothing."""
    if health.verdict is Verdict.CANNOT_TELL and silent.ref.kind.built_in and not link.is_awaited:
        return []
    detail = f"{silent.detail} (a guess: we suspect it because it does not say that it is ready)"
    return [
        silent
        if silent.state is not State.INFO
        else replace(silent, state=State.BLOCKED, detail=detail)
    ]


def _too_deep(context: CheckContext, obj: Object) -> Finding:
    again = Advice("start from here", context.commands.unstick("why", *obj.ref.words))
    detail = "the chain may go on, but is longer than we follow"
    return Finding(obj.ref, Cause.TOO_DEEP, State.BLOCKED, "", detail, advice=[again])


def _missing(obj: Object, link: Link) -> tuple[_Odds, list[Finding]]:
    # What only its status lists is its own work, and missing because of the real cause.
    reference, is_asked_for = link.reference, link.is_asked_for
    if not (reference and (reference.is_awaited or (is_asked_for and not reference.may_be_output))):
        return _Odds.SLIGHT, []
    if making(obj, link.ref) is Making.SAID:
        return _Odds.SLIGHT, []
    is_assumed = bool(link.ref.namespace) and not (is_asked_for or reference.certain)
    advice = f"create {link.ref.described}, or correct its name in {reference.source} of {obj.ref}"
    finding = Finding(
        link.ref,
        Cause.REFERENCE_MISSING,
        State.BLOCKED,
        "",
        # A message seldom names the namespace, so say where we looked.
        "it does not exist" + f" in namespace {link.ref.namespace}" * is_assumed,
        advice=[advice if is_asked_for else f"find out what should create {link.ref.described}"],
    )
    if reference.certain and is_asked_for:
        return _Odds.FIRM, [finding]
    return _Odds.SAID if reference.is_awaited else _Odds.SLIGHT, [finding]


def _lacks(finding: Finding) -> list[Ref]:
    return [each.ref for each in finding.children if each.cause is Cause.REFERENCE_MISSING]


def _paused(context: CheckContext, obj: Object, health: Health) -> Finding:
    first, *more = map(str, health.signs[:_MOST_QUOTES])
    edit = Advice(
        "resume it, if the pause is over", context.commands.kubectl("edit", *obj.ref.words)
    )
    detail, evidence = f"it is paused: {first}", list(map(Quote, more))
    return Finding(obj.ref, Cause.PAUSED, State.BLOCKED, "", detail, None, evidence, [edit])


def _circle(obj: Object, above: Object) -> list[Finding]:
    detail = f"it waits for {obj.ref}, which waits for it in turn"
    advice = [f"remove one link of the circle, such as that from {obj.ref} to {above.ref}"]
    return [Finding(above.ref, Cause.REFERENCE_CYCLE, State.BLOCKED, "", detail, advice=advice)]


def _owns(owner: Object, obj: Object) -> bool:
    return any(each["uid"] == owner.uid for each in obj.owners)


def _marked(finding: Finding, link: Link) -> Finding:
    if not (link.reference and link.is_guess):
        return finding
    below = [it.changed(lambda each: replace(each, below_a_guess=True)) for it in finding.children]
    detail = f"{finding.detail} (a guess, from {link.reference.source})"
    return replace(finding, detail=detail, children=below)
