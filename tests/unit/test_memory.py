"""The server in memory does what other tests rely on."""

import pytest

from support import memory_states as given

REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


@pytest.mark.parametrize(
    ("verb", "plural", "allowed"),
    [("get", "pods", False), ("list", "pods", False), ("patch", "pods", True), ("get", "x", True)],
)
def test_access_review_agrees_with_forbid(world, verb, plural, allowed):
    world.forbid("pods")
    review = {"spec": {"resourceAttributes": {"verb": verb, "resource": plural}}}

    assert world.serve("POST", REVIEWS, review)["status"] == {"allowed": allowed}


def test_forbidden_kind_counts_as_read(world):
    given.held(world)
    world.forbid("configmaps")

    world.command("why cm settings -n shop", 1).mentions('cannot get resource "configmaps"')

    assert world.kinds_read == {"namespaces", "configmaps"}
