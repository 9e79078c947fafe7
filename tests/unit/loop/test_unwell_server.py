"""Reads and writes that fail, and replies that are lost."""

import pytest

from kubectl_unstick.cluster.errors import NO_REPLY, ApiError
from support import memory_states as given
from support.memory_commands import SILENCE
from support.memory_server import failure

FREE = "cm notes -n shop --yes"
BROKEN = failure(500, "etcdserver: leader changed")
BUSY = failure(429, "too many requests")
RESET = ApiError(NO_REPLY, "the connection broke")
# What a gateway in front of the server may send.
NO_UPSTREAM = ApiError(503, "no healthy upstream")
LOST = ApiError(404, "<h1>Lost</h1>")
NOT_KUBERNETES = {"status": "maintenance"}


def fail(world, method, outcome, times=float("inf"), *, applied=False):
    """Returns the requests for ConfigMaps that get this error or reply."""
    hits = []

    def script(request):
        hits.append(request)
        if applied:
            world.store(request)
        if isinstance(outcome, ApiError):
            raise outcome
        return outcome

    world.on(method, "configmaps", script, times)
    return hits


def sent(world):
    return [url for method, url in world.requests if method != "GET" and "dryRun" not in url]


class TestReads:
    @pytest.mark.parametrize("outcome", [BUSY, BROKEN, NO_UPSTREAM, RESET], ids=str)
    def test_passing_failure_is_retried(self, world, notes, outcome):
        hits = fail(world, "GET", outcome, times=2)

        world.command(FREE, 0)

        assert len(hits) == 2
        assert world.get(notes) is None

    def test_lasting_failure_is_quoted_after_a_few_tries(self, world, notes):
        hits = fail(world, "GET", BROKEN)

        world.command(FREE, 1).mentions("leader changed")

        assert 1 < len(hits) < 20
        assert not sent(world)

    @pytest.mark.parametrize("outcome", [LOST, NOT_KUBERNETES], ids=str)
    def test_reply_of_a_gateway_is_neither_the_object_nor_its_absence(self, world, notes, outcome):
        fail(world, "GET", outcome)

        world.command(f"{FREE} --ignore-not-found", 1)

        assert not sent(world)

    @pytest.mark.parametrize("outcome", [BROKEN, LOST, NOT_KUBERNETES], ids=str)
    def test_scan_cannot_tell(self, world, notes, outcome):
        fail(world, "GET", outcome)

        result = world.command("scan -n shop -o json", 5)

        assert [each["resource"] for each in result.json["unread"]] == ["configmaps"]

    def test_unread_namespace_is_not_finalized(self, world, notes):
        given.terminating_namespace(world)
        fail(world, "GET", BROKEN)

        world.command("finalize-namespace shop --yes", 4).mentions("configmaps", "orphans")

        assert not sent(world)

    def test_waiting_needs_no_watch_and_survives_resets(self, world, notes):
        world.clock.after(3, lambda: fail(world, "GET", RESET, times=4))
        world.clock.after(10, lambda: world.remove(notes))

        world.command(f"{FREE} --older-than 30m20s", 0)

        assert not sent(world)
        assert not any("watch" in url for _, url in world.requests)


class TestStaleWrites:
    def test_write_to_a_changed_object_is_planned_again(self, world, notes):
        finalizers = notes["metadata"]["finalizers"]
        finalizers.append("shop.example/second")
        world.on("PATCH", "configmaps", lambda _: finalizers.remove("shop.example/second"), times=1)

        world.command(FREE, 0)

        assert (len(sent(world)), len(world.writes)) == (2, 1)
        assert world.get(notes) is None

    def test_object_that_keeps_changing_gets_five_tries(self, world, notes):
        hits = fail(world, "PATCH", failure(409, "the object has been modified"))

        world.command(FREE, 1).mentions("after 5 tries", "has been modified")

        assert len(hits) == 5

    def test_write_that_something_undoes_gets_five_tries(self, world, notes):
        bare = {"metadata": {"name": "notes"}}
        hits = fail(world, "PATCH", bare)

        world.command(FREE, 3).mentions("after 5 tries", "keeps undoing it")

        assert len(hits) == 5

    def test_refusal_that_no_dry_run_foresaw_ends_the_run(self, world, notes):
        hits = fail(world, "PATCH", failure(400, "not today"))

        world.command(FREE, 1).mentions("not today")

        assert len(hits) == 2


class TestUnknownFate:
    @pytest.mark.parametrize("outcome", [RESET, BROKEN, SILENCE, NOT_KUBERNETES])
    def test_applied_write_whose_reply_is_lost_is_not_repeated(self, world, notes, outcome):
        hits = fail(world, "PATCH", outcome, applied=True)

        result = world.command(f"{FREE} -o json", 0)

        assert len(hits) == 1
        assert [step["status"] for step in result.json["steps"]] == ["applied"]
        assert world.get(notes) is None

    def test_lost_write_is_read_back_before_it_is_repeated(self, world, notes):
        order = []
        for method in ("GET", "PATCH"):
            world.on(method, "configmaps", lambda request: order.append(request.method))
        fail(world, "PATCH", RESET, times=1)

        world.command(FREE, 0)

        assert order.count("PATCH") == 2
        assert order[order.index("PATCH") + 1] == "GET"
        assert world.get(notes) is None

    def test_throttled_write_is_sent_again(self, world, notes):
        hits = fail(world, "PATCH", BUSY, times=2)

        world.command(FREE, 0)

        assert (len(hits), len(world.writes)) == (2, 1)

    def test_write_that_always_fails_is_given_up(self, world, notes):
        hits = fail(world, "PATCH", BROKEN)

        world.command(FREE, 1).mentions("leader changed")

        assert len(hits) == 5
        assert world.get(notes)

    def test_write_that_cannot_be_read_back_is_not_repeated(self, world, notes):
        world.on("PATCH", "configmaps", lambda _: world.refuse("GET", "configmaps", 500, "down"))
        hits = fail(world, "PATCH", RESET)

        result = world.command(f"{FREE} -o json", 5).mentions("could not be read back")

        assert [step["status"] for step in result.json["steps"]] == ["unknown"]
        assert len(hits) == 1

    def test_write_that_cannot_be_verified_is_no_success(self, world, notes):
        world.on("PATCH", "configmaps", lambda _: world.refuse("GET", "configmaps", 500, "down"))

        world.command(FREE, 5).mentions("cannot be verified")

        assert len(sent(world)) == 1
        assert world.get(notes) is None
