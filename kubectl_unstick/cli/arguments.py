"""From the command line, read as kubectl reads one, to the options of a run."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kubectl_unstick.cli import k9s
from kubectl_unstick.cli.commands import ANY_TYPE, FLAGS, SUBCOMMANDS, Subcommand
from kubectl_unstick.cli.flags import (
    COMMON,
    CONNECTION_FLAGS,
    CONNECTION_SWITCHES,
    CREDENTIALS,
    pasted,
)
from kubectl_unstick.model.config import Config
from kubectl_unstick.model.errors import UsageError
from kubectl_unstick.model.goals import EXCLUDES, GOALS
from kubectl_unstick.model.options import (
    Commands,
    Consent,
    Intent,
    Manifested,
    Options,
    Purpose,
    Selection,
    check_name,
)
from kubectl_unstick.model.steps import FORCE
from kubectl_unstick.model.text import suggestion, without_password

if TYPE_CHECKING:
    from kubectl_unstick.model.reviewed import ReviewedPlan

_TRUTH = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
_DRY_RUN = {**_TRUTH, "client": True, "server": True, "none": False}
_OWN = {"-h": "--help", "--help": "--help", "--version": "--version"}
# kubectl would take the last. We would aim at objects that the user did not mean, or drop rules.
_ONLY_ONE = ("--namespace", "--selector", "--kustomize", "--for", "--config", "--plan")
# What a command that we print adds by itself, or must not carry over.
_NOT_REPEATED = [
    *(f"--{name}" for name in (*CONNECTION_FLAGS, *CONNECTION_SWITCHES)),
    *("--yes", "--allow", "--force", "--dry-run", "--namespace", "--pause"),
    *("--k9s-user", "--k9s-groups"),
]
_MEANT_AS_CONFIG = re.compile(
    r"(kubectl[-_]?)?unstick(/\.?config)?(\.(ya?ml|json|toml|conf|txt))*", re.IGNORECASE
)


@dataclass
class CommandLine:
    words: list[str] = field(default_factory=list)
    # Each by its long name, with None for the value of a switch.
    flags: list[tuple[str, str | None]] = field(default_factory=list)
    # The switches that were given as false.
    off: set[str] = field(default_factory=set)
    # The first problem. Reading goes on, so that `-o json` still counts.
    error: UsageError | None = None

    @property
    def name(self) -> str:
        """Of the command. The one for any TYPE has none."""
        first = self.words[0].lower() if self.words else ""
        return first if first in SUBCOMMANDS else ""

    @property
    def subcommand(self) -> Subcommand:
        return SUBCOMMANDS.get(self.name, ANY_TYPE)

    @property
    def verb(self) -> str:
        second = "".join(self.words[1:2]).lower()
        return second if second in self.subcommand.verbs else ""

    @property
    def type(self) -> str:
        return self.subcommand.verbs.get(self.verb, self.subcommand.type)

    @property
    def operands(self) -> list[str]:
        return self.words[bool(self.name) + bool(self.verb) :]

    def has(self, name: str) -> bool:
        return any(name == given for given, _ in self.flags)

    def value(self, name: str) -> str:
        return dict(self.flags).get(name) or ""

    def spelled(self, leaving_out: Sequence[str] = ()) -> list[str]:
        kept = [(name, value) for name, value in self.flags if name not in leaving_out]
        return [name if value is None else f"{name}={value}" for name, value in kept]


def read(argv: Sequence[str]) -> CommandLine:
    """Flags may stand anywhere, and have spellings that click lacks: `-n=x`, `--yes=true`."""
    # A list of names that was saved on Windows brings a CR with each.
    line, rest = CommandLine(), (word.rstrip("\r\n") for word in argv)
    for word in rest:
        try:
            if word == "--":
                line.words += rest
            elif word.startswith("-") and word != "-":
                _read_flag(line, word, rest)
            else:
                line.words.append(k9s.target(word))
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
    elif name not in FLAGS:
        raise UsageError(f"unknown flag {name}{suggestion(name, FLAGS)}")
    elif not FLAGS[name].is_flag:
        given = value if attached else next(rest, None)
        if given is None:
            raise UsageError(f"flag {name} needs a value")
        line.flags.append((_long(FLAGS[name]), given))
    elif attached and "=" not in word:
        line.flags.append((_long(FLAGS[name]), None))
        _read_flag(line, f"-{value}", rest)
    else:
        _read_switch(line, _long(FLAGS[name]), value if attached else "true")


def _read_switch(line: CommandLine, name: str, value: str) -> None:
    meanings = _DRY_RUN if name == "--dry-run" else _TRUTH
    if value.lower() not in meanings:
        raise UsageError(f'"{value}" is not a value of {name}; give the flag alone')
    line.flags = [flag for flag in line.flags if flag[0] != name]
    if meanings[value.lower()]:
        line.flags.append((name, None))
    else:
        line.off.add(name)


def _read_verbosity(line: CommandLine, name: str, level: str | None, rest: Iterator[str]) -> None:
    level = next(rest, "") if level is None and name == "--v" else level
    if level is not None and not level.isdecimal():
        raise UsageError(f'"{level}" is not a level; write -v or -v=6')
    _read_switch(line, "--verbose", str(level is None or int(level) > 0))


def _reviewed(file: str | None) -> ReviewedPlan | None:
    if file is None:
        return None
    from kubectl_unstick.cli import plan_file

    return plan_file.read(file)


def _long(flag: click.Option) -> str:
    return next(name for name in flag.opts if name.startswith("--"))


def parse(line: CommandLine) -> Options:
    """Every word is used or refused."""
    if line.error:
        raise line.error
    for name in _ONLY_ONE:
        given = sorted({value for flag, value in line.flags if flag == name and value})
        if len(given) > 1:
            raise UsageError(f"{name} is given as {' and '.join(given)}, but can take only one")
    subcommand = line.subcommand
    if subcommand.verbs and not line.verb:
        raise UsageError(f"after {line.name}, say one of: {', '.join(subcommand.verbs)}")
    accepted = {flag.name: flag for flag in (*COMMON, *subcommand.flags)}
    parser = click.Command(None, params=list(accepted.values()), add_help_option=False)
    try:
        values = parser.make_context(line.name, line.spelled()).params
    except click.NoSuchOption as error:
        raise UsageError(f"{error.option_name} does not apply to this command") from None
    except click.UsageError as error:
        raise UsageError(error.format_message()) from None
    options = _options(line, values)
    if subcommand.takes_targets:
        options.selection.named()
    elif not subcommand.takes(len(line.operands)):
        raise UsageError(f"{line.name} takes {subcommand.usage or 'no names'}")
    return options


def _options(line: CommandLine, values: dict[str, Any]) -> Options:
    names = dict.fromkeys(goal.name for goal in GOALS if goal.name)
    # After a verb, --wait is kubectl's or helm's.
    goals = () if line.verb else tuple(it for it in names if it == line.name or line.has(it))
    for flag in goals:
        for other in EXCLUDES.get(flag, ()):
            if other in goals:
                raise UsageError(f"{flag} and {other} cannot go together")
    if "--save-secrets" in goals and ("--rescue" not in goals or values["no_backup"]):
        raise UsageError("--save-secrets needs --rescue, and cannot go with --no-backup")
    for_review = values["output"] == "markdown" and line.subcommand.purpose is Purpose.FIX
    if for_review and not values["dry_run"]:
        raise UsageError("-o markdown needs --dry-run; for a past run, see history RUN -o markdown")
    manifests = _manifests(values)
    if values.get("selector") == "":
        raise UsageError("the selector is empty; to take every stuck object, say --all")
    connection = [
        (name, value) for name in CONNECTION_FLAGS for value in values[name.replace("-", "_")]
    ]
    connection = k9s.connection(connection, values["k9s_user"] or "", values["k9s_groups"] or "")
    connection += [(name, "true") for name in CONNECTION_SWITCHES if values[name.replace("-", "_")]]
    shown = [
        (name, without_password(value))
        for name, value in connection
        if value and name not in CREDENTIALS
    ]
    namespace, folder = max(values["namespace"], default=""), backup_dir(values["backup_dir"])
    if os.isatty(1) and values["output"] in (None, "wide") and "--logs" not in line.off:
        values["logs"] = True
    return Options(
        purpose=line.subcommand.purpose,
        intent=_intent(line, values),
        goals=goals,
        consent=Consent(
            values["yes"],
            values["allow"] | (FORCE if values["force"] else set()),
            values["dry_run"],
        ),
        selection=Selection(
            tuple(line.operands),
            line.type,
            values.get("selector") or "",
            bool(values.get("all") or values.get("field_selector")),
            values.get("all_namespaces", False),
            () if line.name else tuple(SUBCOMMANDS),
            manifests=manifests,
            show_ignored=values.get("show_ignored", False),
        ),
        commands=Commands(tuple(shown)),
        connection=tuple((name, value) for name, value in connection if value),
        namespace=namespace and check_name(namespace, "namespace"),
        request_timeout=values["request_timeout"],
        timeout=values["timeout"] or None,
        # In a teardown, what has gone is done.
        ignore_not_found=bool(values.get("ignore_not_found") or manifests or "--wait" in goals),
        backup_dir=folder,
        no_backup=values["no_backup"],
        output=values["output"] or "",
        headers=not values["no_headers"],
        verbose=values["verbose"],
        backup_flags=() if folder == backup_dir(None) else (f"--backup-dir={folder}",),
        contexts=_contexts(values, connection),
        verb=line.verb,
        kept=values.get("kept", False),
        reviewed=_reviewed(values.get("plan")),
        arguments=(
            *filter(None, (line.name, line.verb)),
            *line.operands,
            *(("-n", namespace) if namespace else ()),
            *line.spelled([*_NOT_REPEATED, *(["--output"] if for_review else [])]),
        ),
    )


def backup_dir(given: str | None) -> Path:
    state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    return Path(os.path.abspath(os.path.expanduser(given or f"{state}/kubectl-unstick")))


def _intent(line: CommandLine, values: dict[str, Any]) -> Intent:
    # Every other switch of an Intent has the name of its flag.
    values = {
        **values,
        "names_only": values.get("output") == "name",
        "focused": line.name == "patch-finalizers",
    }
    switches = [name for name, usual in Intent._field_defaults.items() if usual is False]
    return Intent(
        older_than=values["older_than"],
        finalizers=values.get("finalizer", ()),
        for_claim=values.get("for"),
        pasted=pasted(line.verb, values),
        config=_config(values["config"]),
        helm_driver=os.environ.get("HELM_DRIVER", ""),
        **{name: values.get(name, False) for name in switches},
    )


def _config(given: str | None) -> Config:
    path = _usual_config() if given is None else os.path.expanduser(given)
    if path is None:
        return Config()
    # Most runs have no file, and need not wait for the YAML parser to load.
    from kubectl_unstick.cli.config import load_config

    return load_config(path)


def _usual_config() -> str | None:
    """A file that was meant as the config is never skipped: it may forbid what we would do."""
    home = os.path.expanduser(os.environ.get("XDG_CONFIG_HOME") or "~/.config")
    usual = f"{home}/kubectl-unstick/config.yaml"
    for path in sorted(glob.glob(f"{glob.escape(home)}/*[uU]nstick*")):
        try:
            files = [f"{path}/{name}" for name in sorted(os.listdir(path))]
        except OSError:
            # It is a file, or hides whether it has one: then reading ours gives the reason.
            if path == os.path.dirname(usual):
                return usual
            files = [path]
        for file in files:
            meant = _MEANT_AS_CONFIG.fullmatch(os.path.relpath(file, home))
            if meant and not _same_file(file, usual):
                raise UsageError(f"{file} is not read. Put its rules in {usual}, and remove it")
    return usual if os.path.lexists(usual) else None


def _same_file(one: str, other: str) -> bool:
    """As through a link, or where file names have no letter case."""
    with suppress(OSError):
        return os.path.samefile(one, other)
    return one == other


def _manifests(values: dict[str, Any]) -> tuple[Manifested, ...]:
    files, kustomization = values.get("filename"), values.get("kustomize")
    if values.get("recursive") and not files:
        raise UsageError("-R needs -f")
    if not files and kustomization is None:
        return ()
    from kubectl_unstick.cli import manifests

    return tuple(manifests.read(files or (), kustomization, recursive=values["recursive"]))


def _contexts(values: dict[str, Any], connection: list[tuple[str, str]]) -> tuple[str, ...]:
    if values.get("all_contexts") and values["contexts"]:
        raise UsageError("--all-contexts and --contexts cannot go together")
    patterns: tuple[str, ...] = ("*",) if values.get("all_contexts") else values.get("contexts", ())
    for name, value in connection:
        # Every context would reach one cluster, or every cluster would be sent one's credentials.
        if patterns and value and name in ("context", "cluster", "server", "user", *CREDENTIALS):
            raise UsageError(f"--{name} is for one cluster, so it cannot go with many contexts")
    return patterns
