"""What `triage` says between its commands, and at its end."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_unstick.model.errors import Exit
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.results import Report
from kubectl_unstick.model.text import count, shell, some
from kubectl_unstick.report.lines import Tone, marked

_MOST_NAMES = 20


def last_fix(report: Report) -> list[str]:
    if report.signal or report.error or not report.outcomes:
        return [marked(Tone.BAD, f"Last choice: {report.error or 'interrupted'}")]
    worst = next(each for each in report.outcomes if each.exit == report.exit_code)
    more = f" (and {len(report.outcomes) - 1} more)" if len(report.outcomes) > 1 else ""
    tone = Tone.GOOD if worst.exit is Exit.OK else Tone.WARNING
    return [marked(tone, f"Last choice: {worst.target}{more}: {worst.text}")]


def summary(
    seen: Sequence[Ref], last: Report | None, fixes: Sequence[Report], options: Options
) -> list[str]:
    """`seen` is all that any scan found, and `last` the latest scan, if it ran to its end."""
    if last and not last.error:
        # One that another's chain now covers is still stuck.
        stuck = {finding.ref for _, _, finding in last.findings.values()}
        left = [each.target for each in last.outcomes]
        stuck.update(left)
        freed = [ref for ref in seen if ref not in stuck]
        state = (
            marked(Tone.WARNING, f"Still stuck: {_names(left)}") if left else "Still stuck: nothing"
        )
    else:
        done = (each for fix in fixes if fix.run for each in fix.outcomes)
        freed = [each.target for each in done if each.exit is Exit.OK]
        state = "What is still stuck is not known; scan again to see it"
    runs = [fix.run for fix in fixes if fix.run]
    ticket = shell("kubectl", "unstick", "history", *runs, "-o", "markdown", *options.backup_flags)
    return [
        marked(Tone.GOOD, f"Freed: {_names(freed)}") if freed else "Freed: nothing",
        state,
        f"Runs: {', '.join(runs) or 'none, so nothing was changed'}",
        *([f"For the ticket: {ticket}"] if runs and not options.no_backup else []),
    ]


def _names(refs: Sequence[Ref]) -> str:
    return f"{count(len(refs), 'object')}: {some(list(map(str, refs)), _MOST_NAMES)}"
