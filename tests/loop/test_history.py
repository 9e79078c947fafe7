"""The journal of a run, and the two commands that read it: `history` and `undo`."""

import base64
import json
import stat
import threading
from pathlib import Path

import pytest

from support import objects, states
from support.kills import dead_webhook_for
from support.objects import finalizer, held
from support.plugin import NOW
from support.relay import Fault, Relay, writes
from support.storage import POLICY
from support.waiting import PATIENCE

V1 = Path(__file__).parents[1] / "journals" / "v1"
V1_PATCH, V1_RESCUE = "20260101-100000-aaaa", "20260101-110000-bbbb"
NO_CLUSTER = {"KUBECONFIG": None, "PATH": "/nonexistent"}


@pytest.fixture
def root(plugin):
    return plugin.state / "kubectl-unstick"


@pytest.fixture
def notes(cluster, ns):
    return cluster.create_deleting(held("notes", ns, data={"text": "worth-keeping"}))


@pytest.fixture
def strip(plugin, ns):
    """Take the finalizers off live objects, which can be undone. Returns the id of the run."""
    line = f"patch-finalizers -n {ns} --yes --allow in-use -o json"
    return lambda targets: plugin(f"{line} {targets}").json["run"]


def copy_v1(run, root, replacements=()):
    """Copy a kept run into a backup folder, with its neutral values replaced."""
    for file in filter(Path.is_file, (V1 / run).rglob("*")):
        name, text = str(file.relative_to(V1)), file.read_text()
        for old, new in replacements:
            name, text = name.replace(old, new), text.replace(old, new)
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root / run


class TestJournal:
    def test_object_is_on_disk_before_its_write_and_kubectl_reads_it(
        self, cluster, plugin, ns, notes
    ):
        on_disk = []
        with Relay(
            cluster, Fault(writes(), lambda _: on_disk.append(plugin.saved_text()))
        ) as relay:
            printed = plugin.now(f"cm notes -n {ns} --yes", env=relay.env)

        assert "worth-keeping" in on_disk[0]
        assert "remove-finalizers" in on_disk[0]
        assert cluster.token not in plugin.saved_text()
        (run,) = plugin("history -o json", env=NO_CLUSTER).json["runs"]
        printed.mentions(run["run"])
        (step,) = run["steps"]
        assert (run["exitCode"], step["status"]) == (0, "applied")
        plugin(f"history {run['run']}", env=NO_CLUSTER).mentions("notes", step["saved"])
        saved = json.loads(
            cluster.kubectl("create", "--dry-run=client", "-ojson", "-f", step["saved"])
        )
        assert saved["data"] == notes["data"]
        assert saved["metadata"]["finalizers"] == [finalizer(ns)]

    def test_it_is_private_and_holds_no_data_of_a_secret(self, cluster, plugin, ns):
        data = {"password": base64.b64encode(b"for-nobody-to-see").decode()}
        secret = held("login", ns, "Secret", data=data)
        cluster.kubectl("apply", "-f", "-", stdin=json.dumps(secret))
        cluster.delete(secret)

        result = plugin.shell(
            f"umask 0; kubectl-unstick secret login -n {ns} --yes {NOW} -o json -v",
            env={"XDG_STATE_HOME": None},
        )

        root = plugin.home / ".local/state/kubectl-unstick"
        paths = [root, *root.rglob("*")]
        saved = "".join(path.read_text() for path in paths if path.is_file())
        assert "kind: Secret" in saved
        for text in (data["password"], "for-nobody-to-see"):
            assert text not in saved + result.output
        assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o700, 0o600}

    def test_two_runs_at_once_keep_apart(self, cluster, plugin, ns):
        first, second = (cluster.create_deleting(held(name, ns)) for name in ("first", "second"))
        hooks = dead_webhook_for(cluster, first)
        both_exempted = threading.Barrier(2, timeout=PATIENCE)

        def meet(_):
            both_exempted.wait()

        line = f"-n {ns} --yes --allow webhook {NOW} -o json"
        with Relay(cluster, Fault(writes(("/first", "/second")), meet, times=2)) as relay:
            runs = [
                plugin.start(f"cm {name} {line}", env=relay.env) for name in ("first", "second")
            ]
            ids = [run.finish().json["run"] for run in runs]

        assert (cluster.get(first), cluster.get(second)) == (None, None)
        assert cluster.field(hooks, "webhooks") == hooks["webhooks"]
        touched = {
            run["run"]: {step["object"]["name"] for step in run["steps"]}
            for run in plugin("history -o json").json["runs"]
        }
        assert touched == {ids[0]: {ns, "first"}, ids[1]: {ns, "second"}}

    def test_full_disk_stops_the_next_write_but_not_the_clean_up(self, cluster, plugin, ns):
        large = cluster.create_deleting(held("large", ns, data={"text": "x" * 200_000}))
        hooks = dead_webhook_for(cluster, large)

        # No file can grow to the size of the copy, and Python must not cache half a module.
        result = plugin.shell(
            f"ulimit -f 100; kubectl-unstick cm large -n {ns} --yes --allow webhook {NOW}",
            code=1,
            env={"PYTHONDONTWRITEBYTECODE": "1"},
        )

        result.mentions("--backup-dir", "--no-backup")
        assert [each.name for each in cluster.our_writes(ns)] == [ns, ns]
        assert cluster.field(hooks, "webhooks") == hooks["webhooks"]

    def test_unwritable_default_folder_changes_nothing_until_another_is_named(
        self, cluster, plugin, root, ns, notes, tmp_path
    ):
        root.touch()

        plugin.now(f"cm notes -n {ns} --yes", code=1).mentions("--backup-dir", "--no-backup")
        assert not cluster.our_writes(ns)

        run = plugin.now(f"cm notes -n {ns} --yes --backup-dir {tmp_path} -o json").json["run"]
        assert plugin(f"history -o name --backup-dir {tmp_path}").stdout.split() == [run]


class TestHistory:
    def test_without_runs_it_is_empty(self, plugin):
        assert plugin("history -o name").stdout == ""
        plugin(f"history {V1_PATCH}", code=1).mentions(V1_PATCH)

    def test_torn_last_line_loses_only_itself(self, plugin, root):
        copy_v1(V1_RESCUE, root)
        journal = copy_v1(V1_PATCH, root) / "journal.jsonl"
        journal.write_bytes(journal.read_bytes()[:-10])

        whole, torn = plugin("history -o json").json["runs"]

        assert (whole["problem"], len(torn["steps"]), torn["exitCode"]) == ("", 3, None)
        assert torn["problem"]
        plugin(f"history {V1_PATCH}").mentions(torn["problem"], "settings")

    @pytest.mark.parametrize(
        "first_line",
        [b'{"type": "run", "formatVersion": 99}\n', b"", b"\xff\x00\n"],
        ids=["newer", "empty", "garbage"],
    )
    def test_unreadable_run_is_named_and_hides_no_other(self, plugin, root, first_line):
        copy_v1(V1_PATCH, root)
        (copy_v1(V1_RESCUE, root) / "journal.jsonl").write_bytes(first_line)

        listed = plugin("history -o name")

        assert listed.stdout.split() == [V1_RESCUE, V1_PATCH]
        assert V1_RESCUE in listed.stderr
        plugin(f"history {V1_RESCUE}", code=1).mentions("99" if b"99" in first_line else V1_RESCUE)

    def test_undo_refuses_a_newer_format(self, plugin, root):
        copy_v1(V1_PATCH, root, [('"formatVersion": 1', '"formatVersion": 99')])

        plugin(f"undo {V1_PATCH} --yes", code=1).mentions("99")


class TestUndo:
    def test_it_needs_consent_and_reverts_only_on_the_same_object(self, cluster, plugin, ns, strip):
        same, edited, replaced, deleting = (
            cluster.create(held(name, ns)) for name in ("same", "edited", "replaced", "deleting")
        )
        run = strip("cm same edited replaced deleting")
        theirs = finalizer(ns, "theirs")
        for each in (edited, deleting):
            cluster.patch(each, {"metadata": {"finalizers": [theirs]}})
        for each in (replaced, deleting):
            cluster.delete(each)
        successor = cluster.create(objects.manifest("ConfigMap", "replaced", ns))

        plugin(f"undo {run}", code=4).mentions("--yes")
        assert not cluster.field(same, "metadata.finalizers")

        plugin(f"undo {run} --yes").mentions("replaced", "deleting")

        assert cluster.field(same, "metadata.finalizers") == [finalizer(ns)]
        assert cluster.field(edited, "metadata.finalizers") == [finalizer(ns), theirs]
        assert cluster.field(deleting, "metadata.finalizers") == [theirs]
        assert cluster.get(successor) == successor
        assert plugin(f"undo {run} --yes -o json").json["steps"] == []

    def test_delete_is_restored_only_while_the_claim_is_safe(self, cluster, plugin, storage, ns):
        volume, claim = storage.bound()
        storage.pod()
        cluster.delete(claim)
        run = plugin.now(f"pvc data -n {ns} --rescue --yes -o json").json["run"]

        plugin(f"undo {run} --yes")
        assert cluster.field(volume, POLICY) == "Delete"
        assert cluster.field(volume, "status.phase") == "Bound"

        cluster.patch(volume, {"spec": {"persistentVolumeReclaimPolicy": "Retain"}})
        cluster.delete(claim)

        plugin(f"undo {run} --yes").mentions(storage.volume_name)
        assert cluster.field(volume, POLICY) == "Retain"

    def test_run_of_another_cluster_is_refused(self, cluster, plugin, root, ns):
        copy_v1(V1_PATCH, root, [("shop", ns)])

        plugin(f"undo {V1_PATCH} --yes", code=1).mentions("https://k8s.example.com")

        assert not cluster.our_requests(ns)

    def test_run_that_is_still_at_work_is_refused(self, cluster, plugin, root, ns, notes):
        def undo_it(_):
            (folder,) = root.iterdir()
            plugin(f"undo {folder.name} --yes", code=1)

        fault = Fault(writes(), undo_it)
        with Relay(cluster, fault) as relay:
            plugin.now(f"cm notes -n {ns} --yes", env=relay.env)

        assert fault.hits


class TestFormatVersion1:
    """Every later release must read journals/v1, so its files never change."""

    @pytest.fixture
    def adopt(self, cluster, root, ns):
        """Make a kept run one of this cluster, about these objects."""

        def copy(run, *live):
            system = cluster.get(objects.namespace("kube-system"))
            uids = [(f"uid-of-{obj['kind']}", obj["metadata"]["uid"]) for obj in (system, *live)]
            # One kind's name is the start of another's, so the longer goes first.
            copy_v1(run, root, [("shop", ns), *sorted(uids, reverse=True)])

        return copy

    def test_history_shows_every_step(self, plugin):
        runs = plugin(f"history --backup-dir {V1} -o json", env=NO_CLUSTER).json["runs"]

        assert [(run["run"], run["exitCode"], run["problem"]) for run in runs] == [
            (V1_RESCUE, None, ""),
            (V1_PATCH, 0, ""),
        ]
        steps = [step for run in runs for step in run["steps"]]
        assert [(step["action"], step["object"]["name"], step["status"]) for step in steps] == [
            ("retain", "shop-pv", "applied"),
            ("remove-finalizers", "shop-pv", "unknown"),
            ("exempt", "shop", "applied"),
            ("remove-finalizers", "settings", "applied"),
            ("unexempt", "shop", "applied"),
        ]
        assert {Path(step["saved"]) for step in steps} == set(V1.glob("*/objects/*"))
        assert {run["server"] for run in runs} == {"https://k8s.example.com"}

    def test_undo_reverts_it(self, cluster, plugin, ns, adopt):
        settings = cluster.create(objects.manifest("ConfigMap", "settings", ns))
        adopt(V1_PATCH, settings)

        plugin(f"undo {V1_PATCH} --yes")

        assert cluster.field(settings, "metadata.finalizers") == [finalizer(ns)]

    def test_its_saved_volume_finishes_the_rescue(self, cluster, plugin, storage, adopt):
        volume, claim = storage.bound("Retain")
        cluster.delete(volume)
        states.strip_finalizers(cluster, volume)
        adopt(V1_RESCUE, claim, volume)

        plugin.now(f"pv {storage.volume_name} --rescue --yes")

        assert cluster.field(volume, "metadata.labels") == {"tier": "gold"}
        assert cluster.field(volume, "spec.csi") == volume["spec"]["csi"]
        assert cluster.field(claim, "status.phase") == "Bound"
