"""`scan` of many contexts, and its metrics."""

import json
import re
import socket

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.objects import held
from support.plugin import PROJECT
from support.relay import HANG, Relay

ODD = 'arn:aws:eks/it\'s "b" \\ c'


@pytest.fixture
def notes(cluster, ns):
    return cluster.create_deleting(held("notes", ns))


@pytest.fixture
def fleet(cluster, plugin):
    """Makes the kubeconfig. Each context has a server, or None for the real one."""

    def make(servers):
        config = cluster.config({"token": cluster.token})
        real, user = config["clusters"][0]["cluster"], config["users"][0]["name"]
        config["current-context"] = ""
        config["clusters"] = [
            {"name": name, "cluster": {**real, "server": server or cluster.server}}
            for name, server in servers.items()
        ]
        config["contexts"] = [
            {"name": name, "context": {"cluster": name, "user": user}} for name in servers
        ]
        plugin.env["KUBECONFIG"] = plugin.home / "fleet"
        plugin.env["KUBECONFIG"].write_text(json.dumps(config))

    return make


@pytest.fixture
def dead():
    """A port of ours that refuses every connection."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"https://127.0.0.1:{reserved.getsockname()[1]}"


def samples(result, metric):
    families = {each.name: each for each in text_string_to_metric_families(result.stdout)}
    found = families[f"kubectl_unstick_{metric}"].samples
    assert not any(sample.timestamp for sample in found)
    return [(sample.labels, sample.value) for sample in found]


def test_json_has_the_document_of_each_single_scan(plugin, fleet, ns, notes, dead):
    fleet({"prod-a": None, "prod-b": dead, "test": None})

    many = plugin.now(f"scan --contexts prod-* -n {ns} -o json", code=1).json
    single = plugin.now(f"scan --context prod-a -n {ns} -o json", code=3).json

    assert many["exitCode"] == 1
    assert [(each["context"], each["exitCode"]) for each in many["clusters"]] == [
        ("prod-a", 3),
        ("prod-b", 1),
    ]
    assert many["clusters"][0] == single
    assert "clusters" not in single


def test_commands_and_names_carry_their_context(cluster, plugin, fleet, ns, notes):
    fleet({ODD: None, "münchen": None})
    scan = f"scan --all-contexts -n {ns}"

    table = plugin.now(scan, code=3)
    screen = plugin.on_terminal(f"{scan} --older-than 0s").finish(3)
    plugin.shell(
        f"kubectl unstick {scan} --older-than 0s -o name"
        " | xargs -L1 kubectl unstick --dry-run --older-than 0s"
    ).mentions(f"Context {ODD}", r"Context m\xfcnchen")
    plugin.shell(table.offered("--context=arn"))

    assert table.stdout.split()[:3] == ["#", "CONTEXT", "CAUSE"]
    assert screen.stdout.startswith("2 clusters: 2 with something stuck")
    assert "--yes" not in screen.stdout
    assert cluster.get(notes) is None


def test_silent_cluster_is_reported_and_hides_no_other(cluster, plugin, fleet, ns, notes):
    line = f"scan --all-contexts -n {ns} -o prometheus"
    with Relay(cluster, lambda _: HANG) as relay:
        fleet({"a-silent": relay.server, ODD: None})
        result = plugin.now(f"{line} --request-timeout 5s", code=1)

    result.mentions("error: context a-silent")
    assert samples(result, "scan_success") == [({"context": "a-silent"}, 0), ({"context": ODD}, 1)]
    labels = {"context": ODD, "namespace": ns, "kind": "ConfigMap", "cause": "controller-gone"}
    assert samples(result, "stuck_objects") == [(labels, 1)]
    assert [each for each, _ in samples(result, "oldest_stuck_seconds")] == [labels]
    assert "notes" not in result.stdout


def test_metrics_leave_out_what_is_ignored(cluster, plugin, ns):
    cluster.create_deleting(held("notes", ns, annotations={"kubectl-unstick/ignore": "known"}))

    result = plugin.now(f"scan -n {ns} -o prometheus")

    assert samples(result, "stuck_objects") == []
    assert [value for _, value in samples(result, "scan_success")] == [1]


def test_scan_that_may_not_read_is_no_success(plugin, ns, name):
    result = plugin(f"scan -n {ns} -o prometheus --as {name}", code=5)

    assert [value for _, value in samples(result, "scan_success")] == [0]
    assert samples(result, "unread_kinds")[0][1] > 0


def test_scan_that_cannot_start_is_no_success(plugin):
    result = plugin("scan -o prometheus --context gone", code=1)

    assert samples(result, "scan_success") == [({"context": "gone"}, 0)]


def test_cron_line_of_the_manual_publishes_a_failed_scan_too(plugin, fleet, dead):
    fleet({"prod": dead})
    page = (PROJECT / "docs" / "scan.md").read_text()
    line = re.search(r"^\*/10 \* \* \* \* (.*)", page, re.M)[1]

    plugin.shell(line.replace("/var/lib/node_exporter", str(plugin.home)))

    published = plugin.shell("cat unstick.prom")
    assert samples(published, "scan_success") == [({"context": "prod"}, 0)]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("scan --contexts prod,tset", 'no context matches "tset"; did you mean test?'),
        ("scan --contexts ''", "empty"),
        ("scan --all-contexts --contexts prod", "cannot go together"),
        ("scan --all-contexts --context prod", "--context is for one cluster"),
        ("scan --all-contexts --token secret", "--token is for one cluster"),
        ("ns test --all-contexts --yes", "does not apply"),
    ],
)
def test_usage(plugin, fleet, line, words):
    fleet({"prod": None, "test": None})

    plugin(line, code=2).mentions(words)
