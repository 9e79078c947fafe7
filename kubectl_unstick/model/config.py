"""What a team has told us in its config file."""

from __future__ import annotations

from typing import NamedTuple


class Config(NamedTuple):
    # The file that it was read from, if there was one.
    path: str = ""
