"""Runs `scan` against many clusters."""

from __future__ import annotations

import asyncio
import fnmatch
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from kubectl_unstick.cli.console import STDERR, STDOUT, Console
from kubectl_unstick.cli.runner import Runner, report_for
from kubectl_unstick.cli.screen import Progress
from kubectl_unstick.cluster import kubeconfig
from kubectl_unstick.cluster.proxy import Proxy
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.model.errors import UnstickError, UsageError
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.objects import Json
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.results import Report, fleet_exit_code
from kubectl_unstick.model.text import Advice, count, some, suggestion
from kubectl_unstick.report import survey
from kubectl_unstick.report.prometheus import metrics
from kubectl_unstick.run.session import Clock, Function

# Clusters. Each costs a kubectl process.
AT_A_TIME = 16


def run_in_each_context(function: Function, options: Options, console: Console) -> int:
    """Side by side. Each cluster has its own proxy, time limit and report."""
    config = kubeconfig.read(options.connection)
    names = _matching(kubeconfig.contexts(config), options.contexts)
    return asyncio.run(_Fleet(names, config, options, console).run(function))


def _matching(known: Sequence[str], patterns: Sequence[str]) -> list[str]:
    if not known:
        raise UnstickError("the kubeconfig has no contexts; set KUBECONFIG, or pass --kubeconfig")
    chosen: set[str] = set()
    for pattern in patterns:
        found = [pattern] if pattern in known else fnmatch.filter(known, pattern)
        # A cluster that is silently left out would look healthy.
        if not found:
            hint = suggestion(pattern, known) or "; see kubectl config get-contexts"
            raise UsageError(f'no context matches "{pattern}"{hint}')
        chosen.update(found)
    return sorted(chosen)


class _Unattended:
    """The frontend of one scan among many. A scan shows no plan and asks nothing."""

    can_ask = False

    def show(self, plans: Sequence[Plan]) -> None:
        pass

    async def ask(self, plans: Sequence[Plan]) -> bool:
        return False

    def progress(self, text: str) -> None:
        pass

    def alert(self, alert: Advice) -> None:
        pass


class _Fleet:
    def __init__(self, names: list[str], config: Json, options: Options, console: Console) -> None:
        self._config = config
        self._options = options
        self._console = console
        self._reports = {name: Report(name) for name in names}
        self._left = list(names)
        self._progress = Progress(console, log=False)
        self._threads = ThreadPoolExecutor(AT_A_TIME)

    async def run(self, function: Function) -> int:
        slots, logins = asyncio.Semaphore(AT_A_TIME), asyncio.Lock()

        async def in_turn(name: str) -> None:
            async with slots:
                try:
                    await self._run_in(name, function, logins)
                except UnstickError as error:
                    self._reports[name].error = error
            self._left.remove(name)
            # A login may be asking something on the terminal.
            if self._left and not logins.locked():
                left = f"{len(self._left)} of {count(len(self._reports), 'cluster')}"
                self._progress.show(f"waiting for {left}: {some(self._left, 3)}")

        clock = Clock(None, Report()).listen()
        await clock.limit(side_by_side(map(in_turn, self._reports)))
        self._console.clear_status()
        for name in self._left:
            self._reports[name].signal = clock.report.signal
        reports = list(self._reports.values())
        self._tell(reports)
        return fleet_exit_code(reports)

    async def _run_in(self, name: str, function: Function, logins: asyncio.Lock) -> None:
        options = self._options.in_context(name)
        endpoint = kubeconfig.resolve(options.connection, options.namespace, self._config)
        report = self._reports[name] = report_for(endpoint)
        proxy = Proxy(endpoint, may_prompt=True)
        in_thread = asyncio.get_running_loop().run_in_executor
        try:
            await in_thread(self._threads, proxy.wait_until_serving)
            async with Runner(proxy, options, self._console, logins) as runner:
                await runner.run(function, options, _Unattended(), Clock(options.timeout, report))
        finally:
            await in_thread(None, proxy.close)

    def _tell(self, reports: list[Report]) -> None:
        console, options = self._console, self._options
        style = console.style(STDOUT, options)
        if options.output == "json":
            console.json(survey.document(reports, options))
        elif options.output == "prometheus":
            console.write(STDOUT, metrics(reports))
        elif options.output == "name":
            console.arguments(survey.names(reports))
        else:
            console.print(STDOUT, survey.overview(style, reports))
        console.print(STDERR, survey.remarks(style, reports))
