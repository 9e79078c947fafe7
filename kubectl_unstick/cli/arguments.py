"""Reads a command line as kubectl does, into the plain form that click parses.

Flags may stand anywhere, also before the subcommand, and have spellings that click lacks:
`-n=x`, `--yes=true`, `--dry-run=client`, `-v=6`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import click

from kubectl_unstick.cli.flags import BY_SPELLING
from kubectl_unstick.model.errors import UsageError
from kubectl_unstick.model.text import suggestion

_TRUTH = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
_DRY_RUN = {**_TRUTH, "client": True, "server": True, "none": False}
_OWN = {"-h": "--help", "--help": "--help", "--version": "--version"}


@dataclass
class CommandLine:
    words: list[str] = field(default_factory=list)
    # Each by its long name, with None for the value of a switch.
    flags: list[tuple[str, str | None]] = field(default_factory=list)
    # The first problem. Reading goes on, so that `-o json` still counts.
    error: UsageError | None = None

    def has(self, name: str) -> bool:
        return any(name == given for given, _ in self.flags)

    def value(self, name: str) -> str:
        return dict(self.flags).get(name) or ""

    def spelled(self, leaving_out: Sequence[str] = ()) -> list[str]:
        kept = [(name, value) for name, value in self.flags if name not in leaving_out]
        return [name if value is None else f"{name}={value}" for name, value in kept]


def read(argv: Sequence[str]) -> CommandLine:
    # A list of names that was saved on Windows brings a CR with each.
    line, rest = CommandLine(), (word.rstrip("\r\n") for word in argv)
    for word in rest:
        try:
            if word == "--":
                line.words += rest
            elif word.startswith("-") and word != "-":
                _read_flag(line, word, rest)
            else:
                line.words.append(word)
        except UsageError as error:
            line.error = line.error or error
    return line


def _read_flag(line: CommandLine, word: str, rest: Iterator[str]) -> None:
    if word.startswith("--"):
        name, equals, value = word.partition("=")
        name, attached = name.lower(), bool(equals)
    else:
        name, value, attached = word[:2], word[2:].removeprefix("="), len(word) > 2
    if name in _OWN:
        line.flags.append((_OWN[name], None))
    elif name in ("-v", "--v"):
        _read_verbosity(line, name, value if attached else None, rest)
    elif name not in BY_SPELLING:
        raise UsageError(f"unknown flag {name}{suggestion(name, BY_SPELLING)}")
    elif not BY_SPELLING[name].is_flag:
        given = value if attached else next(rest, None)
        if given is None:
            raise UsageError(f"flag {name} needs a value")
        line.flags.append((_long(BY_SPELLING[name]), given))
    elif attached and "=" not in word:
        line.flags.append((_long(BY_SPELLING[name]), None))
        _read_flag(line, f"-{value}", rest)
    else:
        _read_switch(line, _long(BY_SPELLING[name]), value if attached else "true")


def _read_switch(line: CommandLine, name: str, value: str) -> None:
    meanings = _DRY_RUN if name == "--dry-run" else _TRUTH
    if value.lower() not in meanings:
        raise UsageError(f'"{value}" is not a value of {name}; give the flag alone')
    line.flags = [flag for flag in line.flags if flag[0] != name]
    if meanings[value.lower()]:
        line.flags.append((name, None))


def _read_verbosity(line: CommandLine, name: str, level: str | None, rest: Iterator[str]) -> None:
    level = next(rest, "") if level is None and name == "--v" else level
    if level is not None and not level.isdecimal():
        raise UsageError(f'"{level}" is not a level; write -v or -v=6')
    _read_switch(line, "--verbose", str(level is None or int(level) > 0))


def _long(flag: click.Option) -> str:
    return next(name for name in flag.opts if name.startswith("--"))
