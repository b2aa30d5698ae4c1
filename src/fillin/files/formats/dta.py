"""Change cells in the bytes of a Stata file, as `help dta` lays them out, and keep all else."""

import struct
from itertools import product
from typing import Literal

import numpy as np
import pandas as pd

from fillin.core.arrays import Array
from fillin.files.document import Edits
from fillin.files.formats.variables import StoredVariable

# For each type of number: NumPy's name for it, its least value, and the plain gap above its range.
NUMBERS = {
    "int8": ("i1", -127, 101),
    "int16": ("i2", -32_767, 32_741),
    "int32": ("i4", -2_147_483_647, 2_147_483_621),
    "float": ("f4", -(2.0**127), 2.0**127),
    "double": ("f8", -(2.0**1023), 2.0**1023),
}
_STRL = 32768


class DtaFile:
    """Where the parts of a file of release 113 or later are."""

    def __init__(self, content: bytes, variables: list[StoredVariable]) -> None:
        self._content, self._variables, count = content, variables, len(variables)
        if content.startswith(b"<stata_dta>"):
            self._release = int(content[28:31])
            self._order = order = ">" if b"<byteorder>MSF" in content[:70] else "<"
            self._map_start = content.index(b"</header><map>") + len("</header><map>")
            self._map = places = struct.unpack_from(f"{order}14Q", content, self._map_start)
            types = struct.unpack_from(f"{order}{count}H", content, places[2] + 16)
            self._sort_start, start = places[4] + len("<sortlist>"), places[9] + len("<data>")
        else:
            self._release, self._order = content[0], ">" if content[1] == 1 else "<"
            types, self._sort_start = tuple(content[109 : 109 + count]), 109 + 34 * count
            start, kind = 111 + count * (162 if self._release == 113 else 199), 1
            while kind:  # Notes and other characteristics, up to an empty one.
                kind, size = struct.unpack_from(f"{self._order}bI", content, start)
                start += 5 + size
        self._strls = [position for position, kind in enumerate(types) if kind == _STRL]
        widths = [
            (8 if kind == _STRL else kind) if old.is_text else int(NUMBERS[old.storage][0][1])
            for old, kind in zip(variables, types, strict=True)
        ]
        self._edges = np.cumsum([0, *widths])
        self._rows = slice(start, start + len(variables[0].cells) * sum(widths))

    def has_whole_labels(self) -> bool:
        """Tell whether a file before release 117 ends with the end of a table of value labels."""
        at = self._rows.stop
        while at + 4 <= len(self._content):  # A length, a name of 36 bytes, and the table.
            at += 40 + struct.unpack_from(f"{self._order}I", self._content, at)[0]
        return at == len(self._content)

    def with_cells(self, variables: list[StoredVariable], edits: Edits) -> bytes | None:
        """Return the edited file, or None if a column's type cannot store one of its new cells."""
        content = bytearray(self._content)
        table = np.frombuffer(content, np.uint8)[self._rows].reshape(-1, self._edges[-1])
        columns = np.split(table, self._edges[1:-1], axis=1)
        kind = self._order + ("u4" if self._release == 119 else "u2")
        sorted_by = np.frombuffer(content, kind, len(variables), self._sort_start)
        for position, (old, new) in enumerate(zip(self._variables, variables, strict=True)):
            rows = edits.fills[new.name][0] if new.name in edits.fills else np.zeros(0, int)
            if not len(rows := np.append(rows, edits.blanks.get(new.name, rows[:0]))):
                continue
            if (stored := self._stored(new.cells[rows], old, columns[position])) is None:
                return None
            columns[position][rows] = stored
            # The rows are no longer sorted by this variable, or by any that break its ties.
            sorted_by[np.logical_or.accumulate(sorted_by == position + 1)] = 0
        if not self._strls:
            return bytes(content)
        texts, start = self._relinked(columns), self._map[10] + len("<strls>")
        end = self._map[11] - len("</strls>")
        moved = [*self._map[:11], *(at + len(texts) - (end - start) for at in self._map[11:])]
        struct.pack_into(f"{self._order}14Q", content, self._map_start, *moved)
        return bytes(content[:start] + texts + content[end:])

    def _stored(self, cells: Array, old: StoredVariable, column: Array) -> Array | None:
        """Return a row of bytes for each new cell."""
        if old.is_text:  # Copied from a row that has the text, which may be a strL's reference.
            row_of = {text: row for row, text in enumerate(old.cells)}
            donors = np.array([row_of.get(text, -1) for text in cells])
            return None if any(cells[donors < 0]) else column[donors] * (donors >= 0)[:, None]
        kind, least, gap = NUMBERS[old.storage]
        numbers = pd.to_numeric(cells, "coerce")
        if ((numbers < least) | (numbers >= gap) | (("i" in kind) & (numbers % 1 > 0))).any():
            return None
        return np.nan_to_num(numbers, nan=gap).astype(self._order + kind)[:, None].view(np.uint8)

    def _relinked(self, columns: list[Array]) -> bytes:
        """Name each strL after the first cell that now holds it, and return them in that order.

        A cell may refer only to itself or to an earlier one.
        """
        order: Literal["big", "little"] = "big" if self._order == ">" else "little"
        size = {117: 4, 118: 2, 119: 3}[self._release]
        header = struct.Struct(f"{self._order}3sI{'I' if self._release == 117 else 'Q'}BI")

        def reference(variable: int, row: int) -> bytes:
            return variable.to_bytes(size, order) + row.to_bytes(8 - size, order)

        old, at = {}, self._map[10] + len("<strls>")
        while self._content.startswith(b"GSO", at):
            _, variable, row, kind, length = header.unpack_from(self._content, at)
            at += header.size + length
            old[reference(variable, row)] = kind, self._content[at - length : at]
        renamed, texts = {}, []
        for row, position in product(range(len(columns[0])), self._strls):
            if (name := columns[position][row].tobytes()) in old:
                if name not in renamed:
                    renamed[name], (kind, text) = reference(position + 1, row + 1), old[name]
                    texts += [header.pack(b"GSO", position + 1, row + 1, kind, len(text)), text]
                columns[position][row] = memoryview(renamed[name])
        return b"".join(texts)
