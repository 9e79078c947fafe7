"""A lock is a symptom: the answer is what helm waited for."""

import json

import pytest

from support import memory_states, objects
from support import memory_workloads as running
from support.memory import ago, steps
from support.stuck import helm

APP = "helm app -n shop"


def answer(world, code=3):
    return world.command(f"why {APP} -o json", code).json["results"][0]["answer"]


@pytest.mark.parametrize("state", [helm.failed_on_a_rollout, helm.pending_on_a_rollout])
def test_old_pod_that_is_ready_does_not_hide_the_new_one(world, state):
    state(world)

    assert "pod/web-2-a" in answer(world).splitlines()[0]
    told = world.command("why helm -A", 3).output
    assert "only the new revision fails" in told and "rollout undo" not in told

    output = world.command(f"{APP} --yes --older-than 1m", 0).output

    assert "will hang in the same way on deployment/web" in output
    assert "helm rollback app 1" in output
    assert {write.kind.plural for write in world.writes} <= {"secrets"}
    assert "pod/web-2-a" in answer(world)


def test_failed_release_is_fine_once_its_objects_are(world):
    helm.failed_on_a_rollout(world)
    world.get(objects.workload("Deployment", "web", "shop"))["status"].update(replicas=1)

    world.command(f"why {APP}", 0)


def test_fix_of_an_object_is_only_advised(world, release):
    running.node(world)
    claim = release.owned(objects.claim("data", "shop", "fast"), phase="Pending")
    claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"] = "gone"
    memory_states.storage_class(world)
    release.record(claim, status="pending-install")
    assert steps(world.plan(claim))

    assert [action for action, _ in steps(release.plan())] == ["mark-failed"]
    assert "unstick persistentvolumeclaim/data" in answer(world)
    assert world.scan() == ["app", "data"]


def test_young_lock_is_named_with_no_command(world):
    helm.young_lock(world)

    for line, code in ((f"why {APP}", 3), ("why helm -A", 0), ("scan", 0)):
        output = world.command(line, code).output
        assert "helm/app" in output and "2m old" in output
        assert "--yes" not in output and "helm upgrade" not in output


def test_young_lock_counts_once_its_cause_is_final(world):
    helm.pending_on_a_rollout(world)
    for obj in world.objects.values():
        obj["metadata"]["creationTimestamp"] = ago(5)

    assert "--yes" not in world.command("why helm -A", 3).output
    world.command(f"{APP} --yes --force", 3)
    assert not world.writes


def test_delete_hook_that_can_make_no_pod(world):
    helm.uninstalling_on_a_hook_without_pods(world)

    assert "cleanup" in answer(world)
    assert "kubectl logs" not in world.command(f"why {APP}", 3).output


def test_trouble_of_a_hook_that_we_delete_is_still_told(world, release):
    job = objects.job("chore", "shop", annotations=helm.HOOK)
    job["spec"]["selector"] = {"matchLabels": {"job-name": "chore"}}
    job = world.add(job, active=1, ready=0)
    running.node(world)
    running.pod(world, job, "chore-a", waiting="InvalidImageName")
    hook = {"events": ["pre-install"], "delete_policies": ["hook-succeeded"]}
    release.record(status="pending-install", hooks=[{**hook, "manifest": json.dumps(job)}])
    assert "pod/chore-a" in answer(world)

    output = world.command(f"{APP} --yes --force --allow in-use", 0).output

    assert world.get(job) is None
    assert "will hang in the same way on job/chore" in output


class TestDeployer:
    def test_account_that_cannot_update_is_the_cause(self, world):
        helm.deployer_cannot_update(world)

        assert "lacks update" in answer(world) and "release-writer" in answer(world)
        assert "cut off" not in world.command(f"why {APP}", 3).output
        assert "lacks update" in world.command(f"{APP} --yes", 0).stdout.split("unlocked")[-1]

    @pytest.mark.parametrize(
        ("more", "is_named"),
        [(["deployments"], True), (["deployments", "pods/status"], False), ([], False)],
        ids=["deployer", "operator", "other work"],
    )
    def test_account_that_is_bound_across_the_cluster(self, world, more, is_named):
        helm.pending_install(world)
        names, verbs = ["secrets", "configmaps", *more], ["list", "create", "patch"]
        rule = {"apiGroups": ["", "apps"], "resources": names, "verbs": verbs}
        named = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "deploy"}}
        world.add({**named, "kind": "ClusterRole", "rules": [rule]})
        role, account = {"kind": "ClusterRole", "name": "deploy"}, {"kind": "User", "name": "ci"}
        world.add({**named, "kind": "ClusterRoleBinding", "roleRef": role, "subjects": [account]})

        assert ("User ci may create secrets but lacks update" in answer(world)) == is_named

    def test_account_that_cannot_read_roles_asks_about_itself(self, world):
        helm.pending_install(world)
        world.forbid("roles")
        assert "lacks update" not in answer(world)

        world.forbid("secrets", "PUT")
        assert "your account" in answer(world)

    @pytest.mark.parametrize("change", ["may update", "was updated", "could not deploy"])
    def test_account_that_is_not_to_blame(self, world, change):
        helm.deployer_cannot_update(world)
        role, record = (
            next(obj for obj in world.objects.values() if obj["kind"] == kind)
            for kind in ("Role", "Secret")
        )
        if change == "may update":
            role["rules"][0]["verbs"].append("update")
        elif change == "was updated":
            record["metadata"]["managedFields"][0]["time"] = ago(3000)
        else:
            role["rules"][0]["resources"] = ["secrets"]

        assert "lacks update" not in world.command(f"why {APP}", 3).output
