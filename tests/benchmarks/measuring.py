"""Times a shell command, and counts the requests that the API server saw from it."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks import stopwatch
from support import bundle, tools


class Measure(NamedTuple):
    seconds: float
    mebibytes: float  # Of the largest process.
    requests: int
    output: str

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.requests} requests, {self.mebibytes:.0f} MiB"


class Bench:
    def __init__(self, cluster):
        self.cluster = cluster
        plugin = bundle.zipapp(bundle.built_project(cluster))
        folders = [cluster.bin, plugin.parent, Path(tools.jq()).parent, Path(sys.executable).parent]
        self._env = {
            "PATH": os.pathsep.join([*map(str, folders), os.defpath]),
            "HOME": str(cluster.folder),
            "KUBECONFIG": str(cluster.kubeconfig),
        }
        # Fills the plugin's bytecode cache and kubectl's discovery cache.
        self.measure("kubectl unstick why ns default && kubectl api-resources")

    def measure(self, line, code=0, env=None):
        audit, output = self.cluster.folder / "audit.log", self.cluster.folder / "output"
        offset, figures = audit.stat().st_size, self.cluster.folder / "figures"
        with output.open("w") as file:
            process = subprocess.run(
                [sys.executable, stopwatch.__file__, figures, "bash", "-o", "pipefail", "-c", line],
                env={**self._env, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        seconds, kibibytes = map(float, figures.read_text().split())
        assert process.returncode == code, f"{line}\n{output.read_text()[-3000:]}"
        with audit.open() as log:
            log.seek(offset)
            requests = sum('"userAgent":"kubectl' in event for event in log)
        return Measure(seconds, kibibytes / 1024, requests, output.read_text())


def median(measures):
    return sorted(measures)[len(measures) // 2]


def medians(pairs):
    """The two sides take turns, so that a busy spell of the control plane slows both."""
    return [median(side) for side in zip(*pairs)]


def row(work, ours, beside):
    print(f"| {work} | {ours} | {beside} | {ours.seconds / beside.seconds:.3g} |", flush=True)
