"""On a terminal the answer comes first, and all fits the window. A pipe gets one row a line."""

import re

import pytest

from support import objects, screens, states
from support.objects import held
from support.plugin import NOW
from support.screens import unwrapped

COLOUR = re.compile(r"\x1b\[\d+m")


@pytest.fixture
def notes(cluster, ns):
    return cluster.create_deleting(held("notes", ns))


@pytest.mark.parametrize("columns", [80, 200])
def test_longest_names_stay_whole_and_all_else_fits(cluster, plugin, name, columns):
    ns, longest = name.ljust(63, "n"), ".".join(["o" * 63] * 4)[:253]
    finalizer = f"{name}.{'f' * 62}.{'g' * 63}.{'h' * 63}.{'i' * 44}.example/{'j' * 63}"
    cluster.create(objects.namespace(ns))
    annotations = {"arn": "arn:aws:s3:::bucket"}
    obj = held(longest, ns, finalizers=[finalizer], annotations=annotations)
    cluster.create_deleting(obj)

    def screen(line, *answers, code):
        run = plugin.on_terminal(f"{line} -n {ns} {NOW}", columns=columns)
        for answer in answers:
            run.answer(answer)
        text = run.finish(code).stdout
        assert screens.too_wide(text, columns) == []
        assert f"configmap/{longest}" in text
        assert finalizer in text
        return text

    (offered,) = screens.commands(screen("scan", code=3))
    assert offered == f"kubectl unstick configmap/{longest} -n {ns} --older-than=0s"
    assert screen(f"why cm {longest}", code=3).startswith("Cause:")
    assert "Fix: remove finalizer" in unwrapped(screen(f"cm {longest}", "n", code=4))
    refusal = screen(f"cm {longest} --yes", code=4)
    assert screens.commands(refusal)[-1].endswith("--yes --allow leak")
    assert cluster.get(obj)
    screen("triage", "?1", "1", "y", code=0)
    assert cluster.get(obj) is None


def test_pipe_has_one_row_a_line_and_commands_that_ask_nothing(plugin, ns, notes):
    lines = plugin.now(f"scan -n {ns}", code=3, env={"COLUMNS": 40}).stdout.splitlines()

    assert re.split("  +", lines[2]) == [
        *("#", "CAUSE", "OBJECTS", "NAMESPACE", "STUCK", "HELD BY", "WHY")
    ]
    assert len(re.split("  +", lines[3])) == 7
    assert lines[6].endswith(f"kubectl unstick configmap/notes -n {ns} --older-than=0s --yes")


def test_json_on_a_terminal_is_as_in_a_pipe(plugin, ns, notes):
    run = plugin.on_terminal(f"scan -n {ns} -o json --color always {NOW}")

    assert run.finish(3).json["groups"][0]["commands"][0].endswith("--yes")
    assert not COLOUR.search(run.raw)


@pytest.mark.parametrize(
    ("flags", "env", "coloured"),
    [
        ("", {"NO_COLOR": ""}, True),
        ("", {"NO_COLOR": "1"}, False),
        ("", {"TERM": "dumb"}, False),
        ("--color=never", {}, False),
        ("--color ALWAYS", {"NO_COLOR": "1"}, True),
    ],
)
def test_colour(plugin, flags, env, coloured):
    run = plugin.on_terminal(f"history no-such-run {flags}", env=env)
    run.finish(1).mentions("error: no run")

    assert bool(COLOUR.search(run.raw)) == coloured


def test_pipe_has_colour_only_if_asked(plugin, ns, notes):
    plain = plugin.now(f"cm notes -n {ns} --dry-run").stdout
    coloured = plugin.now(f"cm notes -n {ns} --dry-run --color always").stdout

    assert not COLOUR.search(plain)
    assert COLOUR.search(coloured)
    assert len(coloured.splitlines()) == len(plain.splitlines())


def test_progress_tells_what_it_waits_for_and_leaves_nothing(cluster, plugin, ns):
    cluster.create(held("notes", ns))
    states.terminate(cluster, ns)

    run = plugin.on_terminal(f"ns {ns} --yes --older-than 25s --timeout 3s")
    result = run.finish(3)

    assert re.search(rf"\[\ds\] waiting \d+s for namespace/{ns}", run.raw)
    assert not re.search(r"\[\ds\]|\x1b|\r", result.stdout)


def test_full_disk_is_an_error_but_stops_no_run(cluster, plugin, ns, notes):
    plugin.shell(f"kubectl unstick cm notes -n {ns} --yes {NOW} >/dev/full", code=1)

    assert cluster.get(notes) is None
    for line in ("history", "history -o json", f"scan -n {ns} -o prometheus", "--help"):
        result = plugin.shell(f"kubectl unstick {line} >/dev/full", code=1)
        assert result.stderr == "error: cannot write the output: No space left on device\n"


def test_closed_pipe_is_quiet(plugin):
    line = "mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; kubectl-unstick --help >&4"

    assert plugin.shell(line).output == ""


def test_name_output_has_the_targets_of_a_dry_run(cluster, plugin, ns, notes):
    result = plugin.now(f"cm notes -n {ns} --dry-run -o name")

    assert result.stdout == f"configmap/notes -n {ns}\n"
    assert cluster.get(notes)
