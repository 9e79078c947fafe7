"""`history`. Only --kept needs a cluster, so only that waits for kr8s to load."""

from __future__ import annotations

from kubectl_unstick.cli.connect import proxy_for
from kubectl_unstick.cli.console import STDERR, STDOUT, Console
from kubectl_unstick.model.errors import Exit, UsageError
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.results import Report, RestingVolume
from kubectl_unstick.report.document import document
from kubectl_unstick.report.history import as_json, details, overview, problems
from kubectl_unstick.report.markdown import ticket
from kubectl_unstick.report.results import without_answer
from kubectl_unstick.report.tables import paragraphs
from kubectl_unstick.run.history import History


def show_history(options: Options, console: Console) -> int:
    # Ids are pasted from triage's summary, commas and all.
    named = dict.fromkeys(" ".join(options.selection.words).lower().replace(",", " ").split())
    if options.kept and (named or options.output == "markdown"):
        raise UsageError("--kept takes no RUN, and no -o markdown")
    if options.kept:
        return _show_kept(options, console)
    if not named and (options.selection.words or options.output == "markdown"):
        raise UsageError("name at least one RUN; see kubectl unstick history")
    history, style = History(options.backup_dir), console.style(STDOUT, options)
    runs = list(map(history.find, named)) if named else history.runs
    if options.output == "json":
        listed = [as_json(run) for run in runs]
        top = ("run", "context", "server", "steps") if len(named) == 1 else ()
        one = {key: listed[0][key] for key in top}
        console.json({**document(Report(), options), **one, "runs": listed})
    elif options.output == "name":
        console.data(run.id for run in runs)
    elif options.output == "markdown":
        console.data(ticket(runs, options.backup_flags))
    elif named:
        console.print(STDOUT, paragraphs(*(details(style, run) for run in runs))[:-1])
    elif runs:
        console.print(STDOUT, overview(style, runs))
    else:
        console.print(STDERR, [f"No runs in {history.root}"])
    console.print(STDERR, problems(runs))
    return 0


def _show_kept(options: Options, console: Console) -> int:
    import asyncio

    from kubectl_unstick.cli.runner import Runner
    from kubectl_unstick.report.history import kept_as_json, kept_table
    from kubectl_unstick.run.kept import resting_volumes
    from kubectl_unstick.run.session import Session

    volumes: list[RestingVolume] = []

    async def find(session: Session) -> None:
        volumes.extend(await resting_volumes(session))
        console.print(STDERR, problems(session.history.runs))

    async def work() -> Report:
        async with Runner(proxy, options, console) as runner:
            return (await runner.on_screen(find, options)).report

    with proxy_for(options.connection, options.namespace, may_prompt=True) as proxy:
        report = asyncio.run(work())
    if report.error and not volumes and report.exit_code is not Exit.CANNOT_TELL:
        raise report.error
    if options.output == "json":
        console.json({**document(report, options), "keptVolumes": list(map(kept_as_json, volumes))})
    elif options.output == "name":
        console.data(f"persistentvolume/{each.volume.name}" for each in volumes)
    elif volumes:
        console.print(STDOUT, kept_table(console.style(STDOUT, options), volumes))
    elif not (report.signal or report.error):
        console.print(STDERR, [f"No volume that a run kept is unclaimed in {report.server}"])
    console.print(STDERR, without_answer(report))
    return report.exit_code
