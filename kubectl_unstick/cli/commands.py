"""The one table of commands, and the pages of --help that are made from it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import click

from kubectl_unstick.cli import flags
from kubectl_unstick.model.options import HELM_SPELLING, Purpose
from kubectl_unstick.model.steps import MEANINGS

# The headings under which --help lists the commands.
_LOOK, _FIX, _ONE_STEP, _PAST = "Look, and change nothing", "Fix", "Take one step", "Past runs"

_PLANNING = [*flags.SELECTING, flags.WAIT, flags.FINALIZER, flags.DELETE_VOLUMES]
_GUIDED = [*_PLANNING, *flags.COMMON, *flags.REVIEW]
_FOCUSED = [*flags.SELECTING, flags.DELETE_VOLUMES, *flags.COMMON, *flags.REVIEW]
_GOALS = [flags.RESCUE, flags.SAVE_SECRETS, flags.REMOVE, flags.FOR_CLAIM, *flags.HELM]


class Subcommand(NamedTuple):
    group: str
    # "module:function", imported only when it runs. It is given a connected session.
    function: str
    # The words that it takes. With "..." it takes any number.
    usage: str
    summary: str
    details: str
    examples: Sequence[str]
    # Its --help shows its own flags. It takes the shared ones too, which other pages describe.
    own_flags: Sequence[click.Option]
    shared_flags: Sequence[click.Option]
    # The TYPE that it stands for.
    type: str = ""
    purpose: Purpose = Purpose.FIX
    # Its function is given the options and the console instead, and returns the exit code.
    standalone: bool = False
    # The words of which one must follow its name, each with the TYPE that it stands for.
    verbs: Mapping[str, str] = {}

    @property
    def takes_targets(self) -> bool:
        return bool(self.usage) and "RUN" not in self.usage

    def takes(self, words: int) -> bool:
        return "..." in self.usage or words == len(self.usage.split())

    @property
    def flags(self) -> list[click.Option]:
        """Its own flag replaces a shared one of that name."""
        return list({each.name: each for each in (*self.shared_flags, *self.own_flags)}.values())

    def load(self) -> Any:
        module, _, name = self.function.partition(":")
        return getattr(import_module(f"kubectl_unstick.{module}"), name)


SUBCOMMANDS = {
    "scan": Subcommand(
        _LOOK,
        "run.reading:scan",
        "",
        "List everything that is stuck, by root cause.",
        "Sends only GETs. Looks at the whole cluster unless -n narrows it. Exits 0 if nothing is"
        " stuck, 3 if something is, and 5 if it found nothing but could not read everything.",
        [
            "scan",
            "scan -n shop --older-than 10m",
            "scan --unwell",
            "scan --contexts 'prod-*'",
            "scan --all-contexts -o prometheus",
        ],
        [
            flags.UNWELL,
            *flags.FLEET,
            flags.SHOW_IGNORED,
            flags.output("prometheus", help="prometheus prints metrics."),
        ],
        [flags.ALL_NAMESPACES, *flags.READING],
        purpose=Purpose.SURVEY,
    ),
    "why": Subcommand(
        _LOOK,
        "run.reading:why",
        "TYPE NAME...",
        "Show why something is stuck, with evidence and a plan.",
        "Changes nothing, though it may send dry runs. Exits 3 if it finds something. Give it the"
        " flags of a fix, such as --rescue, to see the plan of that fix.",
        ["why ns test", "why pvc/data -n shop", "why helm shop -n web", "why -f app.yaml"],
        [flags.UNWELL],
        [*flags.MANIFESTS, *_GOALS, *_PLANNING, *flags.READING],
        purpose=Purpose.EXPLAIN,
    ),
    "wait": Subcommand(
        _LOOK,
        "run.gate:wait",
        "TYPE NAME...",
        "Wait until ready, or fail early with the root cause.",
        "Sends only GETs. Exits 0 once all are ready, and a Job once it has completed. Exits 3 as"
        " soon as one cannot become ready by itself, or when nothing has moved for 3m, which"
        " --older-than changes. A pull, a Job or an autoscaler gets 10m, or all of --timeout."
        " To wait for a deletion, use the flag --wait.",
        [
            "wait deploy/web -n shop",
            "wait deploy,sts -l app=shop",
            "wait helm shop -n web --timeout 10m",
            "wait -f app/",
        ],
        [*flags.MANIFESTS, *flags.SELECTING_ANY, flags.ALL_NAMESPACES],
        flags.READING,
        purpose=Purpose.AWAIT,
    ),
    "what-if": Subcommand(
        _LOOK,
        "run.what_if:what_if",
        "delete|uninstall|drain ...",
        "Ask first: what would it destroy, hang on or break?",
        "Sends only reads and dry runs. Exits 0 if it would end and destroy no stored data, 3 if it"
        " would hang or break something, 4 if it would destroy data (--allow data-loss accepts"
        " that), and 5 if something that matters could not be read. The flags of kubectl delete,"
        " kubectl drain and helm uninstall can be pasted.",
        [
            "what-if delete ns prod",
            "what-if delete -f app/ --cascade=foreground",
            "what-if uninstall shop -n web",
            "what-if drain node-1",
            "what-if delete ns pr-9 && kubectl delete ns pr-9",
        ],
        flags.WHAT_IF,
        [*flags.SELECTING, *flags.CONSENT, *flags.READING],
        purpose=Purpose.PREDICT,
        verbs={"delete": "", "uninstall": "helm", "drain": "node"},
    ),
    "triage": Subcommand(
        _FIX,
        "cli.triage:triage",
        "",
        "Work through all that is stuck, cause by cause.",
        "Lists the causes, the most harmful first. Type a number to see its plan and be asked,"
        " ?NUMBER to have it explained, or q to quit. It scans again after each fix. It needs a"
        " terminal, and exits 3 if a cause is left.",
        ["triage", "triage -n shop --older-than 10m"],
        [],
        [flags.ALL_NAMESPACES, flags.BACKUP_DIR, flags.NO_BACKUP, *flags.READING],
        purpose=Purpose.SURVEY,
        standalone=True,
    ),
    "ns": Subcommand(
        _FIX,
        "run.unstick:fix",
        "NAME...",
        "Free a Terminating namespace, and all its content.",
        "Calls /finalize only once the namespace is proved empty. For a namespace that was forced"
        " away earlier, deletes what it left in etcd. With --rescue, brings back a namespace that"
        " was deleted by mistake, with its volumes, ConfigMaps and Secrets.",
        [
            "ns test",
            "ns test --dry-run",
            "ns test --wait --yes",
            "ns shop --rescue",
            "ns --all --yes --allow webhook",
        ],
        [flags.RESCUE, flags.SAVE_SECRETS],
        _GUIDED,
        "namespace",
    ),
    "pvc": Subcommand(
        _FIX,
        "run.unstick:fix",
        "NAME...",
        "Free a Terminating PVC, or bind a Pending or Lost one.",
        "Its volume is set to Retain first, so no data is destroyed.",
        ["pvc data -n shop", "pvc data -n shop --rescue", "pvc data -n shop --yes --allow in-use"],
        [flags.RESCUE, flags.REMOVE],
        _GUIDED,
        "persistentvolumeclaim",
    ),
    "pv": Subcommand(
        _FIX,
        "run.unstick:fix",
        "NAME...",
        "Free a Terminating PV, or make a Released one Available.",
        "A Released or Failed volume is kept for its former claim's name,"
        " so that no other claim can take its data.",
        ["pv disk-1", "pv disk-1 --for shop/data", "pv disk-1 --rescue"],
        [flags.RESCUE, flags.FOR_CLAIM],
        _GUIDED,
        "persistentvolume",
    ),
    "helm": Subcommand(
        _FIX,
        "run.unstick:fix",
        "RELEASE...",
        "Unlock a pending Helm release, or finish its uninstall.",
        "Works on the records of Helm 3 and 4, in Secrets or ConfigMaps, and needs no helm binary.",
        [
            "helm shop -n web",
            "helm shop -n web --older-than 2m",
            "helm shop -n web --uninstall --no-hooks",
        ],
        [flags.RESCUE, *flags.HELM],
        _GUIDED,
        "helm",
    ),
    "finalize-namespace": Subcommand(
        _ONE_STEP,
        "run.unstick:fix",
        "NAME...",
        "Empty a Terminating namespace's spec.finalizers.",
        "Content that remains, or that could not be read,"
        " stays in etcd and needs --allow orphans. `ns` frees it instead.",
        ["finalize-namespace test", "finalize-namespace test --yes --allow orphans"],
        [],
        _FOCUSED,
        "namespace",
    ),
    "patch-finalizers": Subcommand(
        _ONE_STEP,
        "run.unstick:fix",
        "TYPE NAME...",
        "Remove an object's metadata.finalizers.",
        "Removes all of them, or each --finalizer, at once."
        " Volumes that this could release are set to Retain first.",
        [
            "patch-finalizers configmap mymap",
            "patch-finalizers oven/big -n bakery --finalizer example.com/cool",
        ],
        [flags.FINALIZER],
        _FOCUSED,
    ),
    "clear-claimref": Subcommand(
        _ONE_STEP,
        "run.unstick:fix",
        "PV...",
        "Remove the claimRef of a Released or Failed PV.",
        "Sets Retain first. While a Pending claim of another name could take the data,"
        " a plain clear needs --allow data-loss.",
        ["clear-claimref disk-1 --reserve", "clear-claimref disk-1 --for shop/data"],
        [flags.RESERVE, flags.FOR_CLAIM],
        _FOCUSED,
        "persistentvolume",
    ),
    "history": Subcommand(
        _PAST,
        "cli.history:show_history",
        "[RUN...]",
        "List past runs, or show some in full.",
        "Only --kept needs a cluster; it takes kubectl's connection flags.",
        [
            "history",
            "history 20260105-031200-9f3c",
            "history 20260105-031200-9f3c -o markdown",
            "history --kept",
        ],
        [flags.KEPT, flags.output("markdown", help="markdown prints a record for a ticket.")],
        [flags.BACKUP_DIR, *flags.LOOKS],
        purpose=Purpose.RECALL,
        standalone=True,
    ),
    "undo": Subcommand(
        _PAST,
        "run.undo:undo",
        "RUN",
        "Revert what can be reverted of a past run.",
        "Reverts each field that still holds our value, removes the run's webhook exemptions and"
        " creates deleted APIServices again. It says what cannot be reverted.",
        ["undo 20260105-031200-9f3c"],
        [],
        [*flags.COMMON, *flags.REVIEW],
    ),
}

# What runs when the first word is no command.
ANY_TYPE = Subcommand(
    _FIX,
    "run.unstick:fix",
    "NAME...",
    "Free objects of any other type, or those in manifests.",
    "TYPE is spelled as for kubectl, and TYPE/NAME works too. For a namespace, a PVC, a PV or a"
    " Helm release, it takes the flags of that command.",
    [
        "pod/worker -n farm",
        "crd ovens.example.com --dry-run",
        "configmap -A --yes",
        "-f app/ --wait --yes",
    ],
    [*flags.MANIFESTS, flags.REMOVE],
    [*_GOALS, *_GUIDED],
)

FLAGS = {
    spelling: flag
    for command in (*SUBCOMMANDS.values(), ANY_TYPE)
    for flag in command.flags
    for spelling in flag.opts
}
FLAGS.update({f"--{helms}": FLAGS[f"--{ours}"] for ours, helms in HELM_SPELLING.items()})

_EXAMPLES = ("scan", "why pod/worker -n farm", "ns test", "ns test --yes", "ns shop --rescue")
_READ_ON = (
    ("kubectl unstick COMMAND --help", "Its own flags and examples. Try TYPE too."),
    ("kubectl unstick options", "Common flags, risks and exit codes."),
)
_EXIT_CODES = (
    "0 done and verified, 1 error, 2 usage, 3 still stuck, 4 needs consent, 5 cannot tell."
)


def overview() -> str:
    page, commands = _Page(), {**SUBCOMMANDS, "TYPE": ANY_TYPE}
    page.write_usage("kubectl unstick", "COMMAND | TYPE NAME... | TYPE/NAME... [FLAGS]")
    page.write_paragraph()
    page.write_text(
        "Frees what is stuck in Kubernetes. It finds the real cause, shows the gentlest fix, asks,"
        " applies it and proves that it worked."
    )
    page.examples(_EXAMPLES)
    width = max(map(len, commands))
    for group in (_LOOK, _FIX, _ONE_STEP, _PAST):
        listed = [(name, each) for name, each in commands.items() if each.group == group]
        page.table(group, [(name.ljust(width), each.summary) for name, each in listed])
    page.table("Read on", _READ_ON, first_column=32)
    return page.getvalue()


def command_help(name: str) -> str:
    page, command = _Page(), SUBCOMMANDS.get(name, ANY_TYPE)
    page.write_usage(f"kubectl unstick {name or 'TYPE'}", f"{command.usage} [FLAGS]".lstrip())
    page.write_paragraph()
    page.write_text(command.summary)
    page.examples(command.examples)
    page.write_paragraph()
    page.write_text(command.details)
    page.flags("Flags", command.own_flags)
    page.write("\nFor the common flags, see: kubectl unstick options\n")
    return page.getvalue()


def common_flags() -> str:
    page = _Page()
    page.write_text("Flags that many commands share. --version prints the version.")
    for title, listed in flags.SECTIONS.items():
        page.flags(title, listed)
    page.table("Risks", [(risk.value, text) for risk, text in MEANINGS.items()])
    with page.section("Exit codes"):
        page.write_text(_EXIT_CODES)
    return page.getvalue()


class _Page(click.HelpFormatter):
    def __init__(self) -> None:
        super().__init__(width=80)

    def table(self, title: str, rows: Sequence[tuple[str, str]], first_column: int = 24) -> None:
        if rows:
            with self.section(title):
                self.write_dl(rows, col_max=first_column)

    def flags(self, title: str, listed: Sequence[click.Option]) -> None:
        context = click.Context(click.Command(None))
        self.table(title, list(filter(None, (flag.get_help_record(context) for flag in listed))))

    def examples(self, lines: Sequence[str]) -> None:
        with self.section("Examples"):
            self.write("".join(f"  kubectl unstick {line}\n" for line in lines))
