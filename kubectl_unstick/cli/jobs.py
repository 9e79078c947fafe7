"""Runs a subcommand against the cluster. Importing this imports kr8s."""

from __future__ import annotations

import asyncio
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress

from kubectl_unstick.cli.console import STDERR, Console
from kubectl_unstick.cli.screen import Screen
from kubectl_unstick.cluster.client import Client
from kubectl_unstick.cluster.proxy import Proxy
from kubectl_unstick.cluster.view import Cluster
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.results import Report
from kubectl_unstick.run.clock import Clock
from kubectl_unstick.run.history import History
from kubectl_unstick.run.session import Session, SignalledError


def perform(
    function: Callable[[Session], Awaitable[None]], proxy: Proxy, options: Options, console: Console
) -> int:
    endpoint = proxy.endpoint
    report = Report(endpoint.context, endpoint.server)
    screen = Screen(console, options, report)

    def log(line: str) -> None:
        if options.verbose:
            console.print(STDERR, [line])

    async def work() -> None:
        client = Client(proxy, options.request_timeout, log)
        clock, history = Clock(options.timeout, report), History(options.backup_dir)
        session = Session(
            Cluster(client), options, endpoint.namespace, screen, report, clock, history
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
                log(line)
        screen.finish()
        await client.close()

    asyncio.run(work())
    return report.exit_code
