"""How a run ended, and how to go on from there."""

from __future__ import annotations

from collections import Counter

from kubectl_unstick.model.errors import Exit
from kubectl_unstick.model.findings import plainest_first
from kubectl_unstick.model.goals import GOAL_FLAGS, applies
from kubectl_unstick.model.options import Options, Purpose
from kubectl_unstick.model.results import KeptVolume, Outcome, Report, Status, Way
from kubectl_unstick.model.steps import allow_flag
from kubectl_unstick.model.text import Advice, count, prefixed, some
from kubectl_unstick.report.lines import Tone, marked, toned_like
from kubectl_unstick.report.tables import (
    Style,
    located,
    namespace_cell,
    objects_cell,
    paragraphs,
    spans_namespaces,
)

_WORDS = {Status.APPLIED: "done", Status.FAILED: "failed", Status.UNKNOWN: "sent, fate unknown"}
_MOST_NOTES = 30
_ONE_LINE = 80


def has_no_answer(outcome: Outcome) -> bool:
    return outcome.exit in (Exit.ERROR, Exit.USAGE, Exit.CANNOT_TELL)


def without_answer(report: Report, about: str = "") -> list[str]:
    """For stderr: the errors, and what we cannot tell, which is no error."""
    ends = [(each.exit, each.text) for each in report.outcomes if has_no_answer(each)]
    ends += [(report.error.exit_code, str(report.error))] if report.error else []
    return [
        marked(Tone.WARNING, prefixed(about, text))
        if exit is Exit.CANNOT_TELL
        else marked(Tone.BAD, prefixed(f"error: {about}", text))
        for exit, text in dict.fromkeys(ends)
    ]


def table(style: Style, report: Report) -> list[str]:
    outcomes = [outcome for outcome in report.outcomes if not has_no_answer(outcome)]
    cut_short = bool(report.run) and report.exit_code != Exit.OK
    told = [
        (step, _WORDS.get(status, "not done"))
        for step, status in report.steps.items()
        if (status in _WORDS or cut_short) and (style.wide or not step.optional)
    ]
    told.sort(key=lambda pair: (pair[1] == "not done", pair[0].order))
    several = spans_namespaces(
        [*(step.ref for step, _ in told), *(outcome.target for outcome in outcomes)]
    )
    cells = [(step.ref, f"{word}: {step.summary}") for step, word in told]
    cells += [
        (each.target, marked(Tone.GOOD if each.exit is Exit.OK else Tone.WARNING, each.text))
        for each in outcomes
    ]
    rows = []
    for group in style.fold(cells, lambda cell: (cell[0].kind, cell[1])):
        refs = [ref for ref, _ in group]
        rows.append([objects_cell(refs), namespace_cell(refs, several), group[0][1]])
    return style.table(("OBJECT", "NAMESPACE", "RESULT"), rows, _result_in_words)


def _result_in_words(objects: str, namespace: str, result: str) -> list[str]:
    return [toned_like(result, prefixed(f"{located(objects, namespace)}: ", result))]


def kept_volumes(style: Style, report: Report) -> list[str]:
    """And the kept snapshots."""

    def table(headers: tuple[str, str], listed: list[KeptVolume]) -> list[str]:
        rows = [[kept.name, kept.claim, how_to_destroy(kept)] for kept in listed]
        return style.table((*headers, "TO DESTROY ITS DATA"), rows)

    volumes = table(("KEPT VOLUME", "CLAIM"), report.kept_volumes)
    return paragraphs(volumes, table(("KEPT SNAPSHOT CONTENT", "SNAPSHOT"), report.kept_snapshots))[
        :-1
    ]


def how_to_destroy(kept: KeptVolume) -> str:
    where = f"the storage system of {kept.driver}" if kept.driver else "the storage system"
    by_hand = f"delete {kept.handle or 'its disk'} in {where}"
    return Advice("", kept.destroy) if kept.destroy else by_hand


def notes(style: Style, report: Report) -> list[str]:
    shown = report.notes[: None if style.wide else _MOST_NOTES]
    hidden = len(report.notes) - len(shown)
    return shown + ([f"({count(hidden, 'more note')} with -o wide)"] if hidden else [])


def run_line(report: Report) -> list[str]:
    saved = f"saved in {report.folder}" if report.folder else "nothing was saved"
    return [f"Run {report.run}: {saved}"] if report.run else []


def caveats(style: Style, report: Report) -> list[str]:
    """What was left out, for stderr."""
    lines = [*narrowing(report), *_unread(style, report)]
    if len(report.not_reviewed) > 3:
        lines += [f"Not in the plan: {each}" for each in report.not_reviewed]
    if report.too_young:
        lines.append(
            "Left out:"
            f" {count(report.too_young, 'object')} too young to count as stuck (--older-than)"
        )
    return lines


def narrowing(report: Report) -> list[str]:
    told = f"Only namespace {report.narrowed_to}: you may not list across the cluster"
    return [told] if report.narrowed_to else []


def _unread(style: Style, report: Report) -> list[str]:
    """One line for what is forbidden, and one for what failed."""
    unread = list(report.unread.values())
    if style.wide:
        return [f"Not read: {each.resource}: {each.reason}" for each in unread]
    denied = plainest_first(each.resource.partition(".")[0] for each in unread if each.forbidden)
    failed = {each.resource: each.reason for each in unread if not each.forbidden}
    lines = [f"Not read: {some([*failed], 1)}: {next(iter(failed.values()))}"] if failed else []
    # A verdict of "cannot tell" names them itself.
    if denied and not any("(forbidden)" in line for line in without_answer(report)):
        forms = [f"You may not read {some(denied, most)} (see -o wide)" for most in (3, 2, 1)]
        lines.append(next((each for each in forms if len(each) < _ONE_LINE), forms[-1]))
    return lines


def ways_ahead(report: Report, options: Options) -> list[Way]:
    """The gentler ones come first."""
    outcomes = [each for each in report.outcomes if not each.plan or each.plan.is_on_offer]
    needs = [outcome.needs for outcome in outcomes if outcome.needs]
    # In triage, the user goes on from the list.
    if not needs or options.selection.picked:
        return []
    words = list(options.arguments)
    words = words[1:] if options.purpose is Purpose.EXPLAIN else words
    if (
        any(outcome.exit is Exit.OK for outcome in report.outcomes)
        and report.run
        and not options.ignore_not_found
    ):
        words.append("--ignore-not-found")
    # An offer takes the place of the goal that was asked for.
    plain = [word for word in words if word.partition("=")[0] not in GOAL_FLAGS]
    kinds = {outcome.target.kind for outcome in report.outcomes}
    offered = Counter(offer for each in needs for offer in each.offers)
    ways = {}
    for outcome in outcomes:
        for offer in outcome.needs.offers if outcome.needs else ():
            # Its flag would be rejected beside a target of another kind, or is meant for one alone.
            fits_all = all(applies(offer.flag, kind) for kind in kinds) and (
                offered[offer] > 1 or len(report.outcomes) == 1
            )
            targets = plain if fits_all else [*outcome.target.words, *options.backup_flags]
            command = options.commands.unstick(*targets, offer.flag, "--yes")
            ways[command] = Way(offer.purpose, command)
    flags = sorted({flag for each in needs for flag in each.flags})
    risks = options.consent.allowed.union(*(each.risks for each in needs))
    command = options.commands.unstick(*words, *flags, "--yes", *allow_flag(risks))
    ways[command] = Way("to go ahead", command, risks)
    return list(ways.values())
