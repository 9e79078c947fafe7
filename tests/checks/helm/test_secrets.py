"""A chart can put a password in any text, so a conflict names the field and not its value."""

import pytest

from support import objects
from support.helm import PRIVATE_VALUE
from support.helm_states import placed

MARKER = "planted-marker"


@pytest.fixture
def major():
    return 4


def chart(text, image):
    container = {
        "name": "app",
        "image": image,
        "args": [f"--password={text}"],
        "env": [{"name": "DB_PASSWORD", "value": text}],
    }
    web = objects.workload("Deployment", "web", None, 0, {"containers": [container]})
    web["metadata"]["annotations"] = {"example.com/token": text, "image": text}
    return web, objects.manifest("ConfigMap", "settings", data={"url": text, "image": text})


def test_no_output_journal_step_or_ticket_holds_a_value(cluster, plugin, helm, ns):
    helm.install(*chart(f"{MARKER}-{{{{ .Values.password }}}}", "app:1"))
    for obj in chart(f"{MARKER}-rotated", "app:2"):
        cluster.patch(placed(helm, obj), obj, manager="kubectl-edit")
    repair = f"helm app -n {ns} --repair --allow in-use"

    results = [
        plugin(f"why helm app -n {ns} -o wide -v", code=3),
        plugin(f"why helm app -n {ns} -o json", code=3),
        plugin(f"helm app -n {ns} --yes"),
        plugin(f"{repair} --dry-run"),
        plugin(f"helm app -n {ns} --uninstall --dry-run -o json"),
        plugin.on_terminal(repair).answer("n").finish(4),
        repaired := plugin(f"{repair} --yes -o json"),
        ticket := plugin(f"history {repaired.json['run']} -o markdown"),
        plugin(f"history {repaired.json['run']} -o json"),
        plugin(f"undo {repaired.json['run']} --dry-run", code=(0, 4)),
    ]

    ticket.mentions("DB_PASSWORD", ".args", "example.com/token", ".data.url", '"app:2"')
    (journal,) = plugin.state.rglob("journal.jsonl")
    for text in [journal.read_text(), *(each.output for each in results)]:
        assert MARKER not in text
        assert PRIVATE_VALUE not in text
