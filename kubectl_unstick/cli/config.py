"""Reads the config file. It is read as YAML nodes, so that every error has its place."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

import yaml
from yaml.constructor import SafeConstructor
from yaml.reader import ReaderError

from kubectl_unstick.model.config import EXTERNAL, Config, Ignore, Rule
from kubectl_unstick.model.errors import UsageError
from kubectl_unstick.model.go_yaml import BoundedLoader, invisible_cause
from kubectl_unstick.model.steps import Risk, risk_names
from kubectl_unstick.model.text import excerpt, suggestion

_LARGEST = 2**20
_NULL = "tag:yaml.org,2002:null"


def load_config(path: str) -> Config:
    try:
        with open(path, "rb") as file:
            content = file.read(_LARGEST + 1)
    except OSError as error:
        raise UsageError(f'cannot read the config file "{path}": {error.strerror}') from None
    if len(content) > _LARGEST:
        raise UsageError(f"{path}: a config file may have at most 1 MiB")
    sections = {"finalizers": _list_of(_rule), "ignore": _list_of(_ignore)}
    try:
        documents = [_fields(node, sections) for node in yaml.compose_all(content, BoundedLoader)]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        problem = ", ".join(filter(None, (error.context, error.problem)))
        raise UsageError(f"{path}{place}: {problem}{invisible_cause(error)}") from None
    except ReaderError as error:
        raise UsageError(f"{path}, position {error.position}: it is not UTF-8 text") from None
    except RecursionError:
        raise UsageError(f"{path}: it is nested too deeply") from None
    return Config(
        path,
        finalizers=tuple(rule for each in documents for rule in each.get("finalizers", ())),
        ignore=tuple(entry for each in documents for entry in each.get("ignore", ())),
    )


def _rule(node: yaml.Node) -> Rule:
    readers = {
        "name": _word,
        "controller": _controller,
        "skips": _text,
        "risk": _risks,
        "never": _boolean,
        "runbook": _text,
    }
    fields = _fields(node, readers)
    if "name" not in fields:
        raise _wrong(node, 'this rule needs the "name" of a finalizer')
    return Rule(**fields)


def _ignore(node: yaml.Node) -> Ignore:
    fields = _fields(node, {"kind": _word, "namespace": _word, "name": _word, "reason": _text})
    if not fields.keys() - {"reason"}:
        raise _wrong(node, 'this entry needs a "kind", a "namespace" or a "name"')
    return Ignore(**fields)


def _fields(node: yaml.Node, readers: Mapping[str, Callable[[yaml.Node], Any]]) -> dict[str, Any]:
    if node.tag == _NULL:
        return {}
    if not isinstance(node, yaml.MappingNode):
        raise _wrong(node, f"expected KEY: VALUE, with the keys {', '.join(readers)}")
    seen = set()
    for key, _ in node.value:
        # YAML would let the second win, and so drop rules without a word.
        if _text(key) in seen:
            raise _wrong(key, f'the key "{key.value}" is given twice')
        seen.add(_text(key))
    merged = yaml.MappingNode(node.tag, list(node.value), node.start_mark, node.end_mark)
    SafeConstructor().flatten_mapping(merged)
    fields = {}
    for key, value in merged.value:
        name = _text(key)
        if name not in readers:
            hint = suggestion(name.lower(), readers) or f"; the keys are {', '.join(readers)}"
            raise _wrong(key, f'unknown key "{excerpt(name, 60)}"{hint}')
        fields[name] = readers[name](value)
    return fields


def _list_of(read: Callable[[yaml.Node], Any]) -> Callable[[yaml.Node], list[Any]]:
    def read_all(node: yaml.Node) -> list[Any]:
        if node.tag == _NULL:
            return []
        if not isinstance(node, yaml.SequenceNode):
            raise _wrong(node, 'expected a list, in which each entry starts with "- "')
        return [read(each) for each in node.value]

    return read_all


def _text(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise _wrong(node, "expected one piece of text")
    return "" if node.tag == _NULL else " ".join(node.value.split())


def _word(node: yaml.Node) -> str:
    # Anything else could match no name, and the entry would do nothing without a word.
    if not re.fullmatch(r"[\w.:/@*?!\[\]-]+", _text(node), re.ASCII):
        raise _wrong(node, f'expected one name or pattern, not "{excerpt(_text(node), 60)}"')
    return _text(node)


def _controller(node: yaml.Node) -> str:
    name = _text(node).lower()
    if name not in ("", EXTERNAL) and not re.fullmatch(r"[a-z0-9-]+/[a-z0-9.-]+", name):
        raise _wrong(node, f'a controller is NAMESPACE/WORKLOAD or "{EXTERNAL}", not "{name}"')
    return name


def _risks(node: yaml.Node) -> frozenset[Risk]:
    listed = node.value if isinstance(node, yaml.SequenceNode) else [node]
    names = [name for each in listed for name in _text(each).lower().replace(",", " ").split()]
    known = risk_names(Risk)
    for name in names:
        if name not in known:
            hint = suggestion(name, known) or f"; the risks are {', '.join(known)}"
            raise _wrong(node, f'unknown risk "{name}"{hint}')
    return frozenset(map(Risk, names))


def _boolean(node: yaml.Node) -> bool:
    value = SafeConstructor.bool_values.get(_text(node).lower())
    if value is None:
        raise _wrong(node, f'expected true or false, not "{_text(node)}"')
    return value


def _wrong(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
