"""The one table of commands: the words and flags that each takes, its function and its help."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from enum import Enum, auto
from importlib import import_module
from typing import Any, NamedTuple

import click

from kubectl_unstick.cli import flags
from kubectl_unstick.model.options import Purpose

_GUIDED = [*flags.SELECTING, flags.OLDER_THAN, flags.WAIT, flags.FINALIZER, flags.DELETE_VOLUMES]
_FOCUSED = [*flags.SELECTING, flags.DELETE_VOLUMES]
_SCOPE = [flags.BY_SPELLING["-A"], flags.OLDER_THAN]
_READING = [flags.CONFIG, flags.TIMEOUT, *flags.LOOKS, *flags.CONNECTION]
_ANY_GOAL = [
    *flags.MANIFESTS,
    *_GUIDED,
    flags.RESCUE,
    flags.SAVE_SECRETS,
    flags.REMOVE,
    flags.FOR_CLAIM,
    *flags.HELM,
]


class Words(Enum):
    """What follows a command."""

    TARGETS = auto()
    NOTHING = auto()
    ONE_RUN = auto()
    RUNS = auto()

    def allows(self, count: int) -> bool:
        counts = {Words.NOTHING: (0,), Words.ONE_RUN: (1,)}
        return self not in counts or count in counts[self]


class Subcommand(NamedTuple):
    # "module:function", imported only when it runs. It is given a connected session.
    function: str
    usage: str
    summary: str
    details: str
    examples: Sequence[str]
    flags: Sequence[click.Option]
    # The TYPE that it stands for.
    type: str = ""
    words: Words = Words.TARGETS
    purpose: Purpose = Purpose.FIX
    # Its function is given the options and the console instead, and returns the exit code.
    standalone: bool = False

    def load(self) -> Any:
        module, _, name = self.function.partition(":")
        return getattr(import_module(f"kubectl_unstick.{module}"), name)

    def command(self) -> click.Command:
        own = {flag.name for flag in self.flags}
        hidden = [copy.copy(flag) for flag in flags.COMMON if flag.name not in own]
        for flag in hidden:
            flag.hidden = True
        words = click.Argument(["words"], nargs=-1)
        return click.Command(None, params=[words, *self.flags, *hidden], add_help_option=False)


SUBCOMMANDS = {
    "ns": Subcommand(
        "run.fixing:guided",
        "NAME...",
        "Free a Terminating namespace, and all its content.",
        "Calls /finalize only once the namespace is proved empty. For a namespace that was forced"
        " away earlier, deletes what it left in etcd. With --rescue, brings back a namespace that"
        " was deleted by mistake, with its volumes, ConfigMaps and Secrets.",
        ["ns test", "ns test --dry-run", "ns shop --rescue", "ns --all --yes --allow webhook"],
        [flags.RESCUE, flags.SAVE_SECRETS, *_GUIDED, *flags.WRITING],
        "namespace",
    ),
    "pvc": Subcommand(
        "run.fixing:guided",
        "NAME...",
        "Free a Terminating claim, or bind a Pending or Lost one.",
        "Its volume is set to Retain first, so no data is destroyed.",
        ["pvc data -n shop", "pvc data -n shop --rescue", "pvc data -n shop --yes --allow in-use"],
        [flags.RESCUE, flags.REMOVE, *_GUIDED, *flags.WRITING],
        "persistentvolumeclaim",
    ),
    "pv": Subcommand(
        "run.fixing:guided",
        "NAME...",
        "Free a Terminating volume, or make a Released one Available.",
        "A Released or Failed volume is kept for its former claim's name,"
        " so that no other claim can take its data.",
        ["pv disk-1", "pv disk-1 --for shop/data", "pv disk-1 --rescue"],
        [flags.RESCUE, flags.FOR_CLAIM, *_GUIDED, *flags.WRITING],
        "persistentvolume",
    ),
    "helm": Subcommand(
        "run.fixing:guided",
        "RELEASE...",
        "Unlock a pending Helm release, or finish its uninstall.",
        "Works on the records of Helm 3 and 4, in Secrets or ConfigMaps, and needs no helm binary.",
        [
            "helm shop -n web",
            "helm shop -n web --older-than 2m",
            "helm shop -n web --uninstall --no-hooks",
        ],
        [flags.RESCUE, *flags.HELM, *_GUIDED, *flags.WRITING],
        "helm",
    ),
    "scan": Subcommand(
        "run.scan:scan",
        "",
        "List everything that is stuck, by root cause.",
        "Sends only GETs. Looks at the whole cluster unless -n narrows it. Exits 0 if nothing is"
        " stuck, 3 if something is, and 5 if it found nothing but could not read everything.",
        [
            "scan",
            "scan -n shop --older-than 10m",
            "scan --contexts 'prod-*'",
            "scan --all-contexts -o prometheus",
        ],
        [*_SCOPE, flags.SHOW_IGNORED, *flags.FLEET, flags.output("prometheus"), *_READING],
        words=Words.NOTHING,
        purpose=Purpose.SURVEY,
    ),
    "triage": Subcommand(
        "cli.triage:triage",
        "",
        "Work through all that is stuck, cause by cause.",
        "Numbers the root causes. Type a number to see its plan and be asked, ?NUMBER to have it"
        " explained, or q to quit. It scans again after each fix. It needs a terminal, and exits as"
        " scan would.",
        ["triage", "triage -n shop --older-than 10m"],
        [*_SCOPE, flags.BACKUP_DIR, flags.NO_BACKUP, *_READING],
        words=Words.NOTHING,
        purpose=Purpose.SURVEY,
        standalone=True,
    ),
    "why": Subcommand(
        "run.why:why",
        "TYPE NAME...",
        "Show why something is stuck, with the evidence and the plan.",
        "Changes nothing, though it may send dry runs. Exits 3 if it finds something.",
        ["why ns test", "why pvc/data -n shop", "why helm shop -n web"],
        [*_ANY_GOAL, flags.FORMAT, *_READING],
        purpose=Purpose.EXPLAIN,
    ),
    "finalize-namespace": Subcommand(
        "run.fixing:finalize_namespace",
        "NAME...",
        "Empty a Terminating namespace's spec.finalizers.",
        "Content that remains, or that could not be read,"
        " stays in etcd and needs --allow orphans. `ns` frees it instead.",
        ["finalize-namespace test", "finalize-namespace test --yes --allow orphans"],
        [*_FOCUSED, *flags.WRITING],
        "namespace",
    ),
    "patch-finalizers": Subcommand(
        "run.fixing:patch_finalizers",
        "TYPE NAME...",
        "Remove an object's metadata.finalizers.",
        "Removes all of them, or each --finalizer, at once."
        " Volumes that this could release are set to Retain first.",
        [
            "patch-finalizers configmap mymap",
            "patch-finalizers oven/big -n bakery --finalizer example.com/cool",
        ],
        [flags.FINALIZER, *_FOCUSED, *flags.WRITING],
    ),
    "clear-claimref": Subcommand(
        "run.fixing:clear_claimref",
        "PV...",
        "Remove the claimRef of a Released or Failed volume.",
        "Sets Retain first. While a Pending claim of another name could take the data,"
        " a plain clear needs --allow data-loss.",
        ["clear-claimref disk-1 --reserve", "clear-claimref disk-1 --for shop/data"],
        [flags.RESERVE, flags.FOR_CLAIM, *_FOCUSED, *flags.WRITING],
        "persistentvolume",
    ),
    "history": Subcommand(
        "cli.past:show_history",
        "[RUN...]",
        "List past runs, or show some in full.",
        "With -o markdown, prints a record for a ticket. Only --kept needs a cluster; it takes"
        " kubectl's connection flags.",
        [
            "history",
            "history 20260105-031200-9f3c",
            "history 20260105-031200-9f3c -o markdown",
            "history --kept",
        ],
        [flags.KEPT, flags.output("markdown"), flags.BACKUP_DIR, *flags.LOOKS],
        words=Words.RUNS,
        purpose=Purpose.RECALL,
        standalone=True,
    ),
    "undo": Subcommand(
        "run.undo:undo",
        "RUN",
        "Revert what can be reverted of a past run.",
        "Reverts each field that still holds our value, removes the run's webhook exemptions and"
        " creates deleted APIServices again. It says what cannot be reverted.",
        ["undo 20260105-031200-9f3c"],
        flags.WRITING,
        words=Words.ONE_RUN,
    ),
}

ANY_TYPE = Subcommand(
    "run.fixing:guided",
    "TYPE NAME... | TYPE/NAME... | COMMAND",
    "Free what is stuck in Kubernetes.",
    "Finds the real cause, shows the gentlest fix, asks, applies it and proves that it worked. TYPE"
    " is any kind, spelled as for kubectl. --version prints the version.",
    [
        "scan",
        "triage",
        "ns test",
        "why pod/worker -n farm",
        "crd ovens.example.com --dry-run",
        "configmap -A --yes",
        "-f app/ --wait --yes",
    ],
    [*_ANY_GOAL, *flags.WRITING],
)
