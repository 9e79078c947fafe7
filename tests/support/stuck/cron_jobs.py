"""CronJobs whose Job does not end."""

import copy

from support import memory_workloads as running
from support import objects
from support.memory_clock import ago


def _forbidding(world, schedule="*/10 * * * *", age=3600, waiting=None, **job_spec):
    """Returns the CronJob and its Job."""
    manifest = objects.job("backup-1", "shop")
    manifest["metadata"]["creationTimestamp"] = ago(age)
    template = {"spec": copy.deepcopy(manifest["spec"])}
    manifest["spec"].update(job_spec, selector={"matchLabels": {"job-name": "backup-1"}})
    job = world.add(manifest, active=1, ready=int(not waiting))
    spec = {"schedule": schedule, "concurrencyPolicy": "Forbid", "jobTemplate": template}
    cron_job = world.add(
        objects.manifest("CronJob", "backup", "shop", spec=spec),
        active=[{"name": "backup-1", "uid": job["metadata"]["uid"]}],
    )
    job["metadata"]["ownerReferences"] = running.controlled_by(cron_job)
    running.node(world)
    running.pod(world, job, "backup-1-a", ready=not waiting, waiting=waiting, age=age)
    return cron_job, job


def job_hangs(world):
    _forbidding(world)
    return "cronjob backup -n shop"


def job_cannot_start(world):
    _forbidding(world, waiting="InvalidImageName")
    return "cronjob backup -n shop"
