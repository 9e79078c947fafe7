"""Plain tables like kubectl's that fit the terminal, and the folding of alike rows into one."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.text import as_advice, visible
from kubectl_unstick.report.lines import (
    HARD_SPACE,
    Finished,
    Marked,
    Verbatim,
    unindented,
    wrap,
)

T = TypeVar("T")
Row = Sequence[str]
AsList = Callable[..., Sequence[str]]

_FOLD_FROM = 4
_GAP = "   "
# Sentences are hard to read in a column that is narrower than this.
_NARROWEST = 18
# The indent of a line, and its bullet or number.
_LEAD = re.compile(r" *(?:[->] |\d+\. +)?")


class Style(NamedTuple):
    wide: bool = False
    headers: bool = True
    # Of the terminal. Anywhere else it is 0, and each row stays on one line.
    width: int = 0
    colour: bool = False

    def finish(self, line: str) -> list[str]:
        """The line as it is printed."""
        if isinstance(line, Finished):
            return [line]
        if isinstance(line, Verbatim) or not self.width:
            return self._painted(line, [visible(line)])
        lead = next(_LEAD.finditer(line))[0]
        return self._painted(
            line, wrap(unindented(line, lead), self.width, lead, " " * (len(lead) or 2))
        )

    def table(self, headers: Row, rows: Sequence[Row], as_list: AsList | None = None) -> list[str]:
        """Columns that are empty in every row are left out.

        Where it cannot fit, each row is a block: what `as_list` makes of its cells, or else a line
        for each cell.
        """
        whole = rows
        used = [index for index in range(len(headers)) if any(row[index] for row in rows)]
        headers, *rows = ([line[index] for index in used] for line in (headers, *rows))
        lines = [headers, *rows] if self.headers and used else rows
        if not self.width:
            return self._grid(
                [[self._painted(cell, [visible(cell)]) for cell in row] for row in lines]
            )
        widths = _share(self.width, list(zip(*lines)))
        if widths is None and as_list:
            return [line for row in whole for line in as_list(*row) if line.strip()]
        if widths is None:
            return paragraphs(*(self._block(headers, row) for row in rows))[:-1]
        return self._grid([list(map(self._cell, row, widths)) for row in lines])

    def _grid(self, rows: list[list[list[str]]]) -> list[str]:
        # It is slow to import, and the proxy should start first.
        import tabulate

        line = tabulate.DataRow("", _GAP, "")
        plain = tabulate.TableFormat(None, None, None, None, line, line, 0, None)
        # tabulate strips cells, and would lose their indent.
        cells = [
            [cell[index].replace(" ", HARD_SPACE) if index < len(cell) else "" for cell in row]
            for row in rows
            for index in range(max(map(len, row), default=0))
        ]
        text = tabulate.tabulate(cells, tablefmt=plain, disable_numparse=True)
        return list(map(Finished, text.replace(HARD_SPACE, " ").splitlines()))

    def _cell(self, cell: str, width: int) -> list[str]:
        indent = _indent(cell)
        return self._painted(cell, wrap(cell, width, indent, indent))

    def _block(self, headers: Row, row: Row) -> list[str]:
        indent, room = _indent(row[0]), max(map(len, headers)) + 2
        lines = []
        for header, cell in zip(headers, row):
            label = indent + f"{header.capitalize()}:".ljust(room)
            rest = indent if as_advice(cell).command else " " * len(label)
            lines += (
                self._painted(cell, wrap(cell, self.width, label, rest)) if cell.strip() else []
            )
        return lines

    def _painted(self, source: str, lines: list[str]) -> list[str]:
        paint = source.tone.paint if self.colour and isinstance(source, Marked) else str
        return [Finished(paint(line)) for line in lines]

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


def _indent(cell: str) -> str:
    return " " * (len(cell) - len(cell.lstrip(" ")))


def _share(width: int, columns: list[Row]) -> list[int] | None:
    """How wide each column may be, or None if they cannot stand side by side."""
    if any(as_advice(cell).command for column in columns for cell in column):
        return None
    widths = [max(len(visible(cell)) for cell in column) for column in columns]
    least = [
        max(min(whole, _NARROWEST), *map(_longest_word, column))
        for whole, column in zip(widths, columns)
    ]
    room = width - len(_GAP) * (len(columns) - 1)
    if sum(least) > room:
        return None
    while sum(widths) > room:
        can_shrink = (index for index, each in enumerate(widths) if each > least[index])
        widths[max(can_shrink, key=widths.__getitem__)] -= 1
    return widths


def _longest_word(cell: str) -> int:
    return len(_indent(cell)) + max(map(len, visible(cell).split()), default=0)


def objects_cell(refs: Sequence[Ref]) -> str:
    return str(refs[0]) if len(refs) == 1 else f"{refs[0].kind.name.lower()} ({len(refs)})"


def namespace_cell(refs: Sequence[Ref], shown: bool) -> str:
    names = {ref.namespace for ref in refs if ref.namespace and shown}
    return f"({len(names)})" if len(names) > 1 else "".join(names)


def located(objects: str, namespace: str) -> str:
    """An objects cell and a namespace cell, in words."""
    where = f"{namespace.strip('()')} namespaces" if namespace.startswith("(") else namespace
    return f"{objects} in {where}" if namespace else objects


def spans_namespaces(refs: Iterable[Ref]) -> bool:
    return len({ref.scope_name for ref in refs} - {""}) > 1


def paragraphs(*blocks: Sequence[str]) -> list[str]:
    """Each block that has lines, followed by an empty one."""
    return [line for block in blocks if block for line in (*block, "")]
