"""YAML as the Go parser of kubectl and Helm reads it. That takes more than PyYAML does."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, ClassVar

import yaml

_WORDS = {
    spelling: value
    for words, value in (("y yes on true", True), ("n no off false", False), ("null ~", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO]?[0-7]+|0[bB][01]+|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_SEPARATOR = re.compile(r"^---", re.MULTILINE)
_ANCHOR, _ALIAS = re.compile(r"&([\w-]+)", re.ASCII), re.compile(r"\*([\w-]+)", re.ASCII)
# What aliases may add to a text. The factor is Go's.
_MOST_TIMES, _MOST_MIB = 100, 16
TOO_MANY_ALIASES = (
    f"its aliases expand to more than {_MOST_TIMES} times the size of the text, or {_MOST_MIB} MiB"
)
_PLAIN = "plain"
_TYPED = {_PLAIN, *(f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null"))}


class InvalidYamlError(Exception):
    """Lines and columns count from 1. Its text quotes no line, which could hold a password."""

    def __init__(self, problem: str, line: int, column: int) -> None:
        super().__init__(f"line {line}, column {column}: {problem}")
        self.problem, self.line, self.column = problem, line, column


def split(text: str) -> list[str]:
    """The documents, as Go's tools cut them before they parse. Joined by `---`, they are `text`."""
    return _SEPARATOR.split(text)


def may_have_aliases(text: str) -> bool:
    return not set(_ANCHOR.findall(text)).isdisjoint(_ALIAS.findall(text))


def load_all(text: str) -> Iterator[Any]:
    """An empty document is None."""
    line = 1
    for document in split(text):
        yield load(document, first_line=line)
        line += document.count("\n")


def load(text: str, first_line: int = 1) -> Any:
    """Go stops at the end of the first document."""
    try:
        loader = _Loader(text)
        return _value(loader.get_node(), {}) if loader.check_node() else None
    except yaml.MarkedYAMLError as error:
        problem, position = f"{error.problem}{invisible_cause(error)}", error.problem_mark.index  # type: ignore[union-attr]
    except yaml.reader.ReaderError as error:
        problem, position = error.reason, error.position
    except RecursionError:
        problem, position = "it is nested too deeply", 0
    except (ValueError, OverflowError):
        problem, position = "a number or an escape in this document is out of range", 0
    line = first_line + text.count("\n", 0, position)
    raise InvalidYamlError(problem, line, position - text.rfind("\n", 0, position))


def invisible_cause(error: yaml.MarkedYAMLError) -> str:
    """What a paste may have left in the error's line, or in the one before. No editor shows it."""
    mark = error.problem_mark
    lines = (mark.buffer or "").split("\n")[max(mark.line - 1, 0) : mark.line + 1] if mark else []
    if any(line.lstrip(" ").startswith("\t") for line in lines):
        return "; indent with spaces, not with a tab"
    if any("\N{NO-BREAK SPACE}" in line for line in lines):
        return "; replace the no-break space near it with a plain one"
    return ""


class BoundedLoader(yaml.SafeLoader):
    """Refuses aliases that stand for too much. A few nested ones can stand for gigabytes."""

    def __init__(self, text: str | bytes) -> None:
        super().__init__(text)
        self._limit = min(_MOST_TIMES * len(text), _MOST_MIB * 2**20)
        self._added = 0
        # Of each node with an anchor, with its own aliases written out.
        self._lengths: dict[yaml.Node, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, added_before = self.peek_event(), self._added  # type: ignore[no-untyped-call]
        is_alias = isinstance(event, yaml.AliasEvent)
        if not is_alias:
            # An anchor may be defined again.
            self.anchors.pop(event.anchor, None)
        node: Any = super().compose_node(parent, index)
        if is_alias:
            # An alias inside its own anchor has no end.
            self._added += self._lengths.get(node, self._limit + 1)
        elif event.anchor:
            written = node.end_mark.index - node.start_mark.index
            self._lengths[node] = written + self._added - added_before
        if self._added > self._limit:
            raise yaml.MarkedYAMLError(problem=TOO_MANY_ALIASES, problem_mark=event.start_mark)
        return node


class _Loader(BoundedLoader):
    ESCAPE_REPLACEMENTS: ClassVar = {**yaml.BaseLoader.ESCAPE_REPLACEMENTS, "'": "'"}  # type: ignore[misc]

    def __init__(self, text: str) -> None:
        super().__init__(text)
        # Go takes a tab between words.
        self._shape = text.replace("\t", " ") + "\0"

    def peek(self, index: int = 0) -> str:
        """What the scanner decides by. It copies values from the text itself, tabs included."""
        return self._shape[self.pointer + index]

    def scan_block_scalar_indicators(self, start_mark: Any) -> tuple[bool | None, int | None]:
        """Go takes a comment right after them."""
        chomping, indent = None, None
        while self.peek() in "+-123456789":
            if self.peek().isdecimal():
                indent = int(self.peek())
            else:
                chomping = self.peek() == "+"
            self.forward()  # type: ignore[no-untyped-call]
        return chomping, indent

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        return _PLAIN if kind is yaml.ScalarNode and implicit[0] else ""


def _value(node: yaml.Node | None, built: dict[yaml.Node, Any]) -> Any:
    """`built` makes an alias cost nothing, however much it stands for."""
    if node is None or node in built:
        return node and built[node]
    if isinstance(node, yaml.ScalarNode):
        return _scalar(node.value) if node.tag in _TYPED else node.value
    if isinstance(node, yaml.SequenceNode):
        return built.setdefault(node, [_value(item, built) for item in node.value])
    mapping: dict[str, Any] = {}
    for key_node, value_node in node.value:
        key, value = _value(key_node, built), _value(value_node, built)
        if key == "<<" and key_node.tag:
            # Unlike the standard, Go lets a merge overwrite the keys that came before it.
            for merged in reversed(value) if isinstance(value, list) else [value]:
                mapping.update(merged if isinstance(merged, dict) else {})
        else:
            mapping[str(key).lower() if isinstance(key, bool) else str(key)] = value
    return built.setdefault(node, mapping)


def _scalar(text: str) -> Any:
    if not text or text in _WORDS:
        return _WORDS.get(text)
    digits = text if text[0] == "_" else text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        return int(digits, 8 if re.fullmatch("[-+]?0[0-7]+", digits) else 0)
    return float(digits) if _FLOAT.fullmatch(digits) else text
