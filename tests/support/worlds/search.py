"""Plays many worlds side by side on one control plane, and says how each went."""

import textwrap
import time
import traceback
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any, NamedTuple

from support import snapshots
from support.control_plane import ControlPlane
from support.worlds import users
from support.worlds.connection import Connected
from support.worlds.drawing import draw
from support.worlds.model import API, SNAPSHOT, World
from support.worlds.playing import play

# A world mostly waits for Kubernetes' controllers.
JOBS = 16
UNJUDGED = "could not be played"


class Plane(ControlPlane):
    """Its server follows a Service of type ExternalName, which is how it reaches a backend."""

    API_SERVER_FLAGS = (*ControlPlane.API_SERVER_FLAGS, "--enable-aggregator-routing=false")


class Verdict(NamedTuple):
    world: World
    # It has a `headline`, `details`, `figures`, and the rules that were `broken`.
    outcome: Any
    broken: dict
    seconds: float = 0

    @property
    def headline(self):
        text = f"{'FAILED' if self.broken else 'ok':6} {self.world.seed:4} {self.seconds:4.0f}s"
        return f"{text}  {self.outcome.headline}" if self.outcome else text

    def __str__(self):
        lines = [f"{rule}: {each}" for rule, found in self.broken.items() for each in found]
        lines += ["", str(self.world), *(["", *self.outcome.details] if self.outcome else [])]
        return self.headline + "\n" + textwrap.indent("\n".join(lines), "    ")


def search(cluster, plugin_file, seeds, jobs=JOBS, game=play):
    """Yield a verdict for each seed, as they come. The cluster must be ours alone."""
    # The x keeps one world's name from being part of another's.
    worlds = [draw(seed, f"world{seed}x") for seed in seeds]
    users.fence_volumes(cluster)
    if any(world.all(SNAPSHOT) for world in worlds):
        snapshots.install(cluster)
    resources = users.served_resources(cluster)

    def verdict(world):
        started = time.monotonic()
        try:
            with Connected(cluster.folder) as own:
                outcome = game(own, world, plugin_file, resources)
        except Exception:
            return Verdict(world, None, {UNJUDGED: [traceback.format_exc()]})
        return Verdict(world, outcome, outcome.broken, time.monotonic() - started)

    # A dead APIService would hold the namespaces of every world.
    alone = [world for world in worlds if world.all(API)]
    pool = ThreadPoolExecutor(jobs)
    try:
        for done in as_completed([pool.submit(verdict, e) for e in worlds if e not in alone]):
            yield done.result()
        yield from map(verdict, alone)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
