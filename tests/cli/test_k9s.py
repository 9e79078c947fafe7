"""contrib/k9s.yaml, run as k9s runs it: values are pasted into the arguments as text."""

import os
import re
import signal

import pytest
import yaml

from support.kills import dead_webhook_for
from support.objects import finalizer, held
from support.plugin import NOW, PROJECT
from support.relay import ALWAYS, Fault, Relay, status, writes
from support.waiting import wait_for

PLUGINS = yaml.safe_load((PROJECT / "contrib" / "k9s.yaml").read_text())["plugins"]


@pytest.fixture
def press(cluster, plugin):
    def run(name, env=None, **row):
        files = (env or plugin.env)["KUBECONFIG"]
        values = {"KUBECONFIG": str(files), "CONTEXT": "", "RESOURCE_GROUP": ""}
        values |= {"USER": "n/a", "GROUPS": "n/a", **row}
        first, *words = (
            re.sub(r"\$(\w+)", lambda at: values[at[1]], each) for each in PLUGINS[name]["args"]
        )
        assert (PLUGINS[name]["command"], first) == ("kubectl", "unstick")
        return plugin.on_terminal(NOW, *words, env=env)

    return run


def test_why_takes_a_cluster_scoped_row_and_a_list_of_kubeconfigs(cluster, press, name):
    role = held(f"{name};$(id)", None, "ClusterRole", finalizers=[finalizer(name)])
    role = cluster.create_deleting(role)

    run = press(
        "unstick-why",
        {"KUBECONFIG": f"{cluster.kubeconfig}:/nonexistent"},
        RESOURCE_NAME="clusterroles",
        RESOURCE_GROUP="rbac.authorization.k8s.io",
        NAMESPACE="-",
        NAME=role["metadata"]["name"],
    )

    result = run.answer("").finish()
    result.mentions("remove finalizer", role["metadata"]["name"], "Press Enter")
    assert "--pause" not in result.stdout
    cluster.patch(role, {"metadata": {"finalizers": None}})


def test_fix_is_dangerous_and_asks(cluster, press, ns):
    notes = cluster.create_deleting(held("notes", ns))

    run = press("unstick", RESOURCE_NAME="configmaps", NAMESPACE=ns, NAME="notes")

    assert cluster.get(notes) and "Go ahead?" in run.wait_for_prompt().stdout
    run.answer("y").answer("").finish()
    assert cluster.get(notes) is None
    assert PLUGINS["unstick"]["dangerous"]


def test_fix_runs_as_the_user_that_k9s_impersonates(cluster, press, ns):
    notes = cluster.create_deleting(held("notes", ns))

    run = press("unstick", RESOURCE_NAME="configmaps", NAMESPACE=ns, NAME="notes", USER="guest")

    run.answer("").finish().mentions('User "guest" cannot')
    assert cluster.get(notes)


def test_exemption_goes_though_k9s_kills_the_command_at_ctrl_c(cluster, press, ns):
    hooks = dead_webhook_for(cluster, cluster.create_deleting(held("notes", ns)))

    def ctrl_c(_):
        os.killpg(run.process.pid, signal.SIGINT)
        run.process.kill()
        return status(429, "not now", retry_after=30)

    with Relay(cluster, Fault(writes("/notes"), ctrl_c, ALWAYS)) as relay:
        run = press("unstick", relay.env, RESOURCE_NAME="configmaps", NAMESPACE=ns, NAME="notes")
        run.answer("y").finish(-signal.SIGKILL).mentions("Interrupted")

    wait_for(lambda: cluster.field(hooks, "webhooks") == hooks["webhooks"], "the exemption to go")
