"""Prints one table row for each piece of work."""

import argparse

from benchmarks import growth, namespaces, questions, scans, single
from benchmarks.measuring import HEADER, Bench
from support.control_plane import ControlPlane

# Each function gets a control plane of its own, and prints those of its rows that are wanted.
ROWS = {
    single.patch_and_rescue: ["patch", "rescue"],
    scans.fleet: ["fleet"],
    scans.large_cluster: [
        "scan",
        "scan-table",
        "scan-unwell",
        "scan-floor",
        "scan-far",
        "scan-pods",
        "scan-x10",
    ],
    namespaces.one: ["ns", "floor", "ns-far", "ns-x10"],
    namespaces.many: ["ns-all"],
    questions.why_far_away: ["why-far"],
    questions.large_file: ["file"],
    questions.what_if: ["what-if"],
    questions.wait: ["wait"],
    growth.claims: ["claims"],
    growth.neighbours: ["neighbours"],
    growth.bindings: ["bindings"],
    growth.releases: ["releases"],
}
SLOW = ["scan-x10", "ns-far"]


def main():
    usual = [name for names in ROWS.values() for name in names if name not in SLOW]
    parser = argparse.ArgumentParser(prog="tests/benchmark")
    choices = f"{' '.join(usual)}; and only when named: {' '.join(SLOW)}"
    parser.add_argument("rows", nargs="*", metavar="ROW", help=choices)
    wanted = set(parser.parse_args().rows or usual)
    if not wanted <= {*usual, *SLOW}:
        parser.error(f"choose from {choices}")
    print(HEADER, flush=True)
    for work, names in ROWS.items():
        if wanted.intersection(names):
            with ControlPlane() as plane:
                work(Bench(plane.cluster, wanted))


main()
