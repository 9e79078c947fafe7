"""`--help`: the examples and a command's own flags come first."""

from __future__ import annotations

from collections.abc import Sequence

import click

from kubectl_unstick.cli import flags
from kubectl_unstick.cli.commands import ANY_TYPE, SUBCOMMANDS, Subcommand
from kubectl_unstick.model.steps import MEANINGS

_WIDTH = 80
_EXIT_CODES = (
    "0 done and verified, 1 error, 2 usage, 3 still stuck, 4 needs consent, 5 cannot tell."
)


def help_text(title: str, subcommand: Subcommand) -> str:
    page, context = click.HelpFormatter(width=_WIDTH), click.Context(subcommand.command())

    def section(name: str, rows: Sequence[tuple[str, str]]) -> None:
        if rows:
            with page.section(name):
                page.write_dl(rows, col_max=24)

    def described(options: Sequence[click.Option]) -> list[tuple[str, str]]:
        return list(filter(None, (flag.get_help_record(context) for flag in options)))

    page.write_usage(title, f"[FLAGS] {subcommand.usage}".rstrip())
    page.write_paragraph()
    page.write_text(subcommand.summary)
    with page.section("Examples"):
        page.write("".join(f"  kubectl unstick {each}\n" for each in subcommand.examples))
    page.write_paragraph()
    page.write_text(subcommand.details)
    if subcommand is ANY_TYPE:
        listed = [(name, each.summary) for name, each in SUBCOMMANDS.items()]
        section("Commands, each with its own --help", listed)
    own = [flag for flag in subcommand.flags if flag not in flags.WRITING]
    section("Flags", described(own))
    shared = described([flag for flag in subcommand.flags if flag not in own])
    section("Common flags", [*shared, ("-h, --help", "Show this text.")])
    if flags.BY_SPELLING["--allow"] in subcommand.flags:
        section("Risks", [(risk.value, text) for risk, text in MEANINGS.items()])
    if subcommand is ANY_TYPE:
        with page.section("Exit codes"):
            page.write_text(_EXIT_CODES)
    return page.getvalue()
