"""What is missing is traced to the custom resource that should create it."""

import pytest

from support import memory_containers as given
from support import memory_workloads as running
from support import objects
from support.custom import READY, add, unready

NO_SECRET = given.waits("CreateContainerConfigError", 'secret "db-app" not found')
BROKEN = unready("failed: the vault is sealed")


@pytest.fixture
def web(world):
    running.node(world)
    top, replica_set = running.deployment(world, replicas=2)
    for name in ("web-1-a", "web-1-b"):
        given.pod(world, replica_set, NO_SECRET, name=name)
    return top


@pytest.mark.parametrize(
    ("kind", "name", "status", "spec", "is_maker"),
    [
        ("Certificate", "www", BROKEN, {"secretName": "db-app"}, True),
        ("Copy", "db1", BROKEN, {"target": {"name": "db-app", "policy": "Owner"}}, True),
        ("Bucket", "db1", BROKEN, {"writeConnectionSecretToRef": {"name": "db-app"}}, True),
        ("SealedSecret", "db-app", unready('failed: secret "db-app" not found'), {}, True),
        ("Database", "db", BROKEN, {}, True),
        ("Certificate", "www", READY, {"secretName": "db-app"}, False),
        ("Certificate", "www", BROKEN, {"secretName": "other"}, False),
        ("Backup", "db", BROKEN, {"secretRef": {"name": "db-app"}}, False),
        ("Route", "www", unready('secret "db-app" not found'), {"secretName": "db-app"}, False),
        ("Scaler", "db-app", BROKEN, {"scaleTargetRef": {"name": "web"}}, False),
    ],
)
def test_maker_is_told_from_a_fellow_user(world, web, kind, name, status, spec, is_maker):
    add(world, kind, name, status, **spec)

    end = world.plan(web).chain[-1]

    assert end.ref.kind.name == (kind if is_maker else "Pod")
    assert ("a guess" in end.detail) == is_maker
    assert "secret/db-app does not exist" in end.detail


def test_all_that_lack_it_are_one_entry_of_a_scan(world, web):
    maker = add(world, "Cert", "www", unready(""), secretName="db-app")
    add(world, "Order", "www-1", BROKEN, maker)
    add(world, "Door", "front", unready("closed"), secretRef={"name": "db-app"})

    (group,) = world.command("scan --unwell -o json", 3).json["groups"]

    assert "sealed" in str(group)


def test_maker_that_cannot_be_read_changes_nothing(world, web):
    add(world, "Database", "db", BROKEN)
    world.forbid("databases")

    plan = world.plan(web)

    assert plan.chain[-1].ref.kind.name == "Pod"
    assert not plan.unread


def test_guess_does_not_end_a_wait_early(world, web):
    helper = given.pod(world, None, given.waits("InvalidImageName"), name="helper")
    helper["metadata"]["ownerReferences"] = running.controlled_by(add(world, "Db", "db", BROKEN))

    assert "the time ran out" in world.command("wait deploy/web -n shop --timeout 40s", 3).stdout


@pytest.mark.parametrize(
    ("secrets", "words"),
    [([], "has no imagePullSecrets"), ([{"name": "login"}], "secret/login does not exist")],
)
def test_refused_pull_tells_of_its_pull_secret(world, secrets, words):
    running.node(world)
    refused = given.waits("ErrImagePull", "401 Unauthorized")

    (finding,) = world.plan(given.pod(world, None, refused, imagePullSecrets=secrets)).findings

    assert words in finding.detail
    assert finding.permanent == (not secrets)


def test_requests_of_a_scan_do_not_grow_with_what_is_unwell(world):
    def requests_with(numbers):
        for number in numbers:
            replica_set = running.deployment(world, f"web{number}")[1]
            given.pod(world, replica_set, NO_SECRET, name=f"web{number}-1-a")
            failed = [{"type": "Failed", "status": "True"}]
            world.add(objects.job(f"chore{number}", "shop"), conditions=failed)
        world.requests.clear()
        world.command("scan --unwell", 3)
        return len(world.requests)

    running.node(world)

    assert requests_with(range(2)) >= requests_with(range(2, 12))
