"""From the objects that manifests name to targets, by what the server serves."""

from __future__ import annotations

from difflib import get_close_matches

from kubectl_unstick.cluster.view import View
from kubectl_unstick.kube.crds import unserved
from kubectl_unstick.model.errors import Exit, UsageError
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.options import Manifested
from kubectl_unstick.model.results import Outcome
from kubectl_unstick.run.session import Session

_ALMOST_THE_SAME = 0.85


async def resolve(session: Session, view: View) -> list[Ref]:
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
            if await view.try_get(ref):
                raise _slip(named, kind)
            if view.was_unread(ref):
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
