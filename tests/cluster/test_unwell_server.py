"""A server that fails, stalls or goes away, played by a relay in front of the real one."""

import json

import pytest

from support import objects
from support.kills import dead_webhook_for
from support.objects import held
from support.relay import ALWAYS, HANG, RESET, Fault, Relay, Reply, reads, status, writes

BROKEN = status(500, "etcdserver: leader changed")
NOT_KUBERNETES = Reply(200, b'{"status": "maintenance"}')
BUSY = status(429, "too many requests", retry_after=1)


@pytest.fixture
def notes(cluster, ns):
    return cluster.create_deleting(held("notes", ns))


@pytest.fixture
def relay(cluster):
    with Relay(cluster) as relay:
        yield relay


@pytest.fixture
def unstick(plugin, relay, ns):
    """Run a command through the relay, with this hook. By default it frees `notes`."""

    def run(hook, flags="", code=0, command=f"cm notes -n {ns} --yes"):
        relay.hook = hook
        # With -v a crash prints its traceback, and cannot pass for an ordinary error.
        return plugin.now(f"{command} {flags} -v", code=code, env=relay.env)

    return run


def applied_then(outcome):
    def act(call):
        call.forward()
        return outcome

    return act


class TestReads:
    @pytest.mark.parametrize(
        "outcome", [BUSY, RESET, Reply(200, b'{"kind": "Con')], ids=["429", "reset", "cut-short"]
    )
    def test_passing_failure_is_retried(self, cluster, unstick, notes, outcome):
        fault = Fault(reads("/notes"), outcome, times=2)

        unstick(fault)

        assert len(fault.hits) == 2
        assert cluster.get(notes) is None

    def test_reply_that_never_ends_is_given_up(self, unstick, relay, notes):
        def drip():
            while not relay.closed.wait(0.2):
                yield b" "

        fault = Fault(reads("/notes"), lambda _: Reply(200, drip()), ALWAYS)

        unstick(fault, "--request-timeout 5s", code=1).mentions("--request-timeout")

        assert fault.hits
        assert not relay.writes

    def test_timeout_ends_a_run_on_a_silent_server(self, unstick, notes):
        unstick(lambda _: HANG, "--timeout 1s", code=3).mentions("--timeout")

    def test_list_that_expires_between_pages_starts_again(self, cluster, unstick, ns):
        stuck = [cluster.create_deleting(held(name, ns)) for name in "abc"]
        expiry = Fault(lambda call: "continue" in call.query, status(410, "the token is too old"))

        def one_per_page(call):
            if not reads("/configmaps")(call):
                return None
            call.uri = call.uri.replace(f"limit={call.query['limit']}", "limit=1")
            return expiry(call)

        result = unstick(one_per_page, "-o json", command=f"cm --all -n {ns} --yes")

        assert expiry.hits
        assert [each["object"]["name"] for each in result.json["results"]] == ["a", "b", "c"]
        assert [cluster.get(each) for each in stuck] == [None] * 3


class TestUnreadIsNotEmpty:
    def test_scan_without_the_list_of_groups_is_no_all_clear(self, unstick, ns):
        fault = Fault(reads("/apis"), NOT_KUBERNETES, ALWAYS)

        unstick(fault, code=(1, 5), command=f"scan -n {ns}")

    def test_volumes_are_kept_while_the_claims_are_unread(self, cluster, unstick, relay, storage):
        volume, claim = storage.bound()
        owner = cluster.create_deleting(held("notes", storage.namespace))
        cluster.patch(claim, {"metadata": {"ownerReferences": objects.owned_by(owner)}})

        unstick(Fault(reads("/persistentvolumeclaims"), BROKEN, ALWAYS))

        assert cluster.get(owner) is None
        assert cluster.field(volume, "spec.persistentVolumeReclaimPolicy") == "Retain"


class TestWrites:
    def test_write_that_the_server_puts_off_is_sent_again(self, cluster, unstick, notes):
        fault = Fault(writes(), status(503, "apiserver is shutting down", retry_after=1), times=2)

        result = unstick(fault, "-o json")

        assert len(fault.hits) == 2
        assert [step["status"] for step in result.json["steps"]] == ["applied"]
        assert cluster.get(notes) is None

    def test_applied_write_whose_reply_is_lost_is_not_repeated(
        self, cluster, unstick, relay, notes
    ):
        result = unstick(Fault(writes(), applied_then(RESET)), "-o json")

        assert len(relay.writes) == 1
        assert [step["status"] for step in result.json["steps"]] == ["applied"]
        assert cluster.get(notes) is None

    def test_exemption_whose_reply_is_lost_is_still_removed(self, cluster, unstick, ns, notes):
        hooks = dead_webhook_for(cluster, notes)
        fault = Fault(writes(f"configurations/{ns}"), applied_then(RESET), ALWAYS)

        unstick(fault, "--allow webhook")

        assert len(fault.hits) == 2
        assert cluster.get(notes) is None
        assert cluster.field(hooks, "webhooks") == hooks["webhooks"]


class TestCredentials:
    def test_expired_token_is_renewed(self, cluster, unstick, relay, notes, tmp_path):
        version, issued = "client.authentication.k8s.io/v1beta1", tmp_path / "credential"

        def issue(token):
            credential = {"kind": "ExecCredential", "status": {"token": token}}
            issued.write_text(json.dumps({"apiVersion": version, **credential}))

        def expire_at_the_first_write(call):
            if relay.writes and call.headers["authorization"] == "Bearer old":
                issue(cluster.token)
                return status(401, "Unauthorized")
            call.headers["authorization"] = f"Bearer {cluster.token}"
            return None

        issue("old")
        relay.log_in_as({"exec": {"apiVersion": version, "command": "cat", "args": [str(issued)]}})

        result = unstick(expire_at_the_first_write)

        assert len(relay.writes) == 2
        assert cluster.get(notes) is None
        assert cluster.token not in result.output

    def test_exemption_that_cannot_be_removed_comes_with_its_undo(
        self, cluster, plugin, unstick, relay, notes
    ):
        hooks = dead_webhook_for(cluster, notes)

        def expire_after_the_first_write(call):
            expired = relay.writes and call is not relay.writes[0]
            return status(401, "Unauthorized") if expired else None

        result = unstick(expire_after_the_first_write, "--allow webhook", code=1)
        assert cluster.field(hooks, "webhooks") != hooks["webhooks"]

        plugin.shell(result.offered("undo"))

        assert cluster.field(hooks, "webhooks") == hooks["webhooks"]


def test_run_outlasts_a_restart_of_the_api_server(private_plane, private_plugin):
    cluster, while_away = private_plane.cluster, []
    notes = cluster.create_deleting(held("notes", "default"))

    def hook(call):
        if call.is_write:
            call.forward()
            private_plane.stop_api_server()
            return RESET
        if relay.writes:
            while_away.append(call)
        # Counted in requests and not in seconds, so that a slow start cannot fail the test.
        if len(while_away) == 4:
            private_plane.start_api_server()
        return None

    with Relay(cluster, hook) as relay:
        private_plugin.now("cm notes --yes --request-timeout 2m", env=relay.env)

    assert len(relay.writes) == 1
    assert cluster.get(notes) is None
