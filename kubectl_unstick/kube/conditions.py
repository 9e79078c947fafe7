"""The conditions that look wrong, on an object of a kind that we know nothing about."""

from __future__ import annotations

import re

from kubectl_unstick.model.objects import Json, Object
from kubectl_unstick.model.text import excerpt

_BAD_IF_TRUE = re.compile(
    r"fail|error|degraded|stalled|pressure|problem|denied|conflict|invalid|deadlock"
    r"|^not[a-z]|un(available|healthy|reachable|schedulable|ready)",
    re.I,
)
# Either value of these is normal.
_NEUTRAL = re.compile(r"ing$|paused|suspend|limited|disabled|allowed$", re.I)


def worries(obj: Object) -> list[str]:
    return [_line(each) for each in obj.conditions if _looks_wrong(each)]


def _looks_wrong(condition: Json) -> bool:
    name, status = str(condition.get("type")), str(condition.get("status"))
    if _BAD_IF_TRUE.search(name):
        return status == "True"
    return status in ("False", "Unknown") and not _NEUTRAL.search(name)


def _line(condition: Json) -> str:
    said = condition.get("message") or condition.get("reason") or "no reason is given"
    return excerpt(f"condition {condition.get('type')}={condition['status']}: {said}")
