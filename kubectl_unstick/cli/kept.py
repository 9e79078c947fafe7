"""`history --kept`, which looks up in the cluster the volumes that past runs kept."""

from __future__ import annotations

import asyncio

from kubectl_unstick.cli.connect import proxy_for
from kubectl_unstick.cli.console import STDERR, STDOUT, Console
from kubectl_unstick.cli.jobs import Runner
from kubectl_unstick.cluster.proxy import Proxy
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.results import Report, RestingVolume
from kubectl_unstick.report import kept
from kubectl_unstick.report.document import document
from kubectl_unstick.report.history import problems
from kubectl_unstick.run.kept import resting_volumes
from kubectl_unstick.run.session import Session


def show_kept(options: Options, console: Console) -> int:
    volumes: list[RestingVolume] = []

    async def find(session: Session) -> None:
        volumes.extend(await resting_volumes(session))
        console.print(STDERR, problems(session.history.runs))

    async def work(proxy: Proxy) -> Report:
        async with Runner(proxy, options, console) as runner:
            return (await runner.on_screen(find, options)).report

    with proxy_for(options.connection, options.namespace, may_prompt=True) as proxy:
        report = asyncio.run(work(proxy))
    if report.error:
        raise report.error
    if options.output == "json":
        console.json({**document(report, options), "keptVolumes": list(map(kept.as_json, volumes))})
    elif options.output == "name":
        console.data(f"persistentvolume/{each.volume.name}" for each in volumes)
    elif volumes:
        console.print(STDOUT, kept.table(console.style(STDOUT, options), volumes))
    elif not report.signal:
        where = f"the runs in {options.backup_dir}"
        console.print(STDERR, [f"No volume that {where} kept is unclaimed in {report.server}"])
    return report.exit_code
