"""Takes the place of a package that kr8s imports for features that we never call."""

from collections.abc import Callable
from typing import NoReturn


def __getattr__(name: str) -> Callable[..., NoReturn]:
    # The import system and `inspect` probe every module for these.
    if name.startswith("__"):
        raise AttributeError(name)

    def refuse(*_: object, **__: object) -> NoReturn:
        raise RuntimeError(f"{__name__}.{name} is left out of kubectl-unstick's one-file build")

    return refuse
