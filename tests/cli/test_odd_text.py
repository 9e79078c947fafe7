"""Text stays text: in URLs, tables, printed commands, CEL and the paths of saved copies."""

import json
import shlex
from pathlib import Path

import pytest

from support import objects, states
from support.access import RBAC
from support.kills import dead_webhook_for
from support.objects import finalizer, held
from support.relay import ALWAYS, Fault, Relay, reads, status
from support.waiting import wait_for

ESCAPES = "\x1b[2J\x1b]0;title\x07\u202e\x9b"
# A Role may have any name without a slash or a percent sign.
NAMES = [
    "two words",
    'it\'s "quoted"',
    "$(touch ran)`touch ran`;touch ran",
    "what?dryRun=All#part",
    "a+b&c=d,e",
    f"{ESCAPES}red",
    "line\nbreak",
    "héllo-世界-😀",
    "..\\..\\up",
    "...",
    "1e3",
    "007",
    "long" * 60,
]
VALUES = [*NAMES, "100%s", "y", "No", "null", "~", "0x1f", "1_000", "12:30", "2026-01-01", "=", ""]


def delete_roles(cluster, ns):
    """All at once, because the harness does not quote names in URLs."""
    cluster.request("DELETE", f"/apis/{RBAC}/v1/namespaces/{ns}/roles")


@pytest.fixture
def roles(cluster, ns):
    annotations = {f"odd.example/{index}": value for index, value in enumerate(VALUES)}
    finalizers = [finalizer(ns, "1e3"), finalizer(ns, "007")]
    created = [
        cluster.create(held(name, ns, "Role", finalizers=finalizers, annotations=annotations))
        for name in NAMES
    ]
    delete_roles(cluster, ns)
    return created


def remaining(cluster, ns):
    return {each["metadata"]["name"] for each in cluster.list(held("", ns, "Role"))}


def assert_plain(result):
    assert all(line.isascii() and line.isprintable() for line in result.output.split("\n"))


def paste(plugin, commands):
    """Bash reads the $'...' quotes of POSIX 2024, which an older sh may not."""
    plugin.shell(shlex.join(["bash", "-ec", "\n".join(commands)]))
    assert not (plugin.home / "ran").exists()


def test_names_reach_their_objects_and_the_saved_copies_stay_in_place(cluster, plugin, ns, roles):
    bystander = "two"
    cluster.create_deleting(held(bystander, ns, "Role"))

    result = plugin.now(f"role -n {ns} --yes -o wide -v", *NAMES)

    assert_plain(result)
    result.mentions("two words", "1e3", "007", "$(touch ran)")
    assert remaining(cluster, ns) == {bystander}
    (run,) = plugin("history -o json").json["runs"]
    assert_plain(plugin(f"history {run['run']}"))
    folder = Path(run["folder"], "objects")
    assert {Path(step["saved"]).parent for step in run["steps"]} == {folder}
    names = ["create", "--dry-run=client", "-o", "jsonpath={.metadata}{'\\n'}", "-f", str(folder)]
    saved = [json.loads(line) for line in cluster.kubectl(*names).split("\n") if line]
    assert sorted(each["name"] for each in saved) == sorted(NAMES)
    for each in saved:
        assert each["annotations"] == roles[0]["metadata"]["annotations"]
        assert each["finalizers"] == roles[0]["metadata"]["finalizers"]


def test_name_is_not_decoded_or_cut_short(cluster, plugin, ns):
    cluster.create(held("a b", ns, "Role"))
    delete_roles(cluster, ns)

    result = plugin.now(f"role -n {ns} --yes -o json", "a%20b", "a+b", "a b?x", "a b#x", code=1)

    assert [each["exitCode"] for each in result.json["results"]] == [1] * 4
    assert not cluster.our_writes(ns)


def test_name_that_is_not_utf_8_is_an_error_and_no_crash(plugin, ns):
    # With -v a crash prints its traceback, which fails any test.
    assert_plain(plugin.shell(f"kubectl-unstick cm $(printf 'a\\377') -n {ns} -v", code=(1, 2)))


def test_printed_kubectl_commands_can_be_pasted(cluster, plugin, ns, roles):
    steps = plugin.now(f"role --all -n {ns} --dry-run -o json").json["steps"]
    assert sorted(step["object"]["name"] for step in steps) == sorted(NAMES)

    paste(plugin, [step["command"] for step in steps])

    assert remaining(cluster, ns) == set()


def test_command_that_a_refusal_offers_can_be_pasted(cluster, plugin, ns, roles):
    probe = cluster.create(objects.manifest("Role", "probe", ns))
    hooks = dead_webhook_for(cluster, probe, RBAC)
    refused = plugin.now(f"role -n {ns}", *NAMES, code=4)
    assert_plain(refused)

    paste(plugin, [line[line.index("kubectl") :] for line in offers(refused)])

    assert remaining(cluster, ns) == {"probe"}
    assert cluster.field(hooks, "webhooks") == hooks["webhooks"]


def offers(result):
    return [line for line in result.output.split("\n") if "kubectl unstick" in line]


def test_name_that_looks_like_a_number_is_a_string_in_cel(cluster, plugin, storage, ns):
    storage.volume()
    claim = cluster.wait(storage.claim("1e3"), "status.phase", "Bound")
    storage.pod(claim="1e3")
    cluster.delete(claim)
    cluster.create(objects.webhooks(ns, ns, "persistentvolumeclaims", ["CREATE"]))
    probe = ("POST", f"/api/v1/namespaces/{ns}/persistentvolumeclaims?dryRun=All")
    other = objects.claim("1000", ns, ns)
    wait_for(lambda: states.error_of(cluster.request, *probe, other), "the webhook to take effect")

    plugin.now(f"pvc 1e3 -n {ns} --rescue --yes --allow webhook")

    assert cluster.field(claim, "status.phase") == "Bound"
    assert not cluster.field(claim, "metadata.deletionTimestamp")


def test_words_of_the_server_cannot_drive_the_terminal(cluster, plugin, ns):
    message = f"before{ESCAPES}\r100%s {{0}} after"
    pod = objects.pod("hung", ns, node=states.add_node(cluster, ns)["metadata"]["name"])
    cluster.create(objects.warning(cluster.create_deleting(pod), "FailedKillPod", message))

    assert_plain(
        plugin.now(f"pod hung -n {ns} --yes", code=3).mentions("before", "100%s {0} after")
    )

    with Relay(cluster, Fault(reads("/hung"), status(400, message), ALWAYS)) as relay:
        failed = plugin.now(f"pod hung -n {ns} --yes", code=1, env=relay.env)
    assert_plain(failed.mentions("before", "100%s {0} after"))


def test_run_id_is_not_a_path(plugin):
    kept = next((Path(__file__).parents[1] / "journals" / "v1").iterdir())

    plugin("history", str(kept), code=1)
    plugin(f"history ../{kept.name} --backup-dir {kept}", code=1)
