import pytest

from kubectl_unstick.checks.helm import records
from kubectl_unstick.model import go_yaml
from kubectl_unstick.model.errors import CannotTellError
from kubectl_unstick.model.kinds import SECRET
from kubectl_unstick.model.objects import Object
from support import memory_states, objects
from support.memory import steps, written

SETTINGS = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings # as it was\n"
GONE = objects.manifest("PodSecurityPolicy", "strict", apiVersion="policy/v1beta1")


def deployment(version):
    return objects.manifest("Deployment", "web", apiVersion=version)


def repaired(release):
    data = written(release.plan(repair=True), "repair-record")["data.release"]
    return records.decode(Object(SECRET, {"data": {"release": data}}))


@pytest.mark.parametrize("old", ["extensions/v1beta1", "apps/v1beta2", '"apps/v1beta1"'])
def test_only_the_version_changes(release, old):
    text = "# Source: a\napiVersion: OLD\nkind: Deployment\nmetadata: {name: web}\n"
    text += "spec:\n  note: |\n    apiVersion: apps/v1beta2\n"
    release.record(SETTINGS, text.replace("OLD", old), GONE)

    new = '"apps/v1"' if '"' in old else "apps/v1"
    assert repaired(release)["manifest"] == f"---\n{SETTINGS}---\n{text.replace('OLD', new)}"


def test_items_of_a_list_are_mended_one_by_one(release):
    release.record({"apiVersion": "v1", "kind": "List", "items": [GONE, deployment("apps/v0")]})

    _, document = go_yaml.load_all(repaired(release)["manifest"])

    assert document["items"] == [deployment("apps/v1")]


def test_hooks_are_mended_with_the_manifest(release):
    job = "apiVersion: batch/%s\nkind: Job\nmetadata: {name: chore}\n"
    gone = "apiVersion: policy/v1beta1\nkind: PodSecurityPolicy\nmetadata: {name: a}\n"
    release.record(GONE, hooks=[{"manifest": job % "v1beta1"}, {"manifest": gone}])

    assert repaired(release)["hooks"] == [{"manifest": job % "v1"}]


def test_only_the_revision_that_an_upgrade_starts_from_blocks_it(release):
    release.record(GONE, status="superseded")
    release.record(SETTINGS, revision=2)
    release.record(GONE, revision=3, status="failed")

    plan = release.plan(repair=True)

    assert steps(plan) == []
    assert not any("helm rollback" in note for note in plan.notes)


def test_failed_revision_counts_when_none_is_deployed(release):
    release.record(GONE, status="failed")

    assert steps(release.plan(repair=True)) == [("repair-record", "sh.helm.release.v1.app.v1")]


def test_api_that_is_down_is_not_taken_for_removed(world, release):
    memory_states.dead_api(world, "toys.example")
    release.record(objects.manifest("Widget", "one", apiVersion="toys.example/v1beta1"))

    with pytest.raises(CannotTellError):
        release.plan(repair=True)
    assert release.plan().result
