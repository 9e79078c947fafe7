"""Real Helm, for one release in one namespace, and that release's records."""

import base64
import contextlib
import gzip
import json
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from support import objects, tools
from support.processes import Tethered
from support.waiting import wait_for

# Among the values of every install and upgrade, and never to be printed by the plugin.
PRIVATE_VALUE = "value-for-nobody-to-see"


def _write_chart(folder, name, manifests):
    (folder / "templates").mkdir(parents=True)
    about = {"apiVersion": "v2", "name": name, "version": "1.0.0"}
    (folder / "Chart.yaml").write_text(json.dumps(about))
    for index, manifest in enumerate(manifests):
        # The comment keeps Helm from reading the whole release as one JSON stream.
        text = manifest if isinstance(manifest, str) else f"#\n{json.dumps(manifest)}\n"
        (folder / "templates" / f"{index}.yaml").write_bytes(text.encode())


class Helm:
    def __init__(self, cluster, namespace, folder, major=3, driver="Secret", release="app"):
        self.cluster, self.namespace, self.release = cluster, namespace, release
        self._folder, self._driver = Path(folder), driver
        self._command = [tools.helm(major), f"--namespace={namespace}"]

    def chart(self, *manifests, subchart=()):
        """Write a chart of these objects or YAML texts. Return the arguments that install it."""
        chart = Path(tempfile.mkdtemp(dir=self._folder))
        _write_chart(chart, "sample", manifests)
        if subchart:
            _write_chart(chart / "charts" / "part", "part", subchart)
        return [str(chart), f"--set=password={PRIVATE_VALUE}"]

    def run(self, verb, *arguments, succeeds=True):
        done = subprocess.run(
            [*self._command, verb, self.release, *arguments],
            env=self._environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert (done.returncode == 0) == succeeds, f"helm {verb}:\n{done.stdout}{done.stderr}"
        return done.stdout if succeeds else done.stderr

    def follow(self, result, words, chart=()):
        """Paste the helm command with these words from the plugin's output into a shell."""
        __tracebackhide__ = True
        found = re.search(rf": ((HELM_DRIVER=\w+ )?helm {words} .*)", result.output)
        assert found, f"no `helm {words}` is offered\n{result!r}"
        line = found[1].replace("CHART", shlex.join(chart))
        # The line alone must say where the release is.
        env = {**self._environment(), "HELM_DRIVER": "", "PATH": str(self._command[0].parent)}
        done = subprocess.run(line, shell=True, env=env, capture_output=True, text=True)
        assert done.returncode == 0, f"{line}:\n{done.stdout}{done.stderr}"

    def install(self, *manifests):
        self.run("install", *self.chart(*manifests))

    @contextlib.contextmanager
    def running(self, verb, *arguments, until):
        """Enter once until() holds, with helm still at work. Leaving kills it with SIGKILL."""
        log = self._folder / "helm.log"
        command = [*self._command, verb, self.release, *arguments]
        process = Tethered(command, log, env=self._environment())
        try:
            wait_for(until, f"helm {verb} (see {log})")
            yield
        finally:
            process.kill()

    def kill_during(self, verb, *arguments, until):
        with self.running(verb, *arguments, until=until):
            pass

    def record(self, revision):
        name = f"sh.helm.release.v1.{self.release}.v{revision}"
        return self.cluster.get(objects.manifest(self._driver, name, self.namespace))

    def records(self):
        like = objects.manifest(self._driver, "", self.namespace)
        return self.cluster.list(like, f"owner=helm,name={self.release}")

    def payload(self, revision):
        data = base64.b64decode(self.record(revision)["data"]["release"])
        return json.loads(gzip.decompress(base64.b64decode(data) if self._wraps else data))

    def overwrite(self, revision, content):
        """Store these bytes where Helm keeps its gzipped JSON."""
        data = base64.b64encode(content)
        text = (base64.b64encode(data) if self._wraps else data).decode()
        self.cluster.patch(self.record(revision), {"data": {"release": text}}, manager="helm")

    def add_to_manifest(self, revision, text):
        """As a cluster that still served its API would have left it."""
        payload = self.payload(revision)
        payload["manifest"] += f"---\n# Source: sample/templates/old.yaml\n{text}"
        self.overwrite(revision, gzip.compress(json.dumps(payload).encode()))

    def hand_to_flux(self, revision, namespace=None):
        """Flux writes the records under its own name, and may keep them in another namespace."""
        record = self.record(revision)
        self.cluster.delete(record)
        metadata = {key: record["metadata"][key] for key in ("name", "labels")}
        metadata["namespace"] = namespace or self.namespace
        return self.cluster.create({**record, "metadata": metadata}, manager="helm-controller")

    def statuses(self):
        """The status of each revision, oldest first. Label and payload must agree."""
        labels = [record["metadata"]["labels"] for record in self.records()]
        by_revision = sorted((int(each["version"]), each["status"]) for each in labels)
        for revision, status in by_revision:
            assert self.payload(revision)["info"]["status"] == status
        return [status for _, status in by_revision]

    @property
    def _wraps(self):
        """A Secret puts its own base64 around Helm's."""
        return self._driver == "Secret"

    def _environment(self):
        return {
            "KUBECONFIG": str(self.cluster.kubeconfig),
            "HELM_DRIVER": self._driver.lower(),
            # A new home each time, so that no cached discovery hides a change of CRDs.
            "HOME": tempfile.mkdtemp(dir=self._folder),
        }
