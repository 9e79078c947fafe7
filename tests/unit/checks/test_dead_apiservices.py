"""A dead APIService, which holds every deleted namespace."""

from support import memory_states as given
from support.memory import causes, ready_steps, risks, steps


def test_it_is_deleted_on_the_users_word(world):
    given.dead_api(world, "toys.example")

    plan = world.plan(given.terminating_namespace(world))

    assert "dead-apiservice" in causes(plan)
    assert ("delete", "v1beta1.toys.example") in steps(plan)
    assert ("finalize", "shop") not in steps(plan)
    assert risks(plan) == {"apiservice"}


def test_one_that_still_counts_as_available_is_not_deleted(world):
    given.dead_api(world, "toys.example")["status"]["conditions"][0]["status"] = "True"

    plan = world.plan(given.terminating_namespace(world))

    assert "dead-apiservice" in causes(plan)
    assert risks(plan) == set()


def test_metrics_api_stores_nothing_so_the_empty_namespace_is_finalized(world):
    given.dead_api(world, "metrics.k8s.io")
    namespace = given.terminating_namespace(world)

    assert steps(world.plan(namespace)) == [("finalize", "shop")]
    assert risks(world.plan(namespace)) == set()

    given.held(world)
    assert ("finalize", "shop") not in ready_steps(world.plan(namespace))
