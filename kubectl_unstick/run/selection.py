"""From the words on the command line, and from manifests, to targets, as kubectl reads them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View, required
from kubectl_unstick.kube.crds import unserved
from kubectl_unstick.model.errors import Exit, UsageError
from kubectl_unstick.model.findings import Plan, Standing, Unread
from kubectl_unstick.model.goals import GOAL_FLAGS, applies
from kubectl_unstick.model.kinds import NAMESPACE, RELEASE, Kind
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.options import Manifested, Purpose
from kubectl_unstick.model.results import Outcome
from kubectl_unstick.model.text import count
from kubectl_unstick.planning.ignoring import reason_to_skip
from kubectl_unstick.run.session import Session
from kubectl_unstick.run.target import fine, young_locks

_ALMOST_THE_SAME = 0.85


async def resolve_targets(session: Session) -> list[Ref]:
    if session.options.selection.picked:
        return list(session.options.selection.picked)
    view, options, namespace = session.cluster.view(), session.options, session.namespace
    refs, selection = [], options.selection
    if selection.manifests:
        refs = await _manifested(session, view)
        for kind in {ref.kind for ref in refs}:
            _check_goals(options.goals, kind)
    named = selection.named()
    # The other names would be freed, by somebody who wanted only to read.
    if len(named) > 1 and "why" in selection.words[1:] and options.purpose is Purpose.FIX:
        raise UsageError('"why" must be the first word. For an object of that name, say TYPE/why')
    for typed, name in named:
        kind = await kind_named(view, typed, selection.subcommands)
        _check_goals(options.goals, kind)
        if selection.type and kind != await kind_named(view, selection.type):
            raise UsageError(
                f"this command takes the names of {selection.type} objects, not {typed}/{name}"
            )
        if name:
            refs.append(Ref(kind, namespace if kind.namespaced else "", name))
        else:
            scope = "" if selection.all_namespaces else namespace
            # A release that is not locked can still fail its next upgrade.
            every = options.intent.repair or options.purpose is Purpose.EXPLAIN
            # A named target needs neither, and they are slow to import.
            from kubectl_unstick.planning.survey import suspects_of
            from kubectl_unstick.planning.unwell import Sieve

            sieve = await Sieve.of(view, scope) if options.intent.unwell else None
            refs += await suspects_of(
                view, kind, scope, selection.labels, every_release=every, sieve=sieve
            )
            session.report.unjudged += sieve.unreadable if sieve else 0
    return list(dict.fromkeys(refs))


async def every_selected(session: Session, view: View) -> list[Ref]:
    """For commands where `-l`, `--all` and `-A` take every object that fits, as for kubectl."""
    selection, kinds = session.options.selection, []
    scope = "" if selection.all_namespaces else session.namespace
    categories = (await view.api_resources()).categories
    for typed, _ in selection.named():
        # To kubectl, a category outranks a type of the same name.
        kinds += categories.get(typed) or [await kind_named(view, typed)]

    async def selected(kind: Kind) -> list[Ref]:
        if kind == RELEASE:
            from kubectl_unstick.planning.survey import suspects_of

            return await suspects_of(view, kind, scope, selection.labels, every_release=True)
        where = scope if kind.namespaced else ""
        objects = required(await view.objects(kind, where, labels=selection.labels))
        view.remember(objects)
        return [obj.ref for obj in objects]

    return [ref for refs in await side_by_side(map(selected, dict.fromkeys(kinds))) for ref in refs]


async def left_out(session: Session, view: View, plan: Plan) -> Outcome | None:
    """`-l`, `--all` and `-A` take what is stuck and not ignored. The rest ends without a word."""
    options = session.options
    if not (options.selection.selects or (options.intent.unwell and options.selection.manifests)):
        return None
    from kubectl_unstick.planning.unwell import standing_of

    standing = standing_of(plan, view.now, options.intent)
    if standing is not Standing.STUCK and not (standing is Standing.YOUNG and options.intent.wait):
        session.report.note(young_locks([plan], view.now))
        session.report.too_young += standing is Standing.YOUNG
        session.report.unjudged += plan.exit is Exit.CANNOT_TELL
        return fine(replace(plan, exit=Exit.OK), "")
    if reason := await reason_to_skip(view, options.intent.config, plan):
        session.report.ignored[plan.target] = reason
    return Outcome(plan.target, Exit.OK, "") if reason else None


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
        if flag in GOAL_FLAGS and not applies(flag, kind):
            raise UsageError(f"{flag} does not apply to a {kind.name}")


async def _manifested(session: Session, view: View) -> list[Ref]:
    """An object whose kind is not served gets its outcome here, and is no target."""
    refs, outcomes, given = [], {}, session.options.namespace
    for each in session.options.selection.manifests:
        kind = await _kind(view, each)
        if kind is None:
            outcome = await _without_kind(session, view, each)
            outcomes[outcome.target] = outcome
        elif not kind.namespaced:
            refs.append(Ref(kind, "", each.name))
        elif given and each.namespace not in ("", given):
            raise UsageError(
                f"{each.place}: the object is in namespace {each.namespace}, but -n says {given}"
            )
        else:
            refs.append(Ref(kind, each.namespace or session.namespace, each.name))
    session.report.outcomes += outcomes.values()
    return refs


async def _kind(view: View, named: Manifested) -> Kind | None:
    resources, written = await view.api_resources(), _as_written(named)
    alike = (kind for kind in resources.served if kind.name.lower() == written.plural)
    found = (resources.find(written.api_version, kind.name) for kind in alike)
    if kind := next(filter(None, found), None):
        return kind
    # A slip, such as `v1` for a Deployment, must not read as "it has gone".
    known = {each.name: each for each in resources.served if each.built_in and written.built_in}
    if written.group not in dict(resources.dead):
        for name in get_close_matches(named.kind, known, 1, _ALMOST_THE_SAME):
            raise _slip(named, known[name])
    return None


async def _without_kind(session: Session, view: View, named: Manifested) -> Outcome:
    kind = _as_written(named)
    ref = Ref(kind, named.namespace or session.options.namespace, named.name)
    why: str | None
    if kind.group in dict((await view.api_resources()).dead):
        why = f"the API {kind.group} does not answer"
    elif any(each.name == kind.name for each in await unserved(view)):
        why = "its CRD serves no version"
    else:
        why = await _look_in_other_groups(view, named, named.namespace or session.namespace)
    if why:
        return Outcome(ref, Exit.CANNOT_TELL, f"cannot tell whether {ref} has gone: {why}")
    return Outcome(ref, Exit.OK, f"gone: the server has no {named.kind} in {named.api_version}")


async def _look_in_other_groups(view: View, named: Manifested, namespace: str) -> str | None:
    """Refuses an apiVersion that misses a live object. Returns what could not be read."""
    unread = None
    for kind in (await view.api_resources()).stored():
        if named.kind.lower() in (kind.name.lower(), kind.plural):
            ref = Ref(kind, namespace if kind.namespaced else "", named.name)
            if found := await view.get(ref):
                raise _slip(named, kind)
            if isinstance(found, Unread):
                unread = f"you may not get {kind.resource}, which may be what is meant"
    return unread


def _slip(named: Manifested, meant: Kind) -> UsageError:
    return UsageError(
        f"{named.place}: {named.api_version} has no {named.kind};"
        f" did you mean {meant.name} of {meant.api_version}?"
    )


def _as_written(named: Manifested) -> Kind:
    group, _, version = named.api_version.lower().rpartition("/")
    return Kind(group, version, named.kind, named.kind.lower())


async def types(view: View) -> list[str]:
    return [kind.resource for kind in (await view.api_resources()).stored()]


async def namespaces(view: View) -> list[str]:
    return [obj.name for obj in required(await view.objects(NAMESPACE, whole=False))]


async def stuck_names(view: View, typed: str, namespace: str) -> list[str]:
    from kubectl_unstick.planning.survey import suspects_of

    return [
        ref.name for ref in await suspects_of(view, await kind_named(view, typed), namespace, "")
    ]
