"""What was left of a deleted namespace when we got to it, as manifests that create it again."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

from kubectl_unstick.model.objects import Json


class Part(Enum):
    """What becomes of a manifest. The value is its file in the run's folder."""

    STATE = "state.yaml"
    SECRETS = "secrets.yaml"
    # The user applies these, once the state is back.
    REST = "rest.yaml"
    # Applying one of these would do something anew: run a finished Job, or take a snapshot.
    BY_HAND = "by-hand.yaml"


@dataclass
class Salvage:
    # The uid of the namespace that was deleted. Empty if we never saw it.
    uid: str = ""
    # By the group, kind and name of each.
    manifests: dict[tuple[str, str, str], tuple[Part, Json]] = field(default_factory=dict)
    # The name of every Secret that was seen, also where its data has not been kept.
    secrets: list[str] = field(default_factory=list)
    # What had gone, or could not be read, before we came. Each is a sentence for the user.
    lost: list[str] = field(default_factory=list)
    # The names of the claims that several volumes could belong to, with those volumes.
    doubtful: dict[str, list[str]] = field(default_factory=dict)
    # The run that first saved it, if that was an earlier one.
    earlier_run: str = ""
    # Where its files are, once they are written.
    folder: str = ""

    def add(self, part: Part, manifest: Json) -> None:
        """The first of a name stays."""
        group = manifest["apiVersion"].rpartition("/")[0]
        key = group, manifest["kind"], manifest["metadata"]["name"]
        self.manifests.setdefault(key, (part, manifest))

    def of(self, *parts: Part, kind: str = "") -> list[Json]:
        listed = (manifest for part, manifest in self.manifests.values() if part in parts)
        return [manifest for manifest in listed if kind in ("", manifest["kind"])]
