"""Bad input gets one line, the right exit code and one JSON document, and changes nothing."""

import json
import shlex
import socket

import pytest

from support import objects, states
from support.objects import finalizer, held
from support.plugin import NOW


@pytest.fixture
def notes(cluster, ns):
    return cluster.create_deleting(held("notes", ns))


@pytest.fixture
def fails(cluster, plugin, ns, notes):
    """Run a line with every consent, so that only the bad input keeps `notes` in place."""

    def check(line, code, *words, env=None):
        result = plugin(f"{NOW} --yes --force -n {ns} -o json {line}", code=code, env=env)
        (said,) = result.stderr.partition("\nYour rights end here")[0].splitlines()
        assert [word for word in words if word not in said] == []
        document = result.json
        assert document["schemaVersion"] == 1
        assert document["error"]
        assert document["error"] in said
        assert {"context", "server", "findings", "steps", "unread", "keptVolumes"} <= set(document)
        assert not cluster.our_writes(ns)
        assert cluster.get(notes)
        assert not plugin.saved_text()
        return result

    return check


@pytest.fixture
def port():
    """A socket of ours, which refuses connections until it is told to listen."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved


def address(port):
    return f"127.0.0.1:{port.getsockname()[1]}"


class TestKubeconfig:
    @pytest.fixture
    def offline(self, cluster, plugin, tmp_path):
        """With no server kubectl dials localhost:8080, so this one runs only `kubectl config`."""
        real, refused = shlex.quote(str(cluster.bin / "kubectl")), tmp_path / "refused"
        guard = tmp_path / "kubectl"
        guard.write_text(
            f'#!/bin/sh\n[ "$1" != config ] || exec {real} "$@"\necho "$@" >>{refused}\nexit 1\n'
        )
        guard.chmod(0o755)
        yield {"PATH": tmp_path, "KUBECTL_PATH": guard, "KUBECONFIG": tmp_path / "config"}
        assert not refused.exists(), refused.read_text()

    def test_missing(self, fails, offline):
        fails("cm notes", 1, "KUBECONFIG", env=offline)

    def test_without_a_current_context(self, cluster, fails, offline):
        offline["KUBECONFIG"].write_text(json.dumps({**cluster.config(), "current-context": ""}))

        fails("cm notes", 1, "--context", env=offline)

    def test_malformed(self, fails, offline):
        offline["KUBECONFIG"].write_text("clusters: [")

        fails("cm notes", 1, str(offline["KUBECONFIG"]), env=offline)

    def test_unknown_context(self, cluster, fails, offline):
        cluster.write_kubeconfig(offline["KUBECONFIG"], name="production")

        fails("cm notes --context prodcution", 1, "prodcution", "production", env=offline)


class TestConnection:
    def test_kubectl_missing(self, fails, tmp_path):
        fails("cm notes", 1, "kubectl", "PATH", env={"PATH": tmp_path})

    def test_server_refuses(self, fails, port):
        fails(f"cm notes --server https://{address(port)}", 1, address(port))

    def test_server_never_answers(self, fails, port):
        port.listen()

        line = f"cm notes --server https://{address(port)} --request-timeout 1"
        fails(line, 1, address(port), "--request-timeout")

    def test_forbidden(self, fails, name):
        fails(f"cm notes --as {name}", 1, "forbidden", "get", "configmaps", name)


class TestTarget:
    def test_unknown_type_even_with_ignore_not_found(self, fails):
        fails("configmpas notes --ignore-not-found", 1, "configmpas", "configmap")

    def test_ambiguous_type_names_both(self, cluster, fails, ns):
        kind, groups = f"Twin{ns}", [f"{side}.{objects.domain(ns)}" for side in "ab"]
        for group in groups:
            crd = states.install_crd(cluster, group, kind=kind)
            cluster.create_deleting(objects.instance(crd, "one", ns, finalizers=[finalizer(ns)]))

        fails(f"{kind} one", 1, *groups)

    def test_missing_object(self, fails, ns):
        fails("cm nothing", 1, "nothing", ns)

    def test_without_json_stdout_stays_empty(self, plugin, ns):
        result = plugin(f"cm nothing -n {ns}", code=1)

        assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("wyh cm/notes", ["did you mean why"]),
        ("wyh cm notes", ["did you mean why"]),
        ("cm notes --older-than 5", ["--older-than", "5"]),
        ("cm notes --timeout soon", ["--timeout", "soon"]),
        ("cm notes --allow webhok", ["webhok", "webhook"]),
        ("cm notes --dryrun", ["--dryrun", "--dry-run"]),
        ("cm notes --finalizer ''", ["--finalizer"]),
        ("cm notes --context", ["--context"]),
        ("cm notes -n default", ["default"]),
        ("cm ''", []),
        ("cm ../secrets/notes", []),
        ("cm -l ''", ["--all"]),
        ("cm", ["--all"]),
        ("scan --rescue", ["--rescue"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_usage(fails, line, words):
    fails(line, 2, *words)
