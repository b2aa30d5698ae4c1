"""A file that has been read, and can be written again with some cells changed."""

import copy
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import IO, Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fillin.core.arrays import Array, Bools, Ints
from fillin.core.errors import FillinError
from fillin.data.frames.frame import Frame
from fillin.data.tables.ranges import Ranges
from fillin.files.catalogue import ARFF, CSV, Format, extension_of, format_for
from fillin.files.streams import Packing, Target, check_apart, packing, place_of
from fillin.files.texts import Texts, plain_text
from fillin.files.values.columns import distinct_names, to_pandas
from fillin.files.values.numbers import Numbers
from fillin.files.values.parsing import Parsed
from fillin.files.values.qualified import Qualified
from fillin.files.values.sentinels import FoundCodes
from fillin.files.writing import as_arrow, table_writer


@dataclass(frozen=True)
class Edits:
    """What to change in a table. Rows count from the first row of data.

    Attributes:
        fills: for each column, ascending rows and their new values.
        blanks: for each column, ascending rows that become gaps.
        dropped: the rows to leave out.
        marked: the columns whose fills are to be recorded.
        bounds: limits that rounding a column's fills must not cross.
        exact: whether fills are written as they are, without rounding to their column's decimals.
        unread: for each column, the rows that are gaps in the frame, but not in the file.
    """

    fills: Mapping[Any, tuple[Ints, Array]] = field(default_factory=dict)
    blanks: Mapping[Any, Ints] = field(default_factory=dict)
    dropped: Bools | None = None
    marked: Sequence[Hashable] = ()
    bounds: Mapping[Any, tuple[float, float]] = field(default_factory=dict)
    exact: bool = False
    unread: Mapping[Any, Ints] = field(default_factory=dict)

    def marks(self, names: Sequence[str], n_rows: int) -> dict[str, Ints]:
        """Return the columns that record the fills: 1 where a cell was filled, else 0."""
        titles = distinct_names([*names, *(f"{name}_filled" for name in self.marked)])[0]
        columns: dict[str, Ints] = {}
        for title, name in zip(titles[len(names) :], self.marked, strict=True):
            columns[title] = np.zeros(n_rows, np.int8)
            if name in self.fills:
                columns[title][self.fills[name][0]] = 1
        return columns

    def without(self, cells: Mapping[Any, Ints]) -> "Edits":
        """Leave out the edits in some rows of some columns."""
        fills = dict(self.fills)
        for name in cells.keys() & fills.keys():
            free = ~np.isin(fills[name][0], cells[name])
            fills[name] = fills[name][0][free], fills[name][1][free]
        fills = {name: fill for name, fill in fills.items() if len(fill[0])}
        blanks = {
            name: np.setdiff1d(rows, cells.get(name, [])) for name, rows in self.blanks.items()
        }
        return replace(self, fills=fills, blanks=blanks)

    def applied_to(self, data: Any) -> Any:
        """Return a changed copy of a pandas frame or an Arrow table."""
        before = Frame(data)
        data = Frame(before.with_values(self.fills)).with_gaps(self.blanks)
        for name, flags in self.marks(list(map(str, before.names)), before.n_rows).items():
            if isinstance(data, pa.Table):
                data = data.append_column(name, pa.array(flags))
            else:
                data = data.assign(**{name: flags})
        return data if self.dropped is None else Frame(data).with_rows(~self.dropped)


# Writes a document, or each of its batches in turn.
Rewriter: TypeAlias = Callable[["Document", Edits], None]


@dataclass(frozen=True)
class Origin:
    """Where a table was read from, and how it was stored. A stream has no `path`."""

    path: Target = None
    form: Format = CSV
    packing: Packing = field(default_factory=Packing)

    def is_named_like(self, target: Target) -> bool:
        """Tell whether a target has the source's extension, and that is true to its format."""
        form, extension = extension_of(target)
        source = place_of(self.path)
        return (
            bool(source and source.is_file() and place_of(target))
            and extension == extension_of(self.path)[1]
            and (form or self.form).reader == self.form.reader
            and (self.form.writer is not None or self.form is ARFF)
        )


class Document:
    """A table as it was read.

    Attributes:
        columns: the values as Arrow arrays, null at the gaps.
        notes: what was skipped or assumed.
        has_header: whether the file names its columns.
        unfillable: the columns that the format could not take fills in.
        qualified: the censored, flagged and unreadable cells. For the first, such as <0.5,
            `columns` holds stand-ins.
        is_new: whether rows were added in a way that leaves the rest of the file behind.
    """

    unfillable: tuple[str, ...] = ()
    qualified: Mapping[str, Qualified] = MappingProxyType({})
    origin = Origin()
    is_new = False

    def __init__(self, columns: Mapping[str, Any], notes: list[str], has_header: bool = True):
        self.columns, self.notes, self.has_header = columns, notes, has_header

    @cached_property
    def frame(self) -> Any:
        """The table as a pandas frame."""
        try:
            frame = to_pandas(self.columns)
        except (pa.ArrowNotImplementedError, ValueError, OverflowError, LookupError) as error:
            raise FillinError(f"The file holds a value that pandas cannot: {error}.") from None
        if self.ranges.limits:
            self.ranges.attach(frame)
        return frame

    @property
    def found_codes(self) -> list[str]:
        """The codes that were taken for gaps, as COLUMN=CODE. Further rows may not show them."""
        return [code for note in self.notes if isinstance(note, FoundCodes) for code in note.codes]

    @property
    def ranges(self) -> Ranges:
        """The cells that hold only limits."""
        cells = {name: own for name, own in self.qualified.items() if own.ranged.any()}
        limits: dict[Hashable, Any] = {name: own.limits for name, own in cells.items()}
        return Ranges(limits, any(own.filled for own in cells.values()))

    def decimals(self) -> dict[str, int]:
        """Return the digits after the decimal mark in each column of numbers, where known."""
        return {name: 0 for name, cells in self.columns.items() if pa.types.is_integer(cells.type)}

    def check_target(self, target: Target, drops_rows: bool = False) -> None:
        """Refuse to write over the source, unless what takes its place keeps all of it."""
        format_for(target, new=not self.is_rewritten(target))
        source = place_of(self.origin.path)
        if source is None or source != place_of(target):
            check_apart([self.origin.path, target] if source else [])
            return
        if self.origin.packing.shared:
            lost: str | None = "the other files in the zip"
        elif self.is_rewritten(target):
            lost = self.loss(drops_rows)
        else:
            lost = f"its form, which is {self.origin.form.name}"
        if lost:
            raise FillinError(f"Writing over {target} would lose {lost}. Name a new file.")

    def write(self, target: Target, edits: Edits) -> Edits:
        """Write the changed table, and return the edits that the file could take."""
        self.check_target(target, edits.dropped is not None)
        edits = self.possible(edits)
        with self.writer(target, highlighted=edits.fills if edits.marked else {}) as write:
            write(self, edits)
        return edits

    def possible(self, edits: Edits) -> Edits:
        """Leave out the fills of cells that could not be read, which stay as written."""
        unread = {
            name: np.array([*cells.unread(self.columns[name])], int)
            for name, cells in self.qualified.items()
        }
        return replace(edits.without(unread), unread=unread)

    @contextmanager
    def writer(self, target: Target, **settings: Any) -> Iterator[Rewriter]:
        """Open a target: in the file's own form, if the target's name allows that."""
        if self.is_rewritten(target):
            how = self.origin.packing if self.origin.is_named_like(target) else None
            with packing(target, how) as stream, self.rewriter(stream) as rewrite:
                yield rewrite
        else:
            with table_writer(target, **settings) as write:
                yield lambda part, edits: write(part.changed(edits))

    def repeating(self, sources: Ints, added: Ints) -> Self:
        """Return the table with the rows at `sources`, of which those at `added` are copies.

        It is a new table, unless a format goes on to repeat the file's own rows.
        """
        longer, is_old = copy.copy(self), ~np.isin(np.arange(len(sources)), added)
        vars(longer).pop("frame", None)
        longer.columns = {name: cells.take(sources) for name, cells in self.columns.items()}
        longer.qualified = {
            name: Qualified(own.texts.take(sources), own.limits[:, sources], own.filled).among(
                is_old
            )
            for name, own in self.qualified.items()
        }
        longer.is_new = True
        return longer

    def changed(self, edits: Edits) -> Any:
        """Return the changed table, for writing in another format."""
        filled = replace(edits, blanks={}, dropped=None).applied_to(self.frame)
        return Edits(blanks=edits.blanks, dropped=edits.dropped).applied_to(self.as_written(filled))

    def as_written(self, frame: Any) -> Any:
        """Put the cells that stay as written back, as text, in the frame or a stack of copies."""
        for name, cells in self.qualified.items():
            staying = pa.concat_arrays([cells.staying] * (len(frame) // len(self.frame)))
            if staying.null_count < len(staying):
                texts = plain_text(pa.array(frame[name], from_pandas=True))
                frame = frame.assign(**{name: pc.coalesce(staying, texts).to_numpy(False)})
        return frame

    def table(self, edits: Edits) -> Any:
        """Return the changed table in Arrow, with numbers in censored cells, for SPSS or Stata."""
        if not self.qualified:
            return as_arrow(self.changed(edits))
        edits = edits if edits.fills else Edits(blanks=self.ranges.rows)  # Copies differ there.
        written = self.as_written(frame := self.possible(edits).applied_to(self.frame))
        return as_arrow(frame.join(written[list(self.qualified)].add_suffix("_as_written")))

    def is_rewritten(self, target: Target) -> bool:
        """Tell whether a target gets the file's own form."""
        is_alike = self.origin.is_named_like(target) or self.keeps_form(format_for(target))
        return is_alike and not self.is_new

    def keeps_form(self, form: Format | None) -> bool:
        """Tell whether `rewrite` serves a target of this format; None is any or no extension."""
        return form is self.origin.form

    def loss(self, drops_rows: bool) -> str | None:
        """Name the parts of the file that `rewrite` would lose, if there are any."""
        return None

    def rewriter(self, stream: IO[bytes]) -> AbstractContextManager[Rewriter]:
        """Open a stream for `rewrite`. Parquet overrides this, to write one footer at the end."""
        return nullcontext(lambda part, edits: part.rewrite(stream, edits))

    def rewrite(self, stream: IO[bytes], edits: Edits) -> None:
        """Write the file again, changed only by the edits."""
        raise NotImplementedError


class StyledDocument(Document):
    """A table whose cells came as text, each column in a style of its own."""

    def __init__(self, parsed: Mapping[str, Parsed], notes: list[str], has_header: bool = True):
        super().__init__(
            {name: column.values for name, column in parsed.items()}, notes, has_header
        )
        self.parsed = parsed
        self.qualified = {name: cells for name in parsed if (cells := parsed[name].qualified)}

    def decimals(self) -> dict[str, int]:
        found = super().decimals()
        for name, column in self.parsed.items():
            if isinstance(column.style, Numbers) and column.style.decimals is not None:
                found.setdefault(name, column.style.decimals)
        return found

    def spelled(self, name: str, edits: Edits) -> Texts:
        """Write a column's fills as its other cells are written."""
        (rows, values), column = edits.fills[name], self.parsed[name]
        unseen = isinstance(column.style, Numbers) and not len(column.style.examples)
        if unseen and values.dtype.kind != "f":
            # A saved model fills a column that is empty here, and so has no style.
            return plain_text(pa.array(values.tolist() if values.dtype == object else values))
        if edits.exact and isinstance(column.style, Numbers):
            values = values.astype(object)
        bounds: Any = edits.bounds.get(name, (-np.inf, np.inf))
        if cells := self.qualified.get(name):
            bounds = np.where(cells.ranged[rows], cells.limits[:, rows], np.c_[[*bounds]])
        return column.style.spell(values, bounds)
