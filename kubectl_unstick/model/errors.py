"""Exit codes, and the one base error that becomes a message and an exit code."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    ERROR = 1
    USAGE = 2
    STUCK = 3
    NEEDS_CONSENT = 4
    CANNOT_TELL = 5


def worst(codes: Iterable[Exit]) -> Exit:
    """The code that speaks for several targets."""
    precedence = (Exit.USAGE, Exit.ERROR, Exit.NEEDS_CONSENT, Exit.STUCK, Exit.CANNOT_TELL, Exit.OK)
    return min(codes, key=precedence.index, default=Exit.OK)


class UnstickError(Exception):
    """Its text gives the cause and, where there is one, what to do."""

    exit_code = Exit.ERROR


def is_denial(message: str) -> bool:
    """By RBAC. Admission forbids too, in other words."""
    return " cannot " in message and "User " in message


class UsageError(UnstickError):
    exit_code = Exit.USAGE


class NotFoundError(UnstickError):
    """The target does not exist, which --ignore-not-found forgives."""


class NotApplicableError(UnstickError):
    """A focused command has nothing to do on the target, which a selection then leaves out."""


class ForbiddenError(UnstickError):
    """RBAC denies a request. The server's words name the verb and the resource."""


class BugError(UnstickError):
    """Any other exception is our own fault, and never the cluster's."""

    def __init__(self, error: BaseException) -> None:
        super().__init__(f"a bug in the plugin: {error!r}; -v shows where")
        self.__cause__ = error


class NotReviewedError(UnstickError):
    """The run needs more than the plan of --plan has."""

    exit_code = Exit.NEEDS_CONSENT


class OutOfTimeError(UnstickError):
    exit_code = Exit.STUCK


class CannotTellError(UnstickError):
    exit_code = Exit.CANNOT_TELL
