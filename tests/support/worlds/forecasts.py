"""Asks `what-if`, does it with kubectl or helm, and compares. It shares no code with the plugin."""

import collections
import contextlib
import json
import random
import shlex
import sys
from typing import NamedTuple

from support import audit, tools
from support.cluster import ApiError, dig
from support.plugin import Plugin
from support.worlds import kubelet, operators, users
from support.worlds.model import (
    API,
    BINDING,
    CLAIM,
    CRD,
    DEPLOYMENT,
    NAMESPACE,
    OVEN,
    POD,
    PROMPT,
    SCALED_AWAY,
    SERVICE,
    SET,
    VOLUME,
    WEBHOOK,
    Key,
)
from support.worlds.playing import Stage, while_it_runs
from support.worlds.state import listed, type_of

# Each hang that is lifted can let the deletion reach another.
_MOST_WAVES = 12
_KUBERNETES_OWN = ("kubernetes.io/", "foregroundDeletion", "orphan", "customresourcecleanup")


class Comparison(NamedTuple):
    line: str
    code: int
    answer: dict
    # Each rule that was broken, with its complaints.
    broken: dict
    # How many warnings there were of each sort, and how many came true.
    figures: collections.Counter
    false_alarms: tuple = ()

    @property
    def headline(self):
        return f"exit {self.code}  {self.line}" + "".join(
            f"; NOT SO: {e}" for e in self.false_alarms
        )

    @property
    def details(self):
        yield f"$ kubectl unstick {self.line}"
        for part in ("destroyed", "hangs", "breaks"):
            yield from (f"{part}: {_key(e)}: {e['detail']}" for e in self.answer.get(part, []))
        yield from (
            f"way: {each['command'] or each['text']}" for each in self.answer.get("way", [])
        )


def compare(cluster, world, plugin_file, resources):
    with _asked(cluster, world, plugin_file, resources) as (stage, run, action, result):
        before = stage.observe()
        run(action)
        first = after = stage.settle()
        hung = set()
        for _ in range(_MOST_WAVES):
            stuck = hanging(after, world)
            hung |= stuck
            if not sum(_lift(cluster, after, key) for key in stuck):
                break
            after = stage.settle()
    broken, figures, false_alarms = judge(result.answer, before, first, after, hung)
    return result._replace(
        broken={**result.broken, **broken}, figures=figures, false_alarms=false_alarms
    )


def follow(cluster, world, plugin_file, resources):
    """Run the printed commands in their order, or the plain one if there are none."""
    with _asked(cluster, world, plugin_file, resources) as (stage, run, action, result):
        before = stage.observe()
        commands = [each["command"] for each in result.answer.get("way", [])]
        failed = [f"{line}: {said}" for line in commands or [action] if (said := run(line))]
        after = stage.settle()
    broken = {
        "a command of the way failed": failed,
        "the way ends in a hang": [str(key) for key in after.objects if after.is_deleting(key)],
        "the way lost data": sorted(before.files - after.files),
    }
    figures = collections.Counter({"ways followed": bool(commands)})
    broken = {rule: found for rule, found in broken.items() if found}
    return result._replace(broken={**result.broken, **broken}, figures=figures)


@contextlib.contextmanager
def _asked(cluster, world, plugin_file, resources):
    world.kubelet, world.forced, world.user = PROMPT, None, type(world.user)()
    folder, log = cluster.folder / world.name, cluster.folder / "audit.log"
    with (
        Stage(cluster, world) as stage,
        Plugin(cluster, folder, [sys.executable, plugin_file]) as plugin,
    ):
        plugin.env["KUBECONFIG"] = users.kubeconfig_of(cluster, world, resources)
        plugin.env["KUBECACHEDIR"] = plugin.env["XDG_CACHE_HOME"] = cluster.folder / "cache"
        (plugin.bin / "helm").symlink_to(tools.helm(3))
        question, action = _question(world, stage.settle())
        world.deletions = {}

        def run(line):
            """Return what it said, if it failed."""
            running = plugin.start_shell(line)
            while_it_runs(running, lambda: _tick(cluster, world))
            return running.process.returncode and running.stdout[-1500:] + running.stderr[-500:]

        offset, running = log.stat().st_size, plugin.start(f"{question} -o json")
        while_it_runs(running, lambda: None)
        code, answers = running.process.returncode, json.loads(running.stdout).get("whatIf", [{}])
        requests = audit.our_requests(log, [world.name], offset)
        broken = {
            "crashed": [running.stderr[-500:]] if code not in (0, 3, 4, 5) else [],
            "wrote": [e.uri for e in requests if e.is_write and e.user == world.name],
        }
        broken = {rule: found for rule, found in broken.items() if found}
        yield (
            stage,
            run,
            action,
            Comparison(question, code, answers[0], broken, collections.Counter()),
        )


def _tick(cluster, world):
    kubelet.play(cluster, listed(cluster, world, POD).values(), stops=True)
    operators.play(cluster, world)


def _question(world, state):
    """Our command line, and the one that does it."""
    dice = random.Random(f"{world.seed} question")
    if world.record and dice.random() < 0.7:
        words = f"uninstall app -n {world.record.namespace}"
        return f"what-if {words}", f"helm {words}"
    choices = [pair for pair in world.deletions.items() if pair[1] != SCALED_AWAY]
    parts = [key for key in world.things if key.kind in (DEPLOYMENT, BINDING, SERVICE, OVEN, SET)]
    choices = [pair for pair in choices if pair[0] in state.objects]
    if not choices or (parts and dice.random() < 0.25):
        choices = [(dice.choice(parts or sorted(state.objects)), "Background")]
    key, policy = dice.choice(choices)
    where = ["-n", key.namespace] if key.namespace else []
    words = shlex.join(
        ["delete", type_of(world, key), key.name, *where, f"--cascade={policy.lower()}"]
    )
    return f"what-if {words}", f"kubectl {words} --wait=false"


def hanging(state, world):
    """What holds a deletion up at the root, and does not merely wait for something that does."""
    found = set()
    for key, obj in state.objects.items():
        if not state.is_deleting(key):
            asked = any(map(state.is_deleting, state.containers(key)))
            # helm has then given up on it.
            asked |= world.record not in state.objects and world.helm_deletes(key)
            found |= {key} if asked and state.is_refused(key) else set()
            continue
        is_held = any(not name.startswith(_KUBERNETES_OWN) for name in state.finalizers(key))
        awaited = [*state.content(key), *state.users(key)]
        awaited += state.blockers(key) if "foregroundDeletion" in state.finalizers(key) else []
        awaited += [state.claim_of(key)] if key.kind == VOLUME else []
        waits = any(state.is_deleting(each) or state.is_refused(each) for each in awaited)
        if is_held or not waits or dig(obj, "metadata.deletionGracePeriodSeconds"):
            is_by_api = key.kind == NAMESPACE and not is_held and state.dead_apis
            found |= set(state.dead_apis) if is_by_api else {key}
    # With no root, they wait for each other.
    circle = set() if found else set(filter(state.is_deleting, state.objects))
    return found or {key for key in circle if key.kind == CLAIM} or circle


def _lift(cluster, state, key):
    """Return whether it could be lifted without deleting anything new."""
    obj = state.objects[key]
    with contextlib.suppress(ApiError):
        if key.kind == API:
            cluster.delete(obj)
        elif state.is_refused(key):
            cluster.patch(obj, {"metadata": {"labels": {"guarded-by": None}}})
            cluster.delete(obj)
        elif dig(obj, "metadata.deletionGracePeriodSeconds"):
            cluster.delete(obj, gracePeriodSeconds=0)
        else:
            own = [name for name in state.finalizers(key) if name.startswith(_KUBERNETES_OWN)]
            # Only a pod that stays holds it.
            own = [] if key.kind == CLAIM and own == state.finalizers(key) else own
            cluster.patch(obj, {"metadata": {"finalizers": own}})
            return own != state.finalizers(key)
    return True


def judge(answer, before, first, last, hung):
    """`first` is the world at rest after the deletion, and `last` once each hang was lifted."""
    parts = {part: answer.get(part, []) for part in ("destroyed", "hangs", "breaks")}
    named = {part: {_key(each) for each in entries} for part, entries in parts.items()}
    # A namespace that hangs on an API names it, or the API is named itself.
    namespaces = {key for key in named["hangs"] if key.kind == NAMESPACE}
    apis = {key for key in hung if key.kind == API}
    hung = hung | {key for key in namespaces if apis and first.is_deleting(key)}
    gone = {key for key in before.objects if last.uid(key) != before.uid(key)}
    lost = before.files - last.files
    targets = {Key(*(each[field] for field in Key._fields)) for each in answer.get("targets", [])}
    grave = {key for key in gone - targets if key.kind in (NAMESPACE, CRD)}
    broke = _broken(last) - _broken(before) - hung
    broken = {
        "destroyed unnamed": [
            *(lost - {key.name for key in named["destroyed"]}),
            *(grave - named["destroyed"]),
        ],
        "hung unnamed": hung - named["hangs"] - (apis if namespaces else set()),
        "broke unnamed": {key for key in broke if not last.is_deleting(key)} - named["breaks"],
    }
    came_true = {
        "destroyed": lambda key: key.name in lost or (key in gone and key.name not in before.files),
        "hangs": hung.__contains__,
        "breaks": (_broken(first) | _broken(last)).__contains__,
    }
    figures, false_alarms = collections.Counter(), []
    for part, entries in parts.items():
        # An object counts once, and as a race only if nothing else is said of it.
        is_race = {_key(each): _is_race(part, each) for each in reversed(entries)}
        for key, race in is_race.items():
            sort, is_true = "races" if race else "warnings", came_true[part](key)
            figures.update({sort: 1, f"{sort} that came true": is_true})
            false_alarms += [] if race or is_true else [f"{part} {key}"]
    broken = {rule: sorted(map(str, found)) for rule, found in broken.items() if found}
    return broken, figures, tuple(false_alarms)


def _is_race(part, entry):
    return part == "hangs" and entry["cause"] in ("controller-goes", "backend-goes")


def _broken(state):
    return {
        key
        for key in state.objects
        if (key.kind == OVEN and not state.operator_runs)
        or (key.kind in (WEBHOOK, API) and not state.backend_runs)
    }


def _key(entry):
    return Key(*(entry["object"][field] for field in Key._fields))
