"""A run that is told to stop cleans up. One that is killed leaves only what `undo` removes."""

import os
import signal
import subprocess

import pytest

from support.kills import dead_webhook_for
from support.objects import held
from support.plugin import NOW
from support.relay import ALWAYS, Fault, Relay, status, writes
from support.waiting import wait_for

each_signal = pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name
)


@pytest.fixture
def notes(cluster, ns):
    return cluster.create_deleting(held("notes", ns))


@pytest.fixture
def hooks(cluster, notes):
    return dead_webhook_for(cluster, notes)


@pytest.fixture
def while_exempted(cluster, ns, hooks):
    """Start a run, and call act(process) in place of its write to the target."""

    def run_with(start, act, code, flags=""):
        def interrupt(_):
            assert cluster.field(hooks, "webhooks") != hooks["webhooks"]
            act(run.process)
            return status(429, "not now", retry_after=30)

        with Relay(cluster, Fault(writes("/notes"), interrupt, ALWAYS)) as relay:
            run = start(f"cm notes -n {ns} --yes --allow webhook {NOW} {flags}", env=relay.env)
            return run.finish(code)

    return run_with


def leavings(plugin):
    """The processes and files of a run that name its temporary folder."""
    processes = subprocess.check_output(["ps", "-A", "-ww", "-o", "args"], text=True).splitlines()
    files = [str(file) for file in plugin.tmp.iterdir()]
    return [line for line in processes if str(plugin.tmp) in line] + files


@each_signal
def test_signal_removes_the_exemption_and_tells_what_was_done(
    cluster, plugin, notes, hooks, while_exempted, number
):
    result = while_exempted(
        plugin.start, lambda process: process.send_signal(number), 128 + number, "-o json"
    )

    applied = {step["action"]: step["status"] == "applied" for step in result.json["steps"]}
    assert applied == {"exempt": True, "remove-finalizers": False, "unexempt": True}
    assert cluster.field(hooks, "webhooks") == hooks["webhooks"]
    assert cluster.field(notes, "metadata.finalizers")
    assert leavings(plugin) == []


@each_signal
def test_signal_to_the_group_reaches_the_proxy_and_the_exemption_still_goes(
    cluster, plugin, hooks, while_exempted, number
):
    while_exempted(plugin.on_terminal, lambda process: os.killpg(process.pid, number), 128 + number)

    assert cluster.field(hooks, "webhooks") == hooks["webhooks"]
    assert leavings(plugin) == []


@each_signal
def test_signal_at_the_prompt_changes_nothing(cluster, plugin, ns, notes, number):
    run = plugin.on_terminal(f"cm notes -n {ns} {NOW}").wait_for_prompt()

    os.killpg(run.process.pid, number)

    run.finish(128 + number)
    assert not cluster.our_writes(ns)
    assert leavings(plugin) == []


def test_second_signal_does_not_cut_the_clean_up_short(cluster, plugin, ns, hooks):
    def interrupt(_):
        run.process.send_signal(signal.SIGINT)

    # One as the exemption is added, and one as it is removed.
    fault = Fault(writes(f"/validatingwebhookconfigurations/{ns}"), interrupt, times=2)
    with Relay(cluster, fault) as relay:
        run = plugin.start(f"cm notes -n {ns} --yes --allow webhook {NOW}", env=relay.env)
        run.finish(128 + signal.SIGINT)

    assert len(fault.hits) == 2
    assert cluster.field(hooks, "webhooks") == hooks["webhooks"]


def test_sigkill_leaves_only_an_exemption_that_scan_reports_and_undo_removes(
    cluster, plugin, plugin_for, ns, hooks, while_exempted
):
    def kill(process):
        assert any("proxy" in each for each in leavings(plugin))
        process.kill()

    while_exempted(plugin.start, kill, -signal.SIGKILL)

    wait_for(lambda: not leavings(plugin), "the proxy and its socket to go")
    (run,) = plugin("history -o name").stdout.split()
    # A colleague has no journal of the run, and must be able to tidy up all the same.
    colleague = plugin_for(cluster)
    findings = colleague.now("scan -o json", code=3).json["findings"]
    (found,) = (
        each
        for each in findings
        if (each["cause"], each["object"]["name"]) == ("abandoned-exemption", ns)
    )
    assert f"undo {run}" in " ".join(found["advice"])

    colleague(f"undo {run} --yes")

    assert cluster.field(hooks, "webhooks") == hooks["webhooks"]
