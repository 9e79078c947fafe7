"""Decides what goes to which stream, in which format."""

from __future__ import annotations

import os
from collections.abc import Sequence

from kubectl_unstick.cli.console import STDERR, STDIN, STDOUT, Console
from kubectl_unstick.cli.prompts import confirm
from kubectl_unstick.model.errors import Exit
from kubectl_unstick.model.findings import Alert, Plan, State
from kubectl_unstick.model.options import Options, Purpose
from kubectl_unstick.model.results import Report
from kubectl_unstick.model.text import shell
from kubectl_unstick.report import plans as plan_tables
from kubectl_unstick.report import results, survey
from kubectl_unstick.report.document import document
from kubectl_unstick.report.fallout import also_deleted
from kubectl_unstick.report.tables import Style, paragraphs


class Screen:
    def __init__(self, console: Console, options: Options, report: Report) -> None:
        self._console = console
        self._options = options
        self._report = report
        self._style = Style(options.output == "wide", options.headers)
        self._tabular = options.output in ("", "wide")
        self._purpose = options.purpose
        self._shown: list[str] = []
        self._context_named = False

    @property
    def can_ask(self) -> bool:
        return os.isatty(STDIN) and os.isatty(STDERR)

    def show(self, plans: Sequence[Plan]) -> None:
        if plans:
            self._name_context()
            self._shown = self._plan_lines(plans)
            self._console.print(STDOUT, self._shown if self._tabular else [])

    async def ask(self, plans: Sequence[Plan]) -> bool:
        if not (self._tabular and os.isatty(STDOUT)):
            self._console.print(STDERR, [*([self._context] if self._tabular else []), *self._shown])
        return await confirm(self._console, plans)

    def progress(self, text: str) -> None:
        self._console.status(text, log=self._purpose is not Purpose.SURVEY)

    def alert(self, alert: Alert) -> None:
        lines = [f"Warning: {alert.text}:", f"  {alert.command}"]
        self._console.print(STDERR, [*(lines if alert.command else [f"Warning: {alert.text}"]), ""])

    def finish(self) -> None:
        report, console = self._report, self._console
        if self._options.output == "json":
            console.json(document(report, self._options))
        elif self._options.output == "name":
            wanted = Exit.OK if self._purpose is Purpose.FIX else Exit.STUCK
            console.print(
                STDOUT,
                (shell(*each.target.words) for each in report.outcomes if each.exit is wanted),
            )
            console.print(STDERR, results.kept_volumes(self._style, report))
        elif self._purpose is Purpose.SURVEY:
            self._finish_scan()
        else:
            self._finish_run()
        console.print(STDERR, [] if self._tabular else results.run_line(report))
        console.print(STDERR, results.caveats(self._style, report))
        errors = [each.text for each in report.outcomes if results.is_error(each)]
        errors += [str(report.error)] if report.error else []
        console.print(STDERR, (f"error: {text}" for text in dict.fromkeys(errors)))
        self._print_ways_ahead()
        if report.signal:
            done = "run the same command to carry on" if report.run else "nothing was changed"
            console.print(STDERR, [f"Interrupted by signal {report.signal}; {done}"])

    @property
    def _context(self) -> str:
        return f"Context {self._report.context or '<none>'} ({self._report.server})"

    def _name_context(self) -> None:
        if not self._context_named:
            self._context_named = True
            in_table = self._tabular and self._style.headers
            self._console.print(
                STDOUT if in_table else STDERR, [self._context, ""] if in_table else [self._context]
            )

    def _diagnosis(self, plans: Sequence[Plan]) -> list[str]:
        remarks = plan_tables.remarks(
            self._style, plans, all_evidence=self._purpose is Purpose.EXPLAIN
        )
        return paragraphs(plan_tables.chain(self._style, plans), remarks)

    def _plan_lines(self, plans: Sequence[Plan]) -> list[str]:
        possible = [plan for plan in plans if not plan.having(State.BLOCKED)]
        commands = (
            plan_tables.equivalents(possible, self._options.commands)
            if self._options.consent.dry_run
            else []
        )
        steps = plan_tables.steps(self._style, possible)
        return self._diagnosis(plans) + paragraphs(
            steps, also_deleted(self._style, possible), plan_tables.risks(possible), commands
        )

    def _finish_run(self) -> None:
        report, style = self._report, self._style
        stuck = [
            each.plan
            for each in report.outcomes
            if each.plan and each.plan.findings and each.exit is Exit.STUCK
        ]
        diagnosis = (
            [] if self._purpose is Purpose.EXPLAIN or report.signal else self._diagnosis(stuck)
        )
        if diagnosis:
            self._name_context()
        ending = [*results.notes(style, report), *results.run_line(report)]
        lines = diagnosis + paragraphs(
            results.table(style, report), results.kept_volumes(style, report), ending
        )
        self._console.print(STDOUT, lines[:-1])
        if not (lines or report.outcomes or report.error or report.signal):
            self._console.print(STDERR, ["Nothing that is selected is stuck"])

    def _finish_scan(self) -> None:
        report, style = self._report, self._style
        if report.groups:
            self._name_context()
            entries = paragraphs(survey.table(style, report.groups))
            self._console.print(STDOUT, (entries + survey.remedies(style, report.groups))[:-1])
        elif os.isatty(STDERR) and report.exit_code == Exit.OK:
            self._console.print(STDERR, [f"{self._context}: nothing is stuck"])
        self._console.print(STDERR, (f"Note: {note}" for note in results.notes(style, report)))

    def _print_ways_ahead(self) -> None:
        ways = results.ways_ahead(self._report, self._options)
        stream = STDOUT if self._purpose is Purpose.EXPLAIN and self._tabular else STDERR
        for purpose, command in ways:
            self._console.print(stream, ["", f"{purpose[0].upper()}{purpose[1:]}:", f"  {command}"])
