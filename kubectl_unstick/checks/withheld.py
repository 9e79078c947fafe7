"""Upwards from a pod: a change to a custom resource that its operator has not passed down."""

from __future__ import annotations

from collections.abc import Iterator

from kubectl_unstick.cluster.view import only_for_detail
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.binding import quantity
from kubectl_unstick.kube.events import Keys, strings_in
from kubectl_unstick.kube.health import is_behind
from kubectl_unstick.kube.managed_fields import last_write, writers_of
from kubectl_unstick.kube.owners import ancestors
from kubectl_unstick.kube.pods import is_unwell
from kubectl_unstick.kube.workloads import is_healthy, job_state
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import POD
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.text import Advice
from kubectl_unstick.model.times import format_duration, parse_time


async def explain(context: CheckContext, obj: Object) -> list[Finding]:
    ails = is_unwell(obj) if obj.kind == POD else not (is_healthy(obj) or job_state(obj))
    if not (ails and obj.owners and context.tells_unwell) or context.earlier:
        return []
    with only_for_detail():
        line = [obj, *await ancestors(context.view, obj)]
    pairs = ((made, owner) for made, owner in zip(line, line[1:]) if not owner.kind.built_in)
    made, owner = next(pairs, (obj, None))
    # Told once: by the target, or by what the operator made.
    if owner is None or not (context.is_target or (made is obj and owner.uid in context.path)):
        return []
    operators = {each.get("manager") for each in writers_of(owner, "status")}
    edits = (it for it in writers_of(owner, "spec") if it.get("manager") not in operators)
    edited = max((parse_time(each.get("time")) or 0 for each in edits), default=0)
    if edited <= last_write(made, "spec") or owner.get("metadata.generation", 1) == 1:
        return []
    stale = list(_stale_values(owner, obj))
    if not (stale or is_behind(owner)):
        return []
    detail = (
        f"{owner.ref} was changed {format_duration(context.view.now - edited)} ago,"
        " and its operator has not passed that on"
    )
    detail += f": the pod still has {', and '.join(stale[:2])}" if stale else ""
    advice = Advice(
        "deleting the pod will not help. Many operators change nothing until every pod is Ready,"
        " so make the same change here",
        context.commands.kubectl("edit", *made.ref.words),
    )
    if made.kind == POD:
        advice = Advice(f"read the log of the operator of {owner.ref}")
    by = str(owner.ref)
    return [Finding(made.ref, Cause.SPEC_WITHHELD, State.WAITING, by, detail, edited, (), [advice])]


def _stale_values(owner: Object, obj: Object) -> Iterator[str]:
    """Images and resources that the owner's spec sets, where the pod has none of its values."""
    pod = obj.get("spec" if obj.kind == POD else "spec.template.spec", {})
    has, wanted = _settings(pod.get("containers")), _settings(owner.get("spec"))
    for name, values in has.items():
        if name in wanted and not any(_is_same(a, b) for a in values for b in wanted[name]):
            yield f"{'.'.join(name)} {values[0]}, not {wanted[name][0]}"


def _settings(spec: object) -> dict[Keys, list[str]]:
    found: dict[Keys, list[str]] = {}
    for path, text in strings_in(spec, ("", "")):
        if path[-1] == "image" or path[-2] in ("requests", "limits"):
            found.setdefault(path[-1:] if path[-1] == "image" else path[-2:], []).append(text)
    # Requests decide whether a pod fits, so they come first.
    return dict(sorted(found.items(), key=lambda pair: pair[0][0] == "limits"))


def _is_same(live: str, wanted: str) -> bool:
    """An operator may add a registry or a tag to an image, and the server respells quantities."""
    try:
        return quantity(live) == quantity(wanted) != 0 or live == wanted or _has_image(live, wanted)
    except (ValueError, ZeroDivisionError):
        return _has_image(live, wanted)


def _has_image(live: str, wanted: str) -> bool:
    return any(f"/{wanted}{end}" in f"/{live}$" for end in "$:@")
