"""The examples of docs/scripts.md, run as they are printed."""

import json
import re

import pytest

from support import access, objects, states, tools
from support.helm import Helm
from support.helm_states import IDLE, SETTINGS, kill_while_waiting
from support.objects import held
from support.plugin import NOW, PROJECT
from support.waiting import wait_for


@pytest.fixture(autouse=True)
def examples(plugin):
    """Each goes on PATH under the name in its usage comment."""
    page = (PROJECT / "docs" / "scripts.md").read_text()
    for text, name in re.findall(r"```bash\n(#!.*?\n# (\S+).*?)```", page, re.S):
        assert "\nset -euo pipefail\n" in text
        (plugin.bin / name).write_text(text)
        (plugin.bin / name).chmod(0o755)


def test_teardown_twice(cluster, plugin, ns):
    cluster.create(held("notes", ns))

    plugin.shell(f"teardown {ns} {NOW}")

    assert cluster.is_erased(ns)
    plugin.shell(f"teardown {ns}")


def test_teardown_from_manifests_twice(cluster, plugin, ns):
    crd = states.install_crd(cluster, objects.domain(ns))
    app = [crd, cluster.create(objects.instance(crd, "one", ns)), cluster.create(held("notes", ns))]
    (plugin.home / "app").mkdir()
    (plugin.home / "app" / "all.json").write_text("".join(map(json.dumps, app)))

    plugin.shell(f"teardown-app app {NOW}")

    assert not any(map(cluster.get, app))
    plugin.shell("teardown-app app")


def test_deploy_installs_and_then_unlocks(cluster, plugin, ns, tmp_path):
    (plugin.bin / "helm").symlink_to(tools.helm(3))
    helm = Helm(cluster, ns, tmp_path)
    line = f"deploy app {ns} {helm.chart(SETTINGS, IDLE)[0]}"
    plugin.shell(line)
    kill_while_waiting(helm, "upgrade", SETTINGS)

    plugin.shell(line, code=3)
    wait_for(lambda: not plugin.shell(f"DEPLOY_TIMEOUT=5s {line}", code=(0, 3)).code, "the unlock")

    assert helm.statuses() == ["superseded", "failed", "deployed"]


def test_deploy_from_manifests_fails_early(cluster, plugin, ns):
    (plugin.home / "app").mkdir()
    (plugin.home / "app" / "settings.json").write_text(json.dumps(SETTINGS))
    (plugin.home / "app" / "web.json").write_text(json.dumps(IDLE))
    plugin.shell(f"deploy-app app -n {ns}").mentions("ready")

    paused = objects.workload("Deployment", "web", None, paused=True)
    paused["spec"]["template"]["metadata"]["annotations"] = {"revision": "2"}
    (plugin.home / "app" / "web.json").write_text(json.dumps(paused))

    assert "paused" in plugin.shell(f"deploy-app app -n {ns}", code=3).stderr
    assert not cluster.our_writes(ns)


@pytest.mark.slow
def test_wait_takes_the_names_that_kustomize_gives(cluster, plugin, ns):
    overlay = {"resources": ["web.json"], "namespace": ns, "namePrefix": "dev-"}
    (plugin.home / "dev").mkdir()
    (plugin.home / "dev" / "kustomization.yaml").write_text(json.dumps(overlay))
    (plugin.home / "dev" / "web.json").write_text(json.dumps(IDLE))
    plugin("wait -k dev", code=1).mentions("dev-web", "not found")

    plugin.shell("kubectl apply -k dev && kubectl unstick wait -k dev").mentions("dev-web", "ready")


def test_cron_scan_speaks_only_when_it_must(cluster, plugin, ns):
    cluster.create_deleting(held("notes", ns))
    rules = [access.rule(["configmaps"], access.READ, [""])]
    blind = access.restricted_kubeconfig(cluster, ns, ns, rules)

    assert plugin.shell(f"stuck-report -n {ns}").output == ""
    assert "notes" in plugin.shell(f"stuck-report -n {ns} {NOW}", code=3).stdout
    assert "unread" in plugin.shell(f"stuck-report -n {ns} --kubeconfig {blind}", code=5).stdout


def test_each_branch(cluster, plugin, ns):
    (plugin.bin / "jq").symlink_to(tools.jq())
    notes = cluster.create(held("notes", ns))

    def free(line, code):
        return plugin.shell(f"try-to-free {line} -n {ns}", code=code).stdout.splitlines()

    needs, command = free("patch-finalizers cm notes", 4)
    assert needs == "needs: in-use"
    assert "--allow in-use" in command

    cluster.delete(notes)
    assert free("cm notes --older-than 1h", 3) == ["stuck: notes (controller-gone)"]
    assert free(f"cm notes {NOW}", 0) == ["done: notes"]
    assert cluster.get(notes) is None
    assert re.fullmatch("failed: .*notes.*", *free("cm notes", 1))


def test_freeing_what_scan_finds(cluster, plugin, ns):
    stuck = [cluster.create_deleting(held("notes", ns, kind)) for kind in ("ConfigMap", "Secret")]
    healthy = cluster.create(held("settings", ns))

    plugin.shell(f"free-all {ns} {NOW}")

    assert not any(map(cluster.get, stuck))
    assert cluster.get(healthy) == healthy
    assert plugin.shell(f"free-all {ns} {NOW}").output == ""
