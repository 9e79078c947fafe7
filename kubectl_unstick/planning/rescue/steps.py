"""The steps that save a namespace, and that create it and its state again."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.kinds import NAMESPACE, SECRET, Kind
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.options import Intent
from kubectl_unstick.model.salvage import Part, Salvage
from kubectl_unstick.model.steps import Step, step_on
from kubectl_unstick.model.text import count, some
from kubectl_unstick.model.writes import Change, Create, Edit

# Secrets come before the other content, because they may be nowhere but in memory.
_FIRST = {NAMESPACE: -2, SECRET: -1}


def saving(namespace: Ref, salvage: Salvage, intent: Intent) -> Step:
    in_memory = 0 if intent.save_secrets else len(salvage.of(Part.SECRETS))
    consequence = f"{count(len(salvage.manifests) - in_memory, 'object')} to disk"
    consequence += f"; {count(in_memory, 'Secret')} only in memory" if in_memory else ""
    return Step(Action.SAVE, namespace, "save what is left", consequence)


def namespace_manifest(name: str, salvage: Salvage) -> Json:
    bare = {"apiVersion": "v1", "kind": NAMESPACE.name, "metadata": {"name": name}}
    return next(iter(salvage.of(Part.STATE, kind=NAMESPACE.name)), bare)


def creation(kind: Kind, manifest: Json, consequence: str = "") -> Step:
    ref = Object(kind, manifest).ref
    # Secrets, and Helm's values, are never printed.
    command = "" if kind == NAMESPACE else "# not shown: the request holds the object's data"
    write = Create(manifest)
    rank = _FIRST.get(kind, 0)
    return Step(
        Action.CREATE, ref, "create it again", consequence, write, rank=rank, command=command
    )


def later(step: Step, event: str) -> Step:
    """Without its write, so that no dry run is sent for it in every round."""
    return replace(step, write=None, waits_for=event)


def relabelling(namespace: Object, manifest: Json) -> list[Step]:
    """For a namespace that somebody else created again. What they wrote stays."""
    changes, keys = [], []
    for field in ("labels", "annotations"):
        now = namespace.get(f"metadata.{field}", {})
        missing = {
            key: value
            for key, value in manifest["metadata"].get(field, {}).items()
            if key not in now
        }
        keys += list(missing)
        if now:
            changes += [Change(("metadata", field, key), None, missing[key]) for key in missing]
        elif missing:
            changes.append(Change.of(namespace, ("metadata", field), missing))
    summary = "put back its labels and annotations"
    step = step_on(namespace, Action.RELABEL, summary, Edit(tuple(changes)), some(keys))
    return [step] if changes else []
