"""What the user sees changes only on purpose."""

import pytest

from support import golden
from support.stuck import STATES


@pytest.mark.parametrize("state", STATES)
def test_screens_are_as_recorded(state):
    recorded = golden.path(state).read_text(encoding="utf-8")

    assert golden.screens(state) == recorded, "if this is meant, run tests/write-golden"


def test_every_recording_has_its_state():
    assert set(golden.FOLDER.rglob("*.txt")) == set(map(golden.path, STATES))
