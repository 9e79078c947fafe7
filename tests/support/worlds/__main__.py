"""The command line of tests/worlds."""

import argparse
import collections
import shlex
import signal
import sys
import time
from pathlib import Path

from support import bundle
from support.worlds import forecasts, playing
from support.worlds.search import JOBS, Plane, search

GAMES = {"fix": playing.play, "what-if": forecasts.compare, "follow": forecasts.follow}
MOST_FALSE_ALARMS = 0.05


def seeds(text):
    first, _, last = text.partition("-")
    found = range(int(first), int(last or first) + 1)
    if not found:
        raise ValueError(text)
    return found


def existing_file(text):
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return Path(text).resolve()


def main():
    parser = argparse.ArgumentParser("tests/worlds")
    parser.add_argument("--plugin", type=existing_file, help="default: a build of this checkout")
    parser.add_argument("--jobs", type=int, default=JOBS, help="how many worlds stand at once")
    parser.add_argument("-v", "--verbose", action="store_true", help="show passing worlds too")
    parser.add_argument("--game", choices=GAMES, default="fix", help="what is done in each world")
    parser.add_argument("seeds", type=seeds, nargs="+", help="such as 7, or 1-200")
    options = parser.parse_args()
    wanted = sorted({seed for each in options.seeds for seed in each})
    replay = ["tests/worlds", *(["--plugin", str(options.plugin)] if options.plugin else [])]
    replay += ["--game", options.game]
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, lambda received, _: sys.exit(128 + received))

    started, failed, figures = (
        time.monotonic(),
        collections.defaultdict(list),
        collections.Counter(),
    )
    with Plane() as plane:
        plugin = options.plugin or bundle.zipapp(bundle.built_project(plane.cluster))
        for verdict in search(plane.cluster, plugin, wanted, options.jobs, GAMES[options.game]):
            seed = verdict.world.seed
            print(verdict if verdict.broken or options.verbose else verdict.headline, flush=True)
            if verdict.broken:
                print(f"    Replay: {shlex.join(replay)} {seed}\n", flush=True)
            for rule in verdict.broken:
                failed[rule].append(seed)
            figures.update(verdict.outcome.figures if verdict.outcome else ())

    for rule, found in sorted(failed.items()):
        print(f"{rule} ({len(found)}): {' '.join(map(str, sorted(found)))}")
    passed = len(wanted) - len(set().union(*failed.values()))
    took = time.monotonic() - started
    print(f"{passed} of {len(wanted)} worlds passed in {took:.0f}s")
    print("; ".join(f"{name}: {number:d}" for name, number in figures.items()))
    false_alarms = figures["warnings"] - figures["warnings that came true"]
    return bool(failed) or false_alarms > MOST_FALSE_ALARMS * figures["warnings"]


sys.exit(main())
