"""--help is short, and every flag has a page."""

import re

import pytest

from kubectl_unstick.cli import commands
from kubectl_unstick.cli.main import run

NAMES = [*commands.SUBCOMMANDS, "TYPE"]


@pytest.fixture
def page(capfd, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def page(line):
        assert run(line.split()) == 0
        return capfd.readouterr().out

    return page


def flags_in(text):
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE))


def test_first_page_fits_45_lines_and_lists_every_command(page):
    text = page("--help")

    assert len(text.splitlines()) <= 45
    assert [name for name in NAMES if f"\n  {name}  " not in text] == []


@pytest.mark.parametrize("name", ["", *NAMES])
def test_fits_80_columns_with_the_examples_first(page, name):
    lines = page(f"{name} --help").splitlines()

    assert [line for line in lines if len(line) > 80 and "  kubectl unstick" not in line] == []
    assert lines.index("Examples:") < 6


def test_every_flag_is_on_some_page(page):
    shown = flags_in(page("options") + "".join(page(f"{name} --help") for name in NAMES))

    flags = [flag for flag in commands.FLAGS.values() if not flag.hidden]
    assert [flag.name for flag in flags if not shown & set(flag.opts)] == []


def test_a_command_shows_only_its_own_flags(page):
    assert flags_in(page("why --help")) == {"--unwell"}
    assert flags_in(page("help ns")) == {"--rescue", "--save-secrets"}


@pytest.mark.parametrize("line", ["pod --help", "-f app.yaml -h", "help TYPE"])
def test_page_of_any_type(page, line):
    assert "--filename" in flags_in(page(line))
