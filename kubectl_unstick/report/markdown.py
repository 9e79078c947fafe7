"""Past runs as a record for a ticket. All that comes from a cluster or a journal is set as code."""

from __future__ import annotations

import re
from collections.abc import Sequence

from kubectl_unstick.model.history import PastCause, PastRun, PastStep
from kubectl_unstick.model.options import Commands
from kubectl_unstick.model.results import Status
from kubectl_unstick.model.steps import MEANINGS
from kubectl_unstick.model.text import some
from kubectl_unstick.report.history import ending
from kubectl_unstick.report.tables import paragraphs

_MEANINGS = {risk.value: text for risk, text in MEANINGS.items()}
_STATUSES = {
    Status.APPLIED: "done",
    Status.FAILED: "failed",
    Status.UNKNOWN: "sent, but its result is unknown",
}
_MOST_OBJECTS = 10


def ticket(runs: Sequence[PastRun], backup_flags: Sequence[str]) -> list[str]:
    duties = list(dict.fromkeys(duty for run in runs for duty in _duties(run, backup_flags)))
    return [
        *(line for run in runs for line in _run(run, backup_flags)),
        *paragraphs(["## Still to do"]),
        *([f"- [ ] {duty}" for duty in duties] or ["Nothing that the saved runs know of."]),
    ]


def code(text: str) -> str:
    """Nothing inside a code span is markup, a link or a mention."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    space = " " if "`" in text else ""
    return f"{fence}{space}{text or ' '}{space}{fence}"


def _run(run: PastRun, backup_flags: Sequence[str]) -> list[str]:
    facts = {
        "Context": run.context,
        "Server": run.cluster.server,
        "User": run.user,
        "Started": run.started,
        "Ended": run.ended,
        "Result": ending(run),
        "Command": run.command,
        "Problem": run.problem,
    }
    causes = [
        f"- {code(each.slug)}: {some(list(map(code, each.objects)), _MOST_OBJECTS)}"
        f"{_held_by(each)}: {code(each.detail)}"
        for each in run.causes
    ]
    risks = [f"- {code(name)}: {_MEANINGS.get(name, 'from a newer release')}" for name in run.risks]
    unknown = ["The release that made this run did not record them."]
    undo = _commands(run).unstick("undo", run.id, *backup_flags)
    return paragraphs(
        [f"## kubectl-unstick run {code(run.id)}"],
        [f"- {name}: {code(value)}" for name, value in facts.items() if value],
        ["### Causes"],
        causes or unknown,
        ["### Writes"],
        [f"{number}. {_write(step)}" for number, step in enumerate(run.steps, 1)] or ["None."],
        ["### Risks accepted"],
        risks or (["None."] if run.causes else unknown),
        ["### Undo"],
        ["This reverts what can be reverted, and names what cannot:"],
        [code(undo)],
    )


def _held_by(cause: PastCause) -> str:
    return "" if cause.held_by in ("", *cause.objects) else f", held by {code(cause.held_by)}"


def _write(step: PastStep) -> str:
    status = _STATUSES.get(step.status, "not applied")
    return f"{code(step.summary)} on {code(step.ref.described)}: {status}"


def _duties(run: PastRun, backup_flags: Sequence[str]) -> list[str]:
    done = [step for step in run.steps if step.may_have_applied]
    listing = code(_commands(run).unstick("history", "--kept", *backup_flags))
    kept = [
        f"Reuse or delete {code(str(step.ref))}. It was set to Retain, so its data stays and may"
        f" cost money. While it is unclaimed, {listing} gives the commands."
        for step in run.kept
    ]
    leaks = [
        f"Check whether {code(leak)} was left behind by {code(step.ref.described)}. Clean it up."
        for step in done
        for leak in step.leaks
    ]
    if "leak" in run.risks and not leaks:
        leaks = [f"Check what run {code(run.id)} left behind outside the cluster."]
    unfinished = [f"Run {code(run.id)} did not reach its goal. Run its command again."]
    return kept + leaks + (unfinished if run.unfinished and not run.running else [])


def _commands(run: PastRun) -> Commands:
    return Commands((("context", run.context),) if run.context else ())
