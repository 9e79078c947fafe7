"""Whether a plan may go ahead, and what the journal records of that."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubectl_unstick.kube.events import quotes
from kubectl_unstick.model.errors import Exit, NotReviewedError
from kubectl_unstick.model.findings import Finding, Plan
from kubectl_unstick.model.objects import Json, Ref
from kubectl_unstick.model.options import Consent
from kubectl_unstick.model.results import Needs
from kubectl_unstick.model.reviewed import ReviewedPlan
from kubectl_unstick.model.steps import allow_flag, risk_names
from kubectl_unstick.model.text import some
from kubectl_unstick.planning.grouping import roots
from kubectl_unstick.run.session import Session
from kubectl_unstick.run.target import Target


async def obtain(session: Session, targets: Sequence[Target]) -> bool:
    """Shows what is new, and ends the targets that may not go on. Returns whether it asked."""
    given, frontend = session.options.consent, session.frontend
    if session.options.reviewed:
        _hold_to(session.options.reviewed, session, targets)
    new = [each for each in targets if each.shown is None or each.news or each.plan.needed_flags]
    session.report.add(target.plan for target in new)
    frontend.show([target.plan for target in new])
    will_ask = frontend.can_ask and not (given.yes or given.dry_run)
    for target in new:
        target.shown = {**(target.shown or {}), **{step: step for step in target.plan.steps}}
        if why := refusal(target.plan, given, will_ask=will_ask):
            target.end(Exit.NEEDS_CONSENT, why, needs(target.plan))
        elif given.dry_run:
            session.report.note(target.notes)
            target.end(Exit.OK, "dry run: nothing was changed")
    pending = [target for target in new if target.outcome is None and target.plan.steps]
    asks = will_ask and bool(pending)
    with session.clock.paused():
        agreed = not asks or await frontend.ask([target.plan for target in pending])
    for target in pending:
        target.agreed = agreed
        if not agreed:
            target.end(Exit.NEEDS_CONSENT, "declined", needs(target.plan))
    if agreed and pending:
        add_agreed(session.agreed, [target.plan for target in pending])
    return asks


def check_cluster(session: Session) -> None:
    reviewed = session.options.reviewed
    if reviewed and not reviewed.cluster.same_as(session.identity):
        there, here = (
            f"{each.server} (uid {each.uid or 'unread'})"
            for each in (reviewed.cluster, session.identity)
        )
        raise NotReviewedError(
            f"{reviewed.file} is a plan for another cluster: {there}. This one is {here}"
        )


def _hold_to(reviewed: ReviewedPlan, session: Session, targets: Sequence[Target]) -> None:
    """One difference ends the whole run, because the review was of the whole."""

    def narrowed(finding: Finding) -> Finding:
        # A step that only saves time is no reason to stop. We do without it.
        steps = [step for step in finding.steps if not (step.optional and reviewed.lacks(step))]
        return replace(finding, steps=steps)

    for target in targets:
        target.plan = target.plan.changed(narrowed)
    plans = [target.plan for target in targets]
    difference = list(dict.fromkeys(line for plan in plans for line in reviewed.difference(plan)))
    if not difference:
        return
    session.report.add(plans)
    session.frontend.show(plans)
    session.report.not_reviewed = difference
    for target in targets:
        target.end(Exit.NEEDS_CONSENT, f"stopped: the run needs more than {reviewed.file} has")
    raise NotReviewedError(
        f"{reviewed.file} does not have {some(difference, 3)}."
        f" Nothing {'more ' if session.report.run else ''}was changed. Review a new --dry-run"
    )


def refusal(plan: Plan, consent: Consent, *, will_ask: bool) -> str:
    """The flags that are missing, or nothing if the plan may go ahead or be put to the user."""
    missing = list(plan.needed_flags)
    if "--delete-volumes" in missing:
        return "needs an administrator, who can keep the data (--delete-volumes gives it up)"
    if missing or not will_ask:
        allow = allow_flag(plan.risks - consent.allowed)
        missing += (
            ["--yes"] if plan.steps and not (consent.yes or consent.dry_run or will_ask) else []
        )
        missing += [" ".join(allow)] if allow else []
    return f"needs {' and '.join(missing)}" if missing else ""


def needs(plan: Plan) -> Needs:
    return Needs(plan.risks, tuple(plan.needed_flags), plan.offers)


def with_its_words(finding: Finding) -> str:
    """Its detail, and what the object itself says, for wherever consent is given or recorded."""
    said = (each for each in quotes(finding.evidence) if each.rstrip(".") not in finding.detail)
    return "; ".join([finding.detail, *said])


def add_agreed(record: Json, plans: Sequence[Plan]) -> None:
    held: dict[tuple[str, str, str], dict[Ref, None]] = {}
    for root in (root for plan in plans for root in roots(plan)):
        held.setdefault((root.cause.slug, root.held_by, with_its_words(root)), {})[root.ref] = None
    record.setdefault("causes", []).extend(
        {"cause": slug, "heldBy": held_by, "detail": detail, "objects": [r.described for r in refs]}
        for (slug, held_by, detail), refs in held.items()
    )
    # Some risks belong to a step that sends nothing, and so has no line of its own.
    record.setdefault("acceptedRisks", []).extend(
        risk_names(risk for plan in plans for risk in plan.risks)
    )
