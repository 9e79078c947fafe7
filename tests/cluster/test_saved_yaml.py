"""kubectl and PyYAML read our YAML back as the very same values."""

import json
import random

import yaml

from kubectl_unstick.model.yaml_text import as_yaml

WORDS = """
y N yes On OFF true Null ~ << = 1e3 0o7 0x1F 0b1 017 1_000 1:30 .5 .inf -.INF .NaN 1Gi 1E
2026-01-01 2026-01-01T00:00:00Z 12345678-1234-1234-1234-123456789012
--- ... - ? : # &a *a !!int | > % @ ` [] {} a: a#b /a a/b
"""
LOOKALIKES = [
    *WORDS.split(),
    *("", " ", "a: b", "a #b", "- a", "yes\n", "a\n", "\\n", "k" * 1001, "\x00" * 300),
]
CHARACTERS = "ay1.-:#'\"\\ \t\r\n\x00\x1b\x7f\x85\xa0\xe9\u2028\ufeff\ufffe\U0001f600"
OTHERS = [None, True, False, 0, -1, 2**63 - 1, 0.5, 1e30, -1e-07, 1.5e300, [], {}]


def text(draw):
    made_up = "".join(draw.choices(CHARACTERS, k=draw.randrange(6)))
    return draw.choice([made_up, draw.choice(LOOKALIKES)])


def value(draw, depth):
    shape = draw.randrange(4 if depth else 2)
    if shape < 2:
        return text(draw) if shape else draw.choice(OTHERS)
    items = [value(draw, depth - 1) for _ in range(draw.randrange(5))]
    return items if shape == 2 else {text(draw): item for item in items}


def test_any_value_comes_back(cluster):
    draw = random.Random(1)
    spec = {each: each for each in LOOKALIKES}
    spec["drawn"] = [value(draw, 4) for _ in range(500)]
    head = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}}
    original = {**head, "spec": spec}

    written = as_yaml(original)

    assert written.isascii()
    assert yaml.safe_load(written) == original
    read = cluster.kubectl("label", "--local", "-f", "-", "a=b", "-o", "json", stdin=written)
    assert json.loads(read)["spec"] == spec


def test_layout_is_that_of_kubectl():
    ports = [{"name": "web", "port": 80}]

    written = as_yaml({"spec": {"ports": ports, "size": "1Gi"}})

    assert written == "spec:\n  ports:\n  - name: web\n    port: 80\n  size: 1Gi\n"
