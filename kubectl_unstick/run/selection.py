"""From the words on the command line to targets, as kubectl reads them."""

from __future__ import annotations

from collections.abc import Iterable

from kubectl_unstick.cluster.view import View
from kubectl_unstick.model.errors import UsageError
from kubectl_unstick.model.goals import GOALS
from kubectl_unstick.model.kinds import RELEASE, Kind
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.options import Purpose
from kubectl_unstick.run.session import Session


async def resolve_targets(session: Session) -> list[Ref]:
    if session.options.selection.picked:
        return list(session.options.selection.picked)
    view, options, namespace = session.cluster.view(), session.options, session.namespace
    refs, selection = [], options.selection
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


async def kind_named(view: View, typed: str, also_suggest: Iterable[str] = ()) -> Kind:
    if typed.lower() == RELEASE.type:
        return RELEASE
    return (await view.api_resources()).resolve(typed, also_suggest)


def _check_goals(flags: Iterable[str], kind: Kind) -> None:
    for flag in flags:
        if not GOALS[flag].applies_to(kind):
            raise UsageError(f"{flag} does not apply to a {kind.name}")
