"""The entry points. Every error becomes one line and an exit code here.

kubectl starts only once the arguments are read, so all that can wait is imported later.
"""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

from kubectl_unstick import __version__
from kubectl_unstick.cli import arguments, commands
from kubectl_unstick.cli.connect import importing, proxy_for
from kubectl_unstick.cli.console import STDERR, STDIN, STDOUT, Console
from kubectl_unstick.model.errors import Exit, UnstickError, UsageError
from kubectl_unstick.model.objects import OUR_NAME
from kubectl_unstick.model.options import Purpose
from kubectl_unstick.model.text import prefixed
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
        return _then_pause(lambda: _to_exit_code(argv, line, console), console)
    return _to_exit_code(argv, line, console)


def _to_exit_code(argv: Sequence[str], line: arguments.CommandLine, console: Console) -> int:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    try:
        code = _complete(argv[1:], console) if argv[:1] == ["__complete"] else _run(line, console)
    except UnstickError as error:
        code = _end_early(line, console, error=error)
    except _SignalError as interruption:
        code = _end_early(line, console, signal=interruption.args[0])
    if console.failure and code in set(Exit):
        _print_error(console.failure, console)
        return Exit.ERROR
    return code


def _end_early(line: arguments.CommandLine, console: Console, **how: Any) -> int:
    """A program that reads our output learns of the failure in its own format."""
    from kubectl_unstick.model.results import Report

    report = Report(**how)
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
    console.print(STDERR, [marked(Tone.BAD, prefixed("error: ", str(error)))])


def _interrupt(number: int, _: FrameType | None) -> None:
    raise _SignalError(number)


def _complete(argv: Sequence[str], console: Console) -> int:
    from kubectl_unstick.cli.completion import candidates

    console.data(candidates(argv))
    return Exit.OK


def _run(line: arguments.CommandLine, console: Console) -> int:
    if page := _page(line):
        asked = bool(line.words or line.flags)
        console.write(STDOUT if asked else STDERR, page)
        return Exit.OK if asked else Exit.USAGE
    try:
        options, subcommand = arguments.parse(line), line.subcommand
    except UsageError as error:
        command = f"kubectl unstick {line.name}".rstrip()
        raise UsageError(f"{error} (see {command} --help)") from None
    is_read = options.output == "markdown" or (options.tabular and console.style(STDOUT).width)
    if options.purpose in (Purpose.SURVEY, Purpose.PREDICT) and is_read:
        # A person will paste these commands, and should see each plan and be asked.
        options = options._replace(commands=options.commands._replace(asking=True))
    if options.contexts:
        with importing():
            from kubectl_unstick.cli.fleet import run_in_each_context

            function = subcommand.load()
        return run_in_each_context(function, options, console)
    if subcommand.standalone:
        with importing():
            function = subcommand.load()
        return int(function(options, console))
    with proxy_for(
        options.connection, options.namespace, may_prompt=True, meanwhile=subcommand.load
    ) as proxy:
        from kubectl_unstick.cli.runner import run_once

        return run_once(subcommand.load(), proxy, options, console)


def _page(line: arguments.CommandLine) -> str:
    """The help or the version, if that is all there is to do."""
    if line.words and line.words[0].lower() == "help":
        line = arguments.CommandLine(line.words[1:], [("--help", None)])
    words = [word.lower() for word in line.words]
    # With a selector, these two are the TYPE of a custom resource.
    selects = any(map(line.has, ("--all", "--all-namespaces", "--selector")))
    if line.has("--version") or (words == ["version"] and not selects):
        return f"{OUR_NAME} {__version__}\n"
    if words == ["options"] and not selects:
        return commands.common_flags()
    if line.has("--help") and (words or line.has("--filename") or line.has("--kustomize")):
        return commands.command_help(line.name)
    if line.has("--help") or not (words or line.flags or line.error):
        return commands.overview()
    return ""


def _then_pause(work: Callable[[], int], console: Console) -> int:
    """`--pause`, for a program such as k9s that clears the screen as soon as we exit.

    The work is done in a child. At Ctrl-C k9s kills its parent, and it must still clean up.
    """
    child = os.fork()
    if not child:
        return work()
    # The terminal sends Ctrl-C to both of us.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, _: os.kill(child, number))
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    if not 0 <= code < 128:
        return code if code > 0 else 128 - code
    console.write(STDERR, "\nPress Enter to go back: ")
    os.read(STDIN, 1024)
    # The result has been read. k9s would report any other code as a failure, in a dialog.
    return 0
