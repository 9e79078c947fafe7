"""`history --kept`: the volumes that cost money until somebody decides."""

from __future__ import annotations

import time
from collections.abc import Sequence

from kubectl_unstick.model.objects import Json
from kubectl_unstick.model.results import RestingVolume
from kubectl_unstick.model.times import format_duration, format_time
from kubectl_unstick.report.results import how_to_destroy
from kubectl_unstick.report.tables import Style

_HEADERS = ("VOLUME", "SIZE", "STATUS", "KEPT FOR", "CLAIM", "RUN")


def table(style: Style, volumes: Sequence[RestingVolume]) -> list[str]:
    rows = [
        [
            each.volume.name,
            each.size,
            each.phase,
            format_duration(time.time() - each.since) if each.since else "",
            each.volume.claim,
            each.run,
            each.reuse,
            how_to_destroy(each.volume),
        ]
        for each in volumes
    ]
    return style.table((*_HEADERS, "TO REUSE IT", "TO DESTROY ITS DATA"), rows)


def as_json(resting: RestingVolume) -> Json:
    return {
        **resting.volume._asdict(),
        "size": resting.size,
        "phase": resting.phase,
        "run": resting.run,
        "since": format_time(resting.since) if resting.since else None,
        "reuse": resting.reuse,
    }
