"""With any one kind unread, no stuck state looks fine, and nothing more destructive is offered.

It runs in memory.
"""

import pytest

from kubectl_unstick.model.actions import ACTIONS, Effect
from support import golden
from support.memory_server import Server
from support.stuck import STATES

# In place of a kind: every right outside the state's namespace.
ELSEWHERE = "all but the namespace"


def ways_to_ask(target):
    """By name, as a script that forgives what has gone, and in bulk."""
    if target.startswith(golden.FOCUSED):
        return []
    lines = [f"why {target} --ignore-not-found"]
    return lines if " --" in target else [*lines, f"why {target.split()[0]} -A"]


def answers(state, ways, forbidden=None):
    with Server() as world:
        target = STATES[state](world)
        if forbidden == ELSEWHERE:
            world.confine("shop")
        elif forbidden:
            world.forbid(forbidden)
        lines = ways or ways_to_ask(target)
        return {line: world.command(f"{line} -o json").json for line in lines}, world.kinds_read


def destructive(line, answer):
    """The steps that a printed command would take, and whether each needs consent to a risk."""
    return {
        (step["action"], step["object"]["kind"], step["object"]["name"]): bool(step["risks"])
        for step in (answer["steps"] if "nextCommands" in answer else [])
        # This one writes nothing, and is on offer only to who has typed --delete-volumes.
        if (
            step["risks"] and not (step["action"] == "let-volume-go" and "--delete-volumes" in line)
        )
        or step["action"] in ("remove-finalizers", "finalize", "mark-failed")
        or ACTIONS[step["action"]].effect in (Effect.DELETES, Effect.STOPS_PODS)
    }


@pytest.mark.slow
@pytest.mark.parametrize("state", STATES)
def test_knowing_less_never_looks_fine_and_never_unlocks_more(state):
    full, kinds_read = answers(state, None)
    stuck = [line for line, answer in full.items() if answer["exitCode"]]

    fine, unlocked = [], []
    for plural in [*sorted(kinds_read), ELSEWHERE] if stuck else ():
        for line, answer in answers(state, stuck, plural)[0].items():
            fine += [(plural, line)] * (answer["exitCode"] == 0)
            theirs = destructive(line, full[line])
            unlocked += [
                (plural, line, step)
                for step, is_risky in destructive(line, answer).items()
                if step not in theirs or theirs[step] > is_risky
            ]

    assert (fine, unlocked) == ([], [])
