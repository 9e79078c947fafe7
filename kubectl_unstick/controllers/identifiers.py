"""The names that an object keeps of its own things outside the cluster."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from kubectl_unstick.controllers import names
from kubectl_unstick.kube.fields import Keys, strings_in
from kubectl_unstick.model.objects import Object

_ANNOTATION = "annotation:"
_CLOUD_NAME = re.compile(
    r"arn:[\w-]+:[\w-]+:[\w-]*:\w*:\S+"
    r"|/subscriptions/[^/\s]+/(resourcegroups|providers)/\S+"
    r"|(https:)?//[\w.-]+\.googleapis\.com/\S*projects/\S+",
    re.I,
)
# Keys whose value is the object's own identity, whatever it looks like.
_OWN_KEYS = ("providerid", "selflink")
# The words of a key that holds nothing but an identity.
_IDENTITY = frozenset({"arn", "id", "self", "link", "external", "name", "provider", "resource"})
# The words of a key that points to something which the object only uses.
_USED = names.words(
    "assume assumed caller identity principal kms key certificate secret policy profile source"
    " parent owner image"
) | {"role"}
_ADDRESSES = ("status.loadBalancer.ingress.*.hostname", "status.loadBalancer.ingress.*.ip")


def at(obj: Object, paths: Iterable[str]) -> tuple[str, ...]:
    """The values at a catalogue row's paths."""
    found: list[str] = []
    for path in paths:
        if path.startswith(_ANNOTATION):
            found.append(obj.annotations.get(path.removeprefix(_ANNOTATION), ""))
        else:
            top, *_ = keys = tuple(key for key in path.split(".") if key != "*")
            found += (text for where, text in strings_in(obj.get(top), (top,)) if where == keys)
    return tuple(dict.fromkeys(filter(None, found)))


def recorded(obj: Object) -> tuple[str, ...]:
    """Of a kind that we do not know. What it only refers to, such as a role, is left out."""
    if not (obj.whole or obj.annotations):
        return ()
    gateway = ["status.addresses.*.value"] if obj.kind.name == "Gateway" else []
    return tuple(dict.fromkeys([*_own_names(obj), *at(obj, [*_ADDRESSES, *gateway])]))


def is_identity(obj: Object, key: str) -> bool:
    """Whether a key of the spec, or an annotation, can name the object itself."""
    return set(names.tokens(key)) <= _IDENTITY.union(names.tokens(obj.kind.name))


def _own_names(obj: Object) -> Iterator[str]:
    kind = frozenset(names.tokens(obj.kind.name))
    given = list(strings_in(obj.get("spec"), ("spec",)))
    notes = [(("metadata", key.rpartition("/")[2]), it) for key, it in obj.annotations.items()]
    for path, text in [*given, *notes]:
        if len(path) == 2 and is_identity(obj, path[1]) and _is_identifier(path, text):
            yield text
    echoed = {text for _, text in given}
    for path, text in strings_in(obj.get("status"), ("status",)):
        is_used = not _USED.isdisjoint(set(names.tokens(" ".join(path))) - kind)
        if not (is_used or text in echoed or "conditions" in path) and _is_identifier(path, text):
            yield text


def _is_identifier(path: Keys, text: str) -> bool:
    return path[-1].lower() in _OWN_KEYS or bool(_CLOUD_NAME.fullmatch(text))
