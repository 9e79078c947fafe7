"""The README's examples run as they are written."""

import re

from support import objects, states
from support.helm import Helm
from support.plugin import NOW, PROJECT
from support.storage import Storage
from support.volume_watch import VolumeWatch

README = (PROJECT / "README.md").read_text()


def test_usage_examples(private_cluster, private_plugin, tmp_path):
    cluster = private_cluster
    for name in ("test", "shop"):
        cluster.create(objects.namespace(name))
    cluster.create(objects.held("settings", "test"))
    cluster.delete(objects.namespace("test"))
    held = cluster.create_deleting(objects.held("mymap", "shop"))
    helm, web = Helm(cluster, "shop", tmp_path), objects.workload("Deployment", "web", "shop")
    helm.kill_during("install", *helm.chart(web), "--wait", until=lambda: cluster.get(web))
    examples = re.findall(r"^(kubectl unstick .*?) +#", README, re.M)

    with VolumeWatch(cluster, "shop") as watch:
        storage = Storage(cluster, "shop", watch)
        _, claim = storage.bound()
        storage.pod()
        cluster.delete(claim)
        for example in examples:
            finds = example.split()[2] in ("scan", "why")
            result = private_plugin.shell(f"{example} {NOW}", code=3 if finds else 0)

    assert len(result.stdout.splitlines()) == 1 + sum("--yes" in each for each in examples)
    assert cluster.is_erased("test")
    assert cluster.get(held) is None
    assert cluster.field(claim, "status.phase") == "Bound"
    assert not cluster.field(claim, "metadata.deletionTimestamp")
    assert helm.statuses() == ["failed"]


def test_transcript(cluster, plugin):
    """Apart from ages, ids and paths, a terminal shows what the README shows."""
    shown = README.partition("```console\n")[2].partition("```")[0]
    cluster.create(objects.namespace("test"))
    cluster.create(objects.held("mymap", "test", finalizers=["example.com/cleanup"]))
    states.terminate(cluster, "test")

    result = plugin.on_terminal(f"ns test {NOW}").answer("y").finish()

    def words(text):
        text = re.sub(
            r"(?m)^(\$|Context|Run|  /).*|.*\r\x1b\[K|\(after .*\)|\b\d+[smhd]\b", "", text
        )
        return text.split()

    assert words(result.stdout) == words(shown)
    assert max(map(len, shown.splitlines())) <= 80
    assert cluster.is_erased("test")
