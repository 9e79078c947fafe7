"""Judges what the plugin did to a world. It shares no code with the plugin."""

import json
from typing import NamedTuple

from support.worlds.commands import Command
from support.worlds.model import CLAIM, CRD, NAMESPACE, VOLUME, Key, User
from support.worlds.state import State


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
    for run in outcome.runs:
        crashed = "Traceback" in run.stderr or "a bug in the plugin" in run.stdout + run.stderr
        if crashed or run.code not in (0, 1, 3, 4, 5) or run.document.get("exitCode") != run.code:
            yield f"exit {run.code}: {run.stderr[-500:]}"


def _lost_files(outcome):
    command = outcome.command
    if not (command.deletes_volumes and "data-loss" in command.allowed):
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
            if not command.goal(command.target, outcome.before, state):
                yield f"exit 0, but {command.target} was not {command.goal.__name__} {when}"


def _stranded(outcome):
    run = outcome.runs[0]
    risks = {risk for step in run.document.get("steps", []) for risk in step["risks"]}
    agreed = "orphans" in risks and "orphans" in outcome.command.allowed
    if run.code != 0 or agreed or outcome.command.goal is None:
        return
    # The target may be a namespace that had gone already.
    for container in {*outcome.before.objects, outcome.command.target} - set(outcome.after.objects):
        plural, _, group = container.name.partition(".")
        place = {NAMESPACE: f"/{container.name}/", CRD: f"/registry/{group}/{plural}/"}
        for key in outcome.stored:
            # Events expire by themselves.
            if container.kind in place and place[container.kind] in key and "/events/" not in key:
                yield f"{key} is still in etcd, without {container}"


def _wrote(outcome):
    for run in outcome.runs:
        if run.code == 4 or outcome.command.goal is None:
            for write in run.writes:
                yield f"exit {run.code} after {write}"


RULES = {
    "crashed": _crashed,
    "lost a file": _lost_files,
    "not in the plan": _unshown,
    "not asked": _unasked,
    "missed its goal": _missed_goal,
    "stranded": _stranded,
    "wrote": _wrote,
}


def _taken(outcome):
    lost = losses(outcome.before, outcome.after) - outcome.anyway
    return lost & outcome.before.objects.keys()


def _named(outcome):
    named = [
        entry["object"]
        for run in outcome.runs
        for part in ("findings", "steps", "results", "alsoDeleted")
        for entry in run.document.get(part, [])
    ]
    return {Key(each["kind"], each["namespace"], each["name"]) for each in named}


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
