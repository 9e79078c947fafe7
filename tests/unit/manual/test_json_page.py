"""docs/reference.md lists every cause and every action, and no other."""

import re

from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from support.plugin import PROJECT


def names_in(header, column):
    page = (PROJECT / "docs" / "reference.md").read_text()
    rows = page.partition(f"{header}\n")[2].partition("\n\n")[0].splitlines()
    return sorted(name for row in rows for name in re.findall("`(.*?)`", row.split("|")[column]))


def test_causes():
    printed = (cause.slug for cause in Cause if cause is not Cause.SETTLED)
    assert names_in("| About | `cause` |", 2) == sorted(printed)


def test_actions():
    assert names_in("| `action` | Does |", 1) == sorted(action.slug for action in Action)
