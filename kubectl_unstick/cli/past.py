"""`history`, which needs no cluster."""

from __future__ import annotations

from kubectl_unstick.cli.console import STDERR, STDOUT, Console
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.results import Report
from kubectl_unstick.report import history as tables
from kubectl_unstick.report.document import document
from kubectl_unstick.report.tables import Style
from kubectl_unstick.run.history import History


def show_history(options: Options, console: Console) -> int:
    history, named = History(options.backup_dir), options.selection.words
    runs = [history.find(named[0].lower())] if named else history.runs
    style = Style(headers=options.headers)
    if options.output == "json":
        listed = [tables.as_json(run) for run in runs]
        one = (
            {key: listed[0][key] for key in ("run", "context", "server", "steps")} if named else {}
        )
        console.json({**document(Report(), options), **one, "runs": listed})
    elif options.output == "name":
        console.print(STDOUT, (run.id for run in runs))
    elif runs:
        console.print(
            STDOUT, tables.details(style, runs[0]) if named else tables.overview(style, runs)
        )
    else:
        console.print(STDERR, [f"No runs in {history.root}"])
    console.print(STDERR, (f"warning: run {run.id}: {run.problem}" for run in runs if run.problem))
    return 0
