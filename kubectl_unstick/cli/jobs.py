"""Runs a subcommand against the cluster. Importing this imports kr8s."""

from __future__ import annotations

import asyncio
import traceback

from kubectl_unstick.causes import focused
from kubectl_unstick.causes.planning import Planner
from kubectl_unstick.cli.console import STDERR, Console
from kubectl_unstick.cli.screen import Screen
from kubectl_unstick.cluster.client import Client
from kubectl_unstick.cluster.proxy import Proxy
from kubectl_unstick.cluster.view import Cluster
from kubectl_unstick.model.errors import OutOfTimeError, UnstickError
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.results import Report
from kubectl_unstick.run import selection
from kubectl_unstick.run.clock import Clock
from kubectl_unstick.run.history import History
from kubectl_unstick.run.session import Session
from kubectl_unstick.run.unstick import unstick

_FOCUSED: dict[str, Planner] = {
    "finalize-namespace": focused.finalize_namespace,
    "patch-finalizers": focused.patch_finalizers,
    "clear-claimref": focused.clear_claimref,
}


def perform(name: str, proxy: Proxy, options: Options, console: Console) -> int:
    endpoint = proxy.endpoint
    report = Report(endpoint.context, endpoint.server)
    screen = Screen(console, options, report)

    def log(line: str) -> None:
        if options.verbose:
            console.print(STDERR, [line])

    async def work() -> None:
        client = Client(proxy, options.request_timeout, log)
        clock, history = Clock(options.timeout, report), History(options.backup_dir)
        try:
            await _dispatch(
                name,
                Session(
                    Cluster(client), options, endpoint.namespace, screen, report, clock, history
                ),
            )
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


async def _dispatch(name: str, session: Session) -> None:
    """Imports only what this command needs: scripts call the focused ones in loops."""
    options = session.options
    refs: list[Ref] = []

    async def read() -> None:
        await session.connect()
        if name == "scan":
            from kubectl_unstick.run.scan import scan

            await scan(session)
        elif name != "undo":
            refs.extend(await selection.resolve(session.cluster.view(), options, session.namespace))
        if name == "why":
            from kubectl_unstick.run.why import why

            await why(session, refs)

    if not await session.clock.limit(read()):
        if not session.report.signal:
            raise OutOfTimeError(
                f"the time ran out (--timeout) while reading from {session.report.server}"
            )
    elif name == "undo":
        from kubectl_unstick.run.undo import undo

        await undo(session, options.selection.words[0].lower())
    elif name in _FOCUSED:
        await unstick(session, _FOCUSED[name], refs)
    elif name not in ("scan", "why"):
        from kubectl_unstick.causes import guided

        await unstick(session, guided.plan, refs)
