"""--plan only narrows: a run writes nothing that its reviewed dry run did not show."""

import json

import pytest

from support import memory_states as given
from support import objects
from support.stuck import admission, namespaces, storage

ALL = "cm --all -n shop"


@pytest.fixture
def review(world, tmp_path):
    def dry_run(line):
        file = tmp_path / "plan.json"
        file.write_text(world.command(f"{line} --dry-run -o json").stdout)
        return file

    return dry_run


def test_object_that_was_not_reviewed_stops_the_whole_run(world, review, notes):
    plan = review(ALL)
    given.held(world, "late")

    refused = world.command(f"{ALL} --plan {plan} --yes -o json", 4).json

    assert not world.writes
    (difference,) = refused["notInPlan"]
    assert "configmap/late" in difference and difference in refused["error"]
    assert "nextCommands" not in refused


def test_what_is_no_longer_needed_is_fine(world, review, notes):
    both = given.held(world, "both", finalizers=["gone.example/a", "gone.example/b"])
    plan = review(ALL)
    world.remove(notes)
    both["metadata"]["finalizers"].remove("gone.example/a")

    world.command(f"{ALL} --plan {plan} --yes", 0)

    assert world.get(both) is None


@pytest.mark.parametrize(
    ("field", "value", "told"),
    [
        ("uid", "another", "a new object with the same name"),
        ("finalizers", [objects.finalizer("shop"), "gone.example/new"], "gone.example/new"),
    ],
)
def test_changed_object_is_refused_whatever_is_allowed(world, review, notes, field, value, told):
    plan = review(ALL)
    notes["metadata"][field] = value

    world.command(f"{ALL} --plan {plan} --yes --force", 4).mentions(told)

    assert not world.writes


def test_risk_that_was_not_reviewed_is_refused_though_it_is_allowed(world, review, machine):
    plan = review(ALL)
    plan.write_text(plan.read_text().replace('"leak"', ""))

    world.command(f"{ALL} --plan {plan} --yes --force", 4).mentions("the risk leak")

    assert not world.writes


def test_reviewed_reservation_covers_the_binding_that_follows(world, review):
    target = storage.claim_rescue_when_gone(world)

    world.command(f"{target} --plan {review(target)} --yes --timeout 5s", 3).mentions("done: bind")


def test_new_dependent_that_would_go_along_is_refused(world, review, notes):
    plan = review(ALL)
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "notes"}
    owners = [{**owner, "uid": notes["metadata"]["uid"]}]
    world.add(objects.manifest("Secret", "key", "shop"))["metadata"]["ownerReferences"] = owners

    world.command(f"{ALL} --plan {plan} --yes", 4).mentions("the deletion of secret/key")

    assert not world.writes


def test_difference_in_a_later_round_stops_it_and_the_exemption_still_goes(world, review):
    target = f"{admission.dead_webhook(world)} --allow webhook"
    plan = review(target)
    (held,) = (obj for ref, obj in world.objects.items() if ref.kind.name == "ConfigMap")
    hooks = "validatingwebhookconfigurations"
    world.on("PATCH", hooks, lambda _: held["metadata"]["finalizers"].append("gone.example/x"), 1)

    world.command(f"{target} --plan {plan} --yes", 4).mentions("Nothing more was changed")

    assert [write.kind.plural for write in world.writes] == [hooks, hooks]
    assert "kubectl-unstick/" not in json.dumps(list(world.objects.values()))


def test_rescue_keeps_no_volume_that_was_not_reviewed(world, review):
    target = namespaces.rescue(world)
    plan = review(target)
    late = given.volume(world, "Bound", "late", "Delete", claimRef=given.claim_ref("late"))

    world.command(f"{target} --plan {plan} --yes", 4).mentions("persistentvolume/late")

    assert late["spec"]["persistentVolumeReclaimPolicy"] == "Delete"


def test_cluster_that_was_rebuilt_at_the_same_address_is_another(world, review, notes):
    system = world.add(objects.namespace("kube-system"), phase="Active")
    plan = review(ALL)
    system["metadata"]["uid"] = "rebuilt"

    world.command(f"{ALL} --plan {plan} --yes", 4).mentions("another cluster")

    assert not world.writes


def test_risks_still_need_allow_and_json_names_them(world, review, machine):
    plan = review(ALL)

    (way,) = world.command(f"{ALL} --plan {plan} --yes -o json", 4).json["nextCommands"]
    (group,) = world.command("scan -o json", 3).json["groups"]

    assert way["risks"] == group["risks"] == ["leak"]
    assert f"--plan={plan}" in way["command"] and not world.writes
    world.command(way["command"].removeprefix("kubectl unstick "), 0)


def test_nothing_is_taken_from_the_file(world, review, notes, machine):
    plan = review(f"{ALL} --force")

    world.command(f"cm notes -n shop --plan {plan} --yes", 0)

    assert [write.name for write in world.writes] == ["notes"]


SAVED_AS = {
    "PowerShell 5": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "Out-File -Encoding utf8": lambda text: text.encode("utf-8-sig"),
    "one line": lambda text: json.dumps(json.loads(text), sort_keys=True).encode(),
    "code fence": lambda text: f"Approved:\n```json\n{text}```\nThanks\n".encode(),
    "Jira": lambda text: f"{{code:json}}\n{text}{{code}}".encode(),
    "web page": lambda text: text.replace(" ", "\u00a0").encode(),
    "with stderr": lambda text: f"Context prod (https://127.0.0.1:6443)\n{text}".encode(),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_file_as_people_save_it(world, review, notes, how):
    plan = review(ALL)
    plan.write_bytes(SAVED_AS[how](plan.read_text()))

    world.command(f"{ALL} --plan {plan} --yes", 0)

    assert world.get(notes) is None


BROKEN = {
    "no JSON": lambda text: "",
    "line ": lambda text: text[: len(text) // 2],
    "more than one": lambda text: text * 2,
    '"uid" is missing': lambda text: text.replace('"uid"', '"id"'),
    '"risks" has': lambda text: text.replace('"risks": []', '"risks": "leak"'),
    '"action" is missing': lambda text: text.replace('"steps": [', '"steps": [1, '),
    "schemaVersion is 2": lambda text: text.replace('"schemaVersion": 1', '"schemaVersion": 2'),
    "recursion": lambda text: '{"a": ' + "[" * 200_000,
}


@pytest.mark.parametrize("told", BROKEN)
def test_bad_file_is_a_usage_error(world, review, notes, told):
    plan = review(ALL)
    plan.write_text(BROKEN[told](plan.read_text()))

    world.command(f"{ALL} --plan {plan} --yes", 2).mentions("is not a plan", told)

    assert not world.writes


def test_empty_name_and_failed_dry_run_are_usage_errors(world, review, notes):
    world.command(f"{ALL} --plan '' --yes", 2)
    world.command(f"{ALL} --plan {review('cm')} --yes", 2).mentions("printed it failed")

    assert not world.writes


def test_markdown_shows_a_dry_run_to_its_reviewer(world):
    target = storage.claim_in_use(world)

    shown = world.command(f"{target} --dry-run -o markdown", 4)

    assert "1. `set Retain` on `persistentvolume/disk`" in shown.stdout
    assert "### Risks\n\n- `in-use`: " in shown.stdout
    assert "--allow in-use" in shown.stderr and "markdown" not in shown.stderr
    world.command(f"{target} --yes --allow in-use -o markdown", 2).mentions("needs --dry-run")
    assert not world.writes


def test_markdown_shows_the_reviewer_what_the_object_says(world):
    widget = objects.instance(given.crd(world), "one", "shop", finalizers=["gone.example/x"])
    world.add(widget, deleting=True, message="final backup still running")

    shown = world.command("widget one -n shop --dry-run -o markdown")

    assert "final backup still running" in shown.stdout
