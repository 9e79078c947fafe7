"""We reach the cluster, user and namespace that kubectl would, and leave no trace of the login."""

import contextlib
import functools
import json
import os
import shlex
import signal
import socket
from pathlib import Path

import pytest

from support.objects import held
from support.plugin import NOW
from support.relay import HANG, Relay
from support.waiting import wait_for


@pytest.fixture
def notes(cluster, ns):
    return cluster.create_deleting(held("notes", ns))


@pytest.fixture
def wrong_server():
    """A port of ours that refuses every connection."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"https://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def agree(cluster, plugin, ns, notes):
    """Free `notes`, after checking that kubectl finds it as `user` with the same settings."""

    def check(user, flags="", **env):
        theirs = plugin.shell(f"kubectl {flags} get cm notes -o json", env=env).json
        whoami = plugin.shell(f"kubectl {flags} auth whoami -o json", env=env).json
        assert theirs["metadata"]["uid"] == notes["metadata"]["uid"]
        assert whoami["status"]["userInfo"]["username"] == user

        result = plugin.now(f"cm notes {flags} --yes -v=9 -o json", env=env)

        assert cluster.get(notes) is None
        assert {each.user for each in cluster.our_requests(ns) if each.name == "notes"} == {user}
        assert result.json["server"] == cluster.server
        saved = plugin.saved_text()
        assert notes["metadata"]["uid"] in saved
        for credential in (cluster.token, cluster.encoded("admin.key"), "PRIVATE KEY"):
            assert credential not in result.output + saved
        assert not remains(plugin)
        return result

    return check


def write(file, config):
    file.write_text(json.dumps(config))
    return file


def script(file, text):
    file.write_text(f"#!/bin/sh\n{text}\n")
    file.chmod(0o755)
    return file


def aimed_at(server, config):
    config["clusters"][0]["cluster"]["server"] = server
    return config


def merged(first, second):
    return {**first, **{key: first[key] + second[key] for key in ("clusters", "users", "contexts")}}


def login_plugin(folder, token, first=""):
    version = "client.authentication.k8s.io/v1"
    answer = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}}
    command = script(folder / "login", f"{first}\necho '{json.dumps(answer)}'")
    settings = {"apiVersion": version, "command": str(command), "interactiveMode": "IfAvailable"}
    return {"exec": {**settings, "provideClusterInfo": True}}


def remains(plugin):
    """The plugin's temp files, and the processes whose command line names its folder."""
    found = [str(file) for file in plugin.tmp.iterdir()]
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            command = file.read_text(errors="replace").replace("\0", " ")
            found += [command] if f"{plugin.folder}/" in command else []
    return found


class TestSameAsKubectl:
    def test_first_of_a_repeated_name_wins(self, cluster, ns, agree, wrong_server, tmp_path):
        first = write(tmp_path / "a", cluster.config({"token": cluster.token}, ns))
        second = write(tmp_path / "b", aimed_at(wrong_server, cluster.config(None, "default")))

        agree("token-admin", KUBECONFIG=f"{tmp_path / 'missing'}:{first}:{second}")

    def test_context_brings_its_own_namespace(self, cluster, ns, agree, wrong_server, tmp_path):
        current = aimed_at(wrong_server, cluster.config(None, "default"))
        other = cluster.config({"token": cluster.token}, ns, "other")
        file = write(tmp_path / "config", merged(current, other))

        assert agree("token-admin", "--context other", KUBECONFIG=file).json["context"] == "other"

    def test_flags_win_over_the_context(self, cluster, ns, agree, wrong_server, tmp_path):
        current = aimed_at(wrong_server, cluster.config(None, "default"))
        other = cluster.config({"token": cluster.token}, "default", "other")
        file = write(tmp_path / "config", merged(current, other))

        agree("token-admin", f"--kubeconfig {file} --cluster other --user other -n {ns}")

    def test_impersonation(self, ns, agree):
        agree(f"{ns}-user", f"-n {ns} --as {ns}-user --as-group system:masters")

    def test_server_and_token_as_flags(self, cluster, ns, agree, wrong_server, tmp_path):
        file = write(tmp_path / "config", aimed_at(wrong_server, cluster.config({}, ns)))

        agree("token-admin", f"--server {cluster.server} --token {cluster.token}", KUBECONFIG=file)

    def test_token_file_beside_the_kubeconfig(self, cluster, ns, agree, tmp_path):
        (tmp_path / "token").write_text(cluster.token)
        file = cluster.write_kubeconfig(tmp_path / "config", {"tokenFile": "token"}, ns)

        agree("token-admin", KUBECONFIG=file)

    def test_login_plugin_is_told_the_cluster_and_asked_once(self, cluster, ns, agree, tmp_path):
        calls = tmp_path / "calls"
        record = f'printf %s "$KUBERNETES_EXEC_INFO" >>{calls}; echo "open your browser" >&2'
        user = login_plugin(tmp_path, cluster.token, record)
        file = cluster.write_kubeconfig(tmp_path / "config", user, ns)

        assert "open your browser" in agree("token-admin", KUBECONFIG=file).stderr

        by_get, by_whoami, by_us = map(json.loads, calls.read_text().splitlines())
        assert by_us == by_get == by_whoami


def test_login_plugin_can_prompt_on_a_terminal(cluster, plugin, ns, notes, tmp_path):
    ask = 'printf "One-time code: " >&2; read -r code; [ "$code" = 1234 ] || exit 1'
    user = login_plugin(tmp_path, cluster.token, ask)
    env = {"KUBECONFIG": cluster.write_kubeconfig(tmp_path / "config", user, ns)}

    plugin.on_terminal(f"cm notes --yes {NOW}", env=env).answer("1234").finish()

    assert cluster.get(notes) is None


def test_login_may_take_longer_than_a_request(cluster, plugin, ns, notes, tmp_path):
    calls = tmp_path / "calls"
    user = login_plugin(tmp_path, cluster.token, f"echo >>{calls}; sleep 12")
    env = {"KUBECONFIG": cluster.write_kubeconfig(tmp_path / "config", user, ns)}

    plugin.now("cm notes --yes --request-timeout 8s", env=env)

    assert cluster.get(notes) is None
    assert calls.read_text() == "\n"


def test_silent_server_still_times_out_after_a_login(cluster, plugin, tmp_path):
    with Relay(cluster, lambda _: HANG) as relay:
        relay.log_in_as(login_plugin(tmp_path, cluster.token, "sleep 2"))

        plugin("scan --request-timeout 1s", code=1, env=relay.env).mentions("--request-timeout")


class TestLoginsToManyClusters:
    @pytest.fixture
    def fleet(self, cluster, ns, notes, tmp_path):
        """Makes the environment for contexts a, b and so on. Each login first runs its script."""

        def make(*scripts, mode="IfAvailable", first_server=cluster.server):
            configs = []
            for name, first in zip("abc", scripts):
                (tmp_path / name).mkdir()
                user = login_plugin(tmp_path / name, cluster.token, f"cd {tmp_path}; {first}")
                user["exec"]["interactiveMode"] = mode
                configs.append(cluster.config(user, name=name))
            aimed_at(first_server, configs[0])
            return {"KUBECONFIG": write(tmp_path / "config", functools.reduce(merged, configs))}

        return make

    def test_one_prompts_at_a_time(self, plugin, ns, fleet, tmp_path):
        env = fleet(*["echo in >>log; sleep 2.5; echo out >>log"] * 3)

        result = plugin.now(f"scan --all-contexts -n {ns} -o name", code=3, env=env)

        assert (tmp_path / "log").read_text().split() == ["in", "out"] * 3
        assert len(result.stdout.splitlines()) == 3

    def test_those_that_never_prompt_run_side_by_side(self, plugin, ns, fleet):
        meet = "touch {}; until [ -e {} ]; do sleep 0.1; done"
        env = fleet(meet.format("one", "two"), meet.format("two", "one"), mode="Never")

        plugin.now(f"scan --all-contexts -n {ns}", code=3, env=env)

    def test_silent_server_does_not_keep_the_turn(self, cluster, plugin, ns, fleet, tmp_path):
        def answer_after_the_other_login(_):
            wait_for((tmp_path / "second").exists, "the second login")

        with Relay(cluster, answer_after_the_other_login) as relay:
            env = fleet("true", "touch second", first_server=relay.server)

            plugin.now(f"scan --all-contexts -n {ns} --request-timeout 1h", code=3, env=env)


def test_defaults_in_a_kuberc_change_nothing(cluster, plugin, ns, agree, wrong_server, tmp_path):
    defaults = {
        "proxy": {
            "port": "8080",
            "server": wrong_server,
            "api-prefix": "/api/",
            "accept-hosts": "^laptop$",
            "accept-paths": "^/api/",
            "reject-methods": "PATCH",
            "as": "nobody",
            "kubeconfig": "/missing",
        },
        "config view": {"minify": "true", "output": "yaml", "kubeconfig": "/missing"},
    }
    kuberc = {"apiVersion": "kubectl.config.k8s.io/v1beta1", "kind": "Preference"}
    kuberc["defaults"] = [
        {"command": command, "options": [{"name": k, "default": v} for k, v in options.items()]}
        for command, options in defaults.items()
    ]
    (plugin.home / ".kube").mkdir()
    write(plugin.home / ".kube" / "kuberc", kuberc)
    current = aimed_at(wrong_server, cluster.config(None, "default"))
    other = cluster.config({"token": cluster.token}, ns, "other")

    agree(
        "token-admin", "--context other", KUBECONFIG=write(tmp_path / "c", merged(current, other))
    )


def test_flags_of_a_newer_kubectl_reach_it(cluster, plugin, ns, notes, wrong_server, tmp_path):
    flag, seen = f"--proxy-url={wrong_server}", tmp_path / "seen"
    take_flag = (
        f'for word; do shift; [ "$word" = {flag} ] && touch {seen} || set -- "$@" "$word"; done'
    )
    newer = script(tmp_path / "kubectl", f'{take_flag}\nexec {cluster.bin}/kubectl "$@"')
    line = f"cm notes -n {ns} --yes {flag} --kuberc {os.devnull}"

    plugin.now(line, code=1).mentions("unknown flag: --proxy-url")
    plugin.now(line, env={"KUBECTL_PATH": newer})

    assert seen.exists()
    assert cluster.get(notes) is None


def test_kubectl_path_wins_over_the_path(cluster, plugin, ns, notes, tmp_path):
    real = shlex.quote(str(cluster.bin / "kubectl"))
    chosen = script(tmp_path / "kubectl-1.34", f'exec {real} "$@"')
    script(tmp_path / "kubectl", "exit 1")
    env = {"KUBECTL_PATH": chosen, "PATH": f"{tmp_path}:{plugin.env['PATH']}"}

    plugin.now(f"cm notes -n {ns} --yes", env=env)

    assert cluster.get(notes) is None


def test_rejected_token_is_not_shown(cluster, plugin, ns, notes, name, tmp_path):
    token = f"expired-{name}"
    file = cluster.write_kubeconfig(tmp_path / "config", {}, ns)

    result = plugin.now(f"cm notes --yes -v -o json --kubeconfig {file} --token {token}", code=1)

    assert token not in result.output + plugin.saved_text()
    assert cluster.get(notes)
    assert not remains(plugin)


class TestNothingOutlivesARun:
    @pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
    def test_ended_at_the_question(self, cluster, plugin, ns, notes, number):
        run = plugin.on_terminal(f"cm notes -n {ns} {NOW}").wait_for_prompt()
        assert any(" proxy " in each for each in remains(plugin))
        assert [each.stat().st_mode & 0o777 for each in plugin.tmp.iterdir()] == [0o700]

        run.process.send_signal(number)

        run.finish(-number if number == signal.SIGKILL else 128 + number)
        wait_for(lambda: not remains(plugin), "the proxy and its folder to go")
        assert not cluster.our_writes(ns)

    def test_killed_during_a_login_that_hangs(self, cluster, plugin, name):
        user = login_plugin(plugin.folder, cluster.token, "while sleep 1; do :; done")
        file = cluster.write_kubeconfig(plugin.home / "config", user)
        run = plugin.start(f"ns {name}", env={"KUBECONFIG": file})
        wait_for(lambda: any("/login" in each for each in remains(plugin)), "the login to start")

        run.kill()

        wait_for(lambda: not remains(plugin), "the login, the proxy and its folder to go")
