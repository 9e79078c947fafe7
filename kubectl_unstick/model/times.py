"""Durations and timestamps as Kubernetes writes them. Both are held as seconds."""

from __future__ import annotations

import calendar
import os
import re
import time
from datetime import datetime
from functools import lru_cache

_UNITS = {
    "ns": 1e-9,
    "us": 1e-6,
    "\u00b5s": 1e-6,
    "\u03bcs": 1e-6,
    "ms": 1e-3,
    "s": 1,
    "m": 60,
    "h": 3600,
    "d": 86400,
}
_TERM = rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS)})"
_RUN_TIME = "%Y%m%d-%H%M%S"
_LONGEST = 2**63 / 1e9
_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(\.\d+)?(Z|[+-]\d\d:\d\d)")


def parse_duration(text: str) -> float | None:
    """Go's syntax without negatives, in any letter case, and with `d` because ages print it."""
    text = text.strip().lower().removeprefix("+")
    if text != "0" and not re.fullmatch(f"(?:{_TERM})+", text):
        return None
    seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_TERM, text))
    return seconds if seconds < _LONGEST else None


def format_duration(seconds: float) -> str:
    for unit in "dhm":
        if seconds >= 2 * _UNITS[unit]:
            return f"{int(seconds // _UNITS[unit])}{unit}"
    return f"{max(0, round(seconds))}s"


def parse_time(text: object) -> float | None:
    """None for what is absent or no time: Helm writes "" and year 1 for "never"."""
    return _parse_time(text) if isinstance(text, str) else None


@lru_cache(maxsize=1024)
def _parse_time(text: str) -> float | None:
    found = _TIMESTAMP.fullmatch(text)
    if not found or found[1] < "1970":
        return None
    try:
        moment = datetime.fromisoformat(found[1] + found[3].replace("Z", "+00:00"))
    except ValueError:
        return None
    return moment.timestamp() + float(found[2] or 0)


def new_run_id() -> str:
    """Sorts by time, and is a valid name for a matchCondition and a folder."""
    return f"{time.strftime(_RUN_TIME, time.gmtime())}-{os.urandom(2).hex()}"


def parse_run_time(run: str) -> float | None:
    try:
        return calendar.timegm(time.strptime(run.rpartition("-")[0], _RUN_TIME))
    except ValueError:
        return None


def format_time(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))
