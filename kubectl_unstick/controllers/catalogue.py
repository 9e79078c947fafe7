"""Well-known finalizers, from catalogue.json. docs/architecture.md describes its rows."""

from __future__ import annotations

import json
import pkgutil
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase, translate
from functools import cache
from typing import NamedTuple

from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.steps import Risk

ATTACHER = "external-attacher/"
# Values of `served_by`.
KUBERNETES = "kubernetes"
CSI_DRIVER = "csi-driver"


class Row(NamedTuple):
    # A name or a glob. It is empty for a finalizer that we do not know.
    finalizer: str = ""
    project: str = ""
    skips: str = "its cleanup is skipped"
    risk: Risk | None = None
    kinds: tuple[str, ...] = ()
    identifiers: tuple[str, ...] = ()
    controllers: tuple[str, ...] = ()
    leases: tuple[str, ...] = ()
    served_by: str = ""
    # Its controller may run in a provider's control plane.
    managed: bool = False
    # Another finalizer, whose controller starts to delete as soon as this one has gone.
    restrains: str = ""
    source: str = ""
    checked: bool = False


_UNKNOWN = Row()


@cache
def rows() -> list[Row]:
    """The most exact first."""
    found = []
    for entry in json.loads(pkgutil.get_data(__name__, "catalogue.json") or b""):
        entry.update({key: tuple(it) for key, it in entry.items() if type(it) is list})
        row = Row(**entry)
        found.append(row._replace(risk=Risk(row.risk)) if row.risk else row)
    return sorted(found, key=lambda row: (-len(row.finalizer.replace("*", "")), not row.kinds))


def row_for(kind: Kind, finalizer: str) -> Row:
    for row in _rows_of(finalizer):
        if not row.kinds or kind.name in row.kinds:
            return row
    return _UNKNOWN


@cache
def _rows_of(finalizer: str) -> list[Row]:
    # Compiling every pattern would slow each run, so the quick test comes first.
    likely = (row for row in rows() if all(it in finalizer for it in row.finalizer.split("*")))
    return [row for row in likely if fnmatchcase(finalizer, row.finalizer)]


@cache
def any_controller() -> tuple[str, ...]:
    return tuple(sorted({pattern for row in rows() for pattern in row.controllers}))


def matches(patterns: tuple[str, ...], names: Iterable[str], namespace: str = "") -> bool:
    """A pattern with a slash is about NAMESPACE/NAME, and needs `namespace`."""
    bare, placed = _compiled(patterns)
    return any(
        bare.match(name) or (namespace and placed.match(f"{namespace}/{name}")) for name in names
    )


@cache
def _compiled(patterns: tuple[str, ...]) -> list[re.Pattern[str]]:
    return [
        re.compile("|".join(translate(it) for it in patterns if ("/" in it) == placed) or "(?!)")
        for placed in (False, True)
    ]
