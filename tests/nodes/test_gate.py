"""`wait`, and a CronJob that hangs, under a real kubelet."""

from support import objects
from support.cluster import dig
from support.containers import SERVE, SERVING, container, pod_spec
from support.waiting import wait_for


def test_wait_passes_what_only_takes_time(cluster, plugin, real, ns):
    real.deployment("slow", container(f"sleep 25; {SERVE}", readinessProbe=SERVING))
    once = container(
        f"[ -e /state/crashed ] || {{ touch /state/crashed; exit 1; }}; {SERVE}",
        volumeMounts=[{"name": "state", "mountPath": "/state"}],
    )
    real.deployment("once", pod_spec(once, volumes=[{"name": "state", "emptyDir": {}}]))
    real.deployment("late", container(envFrom=[{"secretRef": {"name": "login"}}]))

    gate = plugin.start(f"wait deploy slow once late -n {ns}")
    wait_for(lambda: "secret/login does not exist" in gate.stderr, "the missing Secret")
    # The slow one is Ready some 20 seconds later.
    real.ready("slow")
    cluster.create(objects.manifest("Secret", "login", ns))
    gate.finish(0)

    assert dig(real.ready("once"), "status.containerStatuses")[0]["restartCount"] == 1
    assert all(real.ready(app) for app in ("slow", "late"))
    assert not cluster.our_writes(ns)


def test_wait_fails_on_a_crash_loop_behind_a_ready_old_pod(plugin, real, ns):
    web = real.deployment("web", container(SERVE, readinessProbe=SERVING))
    real.ready("web")
    real.set_script(web, "exit 3")

    (result,) = plugin(f"wait deploy/web -n {ns} -o json", code=3).json["results"]

    assert "exit code 3" in result["answer"] and "restarts" in result["detail"]


def test_cron_job_runs_again_once_its_hanging_job_is_deleted(cluster, plugin, real, ns):
    template = {"spec": {"template": {"spec": pod_spec(SERVE, restartPolicy="Never")}}}
    spec = {"schedule": "@every 5s", "concurrencyPolicy": "Forbid", "jobTemplate": template}
    cron_job = cluster.create(objects.manifest("CronJob", "backup", ns, spec=spec))
    real.event(cron_job, "JobAlreadyActive")
    (job,) = cluster.list(objects.job("", ns))
    wait_for(lambda: plugin.now(f"scan -n {ns}", code=(0, 3)).code, "a skipped run")
    cluster.wait(job, "status.ready", 1)

    plugin.now(f"cronjob backup -n {ns} --yes", code=4).mentions("in-use", "skipped")
    plugin.now(f"cronjob backup -n {ns} --yes --allow in-use")

    assert cluster.get(job) is None
    wait_for(lambda: cluster.list(objects.job("", ns)), "the next Job")
