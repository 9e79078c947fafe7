"""From the words on the command line to targets, as kubectl reads them."""

from __future__ import annotations

from collections.abc import Iterable

from kubectl_unstick.cluster.view import View
from kubectl_unstick.model.errors import UsageError
from kubectl_unstick.model.findings import Plan, Standing
from kubectl_unstick.model.goals import GOALS
from kubectl_unstick.model.kinds import RELEASE, Kind
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.options import Purpose
from kubectl_unstick.model.text import count
from kubectl_unstick.planning.ignoring import reason_to_skip
from kubectl_unstick.run.session import Session


async def resolve_targets(session: Session) -> list[Ref]:
    if session.options.selection.picked:
        return list(session.options.selection.picked)
    view, options, namespace = session.cluster.view(), session.options, session.namespace
    refs, selection = [], options.selection
    if selection.manifests:
        from kubectl_unstick.run.manifest_targets import resolve

        refs = await resolve(session, view)
        for kind in {ref.kind for ref in refs}:
            _check_goals(options.goals, kind)
    for typed, name in selection.named():
        kind = await kind_named(view, typed, selection.subcommands)
        _check_goals(options.goals, kind)
        if selection.type and kind != await kind_named(view, selection.type):
            raise UsageError(
                f"this command takes the names of {selection.type} objects, not {typed}/{name}"
            )
        if name:
            refs.append(Ref(kind, namespace if kind.namespaced else "", name))
        else:
            from kubectl_unstick.planning.survey import suspects_of

            scope = "" if selection.all_namespaces else namespace
            # A release that is not locked can still fail its next upgrade.
            every = options.intent.repair or options.purpose is Purpose.EXPLAIN
            refs += await suspects_of(view, kind, scope, selection.labels, every_release=every)
    return list(dict.fromkeys(refs))


async def is_left_out(session: Session, view: View, plan: Plan) -> bool:
    """`-l`, `--all` and `-A` take what is stuck and not ignored. The report counts the rest."""
    options, standing = session.options, plan.standing(view.now)
    if not options.selection.selects:
        return False
    if standing is not Standing.STUCK and not (standing is Standing.YOUNG and options.intent.wait):
        session.report.too_young += standing is Standing.YOUNG
        return True
    if reason := await reason_to_skip(view, options.intent.config, plan):
        session.report.ignored[plan.target] = reason
    return bool(reason)


def note_ignored(session: Session) -> None:
    ignored, listed = session.report.ignored, session.options.selection.show_ignored
    if ignored:
        hint = "" if listed else " (see --show-ignored)"
        session.report.note([f"Left out as ignored: {count(len(ignored), 'object')}{hint}"])
    session.report.note(
        f"Ignored: {ref.described}: {why}" for ref, why in ignored.items() if listed
    )


async def kind_named(view: View, typed: str, also_suggest: Iterable[str] = ()) -> Kind:
    if typed.lower() == RELEASE.type:
        return RELEASE
    return (await view.api_resources()).resolve(typed, also_suggest)


def _check_goals(flags: Iterable[str], kind: Kind) -> None:
    for flag in flags:
        if not GOALS[flag].applies_to(kind):
            raise UsageError(f"{flag} does not apply to a {kind.name}")
