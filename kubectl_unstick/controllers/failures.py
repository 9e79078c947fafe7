"""The newest failure that an object reports since its deletion, and what stock messages advise."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Iterator
from typing import NamedTuple

from kubectl_unstick.cluster.view import View, only_for_detail
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.crds import is_terminating
from kubectl_unstick.kube.events import (
    deletion_started,
    events_of,
    is_message_key,
    status_writers,
    strings_in,
)
from kubectl_unstick.kube.health import Verdict, health_of, is_plainly_well
from kubectl_unstick.kube.references import Reference, references_of
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.findings import Remedy, Unread
from kubectl_unstick.model.kinds import NAMESPACE, NODE, WORKLOADS, Kind
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.text import Advice, as_advice
from kubectl_unstick.model.times import parse_time

# Their status tells of their pods or their content, which other checks follow.
_READ_ELSEWHERE = (NAMESPACE, NODE, *WORKLOADS)
# Anything else that is not ready may only be the deletion at work.
_FAILS = re.compile(
    r"fail|err(or)?\b|cannot|can't|could not|unable|denied|forbidden|refused|blocked|invalid"
    r"|unauthorized|timed? ?out|exceeded|not (found|empty|allowed)|in use",
    re.I,
)
_USELESS = "so waiting does not help: only removing the finalizer ends this"


class Failure(NamedTuple):
    # False for news such as "waiting for 2 backups", which any real failure outranks.
    is_error: bool
    time: float
    # In the object's own words.
    text: str


async def newest_failure(context: CheckContext, obj: Object) -> str:
    """From its events, its conditions or any other field of its status. Empty if there is none."""
    if not obj.deleting:
        return ""
    with only_for_detail():
        started = await _started(context.view, obj)
        said = [*_in_status(obj, started)] + [
            Failure(True, event.time, event.text)
            for event in await events_of(context.view, obj)
            # A kubelet reports on containers, such as the probes that fail while they stop.
            if event.warning and event.source != "kubelet"
        ]
    since = [each for each in said if each.time >= started]
    return max(since, key=lambda each: (each.is_error, each.time)).text if since else ""


async def stock_advice(context: CheckContext, obj: Object, message: str) -> list[str]:
    """What to do about a message that an object reports, if it is one that we know."""
    with only_for_detail():
        for pattern, advise in _STOCK_MESSAGES:
            if (match := re.search(pattern, message)) and (
                line := await advise(context, obj, match)
            ):
                return [Remedy(as_advice(line).text, as_advice(line).command)]
    return []


async def _started(view: View, obj: Object) -> float:
    """A namespace may take away what an object needs a moment before it deletes the object."""
    home = obj.namespace and await view.get(Ref(NAMESPACE, "", obj.namespace), whole=False)
    return min(deletion_started(each) for each in (obj, home) if each and each.deleting)


def _in_status(obj: Object, started: float) -> Iterator[Failure]:
    status = obj.get("status")
    if not isinstance(status, dict) or obj.kind in _READ_ELSEWHERE:
        return
    written = max((parse_time(it.get("time")) or 0 for it in status_writers(obj)), default=started)
    # Each part is judged alone, as a `Ready` from before the deletion would outweigh it.
    parts: list[Json] = [
        *({"conditions": [each]} for each in obj.conditions),
        {key: value for key, value in status.items() if key != "conditions"},
        {key: value for key, value in status.items() if is_message_key(key)},
    ]
    for part in filter(_has_message, parts):
        alone = Object(obj.kind, {"metadata": {}, "status": part})
        for sign in () if is_plainly_well(alone) else health_of(alone).signs:
            if sign.verdict is not Verdict.NOT_READY or not sign.message:
                continue
            if _FAILS.search(str(part if "conditions" in part else sign)):
                # A condition keeps its time when only its message changes.
                time = max(sign.since, min(written, started)) if sign.since else written
                yield Failure(True, time, str(sign))
            elif " " in sign.message:
                yield Failure(False, sign.since or written, str(sign))


def _has_message(part: Json) -> bool:
    """Spares `scan` the work of judging a bare state word."""
    return any(" " in text or is_message_key(path[-1]) for path, text in strings_in(part, ()))


async def _not_found(context: CheckContext, obj: Object, match: re.Match[str]) -> str:
    named = (
        each
        for each in references_of(obj, [match.string])
        if each.name == match["name"] and each.kind.lower() in match.string.lower()
        if not each.loose
    )
    ref = await _resolved(context.view, next(named, None))
    if ref is None:
        return ""
    names = await context.view.once(
        ("names", ref.kind, ref.namespace), lambda: _names(context.view, ref.kind, ref.namespace)
    )
    if isinstance(names, Unread):
        return Advice("see if it is still missing", context.commands.kubectl("get", *ref.words))
    if ref.name in names:
        return f"{ref.described} exists now, so the controller's next try may succeed"
    if ref.namespace and await context.is_ending(ref.namespace):
        return f"{ref} has gone with namespace {ref.namespace} and cannot come back, {_USELESS}"
    if await is_terminating(context.view, ref.kind):
        return f"{ref} has gone with its CRD and cannot come back, {_USELESS}"
    return f"create {ref.described} again, so that the controller can finish"


async def _resolved(view: View, named: Reference | None) -> Ref | None:
    """None if it is no object of the cluster, as a bucket or a database user is not."""
    if named is None:
        return None
    try:
        kind = (await view.api_resources()).resolve(f"{named.kind}.{named.group or ''}")
    except UnstickError:
        return None
    if kind.namespaced and not named.namespace:
        return None
    return Ref(kind, named.namespace if kind.namespaced else "", named.name)


async def _names(view: View, kind: Kind, namespace: str) -> set[str] | Unread:
    """From a list of metadata, which many objects share and which shows no Secret's data."""
    listed = await view.objects(kind, namespace, whole=False)
    return listed if isinstance(listed, Unread) else {each.name for each in listed}


async def _forbidden(context: CheckContext, obj: Object, match: re.Match[str]) -> str:
    user, verb, namespace = match.group("user", "verb", "namespace")
    resource = ".".join(filter(None, match.group("resource", "group")))
    words = [verb, resource, *(["-n", namespace] if namespace else ["-A"]), f"--as={user}"]
    if match["part"]:
        words.append(f"--subresource={match['part']}")
        resource = f"the {match['part']} of {resource}"
    where = f"in namespace {namespace}" if namespace else "in the whole cluster"
    if namespace and await context.is_ending(namespace):
        where += ", with a ClusterRoleBinding, as nothing can be created there"
    text = f"allow {user} to {verb} {resource} {where}. To check"
    return Advice(text, context.commands.kubectl("auth", "can-i", *words))


def _saying(template: str) -> Callable[[CheckContext, Object, re.Match[str]], Awaitable[str]]:
    async def advise(context: CheckContext, obj: Object, match: re.Match[str]) -> str:
        return match.expand(template)

    return advise


_NAME = r"[a-z0-9][a-z0-9.-]*"
# The wording of the API server and of client-go, which controllers pass on.
_STOCK_MESSAGES = (
    (
        r"User \W+(?P<user>\w[\w:@.-]*)\W+ cannot (?P<verb>[a-z]+) resource \W+"
        rf'(?P<resource>{_NAME})(/(?P<part>{_NAME}))?\W+ in API group \\?"(?P<group>{_NAME})?\\?"'
        rf" (in the namespace \W+(?P<namespace>{_NAME})|at the cluster scope)",
        _forbidden,
    ),
    (
        rf"unable to create new content in namespace ({_NAME}) because it is being terminated",
        _saying(rf"its controller must create something in namespace \1 and cannot, {_USELESS}"),
    ),
    (
        rf"failed calling webhook \W+({_NAME})",
        _saying(r"bring back the backend of webhook \1, which its controller needs"),
    ),
    (
        r"no matches for kind \W+(\w+)",
        _saying(r"install the CRD of kind \1 again, which its controller needs"),
    ),
    (rf"\b(?P<name>{_NAME})\W* (was |is )?(not found|does not exist)", _not_found),
)
