"""The objects that a file of manifests names, read as kubectl reads them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from kubectl_unstick.model import go_yaml
from kubectl_unstick.model.errors import UsageError
from kubectl_unstick.model.objects import dig
from kubectl_unstick.model.options import Manifested, check_name

_SPACE = re.compile(r"\s*")
_TYPE = re.compile(r"([\w.-]+/)?[\w-]+ [\w-]+", re.ASCII)
_DEEPEST_LIST = 8


def objects_in(file: str, content: bytes) -> Iterator[Manifested]:
    try:
        # With a byte order mark kubectl takes UTF-16 too, which is what PowerShell's `>` writes.
        text = content.decode(json.detect_encoding(content))
        for line, document in _documents(re.sub("\r\n?", "\n", text)):
            yield from _objects(f"{file}, line {line}", document, {}, 0)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{file}, line {line}: this is not UTF-8 or UTF-16 text") from None
    except go_yaml.InvalidYamlError as error:
        raise UsageError(f"{file}, {error}") from None


def _documents(text: str) -> Iterator[tuple[int, Any]]:
    """Each with the line on which it starts."""
    first_line = 1
    for document in go_yaml.split(text):
        start = _skip_space(document, 0)
        line = first_line + document.count("\n", 0, start)
        yield from _json_values(document, start, line) or [
            (line, go_yaml.load(document, first_line))
        ]
        first_line += document.count("\n")


def _json_values(text: str, start: int, line: int) -> list[tuple[int, Any]]:
    """JSON objects may follow each other with nothing between. Empty if this is not JSON."""
    values: list[tuple[int, Any]] = []
    while text.startswith("{", start):
        try:
            value, end = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError):
            break
        values.append((line, value))
        after = _skip_space(text, end)
        start, line = after, line + text.count("\n", start, after)
    # YAML can start with a brace too, and can end with a comment.
    if values and go_yaml.load(text[start:], line) is not None:
        raise go_yaml.InvalidYamlError("this is not a JSON object", line, 1)
    return values


def _skip_space(text: str, start: int) -> int:
    found = _SPACE.match(text, start)
    return found.end() if found else start


def _objects(place: str, document: Any, usual: dict[str, str], depth: int) -> Iterator[Manifested]:
    """`usual` is the type of a list's items, which the API server leaves out of each."""
    if document is None:
        return
    if not isinstance(document, dict):
        raise UsageError(f"{place}: this is not a Kubernetes object")
    typed = {**usual, **document}
    api_version, kind = (_text(place, typed, field) for field in ("apiVersion", "kind"))
    if not _TYPE.fullmatch(f"{api_version} {kind}"):
        raise UsageError(f'{place}: "{api_version}" and "{kind}" are no apiVersion and kind')
    if kind == "Kustomization" and api_version.startswith("kustomize.config.k8s.io/"):
        raise UsageError(f"{place}: this is a kustomization; give its folder with -k")
    if not (kind.endswith("List") and "items" in document):
        named = dig(document, ("metadata", "namespace")) not in (None, "")
        namespace = _name(place, document, "namespace") if named else ""
        yield Manifested(place, api_version, kind, namespace, _name(place, document, "name"))
        return
    items = document["items"] or []
    if not isinstance(items, list) or depth > _DEEPEST_LIST:
        raise UsageError(f"{place}: its items are not a list of objects")
    usual = {"apiVersion": api_version, "kind": kind.removesuffix("List")}
    # An alias can name one item any number of times.
    for number, item in {id(item): (n, item) for n, item in enumerate(items, 1)}.values():
        yield from _objects(f"{place}, item {number}", item, usual, depth + 1)


def _text(place: str, document: Any, *path: str) -> str:
    value = dig(document, path)
    if value in (None, ""):
        raise UsageError(f"{place}: the object has no {'.'.join(path)}")
    if not isinstance(value, str):
        raise UsageError(f"{place}: {'.'.join(path)} is not text; put it in quotes")
    return value


def _name(place: str, document: Any, field: str) -> str:
    return check_name(_text(place, document, "metadata", field), f"{field} ({place})")
