"""The scans of many clusters as one report."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubectl_unstick.model.errors import Exit
from kubectl_unstick.model.objects import Json
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.results import Report, fleet_exit_code
from kubectl_unstick.model.text import count
from kubectl_unstick.report import document as single
from kubectl_unstick.report import results, survey
from kubectl_unstick.report.lines import Tone, marked
from kubectl_unstick.report.tables import Style, paragraphs


def document(reports: Sequence[Report], options: Options) -> Json:
    return {
        "schemaVersion": single.SCHEMA_VERSION,
        "exitCode": fleet_exit_code(reports),
        "clusters": [single.document(each, options.in_context(each.context)) for each in reports],
    }


def names(reports: Sequence[Report]) -> Iterator[Sequence[str]]:
    for report in reports:
        for outcome in report.outcomes:
            yield (*outcome.target.words, "--context", report.context)


def overview(style: Style, reports: Sequence[Report]) -> list[str]:
    groups = [group for report in reports for group in report.groups]
    contexts = [report.context for report in reports for _ in report.groups]
    if not style.width:
        return survey.tables(style, groups, contexts)
    codes = [None if report.error else report.exit_code for report in reports]
    stuck, healthy = codes.count(Exit.STUCK), codes.count(Exit.OK)
    head = (
        f"{count(len(reports), 'cluster')}: {stuck} with something stuck,"
        f" {healthy} with nothing stuck, {len(reports) - stuck - healthy} with no answer"
    )
    return paragraphs([marked(Tone.STRONG, head)], survey.entries(style, groups, contexts))[:-1]


def remarks(style: Style, reports: Sequence[Report]) -> list[str]:
    """For stderr. The errors come last, where they are seen."""
    notes = [
        f"{report.context}: {line}"
        for report in reports
        for line in (*results.notes(style, report), *results.caveats(style, report))
    ]
    errors = [
        marked(Tone.BAD, f"error: context {report.context}: {report.error or 'interrupted'}")
        for report in reports
        if report.error or report.signal
    ]
    return notes + errors
