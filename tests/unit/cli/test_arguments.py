"""Every word of a command line is used or refused, and so is the usual config file."""

import shlex

import pytest

from kubectl_unstick.cli import arguments
from kubectl_unstick.cli.commands import ANY_TYPE, SUBCOMMANDS
from kubectl_unstick.model.errors import UsageError

RULES = "finalizers: [{name: a, never: true}]"


@pytest.fixture(autouse=True)
def config_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))


def parse(line):
    return arguments.parse(arguments.read(shlex.split(line)))


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("wyh cm/held --yes", "did you mean why?"),
        ("WHYY cm/held other", "did you mean why?"),
        ("describe cm/held", '"describe" cannot stand before TYPE/NAME'),
        ("secret cm/held", '"secret" cannot'),
        ("--dry-run client cm/held", '"client" cannot'),
        ("why get cm/held", '"get" cannot'),
        ("patch-finalizers why cm/held", '"why" cannot'),
        ("cm/held why", '"why" needs its type'),
        ("scan pods", "takes no names"),
        ("triage 1", "takes no names"),
        ("undo a b", "takes RUN"),
        ("undo", "takes RUN"),
        ("cm -l a=1 -l b=2", "--selector is given as a=1 and b=2"),
        ("cm a --config one --config two", "--config is given as one and two"),
        ("-k one -k two", "--kustomize is given"),
        ("pv a --for a/b --for c/d", "--for is given"),
        ("cm a -n one --namespace two", "one and two"),
    ],
)
def test_word_that_would_be_dropped_is_refused(line, said):
    with pytest.raises(UsageError) as error:
        parse(line)

    assert said in str(error.value)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("cm a secret/b", [("cm", "a"), ("secret", "b")]),
        ("why cm/a secret/b", [("cm", "a"), ("secret", "b")]),
        ("NS namespace/a b", [("namespace", "a"), ("namespace", "b")]),
        ("cm a -n one -n one -n ''", [("cm", "a")]),
    ],
)
def test_words_that_are_all_used(line, named):
    assert parse(line).selection.named() == named


@pytest.mark.parametrize(
    "line",
    [
        line
        for command in (*SUBCOMMANDS.values(), ANY_TYPE)
        for line in command.examples
        if "-f " not in line
    ],
)
def test_example_parses_with_the_flags_that_a_script_gives_to_all(line):
    options = parse(f"{line} --yes --no-backup --timeout 1m")

    assert (options.consent.yes, options.no_backup, options.timeout) == (True, True, 60)


def save(file):
    file.parent.mkdir(exist_ok=True)
    file.write_text(RULES)
    return file


@pytest.mark.parametrize("beside_the_right_one", [False, True])
@pytest.mark.parametrize(
    "name",
    [
        "kubectl-unstick/config.yml",
        "kubectl-unstick/Config.YML",
        "kubectl-unstick/config.yaml.txt",
        "kubectl-unstick/config.json",
        "kubectl-unstick/config",
        "kubectl-unstick.yaml",
        "kubectl_unstick/config.yaml",
        "unstick/config.yaml",
    ],
)
def test_misnamed_config_stops_the_run(tmp_path, name, beside_the_right_one):
    file = save(tmp_path / name)
    if beside_the_right_one:
        save(tmp_path / "kubectl-unstick/config.yaml")

    with pytest.raises(UsageError) as error:
        parse("cm held --yes")

    assert f"{file} is not read" in str(error.value)
    assert f"{tmp_path}/kubectl-unstick/config.yaml" in str(error.value)
    assert parse(f"cm held --config {file}").intent.config.finalizers


def test_other_files_and_a_link_are_no_mistake(tmp_path):
    folder = tmp_path / "kubectl-unstick"
    for name in ("prod.yaml", "config.yaml.bak", "config.yaml~"):
        save(folder / name)
    assert not parse("scan").intent.config.finalizers

    (folder / "config.yaml").symlink_to(save(folder / "config.yml"))
    assert parse("scan").intent.config.finalizers


@pytest.mark.parametrize("link", ["kubectl-unstick", "kubectl-unstick/config.yaml"])
def test_broken_link_stops_the_run(tmp_path, link):
    (tmp_path / link).parent.mkdir(exist_ok=True)
    (tmp_path / link).symlink_to("nowhere")

    with pytest.raises(UsageError, match="cannot read the config file"):
        parse("scan")
