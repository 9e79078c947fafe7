"""`triage`: a loop over `scan`, `why` and the guided command, on plain lines."""

from __future__ import annotations

import asyncio
import os
import re
import signal

from kubectl_unstick.cli.connect import proxy_for
from kubectl_unstick.cli.console import STDOUT, Console
from kubectl_unstick.cli.runner import Runner
from kubectl_unstick.cli.screen import Screen, read_line
from kubectl_unstick.cluster.proxy import Proxy
from kubectl_unstick.model.errors import Exit, UsageError
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.options import Options, Purpose, Selection
from kubectl_unstick.model.results import Group, Report
from kubectl_unstick.report import survey
from kubectl_unstick.report import triage as texts
from kubectl_unstick.report.tables import paragraphs
from kubectl_unstick.run.reading import if_unchanged, scan_with_young_locks, why
from kubectl_unstick.run.session import Clock, Function
from kubectl_unstick.run.unstick import fix

_PROMPT = "NUMBER shows its plan, ?NUMBER explains, Enter scans again, q quits: "
_SKIP_PROMPT = "Enter goes back to the list. To see our plan instead, type skip: "
_USUAL_ROWS = 24
_MOST_NAMES = 10
_CHOICE = re.compile(r"(\??) *([0-9]{1,9})\.?")


def triage(options: Options, console: Console) -> int:
    if options.consent.yes or options.consent.allowed:
        raise UsageError("triage asks about each plan, so it takes no --yes, --allow or --force")
    if not options.tabular:
        raise UsageError(f"triage has no -o {options.output}; use scan")
    if not (console.can_ask and console.style(STDOUT).width):
        raise UsageError(
            "triage needs a terminal. In a script, list what is stuck with `scan`,"
            " and free every stuck object of a type with `TYPE --all --yes`"
        )

    async def work(proxy: Proxy) -> int:
        async with Runner(proxy, options, console) as runner:
            return await _Triage(runner, options, console).run()

    with proxy_for(options.connection, options.namespace, may_prompt=True) as proxy:
        return asyncio.run(work(proxy))


class _Triage:
    def __init__(self, runner: Runner, options: Options, console: Console) -> None:
        self._runner = runner
        self._options = options
        self._console = console
        self._entries: list[texts.Entry] = []
        # Of each fix that was tried.
        self._fixes: list[Report] = []
        # The signal that ends triage itself.
        self._signal = 0

    async def run(self) -> int:
        screen = await self._scan()
        seen = {outcome.target: None for outcome in screen.report.outcomes}
        stays = True
        while stays and screen.report.groups:
            stays = await self._take_turn(screen)
            if self._signal:
                break
            # One fix often frees several others.
            screen = await self._scan()
            seen.update((outcome.target, None) for outcome in screen.report.outcomes)
        last = screen.report
        if not last.groups:
            screen.finish()
        if seen:
            known = None if self._signal else last
            self._console.print(STDOUT, texts.summary(seen, known, self._fixes, self._options))
        return 128 + self._signal if self._signal else last.exit_code

    async def _take_turn(self, screen: Screen) -> bool:
        """Answers the user until a new scan is due. Returns whether they stay."""
        report = screen.report
        self._entries = texts.renumbered(self._entries, report, self._fixes)
        by_number = {entry.number: entry for entry in self._entries}
        following = self._list(report, 0)
        while (typed := await self._read(_PROMPT)) not in (None, "q", "quit", "exit"):
            choice = _CHOICE.fullmatch(typed or "")
            entry = by_number.get(int(choice[2])) if choice else None
            if not typed:
                return True
            if typed in ("m", "more"):
                following = self._list(report, following)
            elif not (choice and entry):
                self._print([f'"{typed}" is not a number from 1 to {len(by_number)}.'])
            elif entry.closed:
                self._print([f"Entry {entry.number} is {entry.closed}."])
            elif await self._choose(report, entry.group, explain=bool(choice[1])):
                return True
        return False

    def _list(self, report: Report, first: int) -> int:
        """Fits the window, with its prompt. Returns where the next page starts."""
        style = self._console.style(STDOUT)
        head = [*texts.heading(style, report), ""]
        # The list may have pushed the result off the screen.
        foot = ["", *(texts.last_fix(self._fixes[-1]) if self._fixes else [])]
        taken = sum(len(style.finish(line)) for line in (*head, *foot, _PROMPT))
        rows = os.get_terminal_size(STDOUT).lines or _USUAL_ROWS
        lines, following = texts.page(style, self._entries, first, rows - taken, report.now)
        self._console.print(STDOUT, [*head, *lines, *foot])
        return following

    async def _choose(self, report: Report, group: Group, *, explain: bool) -> bool:
        """Returns whether the list may be out of date. If not, what was printed stays in sight."""
        removed = texts.removable(group)
        explain = explain or not (group.fixable or removed)
        if not explain and (gentler := texts.gentler(group, report.now)):
            self._print(gentler)
            if await self._read(_SKIP_PROMPT) != "skip":
                return True
        plans = group.fixable if group.fixable and not explain else group.plans
        refs, options = [plan.target for plan in plans], self._options
        if explain:
            options = options._replace(purpose=Purpose.EXPLAIN)
        elif removed:
            refs, intent = [each.ref for each in removed], options.intent._replace(remove=True)
            options = options._replace(purpose=Purpose.FIX, goals=("--remove",), intent=intent)
        else:
            young = texts.young_locks(group, report.now)
            intent = options.intent._replace(older_than=0) if young else options.intent
            options = options._replace(purpose=Purpose.FIX, intent=intent)
        self._print(texts.other_causes(group))
        screen = await self._run(
            if_unchanged(plans, why if explain else fix), _aimed_at(refs, options)
        )
        screen.finish()
        self._console.print(STDOUT, [""])
        if explain:
            return bool(screen.report.error or self._signal)
        self._fixes.append(screen.report)
        if screen.report.exit_code == Exit.NEEDS_CONSENT and any(
            plan.needed_flags or plan.offers for plan in group.fixable
        ):
            self._print(survey.advice("There are other ways, outside triage:", group))
        return True

    async def _scan(self) -> Screen:
        intent = self._options.intent._replace(unwell=True)
        return await self._run(scan_with_young_locks, self._options._replace(intent=intent))

    async def _run(self, function: Function, options: Options) -> Screen:
        screen = await self._runner.on_screen(function, options)
        # Ctrl-C stops only the plan or the explanation in hand.
        if screen.report.signal != signal.SIGINT or options.purpose is Purpose.SURVEY:
            self._signal = screen.report.signal
        return screen

    async def _read(self, prompt: str) -> str | None:
        """None at the end of input, or at a signal."""
        clock = Clock(None, Report()).listen()
        reading = asyncio.ensure_future(read_line(self._console, prompt))
        line = reading.result() if await clock.limit(reading) else ""
        self._signal = clock.report.signal
        return line.strip().lower() if line else None

    def _print(self, lines: list[str]) -> None:
        self._console.print(STDOUT, paragraphs(lines))


def _aimed_at(refs: list[Ref], options: Options) -> Options:
    options = options._replace(selection=Selection(picked=tuple(refs)))
    scopes = {ref.scope for ref in refs if ref.namespace}
    if len(scopes) > 1 or len(refs) > _MOST_NAMES:
        return options
    # `history` shows this command, which tells more than "triage" does.
    age = options.intent.older_than
    flags = [*options.goals, *([] if age is None else [f"--older-than={age:.0f}s"])]
    names = [ref.words[0] for ref in refs]
    return options._replace(arguments=(*names, *min(scopes, default=()), *flags))
