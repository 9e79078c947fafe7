import calendar
import time

import pytest

from kubectl_unstick.kube.schedules import runs_between
from kubectl_unstick.model.kinds import CRON_JOB
from kubectl_unstick.model.objects import Object
from support import memory_workloads as running
from support import objects
from support.memory import ago, causes, is_blocked, risks, steps
from support.stuck.cron_jobs import _forbidding as forbidding


def test_job_that_hangs_may_be_deleted(world):
    cron_job, _ = forbidding(world)

    plan = world.plan(cron_job)

    assert causes(plan) == ["runs-skipped"]
    assert (steps(plan), risks(plan)) == ([("delete", "backup-1")], {"in-use"})
    assert "skipped 6 runs" in plan.findings[0].detail
    assert world.scan() == ["backup"]


def test_job_is_deleted_only_if_the_next_could_do_better(world):
    cron_job, _ = forbidding(world, waiting="InvalidImageName")
    plan = world.plan(cron_job)
    assert is_blocked(plan) and not steps(plan)
    assert plan.chain[-1].ref.name == "backup-1-a"

    cron_job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["image"] = "good"
    plan = world.plan(cron_job)
    assert steps(plan) == [("delete", "backup-1")] and not is_blocked(plan)


@pytest.mark.parametrize(
    ("given", "spec"),
    [
        ({"schedule": "@every 2h"}, {}),
        ({"activeDeadlineSeconds": 7200}, {}),
        ({}, {"concurrencyPolicy": "Allow"}),
        ({}, {"suspend": True}),
    ],
)
def test_not_stuck(world, given, spec):
    cron_job, _ = forbidding(world, **given)
    cron_job["spec"].update(spec)

    assert world.plan(cron_job).result
    assert world.scan() == []


@pytest.mark.parametrize(("took", "stuck"), [(2400, []), (600, ["backup"])])
def test_job_may_take_about_as_long_as_earlier_ones(world, took, stuck):
    cron_job, _ = forbidding(world)
    earlier = objects.job("backup-0", "shop", ownerReferences=running.controlled_by(cron_job))
    earlier["metadata"]["creationTimestamp"] = ago(9000)
    complete = {"type": "Complete", "status": "True"}
    world.add(earlier, completionTime=ago(9000 - took), conditions=[complete])

    assert world.scan() == stuck


def test_job_is_named_before_a_run_is_skipped_if_it_is_older_than_asked(world):
    forbidding(world, schedule="@every 2h")

    result = world.command("why cronjob backup -n shop --older-than 0s -o json", 3)

    assert "job/backup-1 has not ended" in result.json["results"][0]["answer"]
    world.command("why cronjob backup -n shop --older-than 2h", 0)
    for line in ("scan", "cronjob --all -n shop", "wait cronjob backup -n shop"):
        world.command(f"{line} --older-than 0s", 0)


@pytest.mark.parametrize("policy", ["Forbid", "Allow"])
def test_named_cron_job_is_followed_to_a_job_that_cannot_start(world, policy):
    cron_job, _ = forbidding(world, schedule="@every 2h", waiting="InvalidImageName")
    cron_job["spec"]["concurrencyPolicy"] = policy

    assert "not a valid image name" in world.command("why cronjob backup -n shop", 3).stderr
    assert world.scan() == []


def test_unread_job_is_not_fine(world):
    forbidding(world)
    world.forbid("jobs")

    world.command("why cronjob backup -n shop", 5)


@pytest.mark.parametrize(
    ("spec", "first", "runs"),
    [
        ({"schedule": "* * * * *"}, "01 00:01", 31 * 24 * 60),
        ({"schedule": "5/20 3-4 * * ?"}, "01 03:05", 31 * 6),
        ({"schedule": "0 0 * JAN-feb Mon,fri"}, "02 00:00", 9),
        ({"schedule": "0 12 13 * 5"}, "02 12:00", 6),
        ({"schedule": "0 12 */10 * *"}, "01 12:00", 4),
        ({"schedule": "@weekly"}, "04 00:00", 5),
        ({"schedule": "@every 36h"}, "02 12:00", 20),
        ({"schedule": "@daily", "timeZone": "Asia/Tokyo"}, "01 15:00", 31),
        ({"schedule": "CRON_TZ=Asia/Tokyo 0 10 * * *"}, "01 01:00", 31),
    ],
)
def test_runs_in_january_2026(spec, first, runs):
    start, end = (calendar.timegm((2026, month, 1, 0, 0, 0)) for month in (1, 2))

    found = list(runs_between(Object(CRON_JOB, {"spec": spec}), start, end))

    assert (time.strftime("%d %H:%M", time.gmtime(found[0])), len(found)) == (first, runs)
