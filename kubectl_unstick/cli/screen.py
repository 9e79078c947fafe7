"""What the user of one run sees and is asked: which text goes to which stream, and when."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Sequence
from contextlib import suppress

from kubectl_unstick.cli.console import STDERR, STDIN, STDOUT, Console
from kubectl_unstick.model.errors import Exit
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.options import Options, Purpose
from kubectl_unstick.model.results import Report
from kubectl_unstick.model.text import Advice, prefixed
from kubectl_unstick.model.times import format_duration
from kubectl_unstick.report import answer, handoff, results
from kubectl_unstick.report import plans as plan_tables
from kubectl_unstick.report.lines import Tone, Verbatim, marked, wrap
from kubectl_unstick.report.tables import Style, paragraphs

# Without a terminal, progress is a log: nothing for a short wait, then a line now and then.
_FIRST_LOG, _NEXT_LOG = 3.0, 15.0


class Screen:
    def __init__(self, console: Console, options: Options, report: Report) -> None:
        self.report = report
        self._console = console
        self._options = options
        self._style = console.style(STDOUT, options)
        self._purpose = options.purpose
        self._progress = Progress(console, log=self._purpose is not Purpose.SURVEY)
        self._shown: Sequence[Plan] = ()
        self._context_named = False

    @property
    def can_ask(self) -> bool:
        return self._console.can_ask

    def show(self, plans: Sequence[Plan]) -> None:
        if plans:
            self._shown = plans
            lines = self._plan_lines(self._style, plans) if self._options.tabular else []
            self._tell(answer.with_fix(plans), lines)

    async def ask(self, plans: Sequence[Plan]) -> bool:
        if not (self._options.tabular and self._style.width):
            # Nobody may agree to a plan that went into a pipe.
            head = [self._context, ""] if self._options.tabular else []
            lines = self._plan_lines(self._console.style(STDERR, self._options), self._shown)
            first = answer.with_fix(self._shown) if self._options.output == "json" else []
            self._console.print(STDERR, [*first, "", *head, *lines])
        agreed = await _confirm(self._console, plans)
        self._progress.restart()
        return agreed

    def progress(self, text: str) -> None:
        if self._purpose is Purpose.AWAIT and not self._console.can_redraw:
            # It tells only of changes, and a log keeps each.
            self._console.print(STDERR, [text])
        else:
            self._progress.show(text)

    def alert(self, alert: Advice) -> None:
        text = marked(Tone.BAD, f"Warning: {alert.text}{alert.command and ':'}")
        command = [Verbatim(f"  {alert.command}")] if alert.command else []
        self._console.print(STDERR, [text, *command, ""])

    def finish(self) -> None:
        """Each format is imported on first use, to keep start-up quick."""
        report, console = self.report, self._console
        if self._options.output == "json":
            from kubectl_unstick.report.document import document

            console.json(document(report, self._options))
        elif self._purpose is Purpose.PREDICT:
            self._finish_what_if()
        elif self._options.output == "prometheus":
            from kubectl_unstick.report.prometheus import metrics

            console.write(STDOUT, metrics([report]))
        elif self._options.output == "markdown":
            from kubectl_unstick.report.markdown import proposal

            console.data(proposal(report, self._options))
        elif self._options.output == "name":
            wanted = Exit.OK if self._purpose in (Purpose.FIX, Purpose.AWAIT) else Exit.STUCK
            console.arguments(each.target.words for each in report.outcomes if each.exit is wanted)
            console.print(
                STDERR, results.kept_volumes(console.style(STDERR, self._options), report)
            )
        elif self._purpose is Purpose.SURVEY:
            self._finish_scan()
        else:
            self._finish_run()
        console.print(STDERR, [] if self._options.tabular else results.run_line(report))
        console.print(STDERR, results.caveats(self._style, report))
        # The headline of a forecast has said it.
        is_told = report.forecasts and self._options.tabular and not report.error
        console.print(STDERR, [] if is_told else results.without_answer(report))
        self._print_ways_ahead()
        if report.signal:
            done = "run the same command to carry on" if report.run else "nothing was changed"
            console.print(STDERR, [f"Interrupted by signal {report.signal}; {done}"])

    @property
    def _context(self) -> str:
        return f"Context {self.report.context or '<none>'} ({self.report.server})"

    def _tell(self, first: Sequence[str], lines: Sequence[str]) -> None:
        """The answer; then the context, once; then the tables. A pipe gets only what it parses."""
        if not (self._options.tabular and self._style.width):
            self._console.print(STDERR, [] if self._options.output == "json" else first)
            first = []
        context = [] if self._context_named else [self._context]
        self._context_named = True
        in_table = self._options.tabular and self._style.headers
        self._console.print(STDERR, [] if in_table else context)
        if self._options.tabular:
            self._console.print(STDOUT, [*paragraphs(first, context if in_table else []), *lines])

    def _diagnosis(self, style: Style, plans: Sequence[Plan]) -> list[str]:
        remarks = plan_tables.remarks(style, plans, all_evidence=self._purpose is Purpose.EXPLAIN)
        return paragraphs(plan_tables.chain(style, plans), remarks)

    def _plan_lines(self, style: Style, plans: Sequence[Plan]) -> list[str]:
        possible = [plan for plan in plans if plan.is_on_offer]
        commands = (
            plan_tables.equivalents(possible, self._options.commands)
            if self._options.consent.dry_run
            else []
        )
        steps = plan_tables.steps(style, possible)
        return self._diagnosis(style, plans) + paragraphs(
            steps, plan_tables.also_deleted(style, possible), plan_tables.risks(possible), commands
        )

    def _finish_run(self) -> None:
        report, style = self.report, self._style
        stuck = [
            each.plan
            for each in report.outcomes
            if each.plan and each.plan.findings and each.exit is Exit.STUCK
        ]
        if stuck and not (self._purpose is Purpose.EXPLAIN or report.signal):
            self._tell(answer.without_fix(stuck), self._diagnosis(style, stuck))
        ending = [*results.notes(style, report), *results.run_line(report)]
        lines = paragraphs(
            results.table(style, report), results.kept_volumes(style, report), ending
        )
        self._console.print(STDOUT, lines[:-1])
        if not (lines or report.outcomes or report.error or report.signal):
            self._console.print(STDERR, ["Nothing that is selected is stuck"])

    def _finish_scan(self) -> None:
        from kubectl_unstick.report import survey

        report, style, groups = self.report, self._style, self.report.groups
        if groups and style.width:
            self._tell([survey.headline(groups)], survey.entries(style, groups))
        elif groups:
            self._tell([], survey.tables(style, groups))
        elif self._console.style(STDERR).width and report.exit_code == Exit.OK:
            self._console.print(STDERR, [f"{self._context}: nothing is stuck"])
        if groups and style.width and (report.notes or results.caveats(style, report)):
            self._console.print(STDOUT, [""])
        self._console.print(
            STDERR, (prefixed("Note: ", note) for note in results.notes(style, report))
        )

    def _finish_what_if(self) -> None:
        from kubectl_unstick.report import forecast

        report, options = self.report, self._options
        if options.output == "markdown":
            self._console.data(forecast.markdown(report.forecasts, options, report.context))
        for each in report.forecasts if options.tabular else ():
            lines = forecast.tables(self._style, each, options)
            last = each is report.forecasts[-1]
            self._tell([forecast.headline(each, options)], lines[:-1] if last else lines)
        if not (report.forecasts or report.error or report.signal):
            self._console.print(STDERR, ["Nothing that is selected exists"])

    def _print_ways_ahead(self) -> None:
        ways = results.ways_ahead(self.report, self._options)
        stream = STDOUT if self._purpose is Purpose.EXPLAIN and self._options.tabular else STDERR
        for purpose, command, _ in ways:
            self._console.print(
                stream, ["", f"{purpose[0].upper()}{purpose[1:]}:", Advice("  ", command)]
            )
        if block := handoff.block(self.report, self.report.outcomes, self._options):
            self._console.print(stream, ["", *block])


class Progress:
    """Tells on stderr what long work waits for, and how long it has taken."""

    def __init__(self, console: Console, *, log: bool) -> None:
        self._console = console
        self._log = log
        self._timer: asyncio.TimerHandle | None = None
        self.restart()

    def restart(self) -> None:
        """The time that a person took to answer is not time spent waiting."""
        self._started = time.monotonic()
        self._next_log = self._started + _FIRST_LOG

    def show(self, text: str) -> None:
        now = time.monotonic()
        if self._console.can_redraw:
            line = f"[{format_duration(now - self._started)}] {text}"
            self._console.status(line)
            if self._timer:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_later(1, self._tick, line, text)
        elif self._log and now >= self._next_log:
            self._next_log = now + _NEXT_LOG
            self._console.print(STDERR, [f"{text} ({format_duration(now - self._started)} so far)"])

    def _tick(self, line: str, text: str) -> None:
        # Whatever was printed since, such as a question, has ended this wait.
        if self._console.status_shown == line:
            self.show(text)


async def _confirm(console: Console, plans: Sequence[Plan]) -> bool:
    names = list(dict.fromkeys(name for plan in plans for name in plan.names_to_type))
    if names:
        *above, last = wrap(
            f"To go ahead, type {' '.join(names)}:", console.style(STDERR).width - 1
        )
        console.print(STDERR, above)
        answer = await read_line(console, f"{last} ")
        return answer.split() == " ".join(names).split()
    return (await read_line(console, "Go ahead? [y/N] ")).strip().lower() in ("y", "yes")


async def read_line(console: Console, prompt: str) -> str:
    """Through the event loop, so that a signal can still end the run."""
    console.write(STDERR, prompt)
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(STDIN, typed.set)
    line = b""
    try:
        await typed.wait()
        with suppress(OSError):
            line = os.read(STDIN, 65536)
    finally:
        loop.remove_reader(STDIN)
        console.write(STDERR, "\n" if line.endswith(b"\n") else "\n\n")
    return os.fsdecode(line)
