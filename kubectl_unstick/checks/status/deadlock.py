"""A rollout in the wrong order: it waits for one object, which needs one that comes later."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kubectl_unstick.checks.status.links import Link
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.references import is_same, mentions_in
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, walk
from kubectl_unstick.model.objects import Object, Ref

# The last words of the annotations with which deployment tools put objects in order.
_ORDERING = ("hook", "wave", "weight", "depends-on")


async def with_deadlock(
    context: CheckContext, obj: Object, cause: Finding, links: Sequence[Link]
) -> Finding:
    """`cause` is what we found at one of the `links` of `obj`."""
    if not any(link.ref == cause.ref and link.is_mentioned for link in links):
        return cause
    needed = next(_needs_among(obj, cause, links), None)
    if needed is None:
        return cause
    awaited = await context.view.get(cause.ref)
    keys = [key for key in (awaited.annotations if awaited else ()) if key.endswith(_ORDERING)]
    advice = f"have {obj.ref} create {needed} before {cause.ref}"
    if keys:
        advice = f"in the source of {cause.ref}, drop the annotation {keys[0]}, which puts it first"
    detail = f"it does not exist: {obj.ref} creates it only after {cause.ref}, which needs it"
    deadlock = Finding(needed, Cause.REFERENCE_CYCLE, State.BLOCKED, "", detail, advice=[advice])
    return replace(cause, state=State.WAITING, advice=(), children=[deadlock])


def _needs_among(obj: Object, cause: Finding, links: Sequence[Link]) -> Iterator[Ref]:
    """What the status of `obj` lists, and does not exist, and the cause asks for."""
    below = [each for _, each in walk([cause])]
    said = [
        it
        for each in below
        for text in (each.detail, *each.evidence)
        for it in mentions_in(obj, text)
    ]
    for ref, found, listed in links:
        if found is None and listed and listed.certain and listed.source.startswith("status"):
            is_named = any(it.name == ref.name and is_same(it, listed) for it in said)
            if is_named or any(each.ref == ref for each in below[1:]):
                yield ref
