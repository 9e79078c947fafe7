"""Up to a limit things work, and past it they are refused, within a cap on memory."""

import itertools
import zlib

import pytest

from support import states
from support.objects import held, manifest, owned_by
from support.plugin import NOW
from support.relay import ALWAYS, Fault, Relay, Reply, reads

MEBIBYTE = b" " * 2**20


@pytest.fixture
def capped(plugin):
    """Run with 512 MiB of data. A cap on address space would stop kubectl from starting."""
    return lambda line, **options: plugin.shell(
        f"ulimit -d {512 * 1024} && exec kubectl-unstick {line} {NOW}", **options
    )


@pytest.fixture
def notes(cluster, ns):
    return cluster.create_deleting(held("notes", ns))


def endless(_):
    return Reply(200, itertools.repeat(MEBIBYTE))


def endless_gzip(_):
    packer = zlib.compressobj(1, wbits=31)
    body = map(packer.compress, itertools.repeat(MEBIBYTE))
    return Reply(200, body, (("Content-Type", "application/json"), ("Content-Encoding", "gzip")))


@pytest.mark.parametrize("reply", [endless, endless_gzip])
def test_reply_over_64_mib_is_refused(cluster, capped, ns, notes, reply):
    with Relay(cluster, Fault(reads("/notes"), reply, ALWAYS)) as relay:
        capped(f"cm notes -n {ns} --yes", code=1, env=relay.env).mentions("64 MiB")

    assert not relay.writes


def test_reply_just_under_the_limit_is_read(cluster, capped, ns, notes):
    def padded(call):
        return Reply(200, [call.forward().body, *[MEBIBYTE] * 63])

    fault = Fault(reads("/notes"), padded)
    with Relay(cluster, fault) as relay:
        capped(f"cm notes -n {ns} --yes", env=relay.env)

    assert fault.hits
    assert cluster.get(notes) is None


def test_page_over_the_limit_is_asked_for_in_smaller_pages(cluster, capped, ns, notes):
    def is_large_page(call):
        return reads("/configmaps")(call) and int(call.query["limit"]) > 40

    fault = Fault(is_large_page, endless, ALWAYS)
    with Relay(cluster, fault) as relay:
        capped(f"cm --all -n {ns} --yes", env=relay.env)

    assert fault.hits
    assert cluster.get(notes) is None


def test_large_neighbours_of_many_targets_come_in_small_pages(cluster, plugin, ns):
    for number in range(10):
        cluster.create(manifest("ConfigMap", f"big-{number}", ns, data={"x": "a" * 10**6}))
    stuck = [cluster.create_deleting(held(f"held-{number}", ns)) for number in range(70)]

    plugin.now(f"cm --all -n {ns} --yes")

    assert not any(map(cluster.get, stuck))
    assert any(each.uri.endswith("limit=5") for each in cluster.our_requests(ns))


def test_chain_of_32_is_followed_and_a_longer_one_refused(cluster, capped, ns):
    chain = [cluster.create(manifest("ConfigMap", "link-1", ns))]
    for number in range(2, 33):
        link = manifest("ConfigMap", f"link-{number}", ns, ownerReferences=owned_by(chain[-1]))
        chain.append(cluster.create(link))
    last = cluster.create(held("link-33", ns, ownerReferences=owned_by(chain[-1])))
    states.let_garbage_collector_catch_up(cluster, ns)
    cluster.delete(chain[0], propagationPolicy="Foreground")
    cluster.wait(last, "metadata.deletionTimestamp")

    refused = capped(f"cm link-1 -n {ns} --yes -o json", code=3)

    deep = [each for each in refused.json["findings"] if each["cause"] == "too-deep"]
    assert [each["object"]["name"] for each in deep] == ["link-33"]
    assert not cluster.our_writes(ns)

    capped(f"cm link-2 -n {ns} --yes")

    assert cluster.get(chain[1]) is None


def test_cycle_among_the_owners_of_a_claim_ends(cluster, capped, storage, ns, notes):
    volume, claim = storage.bound()
    first = cluster.create(manifest("ConfigMap", "first", ns))
    second = cluster.create(manifest("ConfigMap", "second", ns, ownerReferences=owned_by(first)))
    for each in (first, claim):
        cluster.patch(each, {"metadata": {"ownerReferences": owned_by(second)}})

    capped(f"cm notes -n {ns} --yes")

    assert cluster.get(notes) is None
    assert cluster.get(volume) == volume
