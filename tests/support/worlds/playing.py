"""One world, from planting to the outcome that the oracle judges."""

import contextlib
import sys
import time

from support import objects
from support.cluster import path
from support.disks import Disks
from support.plugin import Plugin
from support.worlds import kubelet, planting, users
from support.worlds.commands import draw_command
from support.worlds.drawing import draw
from support.worlds.model import CRD, CRD_CLEANUP, LATE, POD, PROMPT, SCALED_AWAY, SET, VOLUME, Key
from support.worlds.oracle import Outcome, Run, losses
from support.worlds.settling import PATIENCE, settle
from support.worlds.state import listed, observe


class Stage:
    """While it is entered, the world stands in the cluster."""

    def __init__(self, cluster, world):
        self.cluster, self.world = cluster, world

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self._disks = stack.enter_context(Disks(self.cluster))
            stack.callback(planting.clear, self.cluster, self.world)
            self._made = planting.plant(self.cluster, self.world, self._disks)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def observe(self):
        def has_file(name):
            return self._disks.has_file(self._made[Key(VOLUME, "", name)])

        return observe(self.cluster, self.world, has_file)

    def settle(self, stops_pods=True):
        return settle(self.cluster, self.world, self.observe, stops_pods)

    def get_stuck(self):
        """Make the world's deletions, and return the state that they leave."""
        # Each deletion meets a world at rest, or a replay could end otherwise.
        state = self.settle()
        for key, policy in self.world.deletions.items():
            if key in state.objects and not state.is_deleting(key):
                if policy == SCALED_AWAY:
                    self._scale_away(state.objects[key])
                else:
                    self.cluster.delete(self._made[key], propagationPolicy=policy)
                state = self.settle(self.world.kubelet != LATE)
        if state.is_deleting(self.world.forced):
            self._force(state.objects[self.world.forced])
            state = self.settle(self.world.kubelet != LATE)
        return state

    def _scale_away(self, pod):
        self.cluster.patch(pod, {"metadata": {"finalizers": [objects.finalizer(self.world.name)]}})
        where = pod["metadata"]["namespace"], pod["metadata"]["ownerReferences"][0]["name"]
        self.cluster.patch(self._made[Key(SET, *where)], {"spec": {"replicas": 0}})

    def _force(self, obj):
        if obj["kind"] == CRD:
            others = [name for name in obj["metadata"]["finalizers"] if name != CRD_CLEANUP]
            self.cluster.patch(obj, {"metadata": {"finalizers": others}})
        else:
            obj["metadata"].pop("resourceVersion")
            self.cluster.request("PUT", f"{path(obj)}/finalize", {**obj, "spec": {}})


def play(cluster, world, plugin_file, resources):
    folder = cluster.folder / world.name
    with (
        Stage(cluster, world) as stage,
        Plugin(cluster, folder, [sys.executable, plugin_file]) as plugin,
    ):
        plugin.env["KUBECONFIG"] = users.kubeconfig_of(cluster, world, resources)
        plugin.env["XDG_CACHE_HOME"] = cluster.folder / "cache"
        before = stage.get_stuck()
        command = draw_command(world, before)
        runs = [_run(stage, plugin, command.line, before.has_pods)]
        at_exit = stage.observe()
        if command.undo and (run_id := runs[0].document.get("run")):
            if command.undo != "at once":
                stage.settle(world.kubelet == PROMPT)
            allow = f"--allow {','.join(command.allowed)}" if command.allowed else ""
            line = f"undo {run_id} --yes {allow}"
            runs.append(_run(stage, plugin, line, before.has_pods, runs[0].writes))
        after = stage.settle()
        stored = tuple(key for key in cluster.etcd_keys() if world.name in key)
    anyway = frozenset()
    if any(map(kubelet.awaits_stop, before.all(POD).values())):
        anyway = _lost_in_a_twin(cluster, world)
    return Outcome(world.user, command, runs, before, at_exit, after, stored, anyway)


def _run(stage, plugin, line, has_pods, earlier=()):
    cluster, world = stage.cluster, stage.world
    running = plugin.start(f"{line} -o json")
    deadline = time.monotonic() + PATIENCE
    while running.process.poll() is None and time.monotonic() < deadline:
        time.sleep(0.7 if has_pods else 0.1)
        if has_pods:
            kubelet.play(cluster, listed(cluster, world, POD).values(), world.kubelet == PROMPT)
    running.kill()
    writes = _writes(cluster, world)[len(earlier) :]
    return Run(running.process.returncode, running.stdout, running.stderr, writes)


def _writes(cluster, world):
    requests = cluster.our_writes(world.name)
    return tuple(f"{each.verb} {each.uri}" for each in requests if each.user == world.name)


def _lost_in_a_twin(cluster, world):
    """A world that waits for its kubelet is not at rest. See what goes there with no run at all."""
    twin = draw(world.seed, world.name.replace("world", "twin"))
    with Stage(cluster, twin) as stage:
        lost = losses(stage.get_stuck(), stage.settle())

    def renamed(text):
        return text.replace(twin.name, world.name)

    return frozenset(Key(*map(renamed, e)) if isinstance(e, Key) else renamed(e) for e in lost)
