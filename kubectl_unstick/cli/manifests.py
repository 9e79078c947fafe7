"""The objects that -f, -R and -k name, found and read as kubectl does."""

from __future__ import annotations

import glob
import json
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from kubectl_unstick.cluster.kubeconfig import find_kubectl
from kubectl_unstick.model import go_yaml
from kubectl_unstick.model.errors import UsageError
from kubectl_unstick.model.objects import dig
from kubectl_unstick.model.options import Manifested, check_name
from kubectl_unstick.model.text import excerpt

_LARGEST = 16 * 2**20
_ENDINGS = (".json", ".yaml", ".yml")
_STDIN = "-"
_SPACE = re.compile(r"\s*")
_TYPE = re.compile(r"([\w.-]+/)?[\w-]+ [\w-]+", re.ASCII)
_DEEPEST_LIST = 8
# Below this size, PyYAML has finished before kubectl has started.
_WORTH_A_PROCESS = 50_000
# kubectl takes only objects, so each document travels inside one.
_WRAPPER = "---\napiVersion: v1\nkind: Document\nmetadata: {{name: '{}'}}\ncontent:\n- {}\n"
_UNWRAP = '--output=jsonpath={.metadata.name} {.content}{"\\n"}'


class _Document(NamedTuple):
    """What stands between two `---`."""

    file: str
    first_line: int
    text: str


def read(names: Sequence[str], kustomization: str | None, *, recursive: bool) -> list[Manifested]:
    if names and kustomization is not None:
        raise UsageError("-f and -k cannot go together")
    contents = _files(names, recursive) if names else _kustomized(kustomization or "")
    if sum(map(len, contents.values())) > _LARGEST:
        raise UsageError("the manifests may have at most 16 MiB in all")
    found = objects_in(contents)
    if not found:
        raise UsageError(f"there is no object in {', '.join(names) or kustomization}")
    return found


def _files(names: Sequence[str], recursive: bool) -> dict[str, bytes]:
    contents, left = {}, _LARGEST + 1
    try:
        for path in dict.fromkeys(path for name in names for path in _paths(name, recursive)):
            with open(0 if path == _STDIN else path, "rb", closefd=path != _STDIN) as file:
                content = contents["stdin" if path == _STDIN else path] = file.read(left)
            left -= len(content)
    except OSError as error:
        raise UsageError(f'cannot read "{error.filename or "stdin"}": {error.strerror}') from None
    return contents


def _paths(name: str, recursive: bool) -> Iterator[str]:
    if name.startswith(("http://", "https://")):
        raise UsageError("-f takes no URL; download it, or pipe it into -f -")
    expanded = os.path.expanduser(name)
    exists = name == _STDIN or os.path.lexists(expanded)
    for path in [expanded] if exists else sorted(glob.glob(expanded)) or [expanded]:
        yield from _in_folder(path, recursive) if name != _STDIN and os.path.isdir(path) else [path]


def _in_folder(folder: str, recursive: bool) -> Iterator[str]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_dir(follow_symlinks=False):
            yield from _in_folder(entry.path, recursive) if recursive else ()
        elif entry.name.endswith(_ENDINGS):
            yield entry.path


def _kustomized(folder: str) -> dict[str, bytes]:
    if not os.path.isdir(path := os.path.expanduser(folder)):
        raise UsageError(f'-k needs a folder, and "{folder}" is none')
    command = [find_kubectl(), "kustomize", os.path.abspath(path)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        said = excerpt(done.stderr.decode(errors="replace")).removeprefix("error: ")
        raise UsageError(f"kubectl kustomize {folder}: {said}")
    return {f"the output of kubectl kustomize {folder}": done.stdout}


def objects_in(contents: dict[str, bytes]) -> list[Manifested]:
    documents = [each for file, content in contents.items() for each in _documents(file, content)]
    parsed, found = _parsed_by_kubectl(documents), list[Manifested]()
    for number, (file, first_line, text) in enumerate(documents):
        start = _skip_space(text, 0)
        line = first_line + text.count("\n", 0, start)
        try:
            values = _json_values(text, start, line) or [
                (line, parsed[number] if number in parsed else go_yaml.load(text, first_line))
            ]
        except go_yaml.InvalidYamlError as error:
            raise UsageError(f"{file}, {error}") from None
        for line, value in values:
            found += _objects(f"{file}, line {line}", value, {}, 0)
    return found


def _documents(file: str, content: bytes) -> Iterator[_Document]:
    try:
        # With a byte order mark kubectl takes UTF-16 too, which is what PowerShell's `>` writes.
        whole = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{file}, line {line}: this is not UTF-8 or UTF-16 text") from None
    line = 1
    for text in go_yaml.split(re.sub("\r\n?", "\n", whole)):
        yield _Document(file, line, text)
        line += text.count("\n")


def _parsed_by_kubectl(documents: Sequence[_Document]) -> dict[int, Any]:
    """Values by their document's number. kubectl is ten times as fast as PyYAML.

    It stops at a document that it cannot read. Its error can quote a Secret, so we drop that,
    and leave the rest to our own parser. So too with aliases, whose size kubectl does not limit.
    """
    wrapped = "".join(
        _WRAPPER.format(number, text.replace("\n", "\n  "))
        for number, (_, _, text) in enumerate(documents)
        # JSON is quick anyway, and the end mark of a document cannot be indented.
        if text.lstrip()[:1] not in ("", "{") and "\n..." not in text
        if not go_yaml.may_have_aliases(text)
    )
    if len(wrapped) < _WORTH_A_PROCESS:
        return {}
    # With --local it needs no server. Removing a missing annotation changes nothing.
    local = ["annotate", "--local", f"--kubeconfig={os.devnull}", "--filename=-", "none-", _UNWRAP]
    done = subprocess.run(
        [find_kubectl(), *local], input=wrapped.encode(), capture_output=True, check=False
    )
    parsed = {}
    with suppress(ValueError, RecursionError):
        for line in done.stdout.splitlines():
            number, _, content = line.partition(b" ")
            (parsed[int(number)],) = json.loads(content)
    return parsed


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
    for number, item in enumerate(items, 1):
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
