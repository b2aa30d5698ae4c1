"""Stata data sets."""

import io
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat

from fillin.core.errors import listed, warn
from fillin.files.document import Edits
from fillin.files.formats.dta import NUMBERS, DtaFile
from fillin.files.formats.labelled import Labelled, Stack
from fillin.files.formats.variables import Clock, Periods, StoredVariable

_ATTRIBUTES = {
    "variable_value_labels": "labels",
    "missing_user_values": "missing",
    "variable_format": "format",
}


class Stata(Labelled):
    """A .dta file."""

    program = "Stata"
    clocks = (
        Clock("1960", 86400, r"%-?t?d.*", "%td"),
        Clock("1960", 0.001, r"%-?t[cC].*", "%tc"),
        Clock(None, 0.001, r"%-?t[cC](?i:h)[^DdNnYy]*", "%tcHH:MM:SS"),
        *map(Periods.of, (2, 4, 12, 52), (f"%-?t{unit}.*" for unit in "hqmw")),
    )
    short_title = staticmethod(lambda title: title[:80])
    extras = "its notes, storage types and names of value labels"
    reserved = (
        r"(\d.*)?|_(all|b|coef|cons|n|N|pi|pred|rc|skip)|str[\dL].*"
        "|byte|double|float|if|in|int|long|using|with"
    )

    def read(self, stream: io.BytesIO, **options: Any) -> tuple[Any, Any]:
        return pyreadstat.read_dta(stream, user_missing=True, **options)

    def is_whole(self) -> bool:
        if self.content.startswith(b"<stata_dta>"):
            return self.content.rstrip(b"\0\r\n").endswith(b"</stata_dta>")
        if self._file and not self._file.has_whole_labels():
            return False
        # Nothing marks the end of an older release, and Stata may name labels that do not exist.
        if absent := set(self.about.variable_to_label.values()) - self.about.value_labels.keys():
            warn(f"The file lacks its value labels {listed(sorted(absent), 5)}. Was it cut short?")
        return True

    def patched(self, variables: list[StoredVariable], edits: Edits) -> bytes | None:
        return self._file.with_cells(variables, edits) if self._file else None

    @cached_property
    def _file(self) -> DtaFile | None:
        """The file's layout, from Stata 8 on."""
        is_known = self.content.startswith(b"<") or self.content[0] >= 113
        return DtaFile(self.content, list(self.variables.values())) if is_known else None

    @classmethod
    def encoded(cls, variables: Sequence[StoredVariable], about: Any = None) -> bytes:
        columns = dict(map(_as_stored, variables))
        return cls.written_by(
            pyreadstat.write_dta, columns, about, attributes=_ATTRIBUTES, version=14
        )

    @classmethod
    def stacked(cls, variables: list[StoredVariable], n_rows: int, filled: list[str]) -> Stack:
        copy, row = np.divmod(np.arange(len(variables[0].cells), dtype=float), n_rows)
        keys = [
            StoredVariable("_mj", copy, "Imputation number"),
            StoredVariable("_mi", row + 1, "Row"),
        ]
        names = cls.valid_names([variable.name for variable in variables])
        imputed = " ".join(new for name, new in names.items() if name in filled)
        command = f"mi import flong, m(_mj) id(_mi) imputed({imputed}) clear"
        variables = [_as_imputed(own, n_rows) if own.name in filled else own for own in variables]
        return [*keys, *variables], f"In Stata, run: {command}"


def _as_imputed(variable: StoredVariable, n_rows: int) -> StoredVariable:
    """Stata takes imputations only of numbers, and only of "."; not of text, ".a" or 99."""
    original, first_copy = variable.cells.reshape(-1, n_rows)[:2]
    variable = variable.emptied(np.flatnonzero(original != first_copy))
    if not variable.is_text:
        return variable
    codes, texts = pd.factorize(pd.Series(variable.cells).replace({"": None}), sort=True)
    cells = np.where(codes < 0, np.nan, codes + 1)
    return StoredVariable(variable.name, cells, variable.title, dict(enumerate(texts, 1)))


def _as_stored(variable: StoredVariable) -> tuple[StoredVariable, Any]:
    """Give whole numbers an integer type, without which pyreadstat writes no labels."""
    if variable.is_text:
        return replace(variable, labels={}), variable.cells
    numbers = pd.to_numeric(variable.cells, "coerce")
    whole = not (numbers % 1 > 0).any() and not (np.abs(numbers) >= NUMBERS["int32"][2]).any()
    labels = {
        code if isinstance(code, str) else int(code): text
        for code, text in variable.labels.items()
        if isinstance(code, str) or code % 1 == 0
    }
    letters = sorted({code for code in (*variable.missing, *labels) if isinstance(code, str)})
    variable = replace(variable, labels=labels, missing=letters)
    if variable.cells.dtype != object:
        return variable, pd.array(numbers, "Int32") if whole else numbers
    kind = int if whole else float
    cells = [
        cell if isinstance(cell, str) or cell != cell else kind(cell) for cell in variable.cells
    ]
    return variable, np.array(cells, object)
