"""The entry points. Every error becomes one line and an exit code here."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence
from types import FrameType

import click

from kubectl_unstick import __version__
from kubectl_unstick.cli import arguments, options
from kubectl_unstick.cli.commands import ANY_TYPE, SUBCOMMANDS, Words
from kubectl_unstick.cli.connect import importing, proxy_for
from kubectl_unstick.cli.console import STDERR, STDOUT, Console
from kubectl_unstick.cli.pause import then_pause
from kubectl_unstick.model.errors import Exit, UnstickError, UsageError
from kubectl_unstick.model.objects import OUR_NAME
from kubectl_unstick.model.options import Options, Purpose
from kubectl_unstick.model.results import Report
from kubectl_unstick.report.lines import Tone, marked


class _SignalError(BaseException):
    """A signal before the first request, or after the last, when there is nothing to clean up."""


def main() -> None:
    # A standard stream that was closed must not lend its number to the journal or a socket.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= STDERR:
        os.set_inheritable(spare, True)
    # Output is unbuffered and all is closed, so Python's own teardown would only cost time.
    os._exit(run(sys.argv[1:]))


def complete() -> None:
    sys.exit(run(["__complete", *sys.argv[1:]]))


def run(argv: Sequence[str]) -> int:
    line = arguments.read(argv)
    console = Console(line.value("--color").lower())
    if line.has("--pause") and console.can_ask and argv[:1] != ["__complete"]:
        return then_pause(lambda: _to_exit_code(argv, line, console), console)
    return _to_exit_code(argv, line, console)


def _to_exit_code(argv: Sequence[str], line: arguments.CommandLine, console: Console) -> int:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    try:
        code = _complete(argv[1:], console) if argv[:1] == ["__complete"] else _run(line, console)
    except UnstickError as error:
        code = _end_early(Report(error=error), line, console)
    except _SignalError as interruption:
        code = _end_early(Report(signal=interruption.args[0]), line, console)
    if console.failure and code in set(Exit):
        _print_error(console.failure, console)
        return Exit.ERROR
    return code


def _end_early(report: Report, line: arguments.CommandLine, console: Console) -> int:
    """A program that reads our output learns of the failure in its own format."""
    if report.error:
        _print_error(report.error, console)
    if line.value("--output").lower() == "json":
        from kubectl_unstick.report.document import document

        console.json(document(report, None))
    elif line.value("--output").lower() == "prometheus":
        from kubectl_unstick.report.prometheus import metrics

        report.context = line.value("--context")
        console.write(STDOUT, metrics([report]))
    return report.exit_code


def _print_error(error: UnstickError, console: Console) -> None:
    console.print(STDERR, [marked(Tone.BAD, f"error: {error}")])


def _interrupt(number: int, _: FrameType | None) -> None:
    raise _SignalError(number)


def _complete(argv: Sequence[str], console: Console) -> int:
    from kubectl_unstick.cli.completion import candidates

    console.data(candidates(argv))
    return Exit.OK


def _run(line: arguments.CommandLine, console: Console) -> int:
    if line.words[:1] == ["help"]:
        line.words, line.flags = line.words[1:], [("--help", None)]
    name = line.words[0].lower() if line.words else ""
    name = name if name in SUBCOMMANDS else ""
    subcommand = SUBCOMMANDS.get(name, ANY_TYPE)
    title = f"kubectl unstick {name}".rstrip()
    if line.has("--version") or line.words == ["version"]:
        console.print(STDOUT, [f"{OUR_NAME} {__version__}"])
        return Exit.OK
    if line.has("--help") or not (line.words or line.flags or line.error):
        from kubectl_unstick.cli.help import help_text

        console.write(STDOUT if line.flags else STDERR, help_text(title, subcommand))
        return Exit.OK if line.flags else Exit.USAGE
    try:
        chosen = _parse(line, name, title)
    except UsageError as error:
        raise UsageError(f"{error} (see {title} --help)") from None
    if chosen.purpose is Purpose.SURVEY and chosen.tabular and console.style(STDOUT).width:
        # A person will paste these commands, and should see each plan and be asked.
        chosen = chosen._replace(commands=chosen.commands._replace(asking=True))
    if chosen.contexts:
        with importing():
            from kubectl_unstick.cli.fleet import scan_fleet
        return scan_fleet(chosen, console)
    if subcommand.standalone:
        with importing():
            function = subcommand.load()
        return int(function(chosen, console))
    with proxy_for(
        chosen.connection, chosen.namespace, may_prompt=True, meanwhile=subcommand.load
    ) as proxy:
        from kubectl_unstick.cli.jobs import perform

        return perform(subcommand.load(), proxy, chosen, console)


def _parse(line: arguments.CommandLine, name: str, title: str) -> Options:
    if line.error:
        raise line.error
    subcommand = SUBCOMMANDS.get(name, ANY_TYPE)
    words = line.words[1:] if name else line.words
    line.words = [name, *words] if name else words
    try:
        values = subcommand.command().make_context(title, [*line.spelled(), "--", *words]).params
    except click.NoSuchOption as error:
        raise UsageError(f"{error.option_name} does not apply to this command") from None
    except click.UsageError as error:
        raise UsageError(error.format_message()) from None
    chosen = options.build(line, values, subcommand)
    if subcommand.words is Words.TARGETS:
        chosen.selection.named()
    elif not subcommand.words.allows(len(words)):
        raise UsageError(f"{name} takes {subcommand.usage or 'no names'}")
    return chosen
