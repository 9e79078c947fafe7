"""With any one kind unread, no stuck state looks fine. It runs in memory."""

import pytest

from support import golden
from support.memory_server import Server
from support.stuck import STATES


def ways_to_ask(target):
    """By name, in bulk, and as a script that forgives what has gone."""
    if target.startswith(golden.FOCUSED):
        return []
    lines = [f"why {target} --ignore-not-found"]
    return lines if " --" in target else [*lines, f"why {target.split()[0]} -A"]


def verdicts(state, ways, forbidden=None):
    with Server() as world:
        target = STATES[state](world)
        if forbidden:
            world.forbid(forbidden)
        codes = {line: world.command(line).code for line in ways or ways_to_ask(target)}
        return codes, world.kinds_read


@pytest.mark.slow
@pytest.mark.parametrize("state", STATES)
def test_no_missing_right_makes_a_stuck_state_look_fine(state):
    codes, kinds_read = verdicts(state, None)
    stuck = [line for line, code in codes.items() if code]

    fine = [
        (plural, line)
        for plural in (sorted(kinds_read) if stuck else ())
        for line, code in verdicts(state, stuck, plural)[0].items()
        if code == 0
    ]

    assert fine == []
