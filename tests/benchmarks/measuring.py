"""Times a shell command, and collects the requests that the API server saw from it."""

import json
import os
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from benchmarks import bare_client, stopwatch
from support import bundle, tools

HEADER = "| Row | Work | Ours | Beside | Result | Target |\n|---|---|---|---|---|---|"
STRIP = """--type=merge -p '{"metadata":{"finalizers":null}}'"""


class Measure(NamedTuple):
    seconds: float
    cpu: float  # Of all its processes.
    mebibytes: float  # Of the largest process.
    began: float
    requests: list  # The events of the audit log.
    output: str

    def __str__(self):
        cost = f"{self.cpu:.2f} s CPU, {len(self.requests)} requests, {self.mebibytes:.0f} MiB"
        return f"{self.seconds:.2f} s, {cost}"


class Bench:
    def __init__(self, cluster, wanted):
        self.cluster, self._wanted = cluster, wanted
        self.bare_client = f"python {bare_client.__file__} {cluster.folder} {cluster.port}"
        plugin = bundle.zipapp(bundle.built_project(cluster))
        folders = [cluster.bin, plugin.parent, Path(tools.jq()).parent, Path(sys.executable).parent]
        self._env = {
            "PATH": os.pathsep.join([*map(str, folders), os.defpath]),
            "HOME": str(cluster.folder),
            "KUBECONFIG": str(cluster.kubeconfig),
        }
        # Fills the plugin's bytecode cache and kubectl's discovery cache.
        self.measure("kubectl unstick why ns default && kubectl api-resources")

    def wants(self, *names):
        return not self._wanted.isdisjoint(names)

    def measure(self, line, code=0, env=None):
        audit, output = self.cluster.folder / "audit.log", self.cluster.folder / "output"
        offset, figures = audit.stat().st_size, self.cluster.folder / "figures"
        with output.open("w") as file:
            process = subprocess.run(
                [sys.executable, stopwatch.__file__, figures, "bash", "-o", "pipefail", "-c", line],
                env={**self._env, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.PIPE,
                text=True,
            )
        began, seconds, cpu, kibibytes = map(float, figures.read_text().split())
        said = f"{output.read_text()[-2000:]}{process.stderr[-2000:]}"
        assert process.returncode == code, f"{line}: exit {process.returncode}\n{said}"
        with audit.open() as log:
            log.seek(offset)
            requests = [json.loads(event) for event in log if '"userAgent":"kubectl' in event]
        return Measure(seconds, cpu, kibibytes / 1024, began, requests, output.read_text())

    def median_of_3(self, line, code=0, env=None):
        """For a command that changes nothing."""
        return median([self.measure(line, code, env) for _ in range(3)])

    def row(self, name, work, ours, beside, *limits):
        """With no limits, the result is the ratio of the times."""
        if self.wants(name):
            limits = limits or [time_ratio(ours, beside)]
            results = ", ".join(f"{each.value:.3g} {each.unit}" for each in limits)
            targets = ", ".join(each.verdict for each in limits if each.most)
            print(f"| `{name}` | {work} | {ours} | {beside} | {results} | {targets} |", flush=True)


class Limit(NamedTuple):
    value: float
    unit: str
    most: float = 0

    @property
    def verdict(self):
        return f"at most {self.most:g}: {'met' if self.value <= self.most else 'MISSED'}"


def time_ratio(ours, beside, most=0):
    return Limit(ours.seconds / beside.seconds, "times", most)


def memory(ours):
    return Limit(ours.mebibytes, "MiB", 100)


class Moment(NamedTuple):
    seconds: float
    patches: int

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.patches} patches"


def landed(measure, resource, saying=""):
    """From the start of the command until the server had answered the last such patch."""
    times = [
        datetime.fromisoformat(event["stageTimestamp"].replace("Z", "+00:00")).timestamp()
        for event in measure.requests
        if event["verb"] == "patch" and event["objectRef"]["resource"] == resource
        if "dryRun" not in event["requestURI"] and event["responseStatus"]["code"] == 200
        if saying in str(event["requestObject"])
    ]
    return Moment(max(times) - measure.began, len(times))


def median(measures):
    return sorted(measures, key=lambda each: each.seconds)[len(measures) // 2]


def medians(pairs):
    """The two sides take turns, so that a busy spell of the control plane slows both."""
    return [median(side) for side in zip(*pairs)]
