"""From the objects that manifests name to targets, by what the server serves."""

from __future__ import annotations

from kubectl_unstick.cluster.view import View
from kubectl_unstick.kube.crds import unserved
from kubectl_unstick.model.errors import Exit, UsageError
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.options import Manifested
from kubectl_unstick.model.results import Outcome
from kubectl_unstick.run.session import Session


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
    resources, group = await view.api_resources(), _as_written(named).group
    alike = [kind for kind in resources.served if kind.name.lower() == named.kind.lower()]
    found = (resources.find(named.api_version.lower(), kind.name) for kind in alike)
    kind = next(filter(None, found), None)
    # A slip such as `v1` for a Deployment must not read as "it has gone".
    meant = [each for each in alike if each.built_in and _as_written(named).built_in]
    if kind is None and meant and group not in dict(resources.dead):
        raise UsageError(
            f"{named.place}: {named.api_version} has no {named.kind};"
            f" did you mean {meant[0].api_version}?"
        )
    return kind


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
