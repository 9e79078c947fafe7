"""`triage`: a loop over `scan`, `why` and the guided command, on plain lines."""

from __future__ import annotations

import asyncio
import re
import signal

from kubectl_unstick.cli.connect import proxy_for
from kubectl_unstick.cli.console import STDOUT, Console
from kubectl_unstick.cli.runner import Runner
from kubectl_unstick.cli.screen import Screen, read_line
from kubectl_unstick.cluster.proxy import Proxy
from kubectl_unstick.model.errors import Exit, UsageError
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.options import Options, Purpose, Selection
from kubectl_unstick.model.results import Group, Report
from kubectl_unstick.report import survey
from kubectl_unstick.report import triage as texts
from kubectl_unstick.report.tables import paragraphs
from kubectl_unstick.run.reading import if_unchanged, scan, why
from kubectl_unstick.run.session import Clock, Function
from kubectl_unstick.run.unstick import fix

_PROMPT = "NUMBER shows its plan, ?NUMBER explains, Enter scans again, q quits: "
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
        # Of each fix that was tried.
        self._fixes: list[Report] = []
        # The signal that ends triage itself.
        self._signal = 0

    async def run(self) -> int:
        screen = await self._run(scan, self._options)
        seen = {outcome.target: None for outcome in screen.report.outcomes}
        stays = True
        while stays and screen.report.groups:
            stays = await self._take_turn(screen)
            if self._signal:
                break
            # One fix often frees several others.
            screen = await self._run(scan, self._options)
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
        groups = screen.report.groups
        screen.list_for_triage()
        # The list may have pushed the result off the screen.
        self._print(texts.last_fix(self._fixes[-1]) if self._fixes else [])
        while (typed := await self._read()) not in (None, "q", "quit", "exit"):
            choice = _CHOICE.fullmatch(typed or "")
            if not typed:
                return True
            if not (choice and 1 <= int(choice[2]) <= len(groups)):
                self._print([f'"{typed}" is not a number from 1 to {len(groups)}.'])
            elif await self._choose(groups[int(choice[2]) - 1], explain=bool(choice[1])):
                return True
        return False

    async def _choose(self, group: Group, *, explain: bool) -> bool:
        """Returns whether the list may be out of date. If not, what was printed stays in sight."""
        if not (explain or group.fixable):
            self._print(survey.advice("There is no safe fix that we can apply.", group))
            return False
        plans = group.plans if explain else group.fixable
        self._print(texts.other_causes(group))
        screen = await self._run(
            if_unchanged(plans, why if explain else fix),
            self._aimed_at(plans, Purpose.EXPLAIN if explain else Purpose.FIX),
        )
        screen.finish()
        self._console.print(STDOUT, [""])
        if explain:
            return bool(screen.report.error or self._signal)
        self._fixes.append(screen.report)
        if screen.report.exit_code == Exit.NEEDS_CONSENT and any(
            plan.needed_flags or plan.offers for plan in plans
        ):
            self._print(survey.advice("There are other ways, outside triage:", group))
        return True

    def _aimed_at(self, plans: list[Plan], purpose: Purpose) -> Options:
        refs = tuple(plan.target for plan in plans)
        options = self._options._replace(purpose=purpose, selection=Selection(picked=refs))
        scopes = {ref.scope for ref in refs if ref.namespace}
        if len(scopes) > 1 or len(refs) > _MOST_NAMES:
            return options
        # `history` shows this command, which tells more than "triage" does.
        age = [word for word in options.arguments if word.startswith("--older-than=")]
        names = [ref.words[0] for ref in refs]
        return options._replace(arguments=(*names, *min(scopes, default=()), *age))

    async def _run(self, function: Function, options: Options) -> Screen:
        screen = await self._runner.on_screen(function, options)
        # Ctrl-C stops only the plan or the explanation in hand.
        if screen.report.signal != signal.SIGINT or function is scan:
            self._signal = screen.report.signal
        return screen

    async def _read(self) -> str | None:
        """None at the end of input, or at a signal."""
        clock = Clock(None, Report()).listen()
        reading = asyncio.ensure_future(read_line(self._console, _PROMPT))
        line = reading.result() if await clock.limit(reading) else ""
        self._signal = clock.report.signal
        return line.strip().lower() if line else None

    def _print(self, lines: list[str]) -> None:
        self._console.print(STDOUT, paragraphs(lines))
