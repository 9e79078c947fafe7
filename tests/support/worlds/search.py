"""Plays many worlds side by side on one control plane, and says how each went."""

import textwrap
import time
import traceback
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import NamedTuple

from support.worlds import oracle, users
from support.worlds.connection import Connected
from support.worlds.drawing import draw
from support.worlds.model import World
from support.worlds.playing import play

# A world mostly waits for Kubernetes' controllers.
JOBS = 16
UNJUDGED = "could not be played"


class Verdict(NamedTuple):
    world: World
    outcome: oracle.Outcome
    broken: dict
    seconds: float = 0

    @property
    def headline(self):
        text = f"{'FAILED' if self.broken else 'ok':6} {self.world.seed:4} {self.seconds:4.0f}s"
        if self.outcome:
            codes = ", undo ".join(str(run.code) for run in self.outcome.runs)
            codes = f"4, then {codes}" if self.outcome.refusal else codes
            text += f"  exit {codes}  {self.outcome.command.line}"
        return text

    def __str__(self):
        lines = [f"{rule}: {each}" for rule, found in self.broken.items() for each in found]
        lines += ["", str(self.world)]
        if self.outcome:
            lines += ["", f"$ {self.outcome.command}"]
            lines += [line for run in self.outcome.runs for line in _summary(run)]
        return self.headline + "\n" + textwrap.indent("\n".join(lines), "    ")


def search(cluster, plugin_file, seeds, jobs=JOBS):
    """Yield a verdict for each seed, as they come. The cluster must be ours alone."""
    users.fence_volumes(cluster)
    resources = users.served_resources(cluster)

    # The x keeps one world's name from being part of another's.
    worlds = [draw(seed, f"world{seed}x") for seed in seeds]

    def verdict(world):
        started = time.monotonic()
        try:
            with Connected(cluster.folder) as own:
                outcome = play(own, world, plugin_file, resources)
        except Exception:
            return Verdict(world, None, {UNJUDGED: [traceback.format_exc()]})
        return Verdict(world, outcome, oracle.judge(outcome), time.monotonic() - started)

    pool = ThreadPoolExecutor(jobs)
    try:
        for done in as_completed([pool.submit(verdict, world) for world in worlds]):
            yield done.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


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
