"""Whether a plan may go ahead. Nothing here can change one."""

from __future__ import annotations

from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.options import Consent
from kubectl_unstick.model.results import Needs
from kubectl_unstick.model.steps import allow_flag


def refusal(plan: Plan, consent: Consent, *, will_ask: bool) -> str:
    """The flags that are missing, or nothing if the plan may go ahead or be put to the user."""
    missing = list(plan.needed_flags)
    if missing or not will_ask:
        allow = allow_flag(plan.risks - consent.allowed)
        missing += (
            ["--yes"] if plan.steps and not (consent.yes or consent.dry_run or will_ask) else []
        )
        missing += [" ".join(allow)] if allow else []
    return f"needs {' and '.join(missing)}" if missing else ""


def needs(plan: Plan) -> Needs:
    offers = dict.fromkeys(finding.offer for finding in plan.chain if finding.offer)
    return Needs(plan.risks, tuple(plan.needed_flags), tuple(offers))
