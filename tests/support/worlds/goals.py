"""What exit 0 promises. Each returns whether that holds for the target, given two states."""

from support.cluster import dig
from support.worlds.model import CLAIM, VOLUME, Key


def gone(target, before, now):
    return target not in before.objects or now.uid(target) != before.uid(target)


def unheld(target, before, now):
    return gone(target, before, now) or not now.finalizers(target)


def finalized(target, before, now):
    return gone(target, before, now) or not dig(now.objects[target], "spec.finalizers")


def rescued(target, before, now):
    """The claim and its volume are bound to each other again, and the file is there."""
    old = before.objects.get(target)
    if old is None:
        return False
    volume = target if target.kind == VOLUME else Key(VOLUME, "", old["spec"]["volumeName"])
    reference = dig(now.objects.get(volume), "spec.claimRef") or {}
    claim = Key(CLAIM, reference.get("namespace"), reference.get("name"))
    return (
        target in (claim, volume)
        and target in now.objects
        and not now.is_deleting(target)
        and now.uid(claim) == reference.get("uid")
        and volume.name in now.files
    )


def active(target, before, now):
    """A namespace is back. The oracle looks at its content."""
    return target in now.objects and not now.is_deleting(target)
