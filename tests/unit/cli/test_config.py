"""The config file, as people really write and save it."""

import pytest

from kubectl_unstick.cli import arguments
from kubectl_unstick.cli.config import load_config
from kubectl_unstick.model import kinds
from kubectl_unstick.model.config import Config, Rule
from kubectl_unstick.model.errors import UsageError
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.steps import Risk

RULES = """\
finalizers:
- name: bakery.example.com/*      # a comment
  controller: ovens/oven-operator
  skips: the oven stays hot
  risk: leak
  never: true
  runbook: https://wiki.example.com/ovens
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        file = tmp_path / "team.yaml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(str(file))

    return load


@pytest.mark.parametrize(
    "saved",
    [
        RULES,
        RULES.replace("\n", "\r\n"),
        RULES.encode("utf-8-sig"),
        RULES.replace("\n", "\r\n").encode("utf-16"),
        f"---\n{RULES}---\n",
        RULES.replace("leak", "[Leak]").replace("true", '"Yes"'),
    ],
)
def test_rule_reads_the_same_however_it_was_saved(load, saved):
    assert load(saved).rule_for("bakery.example.com/cool") == Rule(
        "bakery.example.com/cool",
        "ovens/oven-operator",
        "the oven stays hot",
        frozenset({Risk.LEAK}),
        True,
        "https://wiki.example.com/ovens",
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            RULES.replace("never", "nevr"),
            'line 6, column 3: unknown key "nevr"; did you mean never',
        ),
        (RULES.replace("leak", "leek"), 'line 5, column 9: unknown risk "leek"'),
        (RULES.replace("true", "maybe"), "line 6, column 10: expected true or false"),
        (RULES.replace("true", ""), "line 6, column 9: expected true or false"),
        (RULES.replace("ovens/", ""), "line 3, column 15: a controller is NAMESPACE/WORKLOAD"),
        (RULES + RULES, 'line 8, column 1: the key "finalizers" is given twice'),
        ("finalizers:\n- never: true", 'line 2, column 3: this rule needs the "name"'),
        ("finalizers:\n- name: a, b", "line 2, column 9: expected one name or pattern"),
        ("finalizers:\n  name: a", "line 2, column 3: expected a list"),
        ("finalizers:\n\t- name: a", "line 2, column 1: "),
        ("ignore:\n- reason: all", "line 2, column 3: this entry needs"),
        ("- name: a", "line 1, column 1: expected KEY: VALUE"),
        (b"finalizers: \xff", "position 12: it is not UTF-8 text"),
        pytest.param("- " * 5000, "nested too deeply", id="deep"),
        pytest.param(
            "finalizers:\n- &a0 {name: a}\n"
            + "".join(f"- &a{n + 1} {{<<: [{f'*a{n},' * 9}]}}\n" for n in range(11)),
            "aliases expand to more than 100 times",
            id="aliases",
        ),
        ("finalizers:\n- name:\xa0a\n  never: true", "no-break space"),
        pytest.param("#" * 2**21, "at most 1 MiB", id="large"),
    ],
)
def test_bad_file_is_refused_with_its_place(load, content, message):
    with pytest.raises(UsageError) as refused:
        load(content)

    assert "team.yaml" in str(refused.value)
    assert message in str(refused.value)


def test_only_the_default_file_may_be_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    default = tmp_path / "kubectl-unstick/config.yaml"

    def usual():
        return arguments.parse(arguments.read(["scan"])).intent.config

    assert usual() == Config()
    with pytest.raises(UsageError, match="No such file"):
        load_config(str(default))

    default.parent.mkdir()
    default.write_text(RULES)
    assert usual().rule_for("bakery.example.com/x").never


def test_exact_rule_cannot_lift_a_wider_one(load):
    exact = "- {name: bakery.example.com/x, never: false, risk: in-use, skips: crumbs}"

    rule = load(RULES + exact).rule_for("bakery.example.com/x")

    assert (rule.never, rule.risk, rule.skips) == (True, {Risk.LEAK, Risk.IN_USE}, "crumbs")


def test_rules_can_share_fields_through_an_anchor(load):
    config = load("finalizers:\n- &first {name: a, never: true}\n- {<<: *first, name: b}")

    assert [config.rule_for(name).never for name in "abc"] == [True, True, False]


@pytest.mark.parametrize(
    ("entry", "ignored"),
    [
        ("kind: Deployment", True),
        ("kind: DEPLOYMENTS", True),
        ("kind: deployments.apps, namespace: sh*, name: w?b", True),
        ("kind: pod", False),
        ("namespace: shop, name: db", False),
    ],
)
def test_ignore_list(load, entry, ignored):
    config = load(f"ignore: [{{{entry}, reason: known}}]".replace("w?b", '"w?b"'))

    assert config.ignores(Ref(kinds.DEPLOYMENT, "shop", "web")) == ("known" if ignored else None)
