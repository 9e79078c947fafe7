import pytest

from kubectl_unstick.model import go_yaml


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a:\tb\tc\t# note", {"a": "b\tc"}),
        ("a: |\n  b\n  \tc\n", {"a": "b\n\tc\n"}),
        ("a: |-# note\n  b\n", {"a": "b"}),
        ("a: =", {"a": "="}),
        ('a: "it\\\'s"', {"a": "it's"}),
        ("a: !custom b", {"a": "b"}),
        ("a: 2024-13-45", {"a": "2024-13-45"}),
        (
            "[y, No, ~, 1e3, 0o17, 017, 1_0, 1:30, '1']",
            [True, False, None, 1e3, 15, 15, 10, "1:30", "1"],
        ),
        ("[&x 1, &x 2, *x]", [1, 2, 2]),
        ("a: 1\na: 2", {"a": 2}),
        ("a: 1\n<<: {a: 2, b: 3}\nb: 4", {"a": 2, "b": 4}),
        ("on: 1\n2: 3", {"true": 1, "2": 3}),
        ("\ufeffa: 1\r\nb: 2\r\n", {"a": 1, "b": 2}),
        ('{\n\t"a": [\n\t\t"b\\/c"\n\t]\n}', {"a": ["b/c"]}),
        ("a: 1\n...\n] rubbish", {"a": 1}),
        ("# nothing", None),
    ],
)
def test_reads_what_go_reads(text, value):
    assert go_yaml.load(text) == value


def test_reads_each_document():
    assert list(go_yaml.load_all("---\na: 1\n--- # note\nb: 2\n")) == [None, {"a": 1}, {"b": 2}]


@pytest.mark.parametrize(
    ("text", "line", "column"),
    [
        ("a: 1\n---\nb: 2\nc: hunter2: d\n", 4, 11),
        ("a: 1\nb: hunter2\x00\n", 2, 11),
        ("a: *missing", 1, 4),
        ("a: 1\n---\n&x [*x]", 3, 5),
        ('a: "\\UFFFFFFFF"', 1, 1),
    ],
)
def test_error_gives_its_place_in_the_file_and_quotes_no_line(text, line, column):
    with pytest.raises(go_yaml.InvalidYamlError) as raised:
        list(go_yaml.load_all(text))

    assert (raised.value.line, raised.value.column) == (line, column)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(["- &a0 x", *(f"- &a{n + 1} [*a{n}, *a{n}]" for n in range(100))]),
        "\n".join(["- &a0 {a: b}", *(f"- &a{n + 1} {{<<: [*a{n}, *a{n}]}}" for n in range(100))]),
        f"- &long {'x' * 2000}\n- ? [{'*long,' * 500}]",
    ],
    ids=["nested", "merged", "long-text"],
)
def test_aliases_that_stand_for_too_much_are_refused(text):
    assert go_yaml.may_have_aliases(text)
    with pytest.raises(go_yaml.InvalidYamlError, match="100 times the size of the text, or 16 MiB"):
        go_yaml.load(text)


def test_an_anchor_may_be_used_often():
    text = "- &labels {app: shop, tier: web, team: a}\n" + "- labels: *labels\n" * 1000

    assert go_yaml.load(text)[-1] == {"labels": {"app": "shop", "tier": "web", "team": "a"}}
