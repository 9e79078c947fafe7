"""When a CronJob's schedule is due, as the controller's cron library reads it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone, tzinfo
from itertools import count, product, takewhile
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.times import parse_duration

_SHORT = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_NAMES = {
    **{
        name: n
        for n, name in enumerate(re.findall("...", "janfebmaraprmayjunjulaugsepoctnovdec"), 1)
    },
    **{name: n for n, name in enumerate(re.findall("...", "sunmontuewedthufrisat"))},
}
_RANGES = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 6))


def runs_between(cron_job: Object, start: float, end: float) -> Iterator[float]:
    """After `start`, oldest first. The server has validated the schedule."""
    words = cron_job.get("spec.schedule").split()
    zone = _zone(
        words.pop(0).partition("=")[2] if "=" in words[0] else cron_job.get("spec.timeZone")
    )
    if words[0] == "@every":
        pause = max(1, parse_duration(words[1]) or 0)
        times: Iterator[float] = count(start + pause, pause)
    else:
        times = _on_the_calendar(_SHORT.get(words[0], "").split() or words, start, end, zone)
    return takewhile(lambda time: time <= end, (time for time in times if time > start))


def _zone(name: str | None) -> tzinfo:
    try:
        return ZoneInfo(name) if name else timezone.utc
    except ZoneInfoNotFoundError:
        # A slim image has no time zones. The count of runs is then off by a day's worth at most.
        return timezone.utc


def _on_the_calendar(fields: list[str], start: float, end: float, zone: tzinfo) -> Iterator[float]:
    minutes, hours, dates, months, weekdays = map(_values, fields, _RANGES)
    # If both the date and the weekday are restricted, either one is enough.
    fits = all if {*fields[2].split(","), *fields[4].split(",")} & {"*", "?", "*/1"} else any
    day = datetime.fromtimestamp(start, zone).replace(hour=0, minute=0, second=0, microsecond=0)
    while day.timestamp() <= end:
        if day.month in months and fits((day.day in dates, day.isoweekday() % 7 in weekdays)):
            for hour, minute in product(hours, minutes):
                yield day.replace(hour=hour, minute=minute).timestamp()
        day += timedelta(days=1)


def _values(field: str, limits: tuple[int, int]) -> list[int]:
    found: set[int] = set()
    for term in filter(None, field.lower().split(",")):
        span, _, step = term.partition("/")
        if span[0] in "*?":
            low, high = limits
        else:
            ends = [int(_NAMES.get(each, each)) for each in span.split("-")]
            # "5/10" runs on to the end of the range.
            low, high = ends[0], limits[1] if step and len(ends) == 1 else ends[-1]
        found.update(range(low, high + 1, int(step or 1)))
    return sorted(found)
