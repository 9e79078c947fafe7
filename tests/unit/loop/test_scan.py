"""`scan` of one namespace."""

import pytest

from support import memory_states as given
from support import objects
from support.memory_server import failure


def stuck(result):
    groups = result.json["groups"]
    return [(group["cause"], each["name"]) for group in groups for each in group["objects"]]


def test_it_sees_only_that_namespace(world, notes):
    world.add(objects.held("theirs", "farm"), deleting=True)
    given.held(world, "healthy", deleting=False)

    assert stuck(world.command("scan -n shop -o json", 3)) == [("controller-gone", "notes")]


def test_what_is_too_young_is_counted(world, notes):
    document = world.command("scan -n shop --older-than 1h -o json", 0).json

    assert (document["tooYoung"], document["findings"]) == (1, [])


def test_rescue_is_offered_for_a_volume_in_use(world):
    given.bound(world, policy="Delete", deleting=True)

    world.command("scan -n shop", 3).mentions("disk", "--rescue")


def test_wide_unfolds_alike_objects(world):
    names = [f"notes-{index}" for index in range(6)]
    for each in names:
        given.held(world, each)

    result = world.command("scan -n shop -o wide --no-headers", 3)

    rows = [line for line in result.stdout.splitlines() if objects.finalizer("shop") in line]
    assert [each for row in rows for each in names if each in row] == names
    assert result.stdout.startswith(rows[0])


@pytest.mark.parametrize("code", [400, 410])
def test_list_that_the_servers_cache_cannot_serve_is_read_from_storage(world, notes, code):
    refused = []

    def no_cache(request):
        if "resourceVersion" in request.query:
            refused.append(request)
            raise failure(code, "not at that version")

    world.on("GET", "configmaps", no_cache)

    assert stuck(world.command("scan -n shop -o json", 3)) == [("controller-gone", "notes")]
    assert refused
