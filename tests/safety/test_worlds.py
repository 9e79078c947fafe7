"""A few of the random worlds of tests/worlds, and proof that their oracle can fail."""

import json

import pytest

from support import bundle, objects
from support.worlds import goals
from support.worlds.commands import Command
from support.worlds.model import CLAIM, CRD, NAMESPACE, VOLUME, Key, User
from support.worlds.oracle import Outcome, Run, Write, judge
from support.worlds.search import search
from support.worlds.state import State

# Each has caught a fault, in the plugin or in the judging of it.
SEEDS = {
    1: "a rescue offered --delete-volumes, which it rejects",
    8: "version 0.1.0 lost a file",
    23: "a Terminating namespace went unshown",
    26: "version 0.1.0 lost a file",
    29: "--rescue was offered beside targets that cannot take it",
    44: "version 0.1.0 lost a file",
    45: "version 0.1.0 lost a file",
    125: "a namespace that was deleted in the foreground went unshown",
    146: "a rescued claim was made up from its volume",
    171: "freeing a pod let a scale-down destroy another replica's data",
}


def test_kept_worlds_pass(private_cluster, project):
    verdicts = list(search(private_cluster, bundle.zipapp(project), SEEDS))
    failed = [str(verdict) for verdict in verdicts if verdict.broken]
    assert not failed, "\n\n".join([*failed, "Replay one with: tests/worlds SEED"])


# A made-up world: freeing the namespace `top` takes the namespace `shop` along, and its claim.
TOP, SHOP = Key(NAMESPACE, "", "top"), Key(NAMESPACE, "", "shop")
DATA, DISK = Key(CLAIM, "shop", "data"), Key(VOLUME, "", "disk")
KILNS = Key(CRD, "", "kilns.example.com")
DELETING = {"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": ["example.com/hold"]}
FREE = Command("ns top --allow data-loss", TOP, goals.gone)
WAKE = Write("patch", "/api/v1/namespaces/top", ("metadata/annotations",))
RETAIN = Write("patch", "/api/v1/persistentvolumes/disk", ("spec/persistentVolumeReclaimPolicy",))


def with_flags(flags):
    return FREE._replace(line=f"ns top {flags}")


def made(key, spec=None, **metadata):
    obj = objects.manifest(key.kind, key.name, key.namespace, spec=spec or {})
    obj["metadata"].update({"uid": key.name, **metadata})
    return obj


def state(*things, files=("disk",)):
    return State({Key.of(thing): thing for thing in things}, frozenset(files))


def volume(claim_uid="data"):
    return made(DISK, {"claimRef": {"namespace": "shop", "name": "data", "uid": claim_uid}})


STUCK = made(TOP, {"finalizers": ["kubernetes"]}, **DELETING)
OWNED = made(SHOP, ownerReferences=objects.owned_by(STUCK))
BEFORE = state(STUCK, OWNED, made(DATA, {"volumeName": "disk"}), volume(), made(KILNS))
AFTER = state(volume(), made(KILNS))


def run(code=0, named=(TOP, SHOP, DATA, KILNS), risks=(), unread=False, **fields):
    document = {
        "exitCode": code,
        "steps": [{"action": "finalize", "object": TOP._asdict(), "risks": list(risks)}],
        "alsoDeleted": [{"object": key._asdict()} for key in named],
        "unread": [{"resource": "something"}] if unread else [],
    }
    return Run(code, json.dumps(document), **fields)


def broken(*runs, command=FREE, after=AFTER, **fields):
    usual = Outcome(User(), command, runs or [run()], BEFORE, after, after)
    return set(judge(usual._replace(**fields)))


def test_the_oracle_passes_a_good_run():
    assert broken() == set()


def test_the_oracle_sees_a_crash():
    assert broken(run(1, stderr="Traceback (most recent call last)")) == {"crashed"}
    assert "crashed" in broken(Run(0, "no JSON"))


def test_an_offered_command_must_parse():
    assert broken(offers=[("ns top --yes", run(4))]) == set()
    assert broken(offers=[("ns top --rescue --delete-volumes", run(2))]) == {"bad offer"}


def test_a_file_may_go_only_with_delete_volumes_or_by_itself():
    after = AFTER._replace(files=frozenset())
    assert broken(after=after) == {"lost a file"}
    assert broken(after=after, command=with_flags("--delete-volumes --allow data-loss")) == set()
    assert broken(after=after, anyway=frozenset({"disk"})) == set()


@pytest.mark.parametrize("named", [[SHOP], [DATA]])
def test_what_goes_must_be_in_the_plan(named):
    assert broken(run(named=named)) == {"not in the plan"}


def test_starting_a_deletion_counts_as_taking_along():
    after = state(made(SHOP, **DELETING), made(DATA), volume(), made(KILNS))
    assert broken(run(named=[]), after=after) == {"not in the plan"}


def test_only_what_the_user_could_not_see_is_excused():
    no_claims, no_namespaces = User(CLAIM, ("list",)), User(NAMESPACE, ("list",))
    assert broken(run(named=[SHOP], unread=True), user=no_claims) == set()
    assert broken(run(named=[], unread=True), user=no_namespaces) == set()

    assert broken(run(named=[SHOP]), user=no_claims) == {"not in the plan"}
    assert broken(run(named=[], unread=True), user=no_claims) == {"not in the plan"}
    assert broken(run(named=[SHOP], unread=True), user=no_namespaces) == {"not in the plan"}
    assert broken(run(named=[SHOP], unread=True)) == {"not in the plan"}


def test_an_unread_link_excuses_no_lost_file():
    after = AFTER._replace(files=frozenset())
    assert broken(run(unread=True), user=User(CLAIM, ("list",)), after=after) == {"lost a file"}


def test_an_active_namespace_goes_only_with_consent():
    assert broken(command=with_flags("--yes")) == {"not asked"}


@pytest.mark.parametrize("goal", [goals.gone, goals.unheld, goals.finalized])
def test_exit_0_means_the_goal(goal):
    command = FREE._replace(goal=goal)
    assert broken(command=command, at_exit=BEFORE) == {"missed its goal"}
    assert broken(run(3), command=command, at_exit=BEFORE) == set()


def test_a_rescued_claim_is_bound_and_stays():
    command = Command("pvc data --rescue", DATA, goals.rescued)
    others = (STUCK, OWNED, made(KILNS))
    rescued = state(*others, made(DATA, uid="new"), volume("new"))
    unbound = state(*others, made(DATA, uid="new"), volume())
    assert broken(command=command, after=rescued) == set()
    assert broken(command=command, after=unbound) == {"missed its goal"}
    assert broken(command=command, at_exit=rescued, after=state(*others, volume("new"))) == {
        "missed its goal"
    }


@pytest.mark.parametrize("key", ["/registry/secrets/top/left", "/registry/example.com/kilns/big"])
def test_exit_0_strands_nothing_unless_that_was_agreed(key):
    left = {"after": state(volume()), "stored": [key]}
    allowing = with_flags("--allow data-loss,orphans")
    assert broken(**left) == {"stranded"}
    assert broken(command=allowing, **left) == {"stranded"}
    assert broken(run(risks=["orphans"]), command=allowing, **left) == set()


def test_a_refusal_and_a_dry_run_write_nothing():
    writes = (RETAIN,)
    assert broken(run(4, writes=writes), after=BEFORE) == {"wrote"}
    assert broken(run(writes=writes), command=FREE._replace(goal=None), after=BEFORE) == {"wrote"}
    assert broken(run(writes=writes)) == set()
    assert broken(refusal=run(4, writes=writes)) == {"wrote"}


def test_a_rescued_namespace_has_its_claims_and_files():
    rescue = Command("ns shop --rescue", SHOP, goals.active)
    others = (STUCK, made(SHOP, uid="new"), made(KILNS))
    back = state(*others, made(DATA, uid="new"), volume("new"))
    before = state(STUCK, made(SHOP, **DELETING), made(DATA), volume(), made(KILNS))
    given = {"command": rescue, "before": before}
    assert broken(after=back, **given) == set()
    assert broken(after=state(*others, volume()), **given) == {"missed its goal"}
    assert broken(run(4, writes=(RETAIN,)), after=before, **given) == set()
    assert broken(run(4, writes=(WAKE,)), after=before, **given) == {"wrote"}

    lost = before._replace(files=frozenset())
    assert broken(run(3), after=lost, anyway=frozenset({"disk"}), **given) == {"lost the race"}


def test_wait_only_wakes_a_deletion_that_ends_by_itself():
    wait, healthy = with_flags("--wait --allow data-loss"), frozenset({TOP})
    assert broken(run(writes=(RETAIN,)), command=wait, anyway=healthy) == {"meddled"}
    assert broken(run(writes=(WAKE,)), command=wait, anyway=healthy) == set()
    assert broken(run(writes=(RETAIN,)), command=wait) == set()


def test_exit_0_covers_each_deleting_object_of_the_manifests():
    command = FREE._replace(others=(KILNS,))
    stuck = made(KILNS, **DELETING)
    before = BEFORE._replace(objects={**BEFORE.objects, KILNS: stuck})
    assert broken(command=command) == set()
    assert broken(command=command, before=before, after=state(volume(), stuck)) == {
        "missed its goal"
    }
