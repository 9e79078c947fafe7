"""What an object of any kind refers to, in its spec, its status and its messages."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from kubectl_unstick.kube.events import strings_in
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Json, Object, Ref

_DEEPEST = 12
_LONGEST_MESSAGE = 2000
_SKIPPED = {"metadata", "history", "openAPIV3Schema"}
_MESSAGE_KEY = re.compile(r"(message|msg|errors?|reason|description)$", re.I)
_NAMING_KEY = re.compile(r"(\w+?)(?:Key|Target)?(?:Ref|Reference|Name)s?")
# The endings of field names that stand for another kind than they spell, such as `tlsSecret`.
_KINDS = {
    "secret": "Secret",
    "secrets": "Secret",
    "configmap": "ConfigMap",
    "serviceaccount": "ServiceAccount",
    "storageclass": "StorageClass",
    "pvc": "PersistentVolumeClaim",
    "backend": "Service",
    "parent": "Gateway",
}
_WHOLE_KEYS = {"claimName": "PersistentVolumeClaim", "volumeName": "PersistentVolume"}
_INPUTS = ("Ref", "Refs", "Reference", "ClassName")
_OUTPUT_KEY = re.compile(r"write\w+|(target|destination|output)(?!Ref)\w*|managed\w+")

_NAME = r"[a-z0-9](?:[a-z0-9.:-]{0,251}[a-z0-9])?"
_GROUP = r"[a-z][a-z0-9.-]{0,252}"
_KIND = r"[A-Z][A-Za-z0-9]{0,62}"
_PLACE = rf"(?:(?P<namespace>{_NAME})/)?(?P<name>{_NAME})"
_TYPE = rf"(?P<kind>service account|[A-Za-z][A-Za-z0-9]{{2,62}})(?:\.(?P<group>{_GROUP}))?"
_START, _END = r"(?<![\w./:-])", r"(?![\w/-]|\.\w)"
_MENTIONS = [
    # apps/Deployment/web, Deployment/shop/web
    rf"{_START}(?:(?P<group>{_GROUP})/)?(?P<kind>{_KIND})/{_PLACE}{_END}",
    # secret "tls", issuers.cert-manager.io 'shop/ca'
    rf"""{_START}{_TYPE} \\?["']{_PLACE}\\?["']""",
    # Secret shop/tls
    rf"{_START}{_TYPE} (?P<namespace>[a-z][a-z0-9-]{{0,62}})/(?P<name>{_NAME}){_END}",
    # deployment.apps/web
    rf"{_START}(?P<kind>[a-z]{{3,63}})\.(?P<group>{_GROUP})/(?P<name>{_NAME}){_END}",
]
# Pod web-0, Pods resource web-0 in namespace shop. Any two words may look like this.
_IN_PASSING = (
    rf"{_START}(?!resource )(?={_TYPE} (?:resource )?(?P<name>{_NAME}){_END}"
    rf"(?: in namespace (?P<namespace>{_NAME}))?)"
)
_INVENTORY_ID = rf"(?P<namespace>{_NAME})?_(?P<name>{_NAME})_(?P<group>{_GROUP}|)_(?P<kind>{_KIND})"


class Reference(NamedTuple):
    # As it was written: in any letter case, maybe a plural. A guess may be no kind at all.
    kind: str
    # None if it is not said. The core group is "".
    group: str | None
    # If it is not said, the object's own, even for a kind that has no namespace.
    namespace: str
    name: str
    # The field that it is in.
    source: str
    # Whether a field states the kind and the name. Anything else is a guess.
    certain: bool
    # Whether a message names it, which makes it the likelier cause.
    mentioned: bool = False
    # So slight a guess that it counts only if the object exists.
    loose: bool = False

    @property
    def is_awaited(self) -> bool:
        """Whether the object says that it cannot go on without this one."""
        return self.mentioned or self.source.endswith(".dependsOn")

    @property
    def is_asked_for(self) -> bool:
        return self.source.startswith("spec")

    @property
    def may_be_output(self) -> bool:
        """The object may be what creates it, as a Certificate does for its `secretName`."""
        return not self.certain and not self.source.endswith(_INPUTS)


def references_of(obj: Object, events: Iterable[str] = ()) -> list[Reference]:
    """Each once, and those that its messages or the `events` name first."""
    fields = [
        each._replace(namespace=each.namespace or obj.namespace)
        for part in ("spec", "status")
        for each in _in_field(obj, obj.get(part), part, part)
    ]
    fields.sort(key=lambda each: not each.certain)
    said = [
        (".".join(path), text)
        for path, text in strings_in(obj.get("status"), ("status",))
        if _MESSAGE_KEY.search(path[-1]) and _SKIPPED.isdisjoint(path)
    ]
    by_name = defaultdict(list)
    for each in fields:
        by_name[each.name].append(each)
    settings = {text for _, text in strings_in(obj.get("spec"), ())}
    mentions = []
    for source, text in [*said, *(("an event", text) for text in events)]:
        for mention in mentions_in(obj, text, source):
            # A message often leaves out the namespace or the group that a field gives.
            same = [each for each in by_name[mention.name] if is_same(mention, each)]
            is_any_word = mention.loose and mention.name.isalpha() and mention.name not in settings
            if not same and not is_any_word:
                same = [mention]
            for each in same:
                group = mention.group if each.group is None else each.group
                loose = mention.loose and each is mention
                mentions.append(each._replace(group=group, mentioned=True, loose=loose))
    mentions.sort(key=lambda each: each.loose)
    found: dict[tuple[str, ...], Reference] = {}
    for each in (*mentions, *fields):
        each = each._replace(namespace=each.namespace or obj.namespace)
        key = (each.kind.lower(), each.namespace, each.name)
        known = found.setdefault(key, each)
        if None not in (known.group, each.group) and known.group != each.group:
            found.setdefault((*key, str(each.group)), each)
    itself = (obj.kind.name.lower(), obj.namespace, obj.name)
    if itself in found and found[itself].group in (None, obj.kind.group):
        del found[itself]
    return list(found.values())


def needs_of(obj: Object, *kinds: Kind) -> Iterator[Ref]:
    """What its spec cannot do without, of these kinds and in its own namespace."""
    by_name = {kind.name: kind for kind in kinds}
    for each in _in_field(obj, obj.get("spec"), "spec", "spec"):
        is_input = not each.may_be_output or ".volumes." in each.source
        if is_input and each.kind in by_name and each.namespace in ("", obj.namespace):
            yield Ref(by_name[each.kind], obj.namespace, each.name)


class Making(IntEnum):
    """How an object shows that it may be meant to create another."""

    NOT = 0
    STARTS_ITS_NAME = 1
    HAS_ITS_NAME = 2
    NAMES_IT = 3
    SAID = 4


def making(obj: Object, other: Ref) -> Making:
    paths = (path for path, text in strings_in(obj.get("spec"), ()) if text == other.name)
    if any(_OUTPUT_KEY.fullmatch(key) for path in paths for key in path[-2:]):
        return Making.SAID
    if obj.name == other.name and other.kind.name in obj.kind.name:
        return Making.SAID
    fields = list(_in_field(obj, obj.get("spec"), "spec", "spec"))
    if named := [it for it in fields if (it.kind, it.name) == (other.kind.name, other.name)]:
        return Making.NAMES_IT if any(it.may_be_output for it in named) else Making.NOT
    # A chart gives one name to all its objects, also to the route or scaler of its workload.
    if any(it.kind == "Service" or it.source.lower().endswith("targetref") for it in fields):
        return Making.NOT
    if obj.name == other.name:
        return Making.HAS_ITS_NAME
    return Making.STARTS_ITS_NAME if other.name.startswith(f"{obj.name}-") else Making.NOT


def is_same(mention: Reference, field: Reference) -> bool:
    kinds = (field.kind.lower(), f"{field.kind.lower()}s")
    return mention.kind.lower() in kinds and mention.namespace in ("", field.namespace)


def _in_field(
    obj: Object, value: object, key: str, path: str, depth: int = 0
) -> Iterator[Reference]:
    if depth > _DEEPEST or key in _SKIPPED:
        return
    if isinstance(value, list):
        for item in value:
            yield from _in_field(obj, item, key, path, depth + 1)
    elif isinstance(value, dict) and value.get("optional") is not True:
        yield from _named(obj, value, key, path)
        for inner, item in value.items():
            yield from _in_field(obj, item, inner, f"{path}.{inner}", depth + 1)
    elif isinstance(value, str):
        if key == "id" and (entry := re.fullmatch(_INVENTORY_ID, value)):
            kind, group, namespace, name = entry.group("kind", "group", "namespace", "name")
            yield Reference(kind, group, namespace or "", name, path, certain=True)
        # Text in a field such as `clientSecret` may be the secret itself, and not its name.
        elif key == "dependsOn" or _NAMING_KEY.fullmatch(key):
            namespace, _, name = value.rpartition("/")
            yield from _named(obj, {"namespace": namespace, "name": name}, key, path)


def _named(obj: Object, value: Json, key: str, path: str) -> Iterator[Reference]:
    def text(name: str, pattern: str) -> str | None:
        found = value.get(name)
        return found if isinstance(found, str) and re.fullmatch(pattern, found) else None

    stated = text("kind", _KIND)
    kind, name = stated or _kind_for(obj, key), text("name", _NAME)
    namespace = text("namespace", _NAME) or ""
    if not name or (value.get("namespace") and not namespace):
        return
    if not kind:
        # `cluster: {name: db}` may mean a kind of its own API group.
        if not obj.kind.built_in and value.keys() <= {"name", "namespace"}:
            yield Reference(key, obj.kind.group, namespace, name, path, False, loose=True)
        return
    version = text("apiVersion", rf"({_GROUP}/)?v\w+")
    groups = (text("group", f"{_GROUP}|"), text("apiGroup", f"{_GROUP}|"))
    group = (
        version.rpartition("/")[0]
        if version
        else next((it for it in groups if it is not None), None)
    )
    if key == "dependsOn" and not stated:
        group = obj.kind.group
    yield Reference(kind, group, namespace, name, path, certain=bool(stated))


def _kind_for(obj: Object, key: str) -> str:
    """The kind that a field's name suggests, or nothing."""
    if key == "dependsOn":
        return obj.kind.name
    named = _NAMING_KEY.fullmatch(key)
    stem = named[1] if named else key
    known = next((kind for end, kind in _KINDS.items() if stem.lower().endswith(end)), "")
    if not named:
        return known if known in ("Secret", "ConfigMap", "ServiceAccount") else ""
    return _WHOLE_KEYS.get(key) or known or stem[0].upper() + stem[1:]


def mentions_in(obj: Object, text: str, source: str = "") -> Iterator[Reference]:
    patterns = (*_MENTIONS, _IN_PASSING)
    found = (it for pattern in patterns for it in re.finditer(pattern, text[:_LONGEST_MESSAGE]))
    for match in sorted(found, key=lambda each: each.start()):
        kind, group = match["kind"].replace(" ", ""), match["group"]
        if kind.lower() == "dependency":
            kind, group = obj.kind.name, obj.kind.group
        namespace = match.groupdict().get("namespace") or ""
        loose = match.re.pattern == _IN_PASSING
        yield Reference(kind, group, namespace, match["name"], source, False, loose=loose)
