"""Past runs, as tables and as JSON."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_unstick.model.history import PastRun
from kubectl_unstick.model.objects import Json
from kubectl_unstick.model.text import count
from kubectl_unstick.report.tables import Style, paragraphs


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
        f"  {command}",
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
