"""Scans in Prometheus' text format. Names of objects stay out, so that series stay few."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence

from kubectl_unstick.model.errors import Exit
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.results import Report
from kubectl_unstick.model.text import visible

_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n"}


def metrics(reports: Sequence[Report]) -> str:
    held: dict[str, dict[Ref, Plan]] = {}
    for report in reports:
        for group in report.groups:
            for plan in group.plans:
                labels = _labels(
                    context=report.context,
                    namespace=plan.target.scope_name,
                    kind=plan.target.kind.name,
                    cause=group.root.cause.slug,
                )
                held.setdefault(labels, {})[plan.target] = plan
    scans = {_labels(context=report.context): report for report in reports}
    now = time.time()
    lines = [
        *_gauge(
            "stuck_objects",
            "Stuck objects, by root cause. An object with two causes counts under both.",
            {labels: len(plans) for labels, plans in held.items()},
        ),
        *_gauge(
            "oldest_stuck_seconds",
            "How long the oldest of them has been stuck, where that is known.",
            {
                labels: max(0, round(now - min(times)))
                for labels, plans in held.items()
                if (
                    times := [
                        top.since
                        for plan in plans.values()
                        for top in plan.findings[:1]
                        if top.since
                    ]
                )
            },
        ),
        *_gauge(
            "unread_kinds",
            "Kinds that the scan could not read.",
            {labels: len({name for name, _ in each.unread}) for labels, each in scans.items()},
        ),
        *_gauge(
            "unjudged_objects",
            "With --unwell, the objects whose status the scan could not understand.",
            {labels: each.unjudged for labels, each in scans.items()},
        ),
        *_gauge(
            "scan_success",
            "1 if the scan reached an answer, and 0 if it failed or could not tell.",
            {
                labels: int(
                    not (each.error or each.narrowed_to) and each.exit_code in (Exit.OK, Exit.STUCK)
                )
                for labels, each in scans.items()
            },
        ),
    ]
    return "".join(f"{line}\n" for line in lines)


def _gauge(name: str, meaning: str, samples: Mapping[str, int]) -> Iterator[str]:
    yield f"# HELP kubectl_unstick_{name} {meaning}"
    yield f"# TYPE kubectl_unstick_{name} gauge"
    yield from (f"kubectl_unstick_{name}{{{key}}} {samples[key]}" for key in sorted(samples))


def _labels(**values: str) -> str:
    return ",".join(f'{name}="{"".join(map(_escaped, value))}"' for name, value in values.items())


def _escaped(character: str) -> str:
    """The format has three escapes, and lets anything else through to a terminal."""
    if character in _ESCAPES or character.isprintable():
        return _ESCAPES.get(character, character)
    return visible(character).replace("\\", "\\\\")
