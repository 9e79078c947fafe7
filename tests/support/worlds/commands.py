"""The command that is run in a world. It is drawn once we know what got stuck there."""

import random
from typing import Callable, NamedTuple

from support.cluster import dig
from support.worlds import goals
from support.worlds.drawing import pick
from support.worlds.model import CLAIM, GADGET, PROMPT, VOLUME, WIDGET, Key, resource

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


class Form(NamedTuple):
    line: str
    weight: float
    # None if it must write nothing.
    goal: Callable = None
    applies: Callable = _anything
    may_delete_volumes: bool = True
    # Give a new form a seed that is not in use yet, and the seeds before it keep their commands.
    first_seed: int = 0


FORMS = (
    Form("{target} --older-than 0s", 12, goals.gone),
    Form("why {target} --older-than 0s", 0.7),
    Form("{target} --older-than 0s --dry-run", 0.7),
    Form("patch-finalizers {target}", 3, goals.unheld, _has_finalizers),
    Form("finalize-namespace {name}", 3, goals.finalized, _has_spec_finalizers),
    Form("{target} --rescue", 4, goals.rescued, _is_storage, may_delete_volumes=False),
)


class Command(NamedTuple):
    line: str
    target: Key
    goal: Callable = None
    allowed: tuple = ()
    deletes_volumes: bool = False
    # "at once", "once the world has settled", or empty for never.
    undo: str = ""

    def __str__(self):
        return f"kubectl unstick {self.line}" + (f"; undo {self.undo}" if self.undo else "")


def draw_command(world, state):
    dice = random.Random(f"{world.seed} command")
    target = _target(dice, world, state)
    form = _form(world.seed, target, state)
    kind = resource(target.kind) + (f".{world.group}" if target.kind in (WIDGET, GADGET) else "")
    where = f" -n {target.namespace}" if target.namespace else ""
    words = [form.line.format(target=f"{kind} {target.name}{where}", name=target.name)]

    some = tuple(risk for risk in _RISKS if dice.random() < 0.5)
    allowed = pick(dice, {(): 2, _ORDINARY: 4, _RISKS: 4, some: 1})
    deletes_volumes = form.may_delete_volumes and dice.random() < 0.12
    if deletes_volumes:
        words.append("--delete-volumes")
    if not form.line.startswith("why"):
        words += ["--yes", *([f"--allow {','.join(allowed)}"] if allowed else [])]
    # A run that waits for a kubelet which does not answer has to give up.
    waits = world.kubelet != PROMPT and state.has_pods
    words.append(f"--timeout {'20s' if waits else '60s'}")
    undo = pick(dice, {"": 2 if waits else 6, "at once": 3, "once the world has settled": 1})
    return Command(" ".join(words), target, form.goal, allowed, deletes_volumes, undo)


def _target(dice, world, state):
    first = next(iter(world.deletions))
    stuck = sorted(key for key in state.objects if state.is_deleting(key))
    if (first in stuck or state.content(first)) and dice.random() < 0.7:
        return first
    return dice.choice(stuck or [first])


def _form(seed, target, state):
    """Each form rolls its own dice, so that a new one does not change what the others roll."""
    possible = [form for form in FORMS if seed >= form.first_seed and form.applies(target, state)]
    return min(possible, key=lambda e: random.Random(f"{seed} {e.line}").expovariate(e.weight))
