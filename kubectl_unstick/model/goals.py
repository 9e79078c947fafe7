"""The flags that change what a command aims at: where each applies, and what it rules out."""

from __future__ import annotations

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
    # With none, it applies to every kind.
    kinds: tuple[Kind, ...] = ()
    excludes: tuple[str, ...] = ()

    def applies_to(self, kind: Kind) -> bool:
        return not self.kinds or kind in self.kinds


GOALS = {
    "--rescue": Goal(
        (NAMESPACE, CLAIM, VOLUME, RELEASE),
        ("--uninstall", "--forget", "--for", "--delete-volumes", "--repair", "--remove"),
    ),
    "--save-secrets": Goal((NAMESPACE,)),
    "--wait": Goal(excludes=("--rescue", "--remove")),
    "--uninstall": Goal((RELEASE,), ("--forget", "--for", "--repair")),
    "--forget": Goal((RELEASE,), ("--for", "--repair")),
    "--repair": Goal((RELEASE,)),
    "--no-hooks": Goal((RELEASE,)),
    "--remove": Goal((CLAIM, *WEBHOOK_CONFIGURATIONS)),
    "--reserve": Goal((VOLUME,), ("--for",)),
    "--for": Goal((VOLUME,)),
    "--delete-volumes": Goal(),
}
