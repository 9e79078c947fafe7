"""`history`. Only --kept needs a cluster."""

from __future__ import annotations

from kubectl_unstick.cli.console import STDERR, STDOUT, Console
from kubectl_unstick.model.errors import UsageError
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.results import Report
from kubectl_unstick.report import history as tables
from kubectl_unstick.report.document import document
from kubectl_unstick.report.markdown import ticket
from kubectl_unstick.report.tables import paragraphs
from kubectl_unstick.run.history import History


def show_history(options: Options, console: Console) -> int:
    # Ids are pasted from triage's summary, commas and all.
    named = dict.fromkeys(" ".join(options.selection.words).lower().replace(",", " ").split())
    if options.kept and (named or options.output == "markdown"):
        raise UsageError("--kept takes no RUN, and no -o markdown")
    if options.kept:
        from kubectl_unstick.cli.kept import show_kept

        return show_kept(options, console)
    if not named and (options.selection.words or options.output == "markdown"):
        raise UsageError("name at least one RUN; see kubectl unstick history")
    history, style = History(options.backup_dir), console.style(STDOUT, options)
    runs = list(map(history.find, named)) if named else history.runs
    if options.output == "json":
        listed = [tables.as_json(run) for run in runs]
        top = ("run", "context", "server", "steps") if len(named) == 1 else ()
        one = {key: listed[0][key] for key in top}
        console.json({**document(Report(), options), **one, "runs": listed})
    elif options.output == "name":
        console.data(run.id for run in runs)
    elif options.output == "markdown":
        console.data(ticket(runs, options.backup_flags))
    elif named:
        console.print(STDOUT, paragraphs(*(tables.details(style, run) for run in runs))[:-1])
    elif runs:
        console.print(STDOUT, tables.overview(style, runs))
    else:
        console.print(STDERR, [f"No runs in {history.root}"])
    console.print(STDERR, tables.problems(runs))
    return 0
