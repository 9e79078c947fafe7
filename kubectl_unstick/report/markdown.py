"""A plan for its reviewer, and past runs for a ticket. All text that is not ours is set as code."""

from __future__ import annotations

import re
from collections.abc import Sequence

from kubectl_unstick.model.findings import State
from kubectl_unstick.model.history import PastCause, PastRun, PastStep
from kubectl_unstick.model.options import Commands, Options
from kubectl_unstick.model.results import Report, Status
from kubectl_unstick.model.steps import MEANINGS, Step, risk_names
from kubectl_unstick.model.text import some
from kubectl_unstick.report.equivalents import equivalent
from kubectl_unstick.report.history import ending
from kubectl_unstick.report.tables import paragraphs
from kubectl_unstick.run.consent import with_its_words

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


def proposal(report: Report, options: Options) -> list[str]:
    """What a dry run would do. It folds nothing, since each step is to be agreed to."""
    facts = {
        "Context": report.context,
        "Server": report.server,
        "User": report.user,
        "Command": options.command,
        "Error": str(report.error or ""),
    }
    steps = sorted(report.steps, key=lambda step: step.order)
    commands = (equivalent(step, options.commands) for step in steps)
    parts = {
        "Targets": [
            f"- {code(each.target.described)}: {code(each.text)}" for each in report.outcomes
        ],
        "Causes": [
            f"- {code(each.cause.slug)}: {code(each.ref.described)}"
            f"{each.held_by and f', held by {code(each.held_by)}'}:"
            f" {code(with_its_words(each))}"
            for _, _, each in report.findings.values()
            if each.state is not State.INFO
        ],
        "Steps": [f"{number}. {_planned(step)}" for number, step in enumerate(steps, 1)]
        or ["None."],
        "Risks": _risks(risk_names(risk for step in steps for risk in step.risks)) or ["None."],
        "Also deleted": [
            f"- {code(each.ref.described)}, with {code(str(each.because))}"
            for each in report.also_deleted.values()
        ],
        "Not read": [
            f"- {code(each.resource)}: {code(each.reason)}" for each in report.unread.values()
        ],
        "Notes": [f"- {code(each)}" for each in (*report.alerts, *report.notes)],
        "The same with kubectl": [f"- {code(command)}" for command in commands if command],
    }
    return paragraphs(
        ["## kubectl-unstick plan"],
        _facts(facts),
        *(part for title, lines in parts.items() if lines for part in ([f"### {title}"], lines)),
    )[:-1]


def _planned(step: Step) -> str:
    details = {
        "Once": step.waits_for,
        "Effect": step.consequence,
        "Risk": ", ".join(risk_names(step.risks)),
        "May leave behind": ", ".join(step.leaks),
    }
    said = (f"{name}: {code(text)}" for name, text in details.items() if text)
    return ". ".join([f"{code(step.summary)} on {code(step.ref.described)}", *said])


def _facts(facts: dict[str, str]) -> list[str]:
    return [f"- {name}: {code(value)}" for name, value in facts.items() if value]


def _risks(names: Sequence[str]) -> list[str]:
    return [f"- {code(name)}: {_MEANINGS.get(name, 'from a newer release')}" for name in names]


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
    unknown = ["The release that made this run did not record them."]
    undo = _commands(run).unstick("undo", run.id, *backup_flags)
    return paragraphs(
        [f"## kubectl-unstick run {code(run.id)}"],
        _facts(facts),
        ["### Causes"],
        causes or unknown,
        ["### Writes"],
        [f"{number}. {_write(step)}" for number, step in enumerate(run.steps, 1)] or ["None."],
        ["### Risks accepted"],
        _risks(run.risks) or (["None."] if run.causes else unknown),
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
