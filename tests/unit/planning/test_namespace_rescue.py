"""What a rescue saved, and what it counts as back."""

import pytest
from kubectl_unstick.model.salvage import Part, Salvage
from kubectl_unstick.run.salvage_files import load

from kubectl_unstick.run.history import History
from support import memory_states as given
from support import objects
from support.memory import causes
from support.plugin import PROJECT


def test_files_of_a_released_version_open_whole():
    run = History(PROJECT / "tests" / "journals" / "v1-rescue").find("20260101-120000-cccc")

    salvage = load([run], "oops", "")

    assert (run.problem, run.user, len(run.steps)) == ("", "admin", 8)
    assert [each.slug for each in run.causes][:1] == ["deleted-by-mistake"]
    kinds = {part: sorted(each["kind"] for each in salvage.of(part)) for part in Part}
    assert kinds[Part.STATE] == ["ConfigMap", "Namespace", "PersistentVolumeClaim"]
    assert kinds[Part.REST] == ["Pod"]


@pytest.mark.parametrize("kind", ["PersistentVolumeClaim", "ConfigMap"])
@pytest.mark.parametrize("owner_goes", [True, False])
def test_leftover_is_not_back_while_its_owner_goes(world, kind, owner_goes):
    owner = given.held(world, "owner", deleting=owner_goes)
    obj = given.held(world, deleting=False) if kind == "ConfigMap" else given.bound(world)[0]
    obj["metadata"]["ownerReferences"] = objects.owned_by(owner)
    world.progress.salvage = Salvage("")
    world.progress.salvage.add(Part.STATE, {**obj, "metadata": {**obj["metadata"], "uid": ""}})

    plan = world.plan(objects.namespace(given.NAMESPACE), rescue=True)

    assert (causes(plan), bool(plan.result)) == ((["going"], False) if owner_goes else ([], True))
