"""What a team knows to be stuck, and has accepted. `scan` and selections leave it out."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.view import View, required
from kubectl_unstick.model.actions import Effect
from kubectl_unstick.model.config import Config
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.kinds import API_SERVICE, CRD, NAMESPACE, RELEASE
from kubectl_unstick.model.objects import OUR_NAME, Object, Ref

ANNOTATION = f"{OUR_NAME}/ignore"


async def reason_to_ignore(view: View, config: Config, ref: Ref) -> str:
    """Empty if it is not ignored."""
    if reason := config.ignores(ref):
        return reason
    places = [] if ref.kind == RELEASE else [ref]
    places += [Ref(NAMESPACE, "", ref.namespace)] if ref.namespace else []
    for place in places:
        # An annotation that we may not read hides nothing.
        with suppress(ApiError):
            if (obj := required(await view.get(place, whole=False))) and (
                reason := _annotated(obj)
            ):
                return reason
    return ""


async def ignored_among(view: View, config: Config, plans: Sequence[Plan]) -> dict[Ref, str]:
    """In turn, because a scan has read them all already."""
    reasons = {plan.target: await reason_to_ignore(view, config, plan.target) for plan in plans}
    return {target: reason for target, reason in reasons.items() if reason}


def hidden_by(ignored: Ref) -> str:
    """What cannot be read while this is broken, spelled as in `View.unread`. It is accepted too."""
    version, _, group = ignored.name.partition(".")
    return {API_SERVICE: f"{group}/{version}", CRD: ignored.name}.get(ignored.kind, "")


async def reason_to_skip(view: View, config: Config, plan: Plan) -> str:
    """For a selection, which must not get at an ignored object through another target either."""
    if reason := await reason_to_ignore(view, config, plan.target):
        return reason
    for obj in (step.seen for step in plan.steps if step.action.effect is not Effect.HARMLESS):
        if obj and (reason := config.ignores(obj.ref) or _annotated(obj)):
            return f"its plan would change {obj.ref}, which is ignored: {reason}"
    return ""


def _annotated(obj: Object) -> str:
    reason = obj.annotations.get(ANNOTATION)
    return "" if reason is None else reason.strip() or "no reason is given"
