"""What `triage` says between its commands, and at its end."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from kubectl_unstick.model.errors import Exit
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.options import Commands, Options
from kubectl_unstick.model.results import Group, Report
from kubectl_unstick.model.text import Advice, count
from kubectl_unstick.planning.grouping import roots
from kubectl_unstick.report.lines import Tone, marked
from kubectl_unstick.report.tables import located

_MOST_NAMES = 20


def other_causes(group: Group) -> list[str]:
    """Why the plan of an entry may open with another cause than the list gave."""
    causes = {(root.cause, root.held_by) for plan in group.fixable for root in roots(plan)}
    told = "Other causes hold these objects too. The plan deals with all of them."
    return [told] if len(causes) > 1 else []


def last_fix(report: Report) -> list[str]:
    if report.signal or report.error or not report.outcomes:
        return [marked(Tone.BAD, f"Last choice: {report.error or 'interrupted'}")]
    worst = next(each for each in report.outcomes if each.exit == report.exit_code)
    more = f" (and {len(report.outcomes) - 1} more)" if len(report.outcomes) > 1 else ""
    tone = Tone.GOOD if worst.exit is Exit.OK else Tone.WARNING
    above = bool(report.notes or report.kept_volumes or report.kept_snapshots)
    return [
        marked(tone, f"Last choice: {worst.target}{more}: {worst.text}"),
        *(["Its result has more to read, above the list."] if above else []),
    ]


def summary(
    seen: Iterable[Ref], last: Report | None, fixes: Sequence[Report], options: Options
) -> list[str]:
    """`seen` is all that any scan found, and `last` the latest scan, if it ran to its end."""
    done = (each for fix in fixes if fix.run for each in fix.outcomes)
    freed = list(dict.fromkeys(each.target for each in done if each.exit is Exit.OK))
    left = [each.target for each in last.outcomes] if last else []
    # What got stuck again has not been freed.
    lines = _listed(Tone.GOOD, "Freed", [ref for ref in freed if ref not in left])
    if last is None or last.error:
        lines.append("What is still stuck is not known. Scan again to see it.")
    else:
        # One that another's chain now covers is still stuck.
        known = {*freed, *left, *(finding.ref for _, _, finding in last.findings.values())}
        if others := [ref for ref in seen if ref not in known]:
            lines += _listed(Tone.GOOD, "No longer found by the last scan", others)
        lines += _listed(Tone.WARNING, "Still stuck", left)
    runs = [fix.run for fix in fixes if fix.run]
    lines.append(f"Runs: {', '.join(runs) or 'none, so nothing was changed'}")
    if runs and not options.no_backup:
        words = ("history", *runs, "-o", "markdown", *options.backup_flags)
        lines.append(Advice("For the ticket", Commands().unstick(*words)))
    return lines


def _listed(tone: Tone, title: str, refs: Sequence[Ref]) -> list[str]:
    if not refs:
        return [f"{title}: nothing"]
    names = [f"  {located(str(ref), ref.namespace)}" for ref in refs[:_MOST_NAMES]]
    more = [f"  and {len(refs) - _MOST_NAMES} more"] if len(refs) > _MOST_NAMES else []
    return [marked(tone, f"{title}: {count(len(refs), 'object')}"), *names, *more]
