"""From the words on the command line to targets, as kubectl reads them."""

from __future__ import annotations

from collections.abc import Iterable

from kubectl_unstick.cluster.view import View
from kubectl_unstick.model.errors import UsageError
from kubectl_unstick.model.kinds import CLAIM, RELEASE, VOLUME, Kind
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.options import Intent, Options


async def resolve(view: View, options: Options, namespace: str) -> list[Ref]:
    refs, selection = [], options.selection
    for typed, name in selection.named():
        kind = await kind_named(view, typed, selection.subcommands)
        _check_flags(options.intent, kind)
        if selection.type and kind != await kind_named(view, selection.type):
            raise UsageError(
                f"this command takes the names of {selection.type} objects, not {typed}/{name}"
            )
        if name:
            refs.append(Ref(kind, namespace if kind.namespaced else "", name))
        else:
            from kubectl_unstick.causes.survey import suspects_of

            scope = "" if selection.all_namespaces else namespace
            refs += await suspects_of(view, kind, scope, selection.labels)
    return list(dict.fromkeys(refs))


async def kind_named(view: View, typed: str, also_suggest: Iterable[str] = ()) -> Kind:
    if typed.lower() == RELEASE.type:
        return RELEASE
    return (await view.catalog()).resolve(typed, also_suggest)


def _check_flags(intent: Intent, kind: Kind) -> None:
    for flag, given, kinds in (
        ("--rescue", intent.rescue, (CLAIM, VOLUME, RELEASE)),
        ("--for", intent.for_claim, (VOLUME,)),
        ("--uninstall", intent.uninstall, (RELEASE,)),
        ("--forget", intent.forget, (RELEASE,)),
        ("--no-hooks", intent.no_hooks, (RELEASE,)),
    ):
        if given and kind not in kinds:
            raise UsageError(f"{flag} does not apply to a {kind.name}")
