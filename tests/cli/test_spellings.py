"""The command line takes what kubectl's takes, and behaves in a pipeline."""

import os
import re
import shlex
import subprocess

import pytest

from kubectl_unstick.cli.commands import SUBCOMMANDS
from support import objects, states
from support.objects import finalizer, held
from support.plugin import NOW, TIMEOUT


@pytest.fixture
def notes(cluster, ns):
    return cluster.create_deleting(held("notes", ns))


def test_every_spelling_of_a_type(cluster, plugin, ns):
    group, kind = objects.domain(ns), f"Gadget{ns}"
    crd = states.install_crd(cluster, group, kind=kind, shortNames=[f"g{ns}"])
    one = kind.lower()
    built_in = ["cm", "configmap", "configmaps", "ConfigMap", "CM", "configmaps.v1."]
    custom = [kind, f"g{ns}", f"{one}s", f"{kind}.{group}", f"{one}s.v1.{group}", f"g{ns}.{group}"]
    stuck = {each: held(f"cm-{index}", ns) for index, each in enumerate(built_in)}
    for index, each in enumerate(custom):
        stuck[each] = objects.instance(crd, f"gadget-{index}", ns, finalizers=[finalizer(ns)])
    for obj in stuck.values():
        cluster.create_deleting(obj)
    targets = [f"{typed}/{obj['metadata']['name']}" for typed, obj in stuck.items()]

    plugin.now(f"-n {ns} --yes", *targets)

    assert [typed for typed, obj in stuck.items() if cluster.get(obj)] == []


def test_built_in_group_wins_over_a_namesake(cluster, plugin, ns):
    crd = states.install_crd(cluster, objects.domain(ns), kind="PodTemplate")
    namesake = cluster.create_deleting(objects.instance(crd, "one", ns, finalizers=[finalizer(ns)]))
    built_in = held("one", ns, "PodTemplate", template={"spec": objects.pod_spec()})
    cluster.create_deleting(built_in)

    plugin.now(f"podtemplates one -n {ns} --yes")

    assert cluster.get(built_in) is None
    assert cluster.get(namesake)


@pytest.mark.parametrize(
    "line",
    [
        "-n={ns} --yes=true -v=6 patch-finalizers cm notes",
        "cm --older-than=0s -yn{ns} --dry-run=none -- notes",
        "patch-finalizers --namespace '{ns}\r' 'cm/notes\r' '--yes\r'",
    ],
    ids=["flags-first", "joined", "crlf"],
)
def test_flag_order_and_spelling(cluster, plugin, ns, notes, line):
    plugin(line.format(ns=ns))

    assert cluster.get(notes) is None


@pytest.mark.parametrize(("flags", "code"), [("--yes --dry-run=client", 0), ("-y --yes=false", 4)])
def test_spellings_that_hold_back(cluster, plugin, ns, notes, flags, code):
    plugin.now(f"cm notes -n {ns} {flags}", code=code).mentions(finalizer(ns))

    assert not cluster.our_writes(ns)


@pytest.mark.parametrize("command", ["", *SUBCOMMANDS])
def test_help_has_examples_and_needs_neither_kubectl_nor_kr8s(plugin, command):
    result = plugin(f"{command} --help", env={"PATH": plugin.home, "PYTHONPROFILEIMPORTTIME": 1})

    assert f"kubectl unstick {command}" in result.stdout.partition("Examples:")[2]
    imported = set(re.findall(r"\| +(\w+)", result.stderr))
    assert "click" in imported
    assert not imported & {"kr8s", "httpx"}


class TestClosedPipe:
    def run(self, plugin, line):
        """As `| head` leaves it, but closed before the first byte, so that every write fails."""
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer, "wb") as closed:
            done = subprocess.run(
                [*plugin.command, *shlex.split(line)],
                env=plugin.env,
                stdin=subprocess.DEVNULL,
                stdout=closed,
                stderr=subprocess.PIPE,
                text=True,
                timeout=TIMEOUT,
            )
        assert "Traceback" not in done.stderr
        assert "BrokenPipe" not in done.stderr
        return done.returncode

    def test_help(self, plugin):
        assert self.run(plugin, "--help") == 0

    def test_why_keeps_its_exit_code(self, plugin, ns, notes):
        assert self.run(plugin, f"why cm notes -n {ns} -o json {NOW}") == 3

    def test_a_writing_run_is_not_cut_short(self, cluster, plugin, ns, notes):
        assert self.run(plugin, f"cm notes -n {ns} --yes {NOW}") == 0
        assert cluster.get(notes) is None
