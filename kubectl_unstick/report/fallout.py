"""What else a plan deletes, as a table."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_unstick.model.findings import Plan, also_deleted_by
from kubectl_unstick.model.text import some
from kubectl_unstick.report.tables import (
    Style,
    located,
    namespace_cell,
    objects_cell,
    spans_namespaces,
)


def also_deleted(style: Style, plans: Sequence[Plan]) -> list[str]:
    """Folded by kind, except that each grave loss is named."""
    found = also_deleted_by(plans)
    several = spans_namespaces([*(each.ref for each in found), *(plan.target for plan in plans)])
    rows = []
    for group in style.fold(
        found, lambda each: (each.ref if each.grave else each.ref.kind, each.certain)
    ):
        refs, causes = (
            [each.ref for each in group],
            dict.fromkeys(str(each.because) for each in group),
        )
        doubt = "" if group[0].certain else " (perhaps: a link could not be read)"
        rows.append(
            [objects_cell(refs), namespace_cell(refs, several), some(list(causes), 2) + doubt]
        )
    return style.table(("ALSO DELETED", "NAMESPACE", "GOES WITH"), rows, _in_words)


def _in_words(objects: str, namespace: str, cause: str) -> list[str]:
    return [f"Also deleted: {located(objects, namespace)}, with {cause}"]
