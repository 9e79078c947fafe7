"""Whether an object's own spec or status says that its deletion is protected."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubectl_unstick.controllers import names
from kubectl_unstick.kube.events import is_message_key
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.text import excerpt

# Matched with `names.plain`, which makes `deletionProtection` and "deletion protection" alike.
_PHRASE = (
    r"(delet(e|ion)|terminat(e|ion))-(i-)?protect(ion|ed)"
    r"|protect(ed|ion)?-(from|against)-(accidental-)?(delet(e|ion)|termination)"
    r"|prevent-(destroy|delet(e|ion))|disable-api-termination"
)
_SETTING = re.compile(rf"\b({_PHRASE})(-enabled?)?$|^protect(ed)?$")
_DENIED = r"(-(i|wa|ha|been|now|turned|set|to))*-(off|disabled|removed|lifted|not|false|inactive)\b"
_STATEMENT = re.compile(rf"(?<!\bno-)(?<!\bnot-)(?<!\bdisabled-)\b({_PHRASE})\b(?!{_DENIED})")
_ON = ("true", "enabled", "on", "yes", "active")
_DEEPEST = 8


def deletion_protection(obj: Object) -> str:
    """The first setting or message that says so. Empty if none does."""
    found = (line for top in ("spec", "status") for line in _said(obj.get(top), (top,)))
    return excerpt(next(found, ""))


def _said(value: object, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(value, dict) and len(path) <= _DEEPEST:
        if {"type", "status"} <= value.keys():
            # The type of a condition is a setting, and its status is the value.
            value = {**value, "type": None, str(value["type"]): value["status"]}
        for key, inner in value.items():
            yield from _said(inner, (*path, key))
    elif isinstance(value, list):
        for inner in value:
            yield from _said(inner, path)
    elif _is_switched_on(path, value) or _is_stated(path, value):
        yield f"{'.'.join(path)}: {str(value).lower() if value is True else value}"


def _is_switched_on(path: tuple[str, ...], value: object) -> bool:
    key = path[-2] if path[-1] == "enabled" else path[-1]
    return str(value).lower() in _ON and bool(_SETTING.search(names.plain(key)))


def _is_stated(path: tuple[str, ...], value: object) -> bool:
    """Only in messages, because any other text may be a template or hold a secret."""
    is_message = path[0] == "status" and is_message_key(path[-1]) and isinstance(value, str)
    return is_message and bool(_STATEMENT.search(names.plain(str(value))))
