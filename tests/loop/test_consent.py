"""Nothing is written until the user has agreed to it, and then only what was shown."""

import re

import pytest

from support import objects
from support.objects import held
from support.plugin import NOW


@pytest.fixture
def notes(cluster, ns):
    """A deleting object that can be freed with no risk."""
    return cluster.create_deleting(held("notes", ns, data={"text": "worth-keeping"}))


@pytest.fixture
def machine(cluster, ns):
    """A deleting object whose release needs `leak`."""
    return cluster.create_deleting(held("machine", ns, finalizers=["karpenter.sh/termination"]))


class TestOnATerminal:
    def test_yes_goes_ahead(self, cluster, plugin, ns, machine):
        run = plugin.on_terminal(f"cm machine -n {ns} {NOW}").wait_for_prompt()
        assert "karpenter.sh/termination" in run.stdout
        assert "leak" in run.stdout
        assert not cluster.our_writes(ns)

        run.answer("y").finish()

        assert cluster.get(machine) is None


class TestWithoutATerminal:
    def test_whole_plan_is_checked_before_its_first_write(
        self, cluster, plugin, ns, notes, machine
    ):
        cluster.delete(objects.namespace(ns))

        plugin.now(f"ns {ns} --yes", code=4).mentions("leak")
        assert not cluster.our_writes(ns)

        plugin.now(f"ns {ns} --yes --force")
        assert cluster.is_erased(ns)

    def test_refusal_gives_a_command_that_works(self, cluster, plugin, ns, machine, tmp_path):
        config = cluster.write_kubeconfig(tmp_path / "my config", name="staging")
        env = {"KUBECONFIG": tmp_path / "none"}
        line = f"--kubeconfig '{config}' --context staging cm machine -n {ns}"

        command = plugin.now(line, code=4, env=env).offered("leak")
        plugin.shell(command, env=env)

        assert "staging" in command
        assert cluster.get(machine) is None


class TestDryRun:
    def test_its_kubectl_command_does_the_same(self, cluster, plugin, ns, notes):
        plan = plugin.now(f"cm notes -n {ns} --dry-run").mentions("kubectl ")
        assert not cluster.our_writes(ns)
        assert cluster.get(notes)

        plugin.shell(re.search(r"kubectl (?!unstick).*\bpatch .*", plan.stdout).group())

        assert cluster.get(notes) is None


class TestSaving:
    def test_object_is_saved_and_the_result_is_one_document(self, cluster, plugin, ns, notes):
        document = plugin.now(f"cm notes -n {ns} --yes -o json").json

        assert "worth-keeping" in plugin.saved_text()
        assert document["schemaVersion"] == 1
        assert (document["context"], document["server"]) == ("test", cluster.server)
        assert (document["unread"], document["keptVolumes"]) == ([], [])
        assert document["run"]
        assert document["steps"]
        finding = document["findings"][0]
        assert finding["cause"]
        assert finding["detail"]
        assert finding["object"] == {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "namespace": ns,
            "name": "notes",
            "uid": notes["metadata"]["uid"],
        }

    def test_nothing_changes_if_it_cannot_be_saved(self, cluster, plugin, ns, notes, tmp_path):
        (tmp_path / "file").touch()
        line = f"cm notes -n {ns} --yes"

        failed = plugin.now(f"{line} --backup-dir {tmp_path}/file/below", code=1)
        failed.mentions("--backup-dir", "--no-backup")
        assert not cluster.our_writes(ns)

        plugin.now(f"{line} --no-backup")
        assert cluster.get(notes) is None
        assert "worth-keeping" not in plugin.saved_text()
