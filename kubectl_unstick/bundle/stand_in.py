"""Takes the place of a package that kr8s imports for features that we never call."""

from typing import NoReturn


def __getattr__(name: str) -> type:
    # The import system and `inspect` probe every module for these.
    if name.startswith("__"):
        raise AttributeError(name)

    def refuse(*_: object, **__: object) -> NoReturn:
        raise RuntimeError(f"{__name__}.{name} is left out of kubectl-unstick's one-file build")

    # A class of errors, because kr8s names some in `except` clauses.
    return type(name, (Exception,), {"__new__": refuse})
