"""Every flag, defined once. commands.py says which command takes it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import click

from kubectl_unstick.model.errors import UsageError
from kubectl_unstick.model.options import Pasted, check_name
from kubectl_unstick.model.steps import FORCE, Risk, risk_names
from kubectl_unstick.model.text import suggestion
from kubectl_unstick.model.times import parse_duration

# Passed on to kubectl. The first few are the ones that --help shows.
CONNECTION_FLAGS = (
    *("context", "kubeconfig", "cluster", "user", "as", "as-group", "server", "token", "as-uid"),
    *("as-user-extra", "cache-dir", "certificate-authority", "client-certificate", "client-key"),
    *("tls-server-name", "username", "password", "proxy-url", "kuberc"),
)
CONNECTION_SWITCHES = (
    "insecure-skip-tls-verify",
    "disable-compression",
    "match-server-version",
    "warnings-as-errors",
)
CREDENTIALS = ("token", "password")


def _duration(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    seconds = None if text is None else parse_duration(text)
    if text is not None and seconds is None:
        raise click.BadParameter(f'"{text}" is not a duration; write it like 30s, 15m or 1h30m')
    return seconds


def _request_timeout(
    context: click.Context, flag: click.Parameter, text: str | None
) -> float | None:
    """kubectl takes a bare number of seconds for this flag alone."""
    return _duration(context, flag, f"{text}s" if text and text.isdecimal() else text)


def _listed(values: Sequence[str]) -> list[str]:
    return [word.strip() for value in values for word in value.split(",") if word.strip()]


def _risks(_: click.Context, __: click.Parameter, values: Sequence[str]) -> frozenset[Risk]:
    known, names = risk_names(Risk), [name.lower() for name in _listed(values)]
    for name in names:
        if name not in known:
            hint = suggestion(name, known) or f"; choose from {', '.join(known)}"
            raise click.BadParameter(f'"{name}" is not a risk{hint}')
    return frozenset(map(Risk, names))


def _finalizers(_: click.Context, __: click.Parameter, values: Sequence[str]) -> tuple[str, ...]:
    # An unset shell variable must not come to mean every finalizer.
    if not all(values):
        raise click.BadParameter("the name is empty")
    return tuple(values)


def _files(_: click.Context, __: click.Parameter, values: Sequence[str]) -> list[str]:
    if not all(map(str.strip, values)):
        raise click.BadParameter("the name is empty")
    return [name for value in values for name in value.split(",") if name]


def _patterns(_: click.Context, __: click.Parameter, values: Sequence[str]) -> tuple[str, ...]:
    # An unset shell variable must not come to mean the current context.
    if not all(_listed([value]) for value in values):
        raise click.BadParameter("the pattern is empty")
    return tuple(_listed(values))


def _claim(_: click.Context, __: click.Parameter, text: str | None) -> tuple[str, str] | None:
    if text is None:
        return None
    namespace, slash, name = text.lower().partition("/")
    if not slash or "/" in name:
        raise click.BadParameter(f'"{text}" is not NAMESPACE/CLAIM')
    return check_name(namespace, "namespace for --for"), check_name(name, "claim for --for")


def _switch(*names: str, help: str = "", **more: Any) -> click.Option:
    return click.Option(names, is_flag=True, help=help, **more)


def _value(*names: str, metavar: str, help: str = "", **more: Any) -> click.Option:
    return click.Option(names, metavar=metavar, help=help, **more)


def _choice(*names: str, choices: Sequence[str], help: str) -> click.Option:
    kind = click.Choice(choices, case_sensitive=False)
    return _value(*names, metavar="|".join(choices), type=kind, help=help)


def pasted(verb: str, values: Mapping[str, Any]) -> Pasted:
    """`verb` is that of `what-if`. Another verb's flag is refused, as kubectl and helm would."""
    if not verb:
        return Pasted()
    given = {name: it for name, it in values.items() if it is not False and it not in (None, [])}
    for flag in (flag for listed in PASTED.values() for flag in listed):
        if flag.name in given and flag not in PASTED[verb]:
            raise UsageError(f"{flag.opts[-1]} does not apply to what-if {verb}")
    return Pasted(**{name: given[name] for name in Pasted._fields if name in given})


def output(*own_formats: str, help: str = "The output format.") -> click.Option:
    return _choice("-o", "--output", choices=("wide", "json", "name", *own_formats), help=help)


SHOW_IGNORED = _switch("--show-ignored", help="List what is left out as known and accepted.")
UNWELL = _switch("--unwell", help="Also take the workloads and other objects that are not ready.")
ALL_NAMESPACES = _switch("-A", "--all-namespaces", help="Look in every namespace.")
SELECTING = [
    _value(
        "-l", "--selector", metavar="SELECTOR", help="Take the stuck objects with these labels."
    ),
    _switch("--all", help="Take every stuck object of the type."),
    ALL_NAMESPACES,
    SHOW_IGNORED,
    _switch("--ignore-not-found", help="Exit 0 if a target does not exist."),
]
OLDER_THAN = _value(
    "--older-than",
    metavar="DURATION",
    callback=_duration,
    help="How long a thing must have waited to count as stuck: 30s, and 15m for Helm.",
)
FINALIZER = _value(
    "--finalizer",
    metavar="NAME",
    multiple=True,
    callback=_finalizers,
    help="Force only this finalizer. Can be repeated.",
)
DELETE_VOLUMES = _switch(
    "--delete-volumes", help="Do not set Retain, so that Delete volumes are destroyed."
)
RESCUE = _switch("--rescue", help="The deletion was a mistake: bring it back.")
SAVE_SECRETS = _switch(
    "--save-secrets",
    help="A rescue always saves Secrets, and removes each copy once the Secret is back."
    " This flag keeps the copies.",
)
WAIT = _switch("--wait", help="Wait for a healthy deletion, and step in only if it gets stuck.")
MANIFESTS = [
    _value(
        "-f",
        "--filename",
        metavar="FILE|DIR|-",
        multiple=True,
        callback=_files,
        help="Take the objects that these manifests name.",
    ),
    _switch("-R", "--recursive", help="With -f, read the folders inside a folder too."),
    _value("-k", "--kustomize", metavar="DIR", help="Take the objects of this kustomization."),
]
REMOVE = _switch("--remove", help="Delete the target itself, where that is the only way out.")
RESERVE = _switch("--reserve", help="Keep the volume for its former claim's name.")
FOR_CLAIM = _value(
    "--for", metavar="NS/CLAIM", callback=_claim, help="Keep the volume for this claim."
)
HELM = [
    _switch("--uninstall", help="Remove the release, from any state."),
    _switch("--no-hooks", help="Agree to skip the release's delete hooks."),
    _switch("--forget", help="Drop only the release's records."),
    _switch("--repair", help="Mend what would make the next helm upgrade fail."),
]
CONSENT = [
    _switch("-y", "--yes", help="Ask nothing. Accepts a plan that has no risk."),
    _value(
        "--allow",
        metavar="RISK[,RISK]",
        multiple=True,
        callback=_risks,
        help="Accept these risks, which are listed below.",
    ),
    _switch("--force", help=f"Accept the risks {', '.join(risk_names(FORCE))}."),
    _switch("--dry-run", help="Show the plan and its kubectl commands; change nothing."),
]
PLAN = _value(
    "--plan", metavar="FILE", help="Do no more than this saved output of --dry-run -o json has."
)
REVIEW = [PLAN, output("markdown", help="markdown prints a --dry-run for its reviewer.")]
BACKUP_DIR = _value(
    "--backup-dir",
    metavar="DIR",
    help="Where runs are saved. Default: the folder kubectl-unstick in $XDG_STATE_HOME,"
    " or else in ~/.local/state.",
)
CONFIG = _value(
    "--config",
    metavar="FILE",
    help="Your team's rules. Default: kubectl-unstick/config.yaml in $XDG_CONFIG_HOME,"
    " or else in ~/.config.",
)
NO_BACKUP = _switch("--no-backup", help="Save nothing.")
TIMEOUT = _value(
    "--timeout",
    metavar="DURATION",
    callback=_duration,
    help="A cap on the whole run. Default: give up after 3m with no progress.",
)
FLEET = [
    _switch("--all-contexts", help="Scan every context of the kubeconfig."),
    _value(
        "--contexts",
        metavar="GLOB[,GLOB]",
        multiple=True,
        callback=_patterns,
        help="Scan the contexts that match, such as 'prod-*'.",
    ),
]
SELECTING_ANY = [
    _value("-l", "--selector", metavar="SELECTOR", help="Take the objects with these labels."),
    _switch("--all", help="Take every object of the type."),
]
_CASCADE = _choice(
    "--cascade", choices=("background", "foreground", "orphan"), help="As in kubectl and helm."
)
_GRACE = _value("--grace-period", metavar="SECONDS", type=int, help="As in kubectl.")
# Not our own --wait, and not our own --force.
_THEIR_WAIT = _switch("--wait", "their_wait", hidden=True)
_THEIR_FORCE = _switch("--force", help="As in kubectl. It accepts no risk here.")
# What can be pasted after each verb of `what-if`. The hidden flags change no answer.
PASTED = {
    "delete": [
        _CASCADE,
        _THEIR_FORCE,
        _GRACE,
        _value("--field-selector", metavar="SELECTOR", help="As in kubectl delete."),
        *MANIFESTS,
        _THEIR_WAIT,
        _switch("--now", hidden=True),
        _switch("-i", "--interactive", hidden=True),
    ],
    "drain": [
        _THEIR_FORCE,
        _GRACE,
        _value("--pod-selector", metavar="SELECTOR", help="As in kubectl drain."),
        _switch("--disable-eviction", help="The same."),
        _value("--skip-wait-for-delete-timeout", metavar="SECONDS", type=int, help="The same."),
        _switch("--ignore-daemonsets", help="The same, but always assumed."),
        _switch("--delete-emptydir-data", help="Always assumed. That data counts as destroyed."),
        _value("--chunk-size", metavar="NUMBER", type=int, hidden=True),
    ],
    "uninstall": [
        _CASCADE,
        _switch("--no-hooks", help="As in helm uninstall."),
        _THEIR_WAIT,
        *(_switch(name, hidden=True) for name in ("--keep-history", "--debug")),
        *(
            _value(name, metavar="TEXT", hidden=True)
            for name in ("--description", "--qps", "--burst-limit")
        ),
    ],
}
WHAT_IF = [
    *dict.fromkeys(flag for listed in PASTED.values() for flag in listed),
    SELECTING_ANY[0],
    _switch("--all", help="Take every object of the type, or every node."),
    _choice(
        "-o",
        "--output",
        choices=("wide", "json", "markdown"),
        help="wide adds the evidence. markdown is for a pull request.",
    ),
]
KEPT = _switch("--kept", help="List the volumes that runs kept, and that are still unclaimed.")
FORMAT = output()
LOOKS = [
    _switch(
        "--logs",
        help="Show a failing container's last log lines, which may hold secrets."
        " Default: only on a terminal. --logs=false hides them there.",
    ),
    _switch("--no-headers", help="Print tables without headers."),
    _choice(
        "--color",
        choices=("auto", "always", "never"),
        help="Default: auto, which is on a terminal, unless NO_COLOR is set.",
    ),
    _switch("--pause", help="For k9s: on a terminal, wait for Enter at the end, then exit 0."),
]
CONNECTION = [
    _value("-n", "--namespace", metavar="NAME", multiple=True, help="As in kubectl."),
    *(
        _value(
            f"--{name}",
            *(["-s"] if name == "server" else []),
            metavar="TEXT",
            multiple=True,
            hidden=index > 1,
            help="As in kubectl.",
        )
        for index, name in enumerate(CONNECTION_FLAGS)
    ),
    *(_switch(f"--{name}", hidden=True) for name in CONNECTION_SWITCHES),
    *(_value(f"--k9s-{name}", metavar="TEXT", hidden=True) for name in ("user", "groups")),
    _value(
        "--request-timeout",
        metavar="DURATION",
        callback=_request_timeout,
        help="A cap on each request: 45s. kubectl's other connection flags work too.",
    ),
    _switch("-v", "--verbose", help="Print each request on stderr."),
]
READING = [OLDER_THAN, CONFIG, TIMEOUT, FORMAT, *LOOKS, *CONNECTION]
# Every command accepts these, so that a script can pass one set of flags to all.
COMMON = [*CONSENT, BACKUP_DIR, NO_BACKUP, *READING]
# `kubectl unstick options` describes these. A command's --help has only its own.
SECTIONS = {
    "Consent": [*CONSENT, PLAN],
    "Targets, for the commands that take names": SELECTING,
    "The plan, for ns, pvc, pv, helm, TYPE and why": [WAIT, FINALIZER, DELETE_VOLUMES],
    "Time, rules and saved runs": [OLDER_THAN, TIMEOUT, CONFIG, BACKUP_DIR, NO_BACKUP],
    "Output": [REVIEW[1], *LOOKS],
    "Connection": CONNECTION,
}
