"""SPSS system files."""

import io
import re
import struct
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyreadstat

from fillin.core.errors import OutputWarning, warn
from fillin.data.frames.cells import spelling
from fillin.files.document import Edits
from fillin.files.formats.labelled import Labelled, Stack
from fillin.files.formats.variables import Clock, StoredVariable

_ATTRIBUTES = {
    "variable_value_labels": "labels",
    "missing_ranges": "missing",
    "variable_format": "format",
    "variable_measure": "measure",
    "variable_display_width": "width",
}
# In the header: the byte order, the cells in a row and the compression; then the codes' offset.
_LAYOUT, _COMPRESSION, _BIAS, _HEADER_BYTES = slice(64, 76), 72, slice(84, 92), 176
_CONTINUED, _LABEL_BYTES = 2**32 - 1, 120


class Spss(Labelled):
    """A .sav or .zsav file."""

    program = "SPSS"
    clocks = (
        Clock("1582-10-14", 1, r"[AEJS]?DATE|QYR|MOYR|WKYR", "SDATE10"),
        Clock("1582-10-14", 1, r"DATETIME|YMDHMS", "DATETIME20"),
        Clock(None, 1, r"[DM]?TIME", "TIME8"),
    )
    reserved = r"(?i)([\W\d_].*)?|all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with"
    name_signs, name_length, name_key = "_.@#$", 64, str.casefold
    short_title = staticmethod(lambda title: title.encode()[:255].decode(errors="ignore"))
    extras = "its weight, response sets and attributes"

    def read(self, stream: io.BytesIO, **options: Any) -> tuple[Any, Any]:
        try:
            _rows_start(self.content)  # A damaged dictionary can crash pyreadstat, and the process.
        except (struct.error, IndexError):
            raise ValueError("it ends too soon") from None
        return pyreadstat.read_sav(stream, user_missing=True, **options)

    def patched(self, variables: list[StoredVariable], edits: Edits) -> bytes | None:
        """Put new rows below the file's own dictionary, which holds more than pyreadstat writes."""
        old = self.content
        texts = (text for variable in variables if variable.is_text for text in variable.cells)
        same_bytes = self.about.file_encoding == "UTF-8" or all(map(str.isascii, texts))
        if old[_COMPRESSION] > 1 or not same_bytes:
            return None
        bare = [replace(variable, labels={}) for variable in variables]
        new = self.encoded(bare, None, old[_COMPRESSION])
        if any(new[part] != old[part] for part in (_LAYOUT, _BIAS)):
            return None
        return old[: _rows_start(old)] + new[_rows_start(new) :]

    @classmethod
    def encoded(
        cls, variables: Sequence[StoredVariable], about: Any = None, compression: int = 1
    ) -> bytes:
        columns = dict(map(_as_stored, variables))
        options = {"row_compress": compression == 1, "compress": compression == 2}
        notes = about.notes if about else None
        write = pyreadstat.write_sav
        return cls.written_by(write, columns, about, attributes=_ATTRIBUTES, note=notes, **options)

    @classmethod
    def stacked(cls, variables: list[StoredVariable], n_rows: int, filled: list[str]) -> Stack:
        numbers = np.arange(len(variables[0].cells), dtype=float) // n_rows
        labels = {0: "Original data"}
        key = StoredVariable("Imputation_", numbers, "Imputation Number", labels, measure="nominal")
        return [key, *variables], "In SPSS, run: SPLIT FILE LAYERED BY Imputation_."


def _as_stored(variable: StoredVariable) -> tuple[StoredVariable, Any]:
    cells = variable.cells
    labels = {code: _short_label(code, text) for code, text in variable.labels.items()}
    if labels != variable.labels:
        warn(
            f"SPSS allows a label {_LABEL_BYTES} bytes. Shortened some of {variable.name!r}.",
            kind=OutputWarning,
        )
        variable = replace(variable, labels=labels)
    if not variable.is_text:
        whole = not np.nan_to_num(cells % 1).any()
        return replace(variable, format=variable.format or ("F8.0" if whole else None)), cells
    if (declared := re.fullmatch(r"A(\d+)", variable.format or "")) and len(cells):
        # pyreadstat makes a column as wide as its longest text, and SPSS ignores trailing blanks.
        width, cells = max(int(declared[1]), *(len(text.encode()) for text in cells)), cells.copy()
        cells[0] = cells[0].encode().ljust(width).decode()
    codes = [span["lo"] for span in variable.missing]
    return replace(variable, format=None, missing=codes), cells


def _short_label(code: Any, text: str) -> str:
    """Drop the middle of a label that is too long, and add its code to keep it distinct."""
    if len(whole := text.encode()) <= _LABEL_BYTES:
        return text
    suffix = f" ({spelling(code)})".encode()
    half = (_LABEL_BYTES - len(b"..." + suffix)) // 2
    return (whole[:half] + b"..." + whole[-half:] + suffix).decode(errors="ignore")


def _rows_start(content: bytes) -> int:
    """Walk over the records of the dictionary, as the PSPP manual lays them out."""
    at, count, owed, order = _HEADER_BYTES, 0, 0, "<" if content[_LAYOUT][0] else ">"
    while True:
        kind, first = struct.unpack_from(f"{order}2I", content, at)
        second, third = struct.unpack(f"{order}2i", content[at + 8 : at + 16].ljust(8))
        if (kind == 2 and first == _CONTINUED) != (owed > 0):
            raise ValueError("a variable's width is damaged")
        at += 8
        if kind == 2:  # A variable, with its label and missing codes. A text has one for 8 bytes.
            owed, at = owed - 1 if owed else max(0, first - 1) // 8, at + 24
            count += 1
            if second:
                at += 4 + -(-struct.unpack_from(f"{order}I", content, at)[0] // 4) * 4
            at += 8 * abs(third)
        elif kind == 3:  # Value labels.
            for _ in range(first):
                at += 16 + content[at + 8] // 8 * 8
        elif kind == 7:  # An extension.
            at += 8 + abs(second * third)
        elif kind == 4:  # The variables that share those labels.
            if max(struct.unpack_from(f"{order}{first}I", content, at), default=0) > count:
                raise ValueError("its value labels are damaged")
            at += 4 * first
        elif kind == 6:  # Lines of a document.
            at += 80 * first
        elif kind == 999:
            return at
        else:
            raise ValueError("its dictionary is damaged")
