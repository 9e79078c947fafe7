"""What was left of a deleted namespace, as manifests that create it again, and their files.

docs/reference.md describes the files. Every later release must keep reading them.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from kubectl_unstick.model import go_yaml
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.history import INDEX_FILE, RESCUED, SECRETS_FILE, PastRun
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.yaml_text import as_yaml

_METADATA = "metadata.json"


class Part(Enum):
    """What becomes of a manifest. The value is its file."""

    # We create these two again.
    STATE = "state.yaml"
    SECRETS = SECRETS_FILE
    # The user applies these, once the state is back.
    REST = "rest.yaml"
    # Applying one of these could do work a second time, or get in the way of its owner.
    BY_HAND = "by-hand.yaml"


@dataclass
class SavedNamespace:
    name: str
    # Of the namespace that was deleted. Empty if we never saw it.
    uid: str = ""
    # By the group, kind and name of each.
    manifests: dict[tuple[str, str, str], tuple[Part, Json]] = field(default_factory=dict)
    # The managedFields and ownerReferences, which no manifest can carry to a new object.
    metadata: dict[Ref, Json] = field(default_factory=dict)
    # Secrets of which an earlier run has left only the names.
    missing_secrets: set[str] = field(default_factory=set)
    # Sentences for the user: what is known to have gone, and what may have.
    lost: list[str] = field(default_factory=list)
    maybe_lost: list[str] = field(default_factory=list)
    # The names of the claims that several volumes could belong to, with those volumes.
    ambiguous_claims: dict[str, list[str]] = field(default_factory=dict)
    # The uid of the new namespace, once a run has put back all that it could.
    restored_uid: str = ""
    # The Secrets and ConfigMaps that are there again with other data, as TYPE/NAME.
    differing: list[str] = field(default_factory=list)

    # From here on, nothing is stored.
    # The Secrets that were last seen in the new namespace, with our data.
    verified: set[str] = field(default_factory=set)
    # The run that first saved it, if that was an earlier one.
    earlier_run: str = ""
    # Where its files are, newest first, each with whether its Secrets are to stay.
    folders: dict[Path, bool] = field(default_factory=dict)
    # The new namespace was seen.
    is_back: bool = False
    # It should have been saved, and could not be.
    disk_failed: bool = False

    @property
    def folder(self) -> Path | None:
        return next(iter(self.folders), None)

    @property
    def root(self) -> Path | None:
        """The --backup-dir that has its folder."""
        return self.folder.parents[2] if self.folder else None

    def add(self, part: Part, manifest: Json) -> None:
        """The first of a name stays."""
        group = manifest["apiVersion"].rpartition("/")[0]
        key = group, manifest["kind"], manifest["metadata"]["name"]
        self.manifests.setdefault(key, (part, manifest))

    def of(self, *parts: Part) -> list[Json]:
        return [manifest for part, manifest in self.manifests.values() if part in parts]

    def objects(self, kind: Kind) -> list[Object]:
        """Those that we create again."""
        listed = self.of(Part.STATE, Part.SECRETS)
        return [Object(kind, each) for each in listed if each["kind"] == kind.name]

    @property
    def secret_names(self) -> set[str]:
        return {each["metadata"]["name"] for each in self.of(Part.SECRETS)}

    def files(self) -> dict[str, str]:
        """All but the index."""
        metadata = [
            {**ref.as_json(), "resource": ref.kind.plural, "metadata": each}
            for ref, each in self.metadata.items()
        ]
        parts = {part.value: documents(self.of(part)) for part in Part if self.of(part)}
        return {**parts, _METADATA: json.dumps(metadata)}

    def index(self, *, keep_secrets: bool) -> str:
        return json.dumps(
            {
                "namespaceUid": self.uid,
                "files": [part.value for part in Part if self.of(part)],
                "secrets": sorted(self.missing_secrets | self.secret_names),
                "keepSecrets": keep_secrets,
                "lost": self.lost,
                "maybeLost": self.maybe_lost,
                "doubtful": self.ambiguous_claims,
                "restoredUid": self.restored_uid,
                "differing": self.differing,
            }
        )


def documents(manifests: Iterable[Json]) -> str:
    return "---\n".join(map(as_yaml, manifests))


def load(runs: Iterable[PastRun], name: str, namespace: Object | None) -> SavedNamespace | None:
    """What `runs`, newest first, saved of the deletion that led to `namespace` as it is now."""
    saved = None
    for run in runs:
        folder = run.folder / RESCUED / name
        try:
            index = json.loads((folder / INDEX_FILE).read_bytes())
            # Only the journal of an earlier release tells whether its rescue was finished.
            if "restoredUid" not in index and not run.unfinished:
                break
            if saved and index.get("restoredUid"):
                break
            saved = saved or _from_index(name, index)
            if index["namespaceUid"] != saved.uid or not _fits(saved, namespace):
                break
            _read(folder, index, saved)
        except (
            OSError,
            LookupError,
            TypeError,
            ValueError,
            AttributeError,
            go_yaml.InvalidYamlError,
        ) as error:
            # A parser's own words can quote a Secret.
            why = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else "damaged"
            raise UnstickError(
                f"cannot read the rescue in {folder} ({why}). Mend it, or move it away to go on"
                " without it"
            ) from None
        saved.earlier_run = run.id
        saved.missing_secrets -= saved.secret_names
        saved.folders[folder] = index.get("keepSecrets", Part.SECRETS.value in index["files"])
    return saved if saved and saved.folders else None


def _from_index(name: str, index: Json) -> SavedNamespace:
    return SavedNamespace(
        name,
        index["namespaceUid"],
        missing_secrets=set(index["secrets"]),
        lost=index["lost"],
        maybe_lost=index.get("maybeLost", []),
        ambiguous_claims=index["doubtful"],
        restored_uid=index.get("restoredUid", ""),
        differing=index.get("differing", []),
    )


def _fits(saved: SavedNamespace, namespace: Object | None) -> bool:
    if namespace and namespace.deleting:
        return saved.uid == namespace.uid
    return saved.restored_uid in ("", namespace.uid if namespace else "")


def _read(folder: Path, index: Json, saved: SavedNamespace) -> None:
    for part in map(Part, index["files"]):
        path = folder / part.value
        # Secrets leave the disk once they are back.
        if part is not Part.SECRETS or path.exists():
            for manifest in filter(None, go_yaml.load_all(path.read_text(encoding="utf-8-sig"))):
                saved.add(part, manifest)
    metadata = folder / _METADATA
    for each in json.loads(metadata.read_bytes()) if metadata.exists() else ():
        group, _, version = each["apiVersion"].rpartition("/")
        kind = Kind(group, version, each["kind"], each["resource"], bool(each["namespace"]))
        saved.metadata.setdefault(Ref(kind, each["namespace"], each["name"]), each["metadata"])
