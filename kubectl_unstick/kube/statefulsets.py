"""The claims that a StatefulSet deletes when it is scaled down."""

from __future__ import annotations

from kubectl_unstick.model.objects import Object, dig

_WHEN_SCALED = "spec.persistentVolumeClaimRetentionPolicy.whenScaled"


def is_out_of_range(stateful_set: Object, name: str, replicas: int) -> bool:
    """For the name of one of its pods or claims."""
    ordinal, start = name.rpartition("-")[2], stateful_set.get("spec.ordinals.start", 0)
    return ordinal.isdecimal() and not start <= int(ordinal) < start + replicas


def drops_claim(stateful_set: Object, claim: str, replicas: int) -> bool:
    """By its policy, since a pod becomes the owner of its claim only after the scale-down."""
    templates = stateful_set.get("spec.volumeClaimTemplates", [])
    stems = {f"{dig(each, ('metadata', 'name'))}-{stateful_set.name}" for each in templates}
    return (
        stateful_set.get(_WHEN_SCALED) == "Delete"
        and claim.rpartition("-")[0] in stems
        and is_out_of_range(stateful_set, claim, replicas)
    )
