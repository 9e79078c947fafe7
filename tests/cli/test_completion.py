"""`kubectl unstick <TAB>`, through kubectl and the script that docs/install.md gives."""

import json
import re
import socket

import pytest

from kubectl_unstick.cli.commands import SUBCOMMANDS
from support.objects import held, manifest
from support.plugin import PROJECT
from support.waiting import wait_for


@pytest.fixture
def complete(plugin):
    page = (PROJECT / "docs" / "install.md").read_text()
    install = re.search(r"## Completion\n.*?```sh\n(.*?)```", page, re.S)[1]
    folder = plugin.home / ".local" / "bin"
    folder.mkdir(parents=True)
    plugin.shell(install)
    plugin.env["PATH"] += f":{folder}"

    def candidates(line):
        *words, directive = plugin.shell(f"kubectl __complete unstick {line}").stdout.splitlines()
        assert directive == ":4", "the shell would offer file names"
        return set(words)

    return candidates


@pytest.fixture
def look_up(complete):
    """It answers nothing rather than late, and a busy test machine can make it late."""
    return lambda line: wait_for(lambda: complete(line), f"candidates for {line}", timeout=30)


@pytest.fixture
def silent_server():
    """It accepts connections, and never says a word."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"https://127.0.0.1:{server.getsockname()[1]}"


def test_flags_and_their_values(complete):
    assert complete("ns test --dr") == {"--dry-run"}
    assert complete("scan --resc") == set()
    assert complete("ns test --allow live") == {"live-controller", "live-webhook"}
    assert complete("ns test --allow leak,node") == {"leak,node-down"}
    assert complete("scan -o ''") == {"json", "name", "prometheus", "wide"}


def test_kinds_and_namespaces(look_up, ns):
    assert look_up("why configm") == {"configmaps"}
    assert look_up(f"cm -n {ns[:-1]}") == {ns}


def test_only_the_names_of_stuck_objects(cluster, look_up, ns):
    cluster.create_deleting(held("stuck", ns))
    cluster.create(held("still-wanted", ns))
    cluster.create(manifest("ConfigMap", "settings", ns))

    assert look_up(f"-n {ns} cm s") == {"stuck"}
    assert look_up(f"why -n {ns} cm/") == {"cm/stuck"}
    assert not cluster.our_writes(ns)


def test_dead_cluster_still_completes_subcommands(complete, silent_server):
    assert complete(f"--server {silent_server} ''") == set(SUBCOMMANDS)


def test_login_plugin_cannot_prompt(cluster, plugin, tmp_path):
    started, login = tmp_path / "started", tmp_path / "login"
    login.write_text(
        f'#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >{started}\n'
        'printf "One-time code: " >&2\nread -r _\nexec sleep 600\n'
    )
    login.chmod(0o755)
    version = "client.authentication.k8s.io/v1"
    user = {
        "exec": {"apiVersion": version, "command": str(login), "interactiveMode": "IfAvailable"}
    }
    env = {"KUBECONFIG": cluster.write_kubeconfig(tmp_path / "config", user)}

    def reaches_the_login():
        assert plugin.on_terminal("__complete ns ''", env=env).finish().output == ":4\n"
        return started.exists() and started.read_text()

    told = json.loads(wait_for(reaches_the_login, "the login to start"))

    assert told["spec"]["interactive"] is False
