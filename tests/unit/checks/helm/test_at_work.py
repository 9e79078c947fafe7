"""Plain --yes overrules no helm that may be waiting, and stops no running pod."""

import json

import pytest

from kubectl_unstick.context import Mode
from support import objects
from support.memory import ago, risks
from support.objects import manifest

WEB = objects.workload("Deployment", "web", "shop")
READY = {"replicas": 1, "readyReplicas": 1, "updatedReplicas": 1}
WIDGET = manifest("Widget", "one", "shop", apiVersion="acme.io/v1")
BALANCER = manifest("Service", "web", "shop", spec={"type": "LoadBalancer", "selector": {"a": "b"}})


class TestLock:
    @pytest.mark.parametrize(
        ("obj", "status", "waits"),
        [
            (WEB, {}, True),
            (WEB, {**READY, "replicas": 2}, True),
            (WEB, READY, False),
            (objects.job("migrate", "shop"), {}, True),
            (objects.pod("one", "shop"), {"phase": "Pending"}, True),
            (BALANCER, {}, True),
            (BALANCER, {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}, False),
            (WIDGET, {"conditions": [{"type": "Ready", "status": "False"}]}, True),
            (WIDGET, {}, False),
        ],
    )
    def test_helm_may_be_alive_while_something_is_unready(self, release, obj, status, waits):
        release.record(obj, status="pending-install")
        release.owned(obj, **status)

        assert risks(release.plan()) == ({"live-controller"} if waits else set())

    def test_until_two_hours_or_the_users_word(self, release):
        record = release.record(WEB, status="pending-upgrade")
        release.owned(WEB)

        assert "--older-than 5m" in release.plan().findings[0].advice[0]
        assert risks(release.plan(older_than=300)) == set()
        record["metadata"]["creationTimestamp"] = ago(2 * 3600 + 5)
        assert risks(release.plan()) == set()

    def test_unread_workload_is_not_ready(self, world, release):
        release.record(WEB, status="pending-upgrade")
        release.owned(WEB, **READY)
        world.forbid("deployments")

        assert risks(release.plan()) == {"live-controller"}

    def test_hook_whose_pod_has_not_started(self, world, release):
        job = world.add(objects.job("migrate", "shop", annotations={"helm.sh/hook": "pre-install"}))
        hook = {"events": ["pre-install"], "manifest": json.dumps(job)}
        release.record(status="pending-install", hooks=[hook])

        assert risks(release.plan()) == {"live-controller"}


class TestUninstall:
    def with_pod(self, world, release, obj, phase="Running"):
        release.record(obj, status="uninstalling")
        owner = release.owned(obj)
        pod = world.add(objects.pod("web-1", "shop", labels={"app": "web"}), phase=phase)
        pod["metadata"]["ownerReferences"] = objects.owned_by(owner)
        return owner

    @pytest.mark.parametrize("obj", [WEB, WIDGET, manifest("CronJob", "web", "shop")])
    def test_running_pod_needs_in_use_unless_the_user_typed_uninstall(self, world, release, obj):
        self.with_pod(world, release, obj)

        assert risks(release.plan()) == {"in-use"}
        assert risks(release.plan(uninstall=True)) == set()

    def test_scan_names_the_risk_too(self, world, release):
        self.with_pod(world, release, WEB)

        assert risks(world.plan(release.ref, mode=Mode.READ)) == {"in-use"}

    def test_pod_that_does_not_run(self, world, release):
        self.with_pod(world, release, WEB, "Pending")
        assert risks(release.plan()) == set()

        world.forbid("pods")
        assert "in-use" in risks(release.plan())

    def test_deletion_that_is_under_way(self, world, release):
        self.with_pod(world, release, WEB)
        world.add(objects.namespace("shop"), deleting=True)

        assert risks(release.plan()) == set()
