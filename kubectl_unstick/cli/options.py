"""From parsed flags to the options of a run."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from kubectl_unstick.cli.arguments import CommandLine
from kubectl_unstick.cli.commands import SUBCOMMANDS, Subcommand
from kubectl_unstick.cli.config import load_config
from kubectl_unstick.cli.flags import CONNECTION_FLAGS, CONNECTION_SWITCHES, CREDENTIALS
from kubectl_unstick.model.errors import UsageError
from kubectl_unstick.model.goals import GOALS
from kubectl_unstick.model.options import (
    Commands,
    Consent,
    Intent,
    Manifested,
    Options,
    Selection,
    check_name,
)
from kubectl_unstick.model.steps import FORCE
from kubectl_unstick.model.text import without_password

_NOT_REPEATED = [
    f"--{name}"
    for name in (
        *CONNECTION_FLAGS,
        *CONNECTION_SWITCHES,
        "yes",
        "allow",
        "force",
        "dry-run",
        "namespace",
        "pause",
    )
]


def build(line: CommandLine, values: dict[str, Any], subcommand: Subcommand) -> Options:
    goals = tuple(flag for flag in GOALS if line.has(flag))
    for flag in goals:
        for other in GOALS[flag].excludes:
            if other in goals:
                raise UsageError(f"{flag} and {other} cannot go together")
    if "--save-secrets" in goals and ("--rescue" not in goals or values["no_backup"]):
        raise UsageError("--save-secrets needs --rescue, and cannot go with --no-backup")
    manifests = _manifests(values)
    if values.get("selector") == "":
        raise UsageError("the selector is empty; to take every stuck object, say --all")
    connection = [
        (name, value) for name in CONNECTION_FLAGS for value in values[name.replace("-", "_")]
    ]
    # k9s hands $KUBECONFIG on in the flag, which takes no list of files.
    if os.pathsep in (files := os.environ.get("KUBECONFIG", "")):
        connection = [each for each in connection if each != ("kubeconfig", files)]
    connection += [(name, "true") for name in CONNECTION_SWITCHES if values[name.replace("-", "_")]]
    shown = [
        (name, without_password(value))
        for name, value in connection
        if value and name not in CREDENTIALS
    ]
    namespace, folder = _namespace(values["namespace"]), backup_dir(values["backup_dir"])
    return Options(
        purpose=subcommand.purpose,
        intent=_intent(values),
        goals=goals,
        consent=Consent(
            values["yes"],
            values["allow"] | (FORCE if values["force"] else set()),
            values["dry_run"],
        ),
        selection=Selection(
            values.get("words", ()),
            subcommand.type,
            values.get("selector") or "",
            values.get("all", False),
            values.get("all_namespaces", False),
            () if line.words and line.words[0] in SUBCOMMANDS else tuple(SUBCOMMANDS),
            manifests=manifests,
            show_ignored=values.get("show_ignored", False),
        ),
        commands=Commands(tuple(shown)),
        connection=tuple((name, value) for name, value in connection if value),
        namespace=namespace,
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
        kept=values.get("kept", False),
        arguments=(
            *line.words,
            *(("-n", namespace) if namespace else ()),
            *line.spelled(_NOT_REPEATED),
        ),
    )


def backup_dir(given: str | None) -> Path:
    state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    return Path(os.path.abspath(os.path.expanduser(given or f"{state}/kubectl-unstick")))


def _intent(values: dict[str, Any]) -> Intent:
    switches = (
        "delete_volumes",
        "rescue",
        "save_secrets",
        "wait",
        "reserve",
        "uninstall",
        "no_hooks",
        "forget",
        "repair",
        "remove",
    )
    return Intent(
        older_than=values["older_than"],
        finalizers=values.get("finalizer", ()),
        for_claim=values.get("for"),
        config=load_config(values["config"]),
        helm_driver=os.environ.get("HELM_DRIVER", ""),
        **{name: values.get(name, False) for name in switches},
    )


def _manifests(values: dict[str, Any]) -> tuple[Manifested, ...]:
    files, kustomization = values.get("filename"), values.get("kustomize")
    if values.get("recursive") and not files:
        raise UsageError("-R needs -f")
    if not files and kustomization is None:
        return ()
    from kubectl_unstick.cli.manifest_files import read

    return tuple(read(files or (), kustomization, recursive=values["recursive"]))


def _contexts(values: dict[str, Any], connection: list[tuple[str, str]]) -> tuple[str, ...]:
    if values.get("all_contexts") and values["contexts"]:
        raise UsageError("--all-contexts and --contexts cannot go together")
    patterns: tuple[str, ...] = ("*",) if values.get("all_contexts") else values.get("contexts", ())
    for name, value in connection:
        # Every context would reach one cluster, or every cluster would be sent one's credentials.
        if patterns and value and name in ("context", "cluster", "server", "user", *CREDENTIALS):
            raise UsageError(f"--{name} is for one cluster, so it cannot go with many contexts")
    return patterns


def _namespace(given: tuple[str, ...]) -> str:
    names = sorted(set(given) - {""})
    # kubectl would take the last, and aim at objects that the user did not mean.
    if len(names) > 1:
        raise UsageError(f"-n names {' and '.join(names)}; run one command for each namespace")
    return check_name(names[0], "namespace") if names else ""
