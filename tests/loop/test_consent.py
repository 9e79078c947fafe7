"""Nothing is written until the user has agreed to it, and then only what was shown."""

import re

import pytest

from support import objects, states
from support.objects import finalizer, held
from support.plugin import NOW


@pytest.fixture
def notes(cluster, ns):
    """A deleting object that can be freed with no risk."""
    return cluster.create_deleting(held("notes", ns, data={"text": "worth-keeping"}))


@pytest.fixture
def machine(cluster, ns):
    """A deleting object whose release needs `leak`."""
    return cluster.create_deleting(held("machine", ns, finalizers=["karpenter.sh/termination"]))


@pytest.fixture
def stranded_pod(cluster, ns):
    """A deleting pod whose release needs `node-down`."""
    states.add_node(cluster, ns, ready=False)
    return cluster.create_deleting(objects.pod("stranded", ns, node=ns))


class TestOnATerminal:
    def test_yes_goes_ahead(self, cluster, plugin, ns, machine):
        run = plugin.on_terminal(f"cm machine -n {ns} {NOW}").wait_for_prompt()
        assert "karpenter.sh/termination" in run.stdout
        assert "leak" in run.stdout
        assert not cluster.our_writes(ns)

        run.answer("y").finish()

        assert cluster.get(machine) is None

    @pytest.mark.parametrize("answer", ["n", ""])
    def test_anything_else_declines(self, cluster, plugin, ns, notes, answer):
        plugin.on_terminal(f"cm notes -n {ns} {NOW}").answer(answer).finish(4).mentions("--yes")

        assert not cluster.our_writes(ns)

    def test_several_targets_share_one_question(self, cluster, plugin, ns, notes, machine):
        plugin.on_terminal(f"cm notes machine -n {ns} {NOW}").answer("y").finish()

        assert cluster.get(notes) is None
        assert cluster.get(machine) is None

    def test_node_down_wants_the_name_typed(self, cluster, plugin, ns, stranded_pod):
        line = f"pod stranded -n {ns} {NOW}"

        plugin.on_terminal(line).answer("y").finish(4)
        assert not cluster.our_writes(ns)

        plugin.on_terminal(line).answer("stranded").finish()
        assert cluster.get(stranded_pod) is None

    def test_with_the_yes_flag_nothing_is_asked(self, cluster, plugin, ns, machine):
        plugin.on_terminal(f"cm machine -n {ns} --yes {NOW}").finish(4).mentions("leak")

        assert not cluster.our_writes(ns)

    def test_new_object_of_the_same_name_is_not_the_target(self, cluster, plugin, ns, notes):
        run = plugin.on_terminal(f"cm notes -n {ns} {NOW}").wait_for_prompt()
        states.strip_finalizers(cluster, notes)
        namesake = cluster.create_deleting(held("notes", ns))

        run.answer("y").finish()

        assert cluster.field(namesake, "metadata.finalizers") == [finalizer(ns)]

    def test_change_during_the_question_is_planned_again(self, cluster, plugin, ns):
        ours, theirs = finalizer(ns, "ours"), finalizer(ns, "theirs")
        kept = finalizer(ns, "kept")
        notes = cluster.create_deleting(held("notes", ns, finalizers=[theirs, ours, kept]))
        line = f"patch-finalizers cm notes -n {ns} --finalizer {ours}"
        run = plugin.on_terminal(line).wait_for_prompt()
        cluster.patch(notes, {"metadata": {"finalizers": [ours, kept]}})

        run.answer("y").finish()

        assert cluster.field(notes, "metadata.finalizers") == [kept]


class TestWithoutATerminal:
    @pytest.mark.parametrize("flags", ["", "--force", "--allow leak"])
    def test_only_yes_goes_ahead(self, cluster, plugin, ns, notes, flags):
        plugin.now(f"cm notes -n {ns} {flags}", code=4).mentions("--yes")

        assert not cluster.our_writes(ns)

    def test_each_risk_needs_its_own_name(self, cluster, plugin, ns, machine):
        plugin.now(f"cm machine -n {ns} --yes --allow webhook,in-use", code=4).mentions("leak")
        assert not cluster.our_writes(ns)

        plugin.now(f"cm machine -n {ns} -y --allow webhook,leak")
        assert cluster.get(machine) is None

    def test_force_stops_at_the_first_four_risks(self, cluster, plugin, ns, machine, stranded_pod):
        line = f"cm/machine pod/stranded -n {ns} --yes --force"

        plugin.now(line, code=4).mentions("node-down")

        assert cluster.get(machine) is None
        assert cluster.get(stranded_pod)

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

    def test_refusal_leaves_credentials_out(self, cluster, plugin, ns, machine):
        refused = plugin.now(f"cm machine -n {ns} --token {cluster.token}", code=4)

        assert refused.offered("leak")
        assert cluster.token not in refused.output


class TestDryRun:
    def test_its_kubectl_command_does_the_same(self, cluster, plugin, ns, notes):
        plan = plugin.now(f"cm notes -n {ns} --dry-run").mentions("kubectl ")
        assert not cluster.our_writes(ns)
        assert cluster.get(notes)

        plugin.shell(re.search(r"kubectl (?!unstick).*\bpatch .*", plan.stdout).group())

        assert cluster.get(notes) is None

    def test_allowing_a_risk_does_not_change_the_plan(self, cluster, plugin, ns, machine):
        line = f"cm machine -n {ns} --dry-run=client -o json"

        refused = plugin.now(line, code=4)
        allowed = plugin.now(f"{line} --force --yes")

        assert refused.json["steps"] == allowed.json["steps"] != []
        assert not cluster.our_writes(ns)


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
