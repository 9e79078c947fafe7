"""Reads the file of `--plan`: what `--dry-run -o json` printed, as people save and paste it."""

from __future__ import annotations

import json
import os
import re
from typing import Any

from kubectl_unstick.model.errors import UsageError
from kubectl_unstick.model.history import ClusterId
from kubectl_unstick.model.objects import Json
from kubectl_unstick.model.reviewed import Deed, Named, ReviewedPlan, deeds

_LARGEST = 64 * 2**20
_WORDS_OF_A_STEP = ("action", "summary", "consequence")
# A ticket puts a code fence or some words around it, and `2>&1` our own messages.
_START = re.compile(r'^[ \t]*(?:`+\w* *)?(\{)\s*["\u201c]', re.MULTILINE)
# What a web page or a word processor makes of spaces and quotes. We print only ASCII.
_PLAIN = str.maketrans("\u00a0\u201c\u201d", ' ""')


def read(name: str) -> ReviewedPlan:
    file = "stdin" if name == "-" else name
    try:
        with open(0 if name == "-" else os.path.expanduser(name), "rb", closefd=name != "-") as it:
            content = it.read(_LARGEST + 1)
    except OSError as error:
        raise UsageError(f'cannot read the plan "{file}": {error.strerror}') from None
    try:
        if len(content) > _LARGEST:
            raise ValueError("it has more than 64 MiB")
        return _plan(file, _document(content.decode(json.detect_encoding(content), "replace")))
    except json.JSONDecodeError as error:
        problem = f"line {error.lineno}: {error.msg}"
    except KeyError as error:
        problem = f'"{error.args[0]}" is missing'
    except (ValueError, RecursionError) as error:
        problem = str(error)
    raise UsageError(f"{file} is not a plan: {problem}; make one with --dry-run -o json")


def _document(text: str) -> Json:
    text = text.translate(_PLAIN)
    start = _START.search(text)
    if not start:
        raise ValueError("it holds no JSON object")
    document, end = json.JSONDecoder().raw_decode(text, start.start(1))
    if _START.search(text[end:]):
        raise ValueError("it holds more than one JSON document")
    return dict(document)


def _plan(file: str, document: Json) -> ReviewedPlan:
    if document["schemaVersion"] != 1:
        raise ValueError(f"its schemaVersion is {document['schemaVersion']!r}, and we read only 1")
    if not _field(document, "server", str) or document.get("exitCode") == 2:
        raise ValueError(f"the command that printed it failed ({document.get('error')})")
    risks: dict[Deed, frozenset[str]] = {}
    for step in _field(document, "steps", list):
        action, summary, why = (_field(step, key, str) for key in _WORDS_OF_A_STEP)
        for deed in deeds(action, summary, why, _object(step)):
            names = map(str, _field(step, "risks", list))
            risks[deed] = risks.get(deed, frozenset()).union(names)
    listed = (_field(document, key, list) for key in ("results", "steps", "alsoDeleted"))
    objects = frozenset(_object(entry) for entries in listed for entry in entries)
    cluster = ClusterId(document["server"], str(document.get("clusterUid", "")))
    return ReviewedPlan(file, cluster, objects, risks)


def _object(entry: Json) -> Named:
    named = _field(entry, "object", dict)
    return Named.of({key: _field(named, key, str) for key in ("apiVersion", *Named._fields[1:])})


def _field(entry: object, key: str, expected: type) -> Any:
    if not isinstance(entry, dict):
        raise KeyError(key)
    if not isinstance(entry[key], expected):
        raise ValueError(f'"{key}" has a value of the wrong type')
    return entry[key]
