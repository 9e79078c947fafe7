from kubectl_unstick.cluster.errors import ApiError
from support import memory_states, objects
from support.memory import risks, steps

KEEP = {"helm.sh/resource-policy": "keep"}


def deleted(plan):
    return {name for action, name in steps(plan) if action == "delete"}


def test_crd_stays_for_a_kept_instance(world, release):
    definition = release.owned(memory_states.crd(world))
    widget = release.owned(objects.instance(definition, "one", "shop", annotations=KEEP))
    release.record(definition, widget, release.owned(objects.manifest("ConfigMap", "a", "shop")))

    assert deleted(release.plan(uninstall=True)) == {"a"}


def test_every_owner_above_a_kept_object_stays(release):
    top = release.owned(objects.manifest("ConfigMap", "top", "shop"))
    middle = release.owned(
        objects.manifest("ConfigMap", "middle", "shop", ownerReferences=objects.owned_by(top))
    )
    kept = objects.manifest(
        "Secret", "kept", "shop", annotations=KEEP, ownerReferences=objects.owned_by(middle)
    )
    release.record(top, middle, release.owned(kept))

    assert deleted(release.plan(uninstall=True)) == set()


def test_volume_stays_for_a_claim_that_is_not_in_the_chart(world, release):
    _, volume = memory_states.bound(world)
    release.record(release.owned(volume))

    assert deleted(release.plan(uninstall=True)) == set()


def test_volume_goes_with_the_claim_of_the_chart(world, release):
    release.record(*map(release.owned, memory_states.bound(world)))

    assert deleted(release.plan(uninstall=True)) == {"data", "disk"}


def test_deletion_that_hangs_stops_another_pod_only_if_that_is_not_kept(world, release):
    claim = release.owned(memory_states.claim(world, "Bound", deleting=True))
    memory_states.node(world)
    pod = memory_states.pod(world, annotations=KEEP)
    release.record(claim, status="uninstalling")

    assert (deleted(release.plan()), risks(release.plan())) == ({"app"}, {"in-use"})

    release.record(claim, release.owned(pod), status="uninstalling")
    assert deleted(release.plan()) == set()


def test_orphans_spare_what_is_kept_too(release):
    release.owned(objects.namespace("other"))
    release.owned(objects.manifest("Secret", "keys", "other", annotations=KEEP))
    release.owned(objects.manifest("ConfigMap", "a", "shop"))

    assert deleted(release.plan(uninstall=True)) == {"a"}


def test_orphans_are_in_doubt_where_records_cannot_be_searched(world, release):
    release.owned(objects.manifest("ConfigMap", "a", "shop"))
    assert risks(release.plan(uninstall=True)) == set()

    answer = world.answer

    def only_in_a_namespace(method, url):
        if url.startswith("/api/v1/secrets"):
            raise ApiError(403, "forbidden", {"message": "forbidden"})
        return answer(method, url)

    world.answer = only_in_a_namespace
    assert risks(release.plan(uninstall=True)) == {"live-controller"}
