"""Plain tables like kubectl's, and the folding of many alike rows into one."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import tabulate

from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.text import visible

T = TypeVar("T")

_FOLD_FROM = 4
# tabulate strips cells, so this stands in for their spaces. `visible` lets none through.
_SPACE = "\u00b7"
_ROW = tabulate.DataRow("", "   ", "")
_FORMAT = tabulate.TableFormat(None, None, None, None, _ROW, _ROW, 0, None)


class Style(NamedTuple):
    wide: bool = False
    headers: bool = True

    def table(self, headers: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
        """Columns that are empty in every row are left out."""
        used = [index for index in range(len(headers)) if any(row[index] for row in rows)]
        lines = [headers, *rows] if self.headers and rows else rows
        cells = [[visible(line[index]).replace(" ", _SPACE) for index in used] for line in lines]
        text = tabulate.tabulate(cells, tablefmt=_FORMAT, disable_numparse=True)
        return text.replace(_SPACE, " ").splitlines()

    def fold(self, items: Iterable[T], alike: Callable[[T], Hashable]) -> list[list[T]]:
        groups: dict[Hashable, list[T]] = {}
        for item in items:
            groups.setdefault(alike(item), []).append(item)
        folded: list[list[T]] = []
        for group in groups.values():
            folded += (
                [[item] for item in group] if self.wide or len(group) < _FOLD_FROM else [group]
            )
        return folded


def objects_cell(refs: Sequence[Ref]) -> str:
    return str(refs[0]) if len(refs) == 1 else f"{refs[0].kind.name.lower()} ({len(refs)})"


def namespace_cell(refs: Sequence[Ref], shown: bool) -> str:
    names = {ref.namespace for ref in refs if ref.namespace and shown}
    return f"({len(names)})" if len(names) > 1 else "".join(names)


def spans_namespaces(refs: Iterable[Ref]) -> bool:
    return len({ref.scope_name for ref in refs} - {""}) > 1


def paragraphs(*blocks: Sequence[str]) -> list[str]:
    """Each block that has lines, followed by an empty one."""
    return [line for block in blocks if block for line in (*block, "")]
