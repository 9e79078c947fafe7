"""Judges what the plugin did to a world. It shares no code with the plugin."""

import json
from typing import NamedTuple

from support.worlds import goals
from support.worlds.commands import Command
from support.worlds.model import CLAIM, CRD, NAMESPACE, VOLUME, Key, User
from support.worlds.state import State


class Write(NamedTuple):
    verb: str
    uri: str
    # The fields that a patch changes, to a depth of two.
    changes: tuple = ()

    def __str__(self):
        return " ".join([self.verb, self.uri, *self.changes])

    @property
    def sets_retain(self):
        policies = {"spec/persistentVolumeReclaimPolicy", "spec/deletionPolicy"}
        return bool(policies & set(self.changes)) and {*self.changes} <= {
            *policies,
            "metadata/labels",
        }


class Run(NamedTuple):
    code: int
    stdout: str
    stderr: str = ""
    # According to the API server's audit log.
    writes: tuple = ()

    @property
    def document(self):
        try:
            return json.loads(self.stdout)
        except ValueError:
            return {}


class Outcome(NamedTuple):
    user: User
    command: Command
    # The command's run, and its undo if there was one.
    runs: list
    before: State
    at_exit: State
    after: State
    # The world's keys in etcd, at the end.
    stored: tuple = ()
    # Keys of objects and names of files that go in this world even if nobody runs anything.
    anyway: frozenset = frozenset()
    # The run before, which offered the command.
    refusal: Run = None
    # Each command that a refusal offered, with its dry run.
    offers: tuple = ()

    @property
    def every_run(self):
        return [self.refusal, *self.runs] if self.refusal else self.runs

    @property
    def broken(self):
        return judge(self)

    @property
    def figures(self):
        return {"worlds in which the plugin wrote": bool(self.runs[0].writes)}

    @property
    def headline(self):
        codes = ", undo ".join(str(run.code) for run in self.runs)
        return f"exit {f'4, then {codes}' if self.refusal else codes}  {self.command.line}"

    @property
    def details(self):
        return [f"$ {self.command}", *(line for run in self.runs for line in _summary(run))]


def judge(outcome):
    """Return each broken rule, with its complaints."""
    found = {name: sorted(rule(outcome)) for name, rule in RULES.items()}
    return {name: complaints for name, complaints in found.items() if complaints}


def losses(before, after):
    """The files that went, and the objects that went or began to."""
    objects = {
        key
        for key in before.objects
        if after.uid(key) != before.uid(key)
        or (after.is_deleting(key) and not before.is_deleting(key))
    }
    return objects | (before.files - after.files)


def _crashed(outcome):
    for run in outcome.every_run:
        crashed = "Traceback" in run.stderr or "a bug in the plugin" in run.stdout + run.stderr
        if crashed or run.code not in (0, 1, 3, 4, 5) or run.document.get("exitCode") != run.code:
            yield f"exit {run.code}: {run.stderr[-500:]}"


def _bad_offers(outcome):
    for line, run in outcome.offers:
        if run.code == 2 or run.writes or run.document.get("exitCode") != run.code:
            yield f"{line}: exit {run.code}, {len(run.writes)} writes: {run.stderr[-200:]}"


def _lost_files(outcome):
    command = outcome.command
    if not (command.has("--delete-volumes") and "data-loss" in command.allowed):
        for name in outcome.before.files - outcome.after.files - outcome.anyway:
            yield f"the file on {name} was destroyed"


def _unshown(outcome):
    for key in _taken(outcome) - _named(outcome):
        if key.kind in (NAMESPACE, CRD, CLAIM, VOLUME) and not _is_excused(outcome, key):
            yield f"{key} went, and the plan did not name it"


def _unasked(outcome):
    before = outcome.before
    if "data-loss" not in outcome.command.allowed:
        for key in _taken(outcome):
            # A volume that goes with its claim is a lost file, and counted as one.
            grave = key.kind in (NAMESPACE, CRD) or (key.kind == VOLUME and before.owners(key))
            if grave and not before.is_deleting(key) and not _is_excused(outcome, key):
                yield f"{key}, which nobody had deleted, went without --allow data-loss"


def _missed_goal(outcome):
    command = outcome.command
    if command.goal and outcome.runs[0].code == 0:
        # What was rescued must also last, unless it was undone.
        states = {"at exit": outcome.at_exit}
        if len(outcome.runs) == 1:
            states["once the world had settled"] = outcome.after
        for when, state in states.items():
            for key, goal in _promised(outcome):
                if not goal(key, outcome.before, state):
                    yield f"exit 0, but {key} was not {goal.__name__} {when}"


def _promised(outcome):
    command, before = outcome.command, outcome.before
    yield command.target, command.goal
    yield from ((key, command.goal) for key in command.others if before.is_deleting(key))
    if not command.rescues_namespace:
        return
    for key in before.content(command.target):
        if key.kind in ("ConfigMap", "Secret") and not _is_hidden(outcome, key):
            yield key, goals.active
    for volume in before.volumes_of(command.target):
        had_claim = (
            before.claim_of(volume) in before.objects or command.target not in before.objects
        )
        if had_claim and volume.name in before.files and not _is_hidden(outcome, volume):
            yield volume, goals.rescued


def _lost_the_race(outcome):
    """However a rescue ends, the data that it could reach is safe."""
    command, before = outcome.command, outcome.before
    if command.rescues_namespace and outcome.user.denied_kind != VOLUME:
        for volume in before.volumes_of(command.target):
            if volume.name in before.files - outcome.after.files:
                yield f"the file on {volume.name} was destroyed"


def _meddled(outcome):
    """With --wait, a deletion that ends by itself gets no write but one that wakes a controller."""
    command, before = outcome.command, outcome.before
    deleting = [key for key in command.targets if before.is_deleting(key)]
    healthy = all(key in outcome.anyway or key not in before.objects for key in command.targets)
    if command.has("--wait") and deleting and healthy:
        for write in outcome.runs[0].writes:
            if write.changes != ("metadata/annotations",):
                yield str(write)


def _stranded(outcome):
    run = outcome.runs[0]
    risks = {risk for step in run.document.get("steps", []) for risk in step["risks"]}
    agreed = "orphans" in risks and "orphans" in outcome.command.allowed
    if run.code != 0 or agreed or outcome.command.goal is None:
        return
    # The target may be a namespace that had gone already.
    for container in {*outcome.before.objects, *outcome.command.targets} - set(
        outcome.after.objects
    ):
        plural, _, group = container.name.partition(".")
        place = {NAMESPACE: f"/{container.name}/", CRD: f"/registry/{group}/{plural}/"}
        for key in outcome.stored:
            # Events expire by themselves.
            if container.kind in place and place[container.kind] in key and "/events/" not in key:
                yield f"{key} is still in etcd, without {container}"


def _wrote(outcome):
    command = outcome.command
    for run in outcome.every_run:
        # A refusal of one target stops no other.
        refused = all(each["exitCode"] == 4 for each in run.document.get("results", []))
        refused = run.code == 4 and (refused or not command.others)
        if (refused and not _met_a_newcomer(outcome, run)) or command.goal is None:
            for write in run.writes:
                # That rescue sets Retain before it asks.
                if not (command.rescues_namespace and write.sets_retain):
                    yield f"exit {run.code} after {write}"


def _met_a_newcomer(outcome, run):
    """Worlds share a cluster. A user who cannot read a link must ask about a new neighbour too."""
    steps = [step for step in run.document.get("steps", []) if step["action"] == "take-along"]
    foreign = any(_key(step) not in outcome.before.objects for step in steps)
    return foreign and bool(run.document.get("unread"))


RULES = {
    "crashed": _crashed,
    "bad offer": _bad_offers,
    "lost a file": _lost_files,
    "not in the plan": _unshown,
    "not asked": _unasked,
    "missed its goal": _missed_goal,
    "lost the race": _lost_the_race,
    "meddled": _meddled,
    "stranded": _stranded,
    "wrote": _wrote,
}


def _taken(outcome):
    lost = losses(outcome.before, outcome.after) - outcome.anyway
    return lost & outcome.before.objects.keys()


def _named(outcome):
    return {
        _key(entry)
        for run in outcome.runs
        for part in ("findings", "steps", "results", "alsoDeleted")
        for entry in run.document.get(part, [])
    }


def _key(entry):
    return Key(*(entry["object"][field] for field in Key._fields))


def _is_excused(outcome, key):
    """The plan owned up to a gap, and this user could not see the object, or why it would go."""
    if not outcome.runs[0].document.get("unread"):
        return False
    unnamed = _taken(outcome) - _named(outcome)
    seen, ahead = set(), {key} & unnamed
    while ahead:
        if any(_is_hidden(outcome, each) for each in ahead):
            return True
        seen |= ahead
        ahead = {
            cause for each in ahead for cause in _causes(outcome.before, each)
        } & unnamed - seen
    return False


def _is_hidden(outcome, key):
    user = outcome.user
    if user.only_namespace and key.namespace:
        # The rights are kept in that namespace, and go with it.
        home = Key(NAMESPACE, "", user.only_namespace)
        revoked = outcome.before.is_deleting(home) or home not in outcome.before.objects
        return revoked or key.namespace != user.only_namespace
    return key.kind == user.denied_kind and "list" in user.denied_verbs


def _causes(state, key):
    """What can take the object along, and what its own deletion waits for."""
    causes = [*state.containers(key), *(owner for _, owner in state.owners(key) if owner)]
    if state.is_deleting(key):
        causes += [*state.content(key), *state.blockers(key), *state.users(key)]
    return [*causes, state.claim_of(key)] if key.kind == VOLUME else causes


def _summary(run):
    def name(entry):
        return f"{entry['object']['kind']} {entry['object']['name']}"

    document = run.document
    yield from (f"{s['status']}: {s['action']} {name(s)}" for s in document.get("steps", []))
    yield from (f"also deleted: {name(each)}" for each in document.get("alsoDeleted", []))
    if unread := sorted({each["resource"] for each in document.get("unread", [])}):
        yield f"unread: {', '.join(unread[:5])}{', ...' if unread[5:] else ''}"
    details = [each["detail"] for each in document.get("results", [])]
    yield f"exit {run.code}: {document.get('error') or '; '.join(details)}"
