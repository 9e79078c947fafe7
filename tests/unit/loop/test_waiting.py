"""When a run waits, for how long, and when it gives up."""

import pytest

from support import installs, objects
from support import memory_states as given
from support import memory_workloads as running
from support.memory_clock import ago

FREE = "cm notes -n shop --yes"
FREE_POD = "pod slow -n shop --yes"
FREE_OVEN = "oven one -n shop --yes --wait --force"
MINUTE = 60


def aged(obj, seconds):
    obj["metadata"]["deletionTimestamp"] = ago(seconds)
    return obj


def goes_after(world, seconds, obj):
    """As when its controller finishes."""
    world.clock.after(seconds, lambda: world.remove(obj))


def times_of_patches(world, plural="configmaps"):
    times = []
    world.on("PATCH", plural, lambda _: times.append(world.clock.elapsed))
    return times


def terminating_pod(world, grace_left=-600):
    """On node n1. While that does not exist, the pod collector is expected to remove it."""
    pod = aged(running.pod(world, None, "slow", ready=True), -grace_left)
    pod["metadata"]["deletionGracePeriodSeconds"] = 3600
    return pod


class TestAge:
    def test_young_deletion_is_not_stuck(self, world, notes):
        world.command(f"{FREE} --older-than 1h", 3).mentions("too young", "--older-than")

        assert world.clock.elapsed < 1
        assert not world.writes

    def test_short_rest_of_the_age_is_waited_out(self, world, notes):
        aged(notes, 10)
        times = times_of_patches(world)

        world.command(FREE, 0).mentions("to count as stuck")

        assert times == [pytest.approx(21, abs=1)]
        assert world.get(notes) is None

    def test_what_goes_before_it_is_of_age_is_left_alone(self, world, notes):
        goes_after(world, 5, aged(notes, 0))

        world.command(FREE, 0)

        assert 5 <= world.clock.elapsed < 7
        assert not world.writes

    def test_dry_run_does_not_wait(self, world, notes):
        aged(notes, 10)

        world.command(f"{FREE} --dry-run", 0).mentions("remove finalizer")

        assert world.clock.elapsed < 1

    def test_timeout_ends_the_wait(self, world, notes):
        aged(notes, 0)

        world.command(f"{FREE} --timeout 5s", 3).mentions("--timeout", "--older-than")

        assert not world.writes

    def test_pod_within_its_grace_period_is_not_stuck(self, world):
        running.node(world, ready="Unknown")
        terminating_pod(world, grace_left=3000)

        world.command(f"{FREE_POD} --allow node-down --older-than 0s", 3).mentions("grace period")

        assert not world.writes


class TestGivingUp:
    def test_pod_on_a_missing_node_is_left_to_the_pod_collector(self, world):
        goes_after(world, 50, terminating_pod(world))

        world.command(FREE_POD, 0).mentions("node n1 does not exist")

        assert 50 <= world.clock.elapsed < 52
        assert not world.writes

    def test_no_progress_for_three_minutes_ends_the_run(self, world):
        terminating_pod(world)

        world.command(FREE_POD, 3).mentions("no progress for 3m", "--timeout")

        assert 3 * MINUTE <= world.clock.elapsed < 3 * MINUTE + 10

    @pytest.mark.parametrize("seconds", [20, 5 * MINUTE])
    def test_timeout_takes_the_place_of_that_limit(self, world, seconds):
        terminating_pod(world)

        world.command(f"{FREE_POD} --timeout {seconds}s", 3).mentions("--timeout", "still waiting")

        assert world.clock.elapsed == pytest.approx(seconds, abs=1)

    def test_progress_starts_the_three_minutes_again(self, world):
        namespace = given.terminating_namespace(world)
        first, second = (world.add(objects.manifest("Secret", name, "shop")) for name in "ab")
        for minutes, obj in ((2, first), (4, second), (5, namespace)):
            goes_after(world, minutes * MINUTE, obj)

        world.command("ns shop --yes", 0)

        assert world.clock.elapsed >= 5 * MINUTE

    def test_time_at_the_question_does_not_count(self, world, notes):
        def after_an_hour():
            world.clock.advance(60 * MINUTE)
            return "y"

        world.command("cm notes -n shop --timeout 1m", 0, answers=[after_an_hour])

        assert world.get(notes) is None

    def test_script_hears_now_and_then_what_the_run_waits_for(self, world):
        goes_after(world, MINUTE, terminating_pod(world))

        told = world.command(FREE_POD, 0).stderr.count("waiting for pod/slow")

        assert 2 <= told <= 5


class TestSecondLook:
    """The node joins, which leaves no safe fix."""

    @pytest.fixture
    def pod(self, world):
        pod = terminating_pod(world)
        world.clock.after(10, lambda: running.node(world))
        return pod

    def test_dead_end_that_passes_does_not_end_a_run_that_is_waiting(self, world, pod):
        # Events are read to explain the dead end. A moment later the kubelet stops the pod.
        def kubelet(_):
            if world.clock.elapsed >= 10 and not stopping:
                stopping.append(goes_after(world, 2, pod))

        stopping = []
        world.on("GET", "events", kubelet)

        world.command(FREE_POD, 0)

        assert stopping
        assert not world.writes

    def test_dead_end_that_lasts_ends_it(self, world, pod):
        world.command(FREE_POD, 3).mentions("no safe fix", "kubelet")

        assert 13 <= world.clock.elapsed < 30


class TestWaitFlag:
    @pytest.fixture
    def oven(self, world):
        installs.install(world, "oven-controller", installs.writing("ovens"))
        return aged(installs.held(world, manager="oven-controller"), 0)

    def test_running_controller_is_waited_for_even_with_force(self, world, oven):
        goes_after(world, 2 * MINUTE, oven)

        world.command(f"{FREE_OVEN} --older-than 0s", 0)

        assert not world.writes

    def test_age_is_waited_for_however_long(self, world, notes):
        aged(notes, 0)
        times = times_of_patches(world)

        world.command(f"{FREE} --wait --older-than 4m", 0)

        assert times == [pytest.approx(4 * MINUTE + 10, abs=10)]

    def test_old_deletion_must_stand_still_for_half_a_minute_first(self, world, notes):
        times = times_of_patches(world)

        world.command(f"{FREE} --wait", 0)

        assert times == [pytest.approx(40, abs=10)]

    def test_progress_of_one_target_counts_for_all(self, world, notes):
        goes_after(world, 25, given.held(world, "other"))
        times = times_of_patches(world)

        world.command("cm notes other -n shop --yes --wait", 0)

        assert times == [pytest.approx(65, abs=10)]

    def test_controller_that_we_cannot_see_gets_three_minutes(self, world, notes):
        world.forbid("deployments")
        times = times_of_patches(world)

        world.command(f"{FREE} --wait --allow live-controller", 0)

        assert times == [pytest.approx(3 * MINUTE + 10, abs=10)]

    def test_grace_period_is_sat_out(self, world):
        running.node(world, ready="Unknown")
        goes_after(world, 4 * MINUTE, terminating_pod(world, grace_left=5 * MINUTE))

        world.command(f"{FREE_POD} --wait --allow node-down", 0)

        assert not world.writes

    def test_what_has_gone_already_is_a_success(self, world):
        world.command(FREE, 1).mentions("not found")
        world.command(f"{FREE} --wait", 0)
