"""Past runs, and the volumes that they kept, as tables and as JSON."""

from __future__ import annotations

import time
from collections.abc import Sequence

from kubectl_unstick.model.history import PastRun
from kubectl_unstick.model.objects import Json
from kubectl_unstick.model.results import RestingVolume
from kubectl_unstick.model.text import Advice, count
from kubectl_unstick.model.times import format_duration, format_time
from kubectl_unstick.report.results import how_to_destroy
from kubectl_unstick.report.tables import Style, paragraphs

_HEADERS = ("VOLUME", "SIZE", "STATUS", "KEPT FOR", "CLAIM", "RUN")


def ending(run: PastRun) -> str:
    if not run.readable:
        return "unreadable"
    if run.exit_code is not None:
        return f"exit {run.exit_code}"
    return "running" if run.running else "cut off"


def overview(style: Style, runs: Sequence[PastRun]) -> list[str]:
    rows = [
        [
            run.id,
            run.started,
            run.context or run.cluster.server,
            str(len(run.steps)),
            ending(run),
            run.command,
        ]
        for run in runs
    ]
    headers = ("RUN", "STARTED", "CONTEXT", "STEPS", "ENDED", "COMMAND")
    return paragraphs(style.table(headers, rows, _run_in_words), _secrets(style, runs))[:-1]


def _run_in_words(run: str, _: str, context: str, steps: str, end: str, command: str) -> list[str]:
    """The id tells when it started."""
    return [
        f"{run}: {count(int(steps), 'step')}, {end}{context and f', context {context}'}",
        Advice("  ", command),
    ]


def details(style: Style, run: PastRun) -> list[str]:
    rows = [
        [
            str(step.number),
            step.summary,
            str(step.ref),
            step.ref.namespace,
            step.status.value,
            str(step.saved or ""),
        ]
        for step in run.steps
    ]
    head = [
        f"Run {run.id}, {run.started}, {ending(run)}",
        f"Context {run.context} ({run.cluster.server})",
        run.command,
    ]
    steps = style.table(("STEP", "ACTION", "OBJECT", "NAMESPACE", "STATUS", "SAVED"), rows)
    return paragraphs(head if style.headers else [], steps, _secrets(style, [run]))[:-1]


def _secrets(style: Style, runs: Sequence[PastRun]) -> list[str]:
    held = [(run, file) for run in runs for file in run.secret_files] if style.headers else []
    return [f"Run {run.id} still holds copies of Secrets, in {file}" for run, file in held]


def problems(runs: Sequence[PastRun]) -> list[str]:
    return [f"warning: run {run.id}: {run.problem}" for run in runs if run.problem]


def as_json(run: PastRun) -> Json:
    return {
        "run": run.id,
        "started": run.started,
        "command": run.command,
        "user": run.user,
        "acceptedRisks": run.risks,
        "context": run.context,
        "server": run.cluster.server,
        "exitCode": run.exit_code,
        "problem": run.problem,
        "folder": str(run.folder),
        "savedSecrets": list(map(str, run.secret_files)),
        "steps": [
            {
                "action": step.action.slug,
                "object": step.ref.as_json(),
                "summary": step.summary,
                "leaks": step.leaks,
                "status": step.status.value,
                "saved": str(step.saved or ""),
            }
            for step in run.steps
        ],
    }


def kept_table(style: Style, volumes: Sequence[RestingVolume]) -> list[str]:
    rows = [
        [
            each.volume.name,
            each.size,
            each.phase,
            format_duration(time.time() - each.since) if each.since else "",
            each.volume.claim,
            each.run,
            Advice("", each.reuse),
            how_to_destroy(each.volume),
        ]
        for each in volumes
    ]
    return style.table((*_HEADERS, "TO REUSE IT", "TO DESTROY ITS DATA"), rows)


def kept_as_json(resting: RestingVolume) -> Json:
    return {
        **resting.volume._asdict(),
        "size": resting.size,
        "phase": resting.phase,
        "run": resting.run,
        "since": format_time(resting.since) if resting.since else None,
        "reuse": resting.reuse,
    }
