"""Runs a command against one cluster. Importing this imports kr8s."""

from __future__ import annotations

import asyncio
import traceback
from contextlib import suppress

from kubectl_unstick.cli.console import STDERR, Console
from kubectl_unstick.cli.screen import Screen
from kubectl_unstick.cluster.client import Client
from kubectl_unstick.cluster.kubeconfig import Endpoint
from kubectl_unstick.cluster.proxy import Proxy
from kubectl_unstick.cluster.view import Cluster
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.results import Report
from kubectl_unstick.run.history import History
from kubectl_unstick.run.session import Clock, Frontend, Function, Session, SignalledError


class Runner:
    """One connection, for any number of commands in turn. Make it inside the event loop."""

    def __init__(
        self, proxy: Proxy, options: Options, console: Console, logins: asyncio.Lock | None = None
    ) -> None:
        self._endpoint = proxy.endpoint
        self._verbose = options.verbose
        self._console = console
        self._client = Client(proxy, options.request_timeout, self._log, logins)

    async def __aenter__(self) -> Runner:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.close()

    async def run(
        self, function: Function, options: Options, frontend: Frontend, clock: Clock
    ) -> None:
        """The outcome, or the error, goes into the clock's report."""
        report = clock.report
        session = Session(
            Cluster(self._client),
            options,
            self._endpoint.namespace,
            frontend,
            report,
            clock,
            History(options.backup_dir),
        )
        try:
            with suppress(SignalledError):
                await session.in_time(session.connect())
                await function(session)
        except UnstickError as error:
            report.error = error
        if report.error and (cause := report.error.__cause__):
            for line in "".join(
                traceback.format_exception(None, cause, cause.__traceback__)
            ).splitlines():
                self._log(line)

    async def on_screen(self, function: Function, options: Options) -> Screen:
        """Runs it until it ends or a signal comes. The screen has yet to `finish`."""
        screen = Screen(self._console, options, report_for(self._endpoint))
        await self.run(function, options, screen, Clock(options.timeout, screen.report).listen())
        self._console.clear_status()
        return screen

    def _log(self, line: str) -> None:
        if self._verbose:
            self._console.print(STDERR, [line])


def run_once(function: Function, proxy: Proxy, options: Options, console: Console) -> int:
    async def work() -> int:
        async with Runner(proxy, options, console) as runner:
            screen = await runner.on_screen(function, options)
            screen.finish()
        return screen.report.exit_code

    return asyncio.run(work())


def report_for(endpoint: Endpoint) -> Report:
    return Report(endpoint.context, endpoint.server, endpoint.user)
