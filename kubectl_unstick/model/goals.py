"""What a command aims at, in one table. A goal's planner is also the proof that it is reached:
after the steps it reads the cluster again, and only then does it give a `result`.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from kubectl_unstick.model.kinds import (
    CLAIM,
    NAMESPACE,
    RELEASE,
    VOLUME,
    WEBHOOK_CONFIGURATIONS,
    Kind,
)


class Goal(NamedTuple):
    # The flag or the command that asks for it. Empty for what a kind gets without one.
    name: str
    # With none, it applies to every kind.
    kinds: tuple[Kind, ...]
    # "module:function", under goals/. Empty for a flag that only adjusts another goal.
    planner: str = ""

    def applies_to(self, kind: Kind) -> bool:
        return not self.kinds or kind in self.kinds


# The first row that fits decides.
GOALS = (
    Goal("finalize-namespace", (NAMESPACE,), "focused:finalize_namespace"),
    Goal("patch-finalizers", (), "focused:patch_finalizers"),
    Goal("clear-claimref", (VOLUME,), "claimref:plan"),
    Goal("wait", (RELEASE,), "ready:release"),
    Goal("wait", (), "ready:plan"),
    Goal("--rescue", (NAMESPACE,), "rescue.plan:plan"),
    Goal("--rescue", (CLAIM, VOLUME), "rescue.storage:plan"),
    Goal("--rescue", (RELEASE,), "helm.release:cancel_uninstall"),
    Goal("--remove", (CLAIM,), "remove:claim"),
    Goal("--remove", WEBHOOK_CONFIGURATIONS, "remove:webhooks"),
    Goal("--forget", (RELEASE,), "helm.release:forget"),
    Goal("--uninstall", (RELEASE,), "helm.release:uninstall"),
    Goal("--repair", (RELEASE,), "helm.release:repair"),
    Goal("", (RELEASE,), "helm.release:unlock"),
    Goal("", (NAMESPACE,), "namespace:plan"),
    Goal("", (), "free:plan"),
    Goal("--save-secrets", (NAMESPACE,)),
    Goal("--no-hooks", (RELEASE,)),
    Goal("--reserve", (VOLUME,)),
    Goal("--for", (VOLUME,)),
    Goal("--wait", ()),
    Goal("--delete-volumes", ()),
)
GOAL_FLAGS = tuple(dict.fromkeys(goal.name for goal in GOALS if goal.name.startswith("-")))
EXCLUDES = {
    "--rescue": ("--uninstall", "--forget", "--for", "--delete-volumes", "--repair", "--remove"),
    "--wait": ("--rescue", "--remove"),
    "--uninstall": ("--forget", "--for", "--repair"),
    "--forget": ("--for", "--repair"),
    "--reserve": ("--for",),
}


def applies(flag: str, kind: Kind) -> bool:
    return any(goal.name == flag and goal.applies_to(kind) for goal in GOALS)


def goal_for(asked: Collection[str], kind: Kind) -> Goal:
    return next(goal for goal in GOALS if goal.name in (*asked, "") and goal.applies_to(kind))
