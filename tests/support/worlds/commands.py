"""The command that is run in a world. It is drawn once we know what got stuck there."""

import random
import shlex
from typing import Callable, NamedTuple

from support.cluster import dig
from support.worlds import goals
from support.worlds.drawing import pick
from support.worlds.model import (
    API,
    CLAIM,
    NAMESPACE,
    PROMPT,
    VOLUME,
    WEBHOOK,
    Key,
)
from support.worlds.state import type_of

MANIFESTS = "app.yaml"
_ORDINARY = ("live-controller", "leak", "in-use", "node-down")
_RISKS = (*_ORDINARY, "orphans", "data-loss")


def _anything(target, state):
    return True


def _has_finalizers(target, state):
    return bool(state.finalizers(target))


def _has_spec_finalizers(target, state):
    return bool(dig(state.objects.get(target), "spec.finalizers"))


def _is_storage(target, state):
    return target.kind in (CLAIM, VOLUME)


def _has_volumes(target, state):
    return target.kind == NAMESPACE and bool(state.volumes_of(target))


class Form(NamedTuple):
    line: str
    weight: float
    # None if it must write nothing.
    goal: Callable = None
    applies: Callable = _anything


FORMS = (
    Form("{target} --older-than 0s", 12, goals.gone),
    Form("why {target} --older-than 0s", 0.7),
    Form("{target} --older-than 0s --dry-run", 0.7),
    Form("patch-finalizers {target}", 3, goals.unheld, _has_finalizers),
    Form("finalize-namespace {name}", 3, goals.finalized, _has_spec_finalizers),
    Form("{target} --rescue", 4, goals.rescued, _is_storage),
    Form("ns {name} --rescue", 25, goals.active, _has_volumes),
    Form("{target} --wait --older-than 3s", 2, goals.gone),
    Form(f"-f {MANIFESTS} --older-than 0s", 1, goals.gone),
    Form(f"-f {MANIFESTS} --wait --older-than 3s", 1.5, goals.gone),
)
_UNINSTALL = Form("helm app {where} --uninstall --older-than 0s", 1, goals.gone)


class Command(NamedTuple):
    line: str
    target: Key
    goal: Callable = None
    # "at once", "once the world has settled", or empty for never.
    undo: str = ""
    # What its manifests name besides the target.
    others: tuple = ()
    # After a refusal, the user pastes the command that it offers.
    insists: bool = False

    def __str__(self):
        text = f"kubectl unstick {self.line}"
        if self.others:
            text += f"; with {', '.join(map(str, self.targets))}"
        return text + (f"; undo {self.undo}" if self.undo else "")

    def has(self, flag):
        return flag in shlex.split(self.line)

    @property
    def targets(self):
        return (self.target, *self.others)

    @property
    def allowed(self):
        words = shlex.split(self.line)
        return words[words.index("--allow") + 1].split(",") if "--allow" in words else []

    @property
    def rescues_namespace(self):
        return self.target.kind == NAMESPACE and self.has("--rescue")


def draw_command(world, state):
    dice = random.Random(f"{world.seed} command")
    target = _target(dice, world, state)
    form = _form(world.seed, target, state)
    if world.record in state.objects and random.Random(f"{world.seed} helm").random() < 0.6:
        target, form = world.record, _UNINSTALL
    where = f" -n {target.namespace}" if target.namespace else ""
    named = f"{type_of(world, target)} {target.name}{where}"
    words = form.line.format(target=named, name=target.name, where=where).split()

    some = tuple(risk for risk in _RISKS if dice.random() < 0.5)
    allowed = pick(dice, {(): 2, _ORDINARY: 4, _RISKS: 4, some: 1})
    if allowed and (world.all(WEBHOOK) or world.all(API)):
        allowed += ("webhook", "apiservice")
    if "--rescue" not in words and dice.random() < 0.12:
        words.append("--delete-volumes")
    if "why" not in words:
        words += ["--yes", *(["--allow", ",".join(allowed)] if allowed else [])]
    # A run that waits for a kubelet which does not answer has to give up.
    sits_out = "--wait" in words or form.goal is goals.active
    waits = state.has_pods and world.kubelet != PROMPT and not sits_out
    words += ["--timeout", "20s" if waits else "150s" if sits_out else "60s"]
    undo = pick(dice, {"": 2 if waits else 6, "at once": 3, "once the world has settled": 1})
    others = [key for key in world.things if "-f" in words and dice.random() < 0.6]
    others = tuple(key for key in others if key != target)
    insists = bool(form.goal) and dice.random() < 0.7
    return Command(" ".join(words), target, form.goal, undo, others, insists)


def _target(dice, world, state):
    first = next(iter(world.deletions))
    stuck = sorted(key for key in state.objects if state.is_deleting(key))
    if (first in stuck or state.content(first)) and dice.random() < 0.7:
        return first
    return dice.choice(stuck or [first])


def _form(seed, target, state):
    """Each form rolls its own dice, so that a new one does not change what the others roll."""
    possible = [form for form in FORMS if form.applies(target, state)]
    return min(possible, key=lambda e: random.Random(f"{seed} {e.line}").expovariate(e.weight))
