"""docs/commands.md says what --help says."""

import os
import sys

from kubectl_unstick.cli.commands import SUBCOMMANDS
from support import bundle
from support.plugin import PROJECT


def test_reference_is_current_and_has_every_command(tmp_path):
    fresh = tmp_path / "commands.md"
    env = {"PATH": os.defpath, "PYTHON": sys.executable}

    bundle.run(PROJECT / "tests" / "write-reference", fresh, env=env)

    page = (PROJECT / "docs" / "commands.md").read_text()
    assert page == fresh.read_text(), "docs/commands.md is stale: run tests/write-reference"
    assert [name for name in SUBCOMMANDS if f"Usage: kubectl unstick {name} " not in page] == []
