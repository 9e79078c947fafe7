"""-f takes what kubectl takes, however the file was saved."""

import codecs
import json

import pytest

from kubectl_unstick.cli.manifests import objects_in, read
from kubectl_unstick.model.errors import UsageError
from support.objects import manifest

A, B = manifest("ConfigMap", "a", "shop"), manifest("Secret", "b")
YAML = """\
# caf\u00e9
apiVersion: v1
kind: ConfigMap
metadata: {name: a, namespace: shop}
---
--- # nothing
apiVersion: v1
kind: Secret
metadata:
  name: b
  namespace:
---
"""
NESTED_LISTS = "\n".join(
    [
        "apiVersion: v1\nkind: List\nparts:",
        "- &a0 {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
        *(f"- &a{n + 1} {{kind: List, items: [{f'*a{n},' * 9}]}}" for n in range(7)),
        "items: [*a7]",
    ]
)


def named(content):
    return [each[1:] for each in objects_in({"app.yaml": content})]


@pytest.mark.parametrize(
    "content",
    [
        YAML.encode(),
        YAML.replace("\n", "\r").encode(),
        YAML.replace("\n", "\r\n").encode("utf-8-sig"),
        YAML.replace("\n", "\r\n").encode("utf-16"),
        codecs.BOM_UTF16_BE + YAML.encode("utf-16-be"),
        (json.dumps(A, indent="\t") + json.dumps(B)).encode(),
        f"{json.dumps(A)}\n---\n{json.dumps(B)} # last\n".encode(),
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [A, B]}).encode(),
        json.dumps(
            {"apiVersion": "v1", "kind": "SecretList", "items": [A, {"metadata": B["metadata"]}]}
        ).encode(),
    ],
)
def test_same_objects(content):
    assert named(content) == [("v1", "ConfigMap", "shop", "a"), ("v1", "Secret", "", "b")]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"---\n\nkind: Pod\n", "line 3: the object has no apiVersion"),
        (b"apiVersion: v1\nkind: Pod\nmetadata: {generateName: a}", "has no metadata.name"),
        (b"apiVersion: v1\nkind: Pod\nmetadata: {name: 7}", "put it in quotes"),
        (b"apiVersion: v1\nkind: Pod\nmetadata: {name: ../a}", "not a valid name"),
        (b"apiVersion: v1\nkind: List\nitems: [[]]", "line 1, item 1: this is not a Kubernetes"),
        (b"apiVersion: v1\nkind: List\nitems: 3", "not a list"),
        (b"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization", "-k"),
        (json.dumps(A).encode() + b'\n{"kind": ', "line 2"),
        (b"a: b\nc: caf\xe9", "line 2: this is not UTF-8"),
        (b"apiVersion: v1\nkind: Pod.\nmetadata: {name: a}", "no apiVersion and kind"),
        pytest.param(NESTED_LISTS.encode(), "aliases expand to more than 100 times", id="aliases"),
        (b"metadata:\n\tname: a\n  namespace: b", "not with a tab"),
        ("apiVersion:\xa0v1\nkind: Pod".encode(), "no-break space"),
        (b"just words", "not a Kubernetes object"),
    ],
)
def test_bad_file_is_named_with_its_place(content, said):
    with pytest.raises(UsageError, match=r"app\.yaml") as error:
        named(content)

    assert said in str(error.value)


def test_folders(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "a.yml").write_text(json.dumps(A))
    (tmp_path / "deep" / "b.json").write_text(json.dumps(B))
    (tmp_path / "notes.txt").write_text("[")

    def names(path, recursive=False):
        return [each.name for each in read([str(path)], None, recursive=recursive)]

    assert names(tmp_path) == ["a"]
    assert names(tmp_path, recursive=True) == ["a", "b"]
    assert names(tmp_path / "*" / "*.json") == ["b"]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("missing.yaml", "No such file"),
        ("/dev/null", "no object"),
        ("/dev/zero", "16 MiB"),
        ("https://127.0.0.1:1/app.yaml", "no URL"),
    ],
)
def test_input_that_is_refused(name, said):
    with pytest.raises(UsageError, match=said):
        read([name], None, recursive=False)
