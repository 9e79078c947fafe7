"""What the journal records of a consent, beside the writes, for `history -o markdown`."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_unstick.kube.events import quotes
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.objects import Json, Ref
from kubectl_unstick.model.steps import risk_names
from kubectl_unstick.run.grouping import roots


def add_agreed(record: Json, plans: Sequence[Plan]) -> None:
    held: dict[tuple[str, str, str], dict[Ref, None]] = {}
    for root in (root for plan in plans for root in roots(plan)):
        detail = "; ".join([root.detail, *quotes(root.evidence)])
        held.setdefault((root.cause.slug, root.held_by, detail), {})[root.ref] = None
    record.setdefault("causes", []).extend(
        {"cause": slug, "heldBy": held_by, "detail": detail, "objects": [r.described for r in refs]}
        for (slug, held_by, detail), refs in held.items()
    )
    # Some risks belong to a step that sends nothing, and so has no line of its own.
    record.setdefault("acceptedRisks", []).extend(
        risk_names(risk for plan in plans for risk in plan.risks)
    )
