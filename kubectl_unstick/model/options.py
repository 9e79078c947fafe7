"""What the user asked for."""

from __future__ import annotations

from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from kubectl_unstick.model.config import Config
from kubectl_unstick.model.errors import UsageError
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.steps import Risk
from kubectl_unstick.model.text import shell, suggestion
from kubectl_unstick.model.waits import RELEASE_STUCK_AFTER, STUCK_AFTER

if TYPE_CHECKING:
    from kubectl_unstick.model.reviewed import ReviewedPlan


def check_name(name: str, what: str) -> str:
    """No object has such a name, and in a URL it would mean another path."""
    if name in ("", ".", "..") or "/" in name:
        raise UsageError(f'"{name}" is not a valid {what}')
    return name


# How helm spells kubectl's connection flags.
HELM_SPELLING = {
    "context": "kube-context",
    "server": "kube-apiserver",
    "as": "kube-as-user",
    "as-group": "kube-as-group",
    "certificate-authority": "kube-ca-file",
    "token": "kube-token",
    "tls-server-name": "kube-tls-server-name",
    "insecure-skip-tls-verify": "kube-insecure-skip-tls-verify",
}


class Pasted(NamedTuple):
    """The flags of the command that `what-if` is asked about. Each has the name of its flag."""

    cascade: str = "background"
    force: bool = False
    grace_period: int = -1
    field_selector: str = ""
    pod_selector: str = ""
    ignore_daemonsets: bool = False
    delete_emptydir_data: bool = False
    disable_eviction: bool = False
    skip_wait_for_delete_timeout: int = 0
    keep_history: bool = False

    @property
    def words(self) -> list[str]:
        """For a command that names its targets."""
        return [
            f"--{name.replace('_', '-')}{'' if value is True else f'={value}'}"
            for name, value in self._replace(field_selector="")._asdict().items()
            if value != self._field_defaults[name]
        ]


class Intent(NamedTuple):
    """The flags that shape a plan. Checks see these and not `Consent`, which cannot change one."""

    older_than: float | None = None
    finalizers: tuple[str, ...] = ()
    delete_volumes: bool = False
    rescue: bool = False
    save_secrets: bool = False
    wait: bool = False
    reserve: bool = False
    for_claim: tuple[str, str] | None = None
    uninstall: bool = False
    no_hooks: bool = False
    forget: bool = False
    repair: bool = False
    remove: bool = False
    unwell: bool = False
    # Only names will be printed, so nothing need be read that would only word a finding.
    names_only: bool = False
    # `patch-finalizers` is run in loops, so it looks only for dependents that need a guard.
    focused: bool = False
    # Findings may carry what containers wrote.
    logs: bool = False
    pasted: Pasted = Pasted()
    # Chooses, where a release has records in both of Helm's drivers.
    helm_driver: str = ""
    config: Config = Config()

    @property
    def stuck_after(self) -> float:
        return STUCK_AFTER if self.older_than is None else self.older_than

    @property
    def release_stuck_after(self) -> float:
        return RELEASE_STUCK_AFTER if self.older_than is None else self.older_than


class Consent(NamedTuple):
    yes: bool = False
    allowed: frozenset[Risk] = frozenset()
    dry_run: bool = False


class Manifested(NamedTuple):
    """An object as a manifest names it."""

    # The file and the line.
    place: str
    api_version: str
    kind: str
    namespace: str
    name: str


class Selection(NamedTuple):
    """The targets as they were typed."""

    words: tuple[str, ...] = ()
    # Set by a subcommand that stands for one TYPE.
    type: str = ""
    labels: str = ""
    all: bool = False
    all_namespaces: bool = False
    # What the first word may have been meant as, if it is no TYPE.
    subcommands: tuple[str, ...] = ()
    # Picked from a list that we showed, so each means one object, by its uid.
    picked: tuple[Ref, ...] = ()
    manifests: tuple[Manifested, ...] = ()
    show_ignored: bool = False

    @property
    def selects(self) -> bool:
        return bool(self.labels or self.all or self.all_namespaces)

    def named(self) -> list[tuple[str, str]]:
        """Each TYPE with a name, or with none where flags select."""
        words = list(self.words)
        if self.manifests and (words or self.selects):
            raise UsageError("with -f or -k, give no type, name, -l, --all or -A")
        if self.manifests:
            return []
        types = self.type or (words.pop(0) if words and "/" not in words[0] else "")
        if not (types or words):
            raise UsageError("name what is stuck, as TYPE NAME or TYPE/NAME")
        if self.selects and words:
            raise UsageError("give either names or -l, --all or -A, not both")
        hint = "" if self.type else suggestion(types.lower(), self.subcommands)
        if not (self.selects or words):
            raise UsageError(f'"{types}" needs a name, or -l, --all or -A{hint}')
        # It may be a slip for a command that only reads, so it must not be dropped.
        if not self.type and len(words) < len(self.words) and words and "/" in words[0]:
            raise UsageError(f'"{types}" cannot stand before TYPE/NAME{hint or "; leave it out"}')
        pairs = []
        for word in words or [""]:
            typed, slash, name = word.partition("/")
            if not (types or slash):
                raise UsageError(f'"{word}" needs its type, as TYPE/NAME')
            typed, name = (typed, name) if slash else (types, word)
            if words:
                check_name(name, "name")
            pairs += [(each, name) for each in typed.split(",")]
        return pairs


class Commands(NamedTuple):
    """Spells commands for the user, aimed at the cluster that this run reaches."""

    # kubectl's connection flags as they were given, without credentials or the namespace.
    flags: tuple[tuple[str, str], ...] = ()
    # Leaves the consent out of our own commands, so that a pasted one shows its plan and asks.
    asking: bool = False

    def kubectl(self, *words: str) -> str:
        return shell("kubectl", *words, *(f"--{name}={value}" for name, value in self.flags))

    def unstick(self, *words: str) -> str:
        if self.asking:
            words = tuple(
                word
                for before, word in zip(("", *words), words)
                if word not in ("--yes", "--allow") and before != "--allow"
            )
        return self.kubectl("unstick", *words)

    def helm(self, *words: str) -> str:
        spelling = {"kubeconfig": "kubeconfig", **HELM_SPELLING}
        flags = (f"--{spelling[name]}={value}" for name, value in self.flags if name in spelling)
        return shell("helm", *words, *flags)


class Purpose(Enum):
    """What a command is for, which decides how its outcome is told."""

    FIX = "changes the cluster"
    EXPLAIN = "tells why its targets are stuck"
    AWAIT = "waits until its targets are ready"
    SURVEY = "lists what is stuck"
    PREDICT = "tells what would happen"
    RECALL = "reads saved runs"


class Options(NamedTuple):
    purpose: Purpose
    intent: Intent
    # The goal flags that were given, as model/goals.py spells them.
    goals: tuple[str, ...]
    consent: Consent
    selection: Selection
    commands: Commands
    # kubectl's connection flags, credentials included.
    connection: tuple[tuple[str, str], ...]
    namespace: str
    request_timeout: float | None
    timeout: float | None
    ignore_not_found: bool
    backup_dir: Path
    no_backup: bool
    output: str
    headers: bool
    verbose: bool
    # The command line without the connection's flags and without consent.
    arguments: tuple[str, ...]
    # The flag that names another folder than the usual one, if it was given.
    backup_flags: tuple[str, ...] = ()
    # Patterns for the contexts of a scan of many clusters.
    contexts: tuple[str, ...] = ()
    # What `what-if` is asked about, such as "delete".
    verb: str = ""
    # `history --kept`.
    kept: bool = False
    # From --plan.
    reviewed: ReviewedPlan | None = None

    @property
    def tabular(self) -> bool:
        return self.output in ("", "wide")

    def in_context(self, name: str) -> Options:
        commands = self.commands._replace(flags=(*self.commands.flags, ("context", name)))
        return self._replace(connection=(*self.connection, ("context", name)), commands=commands)

    @property
    def command(self) -> str:
        return self.commands.unstick(*self.arguments)
