"""A volume that stays Terminating."""

from support import memory_states as given
from support.memory import causes, ready_steps, risks, steps, written

PROVISIONER = "external-provisioner.volume.kubernetes.io/finalizer"


def test_bound_one_offers_a_rescue_or_loses_its_claim(world):
    _, volume = given.bound(world, deleting=True)

    plan = world.plan(volume)

    assert causes(plan)[:2] == ["volume-bound", "volume-user"]
    assert ("delete", "data") in steps(plan)
    assert ("remove-finalizers", "disk") not in steps(plan)
    assert "in-use" in risks(plan)
    assert [offer.flag for offer in plan.offers] == ["--rescue"]


def test_provisioners_finalizer_guards_a_disk(world):
    plan = world.plan(given.released(world, deleting=True, finalizers=[PROVISIONER]))

    assert written(plan, "remove-finalizers") == {
        "metadata.finalizers": ["kubernetes.io/pv-protection"]
    }
    assert risks(plan) == {"leak"}


def test_attachment_goes_before_the_attachers_finalizer(world):
    volume = given.released(world, deleting=True, finalizers=[given.ATTACHER])
    given.attachment(world, deleting=True)

    plan = world.plan(volume)

    assert "volume-attached" in causes(plan)
    assert ("remove-finalizers", "disk") in steps(plan)
    assert ready_steps(plan) == [("remove-finalizers", "csi-1")]


def test_unread_attachments_are_not_taken_for_none(world):
    world.forbid("volumeattachments")

    plan = world.plan(given.released(world, deleting=True, finalizers=[given.ATTACHER]))

    assert "volume-attached" in causes(plan)
    assert ready_steps(plan) == []
