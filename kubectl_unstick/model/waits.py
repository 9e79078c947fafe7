"""Everything that we wait for, and for how long. A finding names one, and the loop acts on it."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

# The defaults of --older-than.
STUCK_AFTER = 30.0
RELEASE_STUCK_AFTER = 15 * 60.0
# A command waits this long for its target to count as stuck. Timestamps are cut to whole seconds.
LONGEST_WAIT_FOR_AGE = 32.0
NO_PROGRESS = 180.0


class WaitFor(Enum):
    GRACE_PERIOD = "a grace period, which has its own length", 0
    # These two take --older-than, if that is longer.
    CONTROLLER = "a working controller, to react to our write", 10
    START = "a pod to become Ready, or its controller to create it", 60
    BACKED_OFF_CONTROLLER = "a controller that a webhook had refused, to try again", 90
    EXEMPTION = "an exemption, which takes effect within a second", 15
    WEBHOOK_BACKEND = "the pods of a webhook's backend, once they are exempt", 30
    DETACH = "a driver, to finish a detach that we started", 30
    UNMOUNT = "a node to unmount a disk, for as long as Kubernetes itself does", 6 * 60
    REPLACEMENT = "the replacement of an evicted pod, before its budget counts as blocking", 5 * 60
    PROOF = "a new pod with no readiness probe, to show that it keeps running", 30
    QUOTA = "the quota controller, to notice a deletion", 60
    NEW_NAMESPACE = "admission, which may take a new namespace for the old one", 10
    NEXT_WAVE = "the steps of a later wave, when the goal itself is out of reach", 15
    SECOND_LOOK = "a dead end to pass, since a read can fall between a controller's writes", 3

    def __init__(self, _meaning: str, seconds: float) -> None:
        self.seconds = seconds


class Wait(NamedTuple):
    what: WaitFor
    until: float
