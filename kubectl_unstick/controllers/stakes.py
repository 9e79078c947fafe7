"""What forcing a finalizer leaves undone, from the catalogue and from the object itself."""

from __future__ import annotations

from typing import NamedTuple

from kubectl_unstick.context import CheckContext, Mode
from kubectl_unstick.controllers import identifiers
from kubectl_unstick.controllers.catalogue import row_for
from kubectl_unstick.controllers.deletion_protection import may_set_protection
from kubectl_unstick.model.kinds import CONFIG_MAP, SECRET
from kubectl_unstick.model.objects import Json, Object
from kubectl_unstick.model.steps import Risk


class SkippedCleanup(NamedTuple):
    skips: str
    # Besides a live controller.
    risk: Risk | None
    # What may stay behind outside the cluster.
    leaks: tuple[str, ...]


async def with_status(context: CheckContext, obj: Object) -> Object:
    """The whole object, if it can be read and may hold more than its metadata and its data."""
    if obj.whole or obj.kind in (CONFIG_MAP, SECRET):
        return obj
    # managedFields lack what a webhook has added, so no write may rest on them.
    if context.mode is Mode.READ and _says_nothing_more(obj):
        return obj
    return await context.view.try_get(obj.ref) or obj


def _says_nothing_more(obj: Object) -> bool:
    """By its managedFields, it has no status, identifier or protection. Spares `scan` a request."""
    known = any(row_for(obj.kind, name).finalizer for name in obj.finalizers)
    if known or obj.kind.built_in or not obj.writers:
        return False
    return not any(_may_say_more(obj, each.get("fieldsV1", {})) for each in obj.writers)


def _may_say_more(obj: Object, fields: Json) -> bool:
    if fields.keys() - {".", "f:metadata", "f:spec"}:
        return True
    if "f:spec" not in fields:
        return False
    spec = fields["f:spec"]
    # A spec with no keys here is owned as a whole.
    return (
        not spec
        or may_set_protection(spec)
        or any(identifiers.is_identity(obj, key[2:]) for key in spec if key.startswith("f:"))
    )


def skipped_cleanup(obj: Object, finalizer: str) -> SkippedCleanup:
    row = row_for(obj.kind, finalizer)
    if row.risk is Risk.LEAK or row.identifiers:
        leaks = identifiers.at(obj, row.identifiers) or identifiers.recorded(obj)
        return SkippedCleanup(row.skips, row.risk, leaks)
    # A row for a whole family of finalizers cannot vouch for each of them.
    is_known = row.risk or row.served_by or row.controllers or "*" not in (row.finalizer or "*")
    leaks = () if is_known or finalizer == "kubernetes" else identifiers.recorded(obj)
    if leaks:
        return SkippedCleanup(
            "what it stands for outside the cluster may be left behind", Risk.LEAK, leaks
        )
    return SkippedCleanup(row.skips, row.risk, ())
