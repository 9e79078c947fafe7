"""One world, from planting to the outcome that the oracle judges."""

import contextlib
import json
import subprocess
import sys
import time

from support import audit, objects
from support.cluster import path
from support.disks import Disks
from support.plugin import Plugin
from support.worlds import kubelet, operators, planting, users
from support.worlds.commands import MANIFESTS, draw_command
from support.worlds.drawing import draw
from support.worlds.model import CRD, CRD_CLEANUP, LATE, POD, PROMPT, SCALED_AWAY, SET, VOLUME, Key
from support.worlds.oracle import Outcome, Run, Write, losses
from support.worlds.settling import PATIENCE, settle
from support.worlds.state import listed, observe, stub


class Stage:
    """While it is entered, the world stands in the cluster."""

    def __init__(self, cluster, world):
        self.cluster, self.world = cluster, world

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self._disks = stack.enter_context(Disks(self.cluster))
            backend = stack.enter_context(operators.Backend(self.cluster, self.world))
            stack.callback(planting.clear, self.cluster, self.world)
            self._made = planting.plant(self.cluster, self.world, self._disks, backend)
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
        manifests = [json.dumps(stub(world, key)) for key in command.targets]
        (plugin.home / MANIFESTS).write_text("\n---\n".join(manifests))
        user = _User(stage, plugin, before.has_pods)
        refusal, runs = None, [user.run(command)]
        offered = _offered(runs[0]) if runs[0].code == 4 else []
        offers = [(e, user.run(command._replace(line=f"{e} --dry-run"))) for e in offered]
        if offer := _offer(command, runs[0]):
            command, refusal, runs = offer, runs[0], [user.run(offer)]
        at_exit = stage.observe()
        if command.undo and (run_id := runs[0].document.get("run")):
            if command.undo != "at once":
                stage.settle(world.kubelet == PROMPT)
            allow = f"--allow {','.join(command.allowed)}" if command.allowed else ""
            runs.append(user.run(command._replace(line=f"undo {run_id} --yes {allow}")))
        after = stage.settle()
        stored = tuple(key for key in cluster.etcd_keys() if world.name in key)
    anyway = frozenset()
    if any(map(kubelet.awaits_stop, before.all(POD).values())):
        anyway = _lost_in_a_twin(cluster, world)
    return Outcome(
        world.user, command, runs, before, at_exit, after, stored, anyway, refusal, offers
    )


def _offered(run):
    offers = run.document.get("nextCommands", [])
    return [each["command"].removeprefix("kubectl unstick ") for each in offers]


def _offer(command, run):
    """The command that a refusal says would go ahead, unless it destroys more than was asked."""
    # Only the last run's plan is judged, so the refusal must have set off nothing.
    untouched = all(write.sets_retain for write in run.writes)
    # One that needs an administrator offers the user nothing.
    if not (command.insists and run.code == 4 and untouched and _offered(run)):
        return None
    offer = command._replace(line=_offered(run)[-1])
    return offer if offer.has("--delete-volumes") == command.has("--delete-volumes") else None


class _User:
    """Runs commands, while the kubelet goes about its work."""

    def __init__(self, stage, plugin, has_pods):
        self._cluster, self._world = stage.cluster, stage.world
        self._plugin, self._has_pods = plugin, has_pods
        self._log = stage.cluster.folder / "audit.log"

    def run(self, command):
        offset = self._log.stat().st_size
        running = self._plugin.start(f"{command.line} -o json")

        def play():
            if self._has_pods:
                pods = listed(self._cluster, self._world, POD).values()
                kubelet.play(self._cluster, pods, self._pods_stop(command, running))
            operators.play(self._cluster, self._world)

        while_it_runs(running, play)
        return Run(running.process.returncode, running.stdout, running.stderr, self._writes(offset))

    def _pods_stop(self, command, running):
        """These two commands sit out a grace period, so it ends once they have begun to."""
        sits_out = command.has("--wait") or command.rescues_namespace
        return self._world.kubelet == PROMPT or (sits_out and "waiting for" in running.stderr)

    def _writes(self, offset):
        return tuple(
            Write(each.verb, each.uri, _changes(each.body))
            for each in audit.our_requests(self._log, [self._world.name], offset)
            if each.is_write and each.user == self._world.name
        )


def while_it_runs(running, play):
    deadline = time.monotonic() + PATIENCE
    while running.process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(subprocess.TimeoutExpired):
            running.process.wait(0.7)
        play()
    running.kill()


def _changes(body):
    operations = body if isinstance(body, list) else []
    paths = {each["path"] for each in operations if each["op"] != "test"}
    return tuple(sorted({"/".join(each.split("/")[1:3]) for each in paths}))


def _lost_in_a_twin(cluster, world):
    """A world that waits for its kubelet is not at rest. See what goes there with no run at all."""
    twin = draw(world.seed, world.name.replace("world", "twin"))
    with Stage(cluster, twin) as stage:
        lost = losses(stage.get_stuck(), stage.settle())

    def renamed(text):
        return text.replace(twin.name, world.name).replace(twin.brand, world.brand)

    return frozenset(Key(*map(renamed, e)) if isinstance(e, Key) else renamed(e) for e in lost)
