"""Shell completion, by kubectl's convention: the words so far in, candidates and `:4` out."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import click

from kubectl_unstick.cli import arguments, flags
from kubectl_unstick.cli.commands import FLAGS, SUBCOMMANDS
from kubectl_unstick.cli.connect import proxy_for
from kubectl_unstick.cluster.client import Client
from kubectl_unstick.cluster.view import Cluster, View
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.options import Purpose
from kubectl_unstick.model.steps import Risk, risk_names
from kubectl_unstick.model.text import visible
from kubectl_unstick.run import selection, what_if
from kubectl_unstick.run.history import History

NO_FILES, FILES = ":4", ":0"
_TIMEOUT = 2.0
_PATHS = ("--backup-dir", "--config", "--kubeconfig", "--filename", "--kustomize")


def candidates(argv: Sequence[str]) -> list[str]:
    *before, typed = argv or [""]
    flag = FLAGS.get(before[-1]) if before else None
    valued = flag.opts[-1] if flag and not flag.is_flag else ""
    line = arguments.read(before[:-1] if valued else before)
    if typed.startswith("-") and "=" in typed:
        # The shell completes only what follows the equals sign.
        valued, _, typed = typed.partition("=")
    if valued in _PATHS:
        return [FILES]
    if valued:
        found = _values(line, valued, typed)
    elif typed.startswith("-"):
        spellings = (name for flag in line.subcommand.flags for name in flag.opts)
        found = sorted(name for name in (*spellings, "--help") if name.startswith("--"))
    else:
        found = _words(line, typed)
    fitting = (word for word in found if word.startswith(typed) and word == visible(word))
    return [*dict.fromkeys(fitting), NO_FILES]


def _values(line: arguments.CommandLine, flag: str, typed: str) -> list[str]:
    if flag == "--allow":
        chosen, comma, _ = typed.rpartition(",")
        return [
            f"{chosen}{comma}{name}" for name in risk_names(Risk) if name not in chosen.split(",")
        ]
    if flag in ("-n", "--namespace"):
        return _ask(line, lambda view, _: selection.namespaces(view))
    offered = (each.type for each in line.subcommand.flags if flag in each.opts)
    return [word for each in offered if isinstance(each, click.Choice) for word in each.choices]


def _words(line: arguments.CommandLine, typed: str) -> list[str]:
    name, subcommand, words = line.name, line.subcommand, line.operands
    if not subcommand.takes_targets:
        runs = History(arguments.backup_dir(line.value("--backup-dir"))).runs
        more = subcommand.takes(len(words) + 1)
        return [run.id for run in runs if more and run.id not in words]
    if subcommand.verbs and not line.verb:
        return list(subcommand.verbs)
    kind, slash, _ = typed.partition("/")
    kind = kind if slash else line.type or next(iter(words), "")
    if kind and "/" not in kind:
        listed = what_if.names if line.verb else selection.stuck_names
        names = _ask(line, lambda view, namespace: listed(view, kind, namespace))
        return [f"{kind}/{each}" if slash else each for each in names if each not in words]
    ours = (
        list(SUBCOMMANDS) if not name else ["helm"] if subcommand.purpose is Purpose.EXPLAIN else []
    )
    return ours + _ask(line, lambda view, _: selection.types(view))


def _ask(
    line: arguments.CommandLine, question: Callable[[View, str], Awaitable[list[str]]]
) -> list[str]:
    """Never prompts, and answers nothing rather than late."""
    known = (*flags.CONNECTION_FLAGS, *flags.CONNECTION_SWITCHES)
    connection = [(name[2:], value or "true") for name, value in line.flags if name[2:] in known]
    with (
        suppress(UnstickError, asyncio.TimeoutError),
        proxy_for(connection, line.value("--namespace"), may_prompt=False) as proxy,
    ):

        async def answer() -> list[str]:
            client = Client(proxy, _TIMEOUT, lambda _: None)
            try:
                return await asyncio.wait_for(
                    question(Cluster(client).view(), proxy.endpoint.namespace), _TIMEOUT
                )
            finally:
                await client.close()

        return asyncio.run(answer())
    return []
