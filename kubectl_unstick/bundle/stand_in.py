"""Takes the place of a package that kr8s imports for features that we never call."""

from typing import NoReturn


def __getattr__(name: str) -> NoReturn:
    # The import system and `inspect` probe every module for these.
    if name.startswith("__"):
        raise AttributeError(name)
    raise RuntimeError(f"{__name__}.{name} is left out of the one-file build of kubectl-unstick")
