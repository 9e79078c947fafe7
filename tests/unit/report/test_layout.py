"""Lines and tables at any width."""

import re

import pytest

from kubectl_unstick.model.text import Advice
from kubectl_unstick.report.lines import Tone, marked, wrap
from kubectl_unstick.report.markdown import code
from kubectl_unstick.report.tables import Style
from support import screens


def printed(style, lines):
    return [part for line in lines for part in style.finish(line)]


def test_any_table_fits_and_loses_no_word(dice):
    def cell():
        sizes = dice.choices([2, 5, 9, 30, 63, 253], [9, 9, 9, 3, 1, 1], k=dice.randint(0, 8))
        return " ".join("".join(dice.choices("abc-./", k=size)) for size in sizes)

    for _ in range(150):
        style, columns = Style(width=dice.randint(80, 250)), dice.randint(1, 6)
        rows = [[cell() for _ in range(columns)] for _ in range(dice.randint(1, 3))]

        text = "\n".join(printed(style, style.table(["HEAD"] * columns, rows)))

        assert screens.too_wide(text, style.width) == []
        words = [word for word in text.split() if word not in ("HEAD", "Head:")]
        assert sorted(words) == sorted(word for row in rows for word in " ".join(row).split())


@pytest.mark.parametrize(
    "command",
    [
        f'kubectl patch pv disk -p \'{{"a":  "{"b c " * 30}"}}\'',
        "HELM_DRIVER=configmap helm rollback shop 1 -n web",
        "aws ec2 describe-volumes --volume-ids vol-1",
    ],
)
def test_command_stands_alone_and_unchanged(command):
    lines = printed(Style(width=80), [Advice("  > or do this", command)])

    assert [line.strip() for line in lines] == ["> or do this:", command]


@pytest.mark.parametrize(
    "start",
    ["error: kubectl is not on PATH", "kubectl proxy did not start", "why: helm has made one"],
)
def test_sentence_about_a_tool_is_wrapped(start):
    assert max(map(len, wrap(start + " and so on" * 20, 80))) <= 80


@pytest.mark.parametrize("width", [0, 80])
def test_colour_is_added_after_escaping(width):
    style, cell = Style(width=width, colour=True), marked(Tone.BAD, "a\x1b[2J\nb\u00b7")

    for lines in ([cell], style.table(["HEAD"], [[cell]])):
        assert printed(style, lines)[-1] == "\x1b[31ma\\x1b[2J\\nb\\xb7\x1b[0m"


@pytest.mark.parametrize("text", ["[a](http://b) @c <img>", "`", "a``b`", "` *x* `"])
def test_nothing_leaves_a_code_span(text):
    fence, inside = re.fullmatch(r"(`+)([^`].*?[^`])\1", code(text)).groups()

    assert fence not in inside
    assert inside.strip(" ") == text
