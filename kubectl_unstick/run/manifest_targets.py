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
            outcome = await _without_kind(view, each, each.namespace or given)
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
            raise UsageError(
                f"{named.place}: {named.api_version} has no {named.kind};"
                f" did you mean {name} of {known[name].api_version}?"
            )
    return None


async def _without_kind(view: View, named: Manifested, namespace: str) -> Outcome:
    kind = _as_written(named)
    ref = Ref(kind, namespace, named.name)
    if kind.group in dict((await view.api_resources()).dead):
        why = f"the API {kind.group} does not answer"
    elif any((each.group, each.name) == (kind.group, kind.name) for each in await unserved(view)):
        why = "its CRD serves no version"
    else:
        return Outcome(ref, Exit.OK, f"gone: the server has no {named.kind} in {named.api_version}")
    return Outcome(ref, Exit.CANNOT_TELL, f"cannot tell whether {ref} has gone: {why}")


def _as_written(named: Manifested) -> Kind:
    group, _, version = named.api_version.lower().rpartition("/")
    return Kind(group, version, named.kind, named.kind.lower())
