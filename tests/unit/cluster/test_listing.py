"""What reading by name costs, and that it stays right whichever way it reads."""

import asyncio
from urllib.parse import parse_qsl, urlsplit

import pytest

from kubectl_unstick.cluster.errors import TOO_LARGE, ApiError
from kubectl_unstick.cluster.listing import ByName, Listing
from kubectl_unstick.model.kinds import CONFIG_MAP
from kubectl_unstick.model.objects import Object, Ref


class Server:
    """Holds ConfigMaps that are named 0, 1, 2 and so on, with data of the given sizes."""

    def __init__(self, sizes, lists_allowed=1000):
        self._sizes, self._lists_allowed = sizes, lists_allowed
        self.lists = self.gets = 0

    def _item(self, number):
        metadata = {"name": str(number), "namespace": "shop"}
        return {"metadata": metadata, "data": {"x": "a" * self._sizes[number]}}

    async def get(self, ref):
        self.gets += 1
        number = int(ref.name)
        return Object(CONFIG_MAP, self._item(number)) if number < len(self._sizes) else None

    async def read(self, url, accept, largest):
        self.lists += 1
        if self.lists > self._lists_allowed:
            raise ApiError(410, "the token is too old")
        query = dict(parse_qsl(urlsplit(url).query))
        start = int(query.get("continue", 0))
        end = min(start + int(query["limit"]), len(self._sizes))
        if sum(self._sizes[start:end]) > largest:
            raise ApiError(TOO_LARGE, "too large")
        token = str(end) if end < len(self._sizes) else ""
        return {"items": list(map(self._item, range(start, end))), "metadata": {"continue": token}}


def read(server, *batches):
    """The numbers of the objects that were found."""

    async def run():
        reader, found = ByName(server, CONFIG_MAP, "shop"), []
        for batch in batches:
            found += await asyncio.gather(
                *(reader.get(Ref(CONFIG_MAP, "shop", str(n))) for n in batch)
            )
        return [int(obj.name) for obj in found if obj]

    return asyncio.run(run())


def test_a_few_names_are_read_without_their_neighbours():
    server = Server([10**6] * 100)

    assert read(server, range(9)) == list(range(9))
    assert server.lists == 0


def test_many_names_come_from_pages_and_a_missing_one_is_gone():
    server = Server([10] * 1000)

    assert read(server, range(1010)) == list(range(1000))
    assert (server.lists, server.gets) == (2, 0)


def test_names_that_are_asked_for_in_turn_come_from_pages_too():
    server = Server([10] * 1000)

    assert read(server, *([n] for n in range(1000))) == list(range(1000))
    assert (server.lists, server.gets) == (2, 16)


def test_pages_do_not_grow_with_the_collection():
    server = Server([10] * 100_000)

    assert read(server, range(99_960, 100_000)) == list(range(99_960, 100_000))
    assert server.lists == 2


def test_large_neighbour_is_not_kept_and_is_still_found():
    server = Server([10**6] * 7 + [10] * 20)

    assert read(server, range(7, 27), [6]) == [*range(7, 27), 6]
    assert (server.lists, server.gets) == (1, 1)


@pytest.mark.parametrize("lists_allowed", [0, 1])
def test_list_that_fails_proves_nothing_gone(lists_allowed):
    assert read(Server([10] * 700, lists_allowed), range(700)) == list(range(700))


def test_pages_shrink_for_large_objects_and_grow_again():
    server = Server([10**6] * 20 + [10] * 5000)

    names = asyncio.run(Listing(server, CONFIG_MAP, "shop").collect(lambda obj: obj.name))

    assert names == list(map(str, range(5020)))
    assert server.lists < 35
