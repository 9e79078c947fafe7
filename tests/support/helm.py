"""Real Helm, for one release in one namespace, and that release's records."""

import base64
import contextlib
import gzip
import json
import subprocess
import tempfile
from pathlib import Path

from support import objects, tools
from support.processes import Tethered
from support.waiting import wait_for

# Among the values of every install and upgrade, and never to be printed by the plugin.
PRIVATE_VALUE = "value-for-nobody-to-see"


class Helm:
    def __init__(self, cluster, namespace, folder, major=3, driver="Secret", release="app"):
        self.cluster, self.namespace, self.release = cluster, namespace, release
        self._folder, self._driver = Path(folder), driver
        self._command = [tools.helm(major), f"--namespace={namespace}"]

    def chart(self, *manifests):
        """Write a chart of these objects, and return the arguments that install it."""
        chart = Path(tempfile.mkdtemp(dir=self._folder))
        (chart / "templates").mkdir()
        about = {"apiVersion": "v2", "name": "sample", "version": "1.0.0"}
        (chart / "Chart.yaml").write_text(json.dumps(about))
        for index, manifest in enumerate(manifests):
            # The comment keeps Helm from reading the whole release as one JSON stream.
            (chart / "templates" / f"{index}.yaml").write_text(f"#\n{json.dumps(manifest)}\n")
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
