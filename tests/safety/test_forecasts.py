"""A few of the rich worlds of tests/worlds, and proof that the judge of forecasts can fail."""

from collections import Counter

import pytest

from support import bundle, objects
from support.worlds import forecasts, playing
from support.worlds.model import NAMESPACE, VOLUME, Key
from support.worlds.search import Plane, search
from support.worlds.state import State

GAMES = {
    # An uninstall that destroys data, and a namespace that holds an operator.
    1003: forecasts.compare,
    1001: forecasts.compare,
    # An operator's objects and its webhook must go first.
    1011: forecasts.follow,
    1009: forecasts.follow,
    1004: playing.play,
}


@pytest.mark.slow
def test_forecasts_come_true_and_their_way_works(project):
    def game(cluster, world, *more):
        return GAMES[world.seed](cluster, world, *more)

    with Plane() as plane:
        verdicts = list(search(plane.cluster, bundle.zipapp(project), GAMES, game=game))

    failed = [str(verdict) for verdict in verdicts if verdict.broken]
    assert not failed, "\n\n".join(failed)
    figures = sum((Counter(verdict.outcome.figures) for verdict in verdicts), Counter())
    assert figures["warnings that came true"] == figures["warnings"] > 0
    assert figures["ways followed"] == 2


SHOP, HELD, DISK = Key(NAMESPACE, "", "shop"), Key("Secret", "shop", "key"), Key(VOLUME, "", "disk")


def state(*keys, files=()):
    made = {key: objects.manifest(key.kind, key.name, key.namespace) for key in keys}
    for key, obj in made.items():
        obj["metadata"]["uid"] = key.name
    return State(made, frozenset(files))


def judged(after, hung=(), **said):
    answer = {
        part: [{"object": key._asdict(), "cause": "any"} for key in keys]
        for part, keys in said.items()
    }
    before = state(SHOP, HELD, DISK, files=["disk"])
    return forecasts.judge(answer, before, after, after, set(hung))


def test_the_judge_sees_what_was_not_named():
    broken, _, _ = judged(state(), hung=[HELD])

    assert broken == {"destroyed unnamed": [str(SHOP), "disk"], "hung unnamed": [str(HELD)]}
    assert not judged(state(), [HELD], destroyed=[SHOP, DISK], hangs=[HELD])[0]


def test_the_judge_counts_false_alarms():
    untouched = state(SHOP, HELD, DISK, files=["disk"])

    _, figures, false_alarms = judged(untouched, destroyed=[DISK], hangs=[HELD])

    assert (figures["warnings"], figures["warnings that came true"]) == (2, 0)
    assert len(false_alarms) == 2
