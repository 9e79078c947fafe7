"""What `triage` says: its list, which fits the window, and what comes before and after a fix."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kubectl_unstick.model.errors import Exit
from kubectl_unstick.model.findings import Finding, Plan
from kubectl_unstick.model.kinds import POD, RELEASE
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.options import Commands, Options
from kubectl_unstick.model.results import Group, Report
from kubectl_unstick.model.steps import risk_names
from kubectl_unstick.model.text import Advice, count, some, visible
from kubectl_unstick.planning.grouping import roots
from kubectl_unstick.report import results
from kubectl_unstick.report.lines import Finished, Tone, about, bullet, indented, marked
from kubectl_unstick.report.plans import age
from kubectl_unstick.report.tables import Style, located, namespace_cell

_MOST_NAMES = 20
# However small the window is.
_FEWEST_ROWS = 3


@dataclass
class Entry:
    number: int
    group: Group
    # Why it is no longer open: "freed" if we proved that.
    closed: str = ""

    @property
    def targets(self) -> set[Ref]:
        return {plan.target.by_name for plan in self.group.plans}


def renumbered(entries: Sequence[Entry], scan: Report, fixes: Sequence[Report]) -> list[Entry]:
    """The entries after a new scan, by harm. Each keeps its number, and none is given twice."""
    unmatched, matched = {entry.number: entry for entry in entries}, {}
    # A cause can change, as when a pod that could not pull its image starts to crash.
    for same_cause in (True, False):
        for index, group in enumerate(scan.groups):
            now = Entry(0, group).targets
            alike = (
                entry.number
                for entry in unmatched.values()
                if (_cause(entry.group) == _cause(group) or not (same_cause or entry.closed))
                and entry.targets & now
            )
            if index not in matched and (number := next(alike, 0)):
                matched[index] = unmatched.pop(number).number
    fresh = iter(range(len(entries) + 1, len(entries) + len(scan.groups) + 1))
    listed = [Entry(matched.get(at) or next(fresh), group) for at, group in enumerate(scan.groups)]
    freed = {ref.by_name for ref in _freed(fixes)}
    for entry in sorted(unmatched.values(), key=lambda entry: entry.number):
        closed = "freed" if entry.targets <= freed else "no longer found"
        listed.append(Entry(entry.number, entry.group, closed))
    return listed


def _cause(group: Group) -> object:
    return group.root.cause, "" if group.root.cause.counts else group.root.held_by


def removable(group: Group) -> list[Finding]:
    """What `--remove` takes, where we have no other fix."""
    chain = (finding for plan in group.plans for finding in plan.chain)
    found = {each.ref: each for each in chain if each.offer and each.offer.flag == "--remove"}
    return [] if group.fixable else list(found.values())


def young_locks(group: Group, now: float) -> list[Plan]:
    return [plan for plan in group.fixable if plan.target.kind == RELEASE and plan.due > now]


def page(
    style: Style, entries: Sequence[Entry], first: int, rows: int, now: float
) -> tuple[list[str], int]:
    """At most `rows` lines from the open entry `first` on, and where the next page starts, or 0.

    Showing every entry comes first. The rows that are left give the worst ones a second line.
    """
    rows = max(rows, _FEWEST_ROWS)
    shown = [entry for entry in entries if not entry.closed][first:]
    closed = [entry for entry in entries if entry.closed]
    end = [
        _line(style, Tone.GOOD, f"{each.number:2}. {_harm(each.group)}", each.closed)
        for each in closed
    ]
    if len(closed) > 1 and len(shown) + len(closed) > rows:
        numbers: dict[str, list[str]] = {}
        for each in closed:
            numbers.setdefault(each.closed, []).append(str(each.number))
        told = "; ".join(f"{word}: {', '.join(each)}" for word, each in numbers.items())
        end = [_line(style, Tone.GOOD, f"    {told}")]
    following = 0
    if len(shown) + len(end) > rows:
        fit = rows - len(end) - 1
        end.insert(0, f"    and {len(shown) - fit} more, which m shows")
        shown, following = shown[:fit], first + fit
    spare, lines = rows - len(shown) - len(end), []
    for index, entry in enumerate(shown):
        tone, way = _way(entry.group, now)
        harm, why = _harm(entry.group, brief=index >= spare), _why(entry.group)
        head = f"{entry.number:2}. {harm}"
        if index < spare:
            lines += [_line(style, tone, head, way), _line(style, None, f"    {why}")]
        else:
            lines.append(_line(style, tone, f"{head}: {why}", way))
    return lines + end, following


def heading(style: Style, scan: Report) -> list[str]:
    causes = count(len(scan.groups), "cause")
    title = f"{causes} in context {scan.context or '<none>'}, the most harmful first"
    left_out = results.caveats(style._replace(wide=False), scan)
    return [marked(Tone.STRONG, title), *(_line(style, None, each) for each in left_out)]


def _harm(group: Group, *, brief: bool = False) -> str:
    """`brief` leaves room for the cause on the same line."""
    refs = list(group.down) or [plan.target for plan in group.plans]
    names = some([f"{ref.kind.name.lower()}/{ref.name}" for ref in refs], 1)
    if brief and len(refs) > 1 and all(ref.kind == POD for ref in refs):
        names = count(len(refs), "pod")
    what = located(names, namespace_cell(refs, shown=all(ref.namespace for ref in refs)))
    since = age([finding for plan in group.plans for finding in plan.findings[:1]])
    has = "has" if len(refs) == 1 else "have"
    return f"{what} {has} no Ready pod" if group.down else f"{what}{since and f', {since}'}"


def _why(group: Group) -> str:
    root = group.root
    if root.finalizer:
        return f"{root.detail} ({root.held_by})"
    is_named = root.ref.kind == POD or root.ref in (plan.target for plan in group.plans)
    return root.detail if is_named else about(str(root.ref), root.detail)


def _way(group: Group, now: float) -> tuple[Tone, str]:
    if young_locks(group, now):
        return Tone.WARNING, "may be at work"
    if group.risks:
        return Tone.WARNING, f"risk: {some(risk_names(group.risks), 1)}"
    if group.fixable:
        return Tone.GOOD, "safe fix" if any(plan.steps for plan in group.fixable) else "waiting"
    if removable(group):
        return Tone.WARNING, "can remove"
    if any(plan.needs_administrator for plan in group.plans):
        return Tone.WARNING, "needs admin"
    return Tone.BAD, "by hand"


def _line(style: Style, tone: Tone | None, text: str, tag: str = "") -> str:
    """One row, with the tag at the right. Choosing the entry shows what is cut."""
    text, room = visible(text), style.width - 1 - (len(tag) + 2 if tag else 0)
    text = text if len(text) <= room else f"{text[: room - 3]}..."
    painted = tone.paint(tag) if tone and style.colour else tag
    return Finished(f"{text.ljust(room)}  {painted}" if tag else text)


def gentler(group: Group, now: float) -> list[str]:
    """What to try first, where our own fix has a price."""
    root, removed = group.root, removable(group)
    advice = [line for each in removed or [root] for line in each.advice if "--remove" not in line]
    if young_locks(group, now):
        advice = ["wait for that helm to end, or make sure that nobody and no pipeline runs it"]
        ours = "unlocks it now, which can break a helm that is still at work"
    elif removed:
        ours = f"deletes {some([each.ref.described for each in removed], 3)}"
    elif group.risks and advice:
        ours = f"has a risk: {', '.join(risk_names(group.risks))}"
    else:
        return []
    return [
        marked(Tone.STRONG, f"Cause: {about(str(root.ref), root.detail)}"),
        marked(Tone.GOOD, "Try this first:"),
        *(indented("  ", bullet(line)) for line in dict.fromkeys(advice)),
        marked(Tone.WARNING, f"Our own fix {ours}."),
    ]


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
    freed = _freed(fixes)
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


def _freed(fixes: Sequence[Report]) -> list[Ref]:
    done = (each for fix in fixes if fix.run for each in fix.outcomes)
    return list(dict.fromkeys(each.target for each in done if each.exit is Exit.OK))


def _listed(tone: Tone, title: str, refs: Sequence[Ref]) -> list[str]:
    if not refs:
        return [f"{title}: nothing"]
    names = [f"  {located(str(ref), ref.namespace)}" for ref in refs[:_MOST_NAMES]]
    more = [f"  and {len(refs) - _MOST_NAMES} more"] if len(refs) > _MOST_NAMES else []
    return [marked(tone, f"{title}: {count(len(refs), 'object')}"), *names, *more]
