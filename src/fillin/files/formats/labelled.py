"""What the files of SPSS, Stata and SAS share. pyreadstat reads and writes them."""

import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from string import digits
from tempfile import TemporaryDirectory
from typing import IO, Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat

from fillin.core.errors import FillinError, OutputWarning, listed, warn
from fillin.core.messages import Argument
from fillin.core.wording import counted
from fillin.files.document import Document, Edits
from fillin.files.formats.variables import Clock, StoredVariable
from fillin.files.limits import check_cells
from fillin.files.settings import ReadSettings, assumed
from fillin.files.streams import Target, place_of
from fillin.files.values.gaps import codes_by_column
from fillin.files.values.typed import apply_settings
from fillin.files.writing import TableWriter

# The variables of a file of multiple imputations, and a note on how its program takes them.
Stack = tuple[list[StoredVariable], str]
_ERRORS = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError)


class Labelled(Document):
    """A table whose codes have labels. A subclass adds what is particular to one program.

    Attributes:
        program: its name.
        clocks: how it counts days, moments, lengths of time, and then anything else.
        extras: what a file loses when it is written anew, and not patched.
        reserved: a pattern for names that it refuses, although their characters are allowed.
        name_signs, name_length: what a name may hold beside letters and digits, and its most bytes.
        name_key: gives two names the same key if it takes them for one.
        short_title: cuts a column's label to the length that it allows.
        about: pyreadstat's metadata.
    """

    program: ClassVar[str]
    clocks: ClassVar[tuple[Clock, ...]]
    extras: ClassVar[str]
    reserved: ClassVar[str]
    name_signs: ClassVar[str] = "_"
    name_length: ClassVar[int] = 32
    name_key: ClassVar[Callable[[str], str]] = str
    short_title: ClassVar[Callable[..., str]]

    def __init__(self, content: bytes, settings: ReadSettings) -> None:
        self.content = content
        stored, self.about = self._load(settings)
        self.variables = {name: self._variable(name, cells) for name, cells in stored.items()}
        if not self.is_whole():
            raise FillinError(f"Cannot read the {self.program} file: it ends too soon.")
        codes = codes_by_column(settings, self.variables)
        self._categories: dict[str, dict[str, Any]] = {}
        columns, declared = {}, []
        for name, variable in self.variables.items():
            gaps = variable.gaps(codes[name])
            self._categories[name] = variable.categories(gaps)
            columns[name] = variable.values(gaps, self._categories[name])
            if variable.missing and pd.notna(variable.cells[gaps]).any():
                declared.append(name)
        columns, notes = apply_settings(columns, settings, self.program)
        if declared:
            what = f"Read the declared missing codes of {listed(declared, 5)} as gaps"
            notes.insert(0, assumed(what, "not_missing"))
        super().__init__(columns, notes)

    def read(self, stream: io.BytesIO, **options: Any) -> tuple[Any, Any]:
        """Call pyreadstat's reader."""
        raise NotImplementedError

    def is_whole(self) -> bool:
        """Tell whether the file ends as it should, where pyreadstat does not check that."""
        return True

    def patched(self, variables: list[StoredVariable], edits: Edits) -> bytes | None:
        """Return the file with new cells and all else as it was, if it can hold them."""
        return None

    @classmethod
    def encoded(cls, variables: Sequence[StoredVariable], about: Any = None) -> bytes:
        """Return a new file. `about` is the metadata of one that it stands for."""
        raise NotImplementedError

    @classmethod
    def stacked(cls, variables: list[StoredVariable], n_rows: int, filled: list[str]) -> Stack:
        """Add the program's keys to the original's `n_rows` and the copies' rows below them."""
        raise NotImplementedError

    def write(self, target: Target, edits: Edits) -> Edits:
        if place_of(target) == place_of(self.origin.path) is not None:
            self.check_target(target, drops_rows=not self._patched(edits))
        return super().write(target, edits)

    def rewrite(self, stream: IO[bytes], edits: Edits) -> None:
        stream.write(self._patched(edits) or self.encoded(self.edited(edits), self.about))

    def loss(self, drops_rows: bool) -> str | None:
        return self.extras if drops_rows or not self._patched(Edits()) else None

    def _patched(self, edits: Edits) -> bytes | None:
        same_shape = edits.dropped is None and not edits.marked
        return self.patched(self.edited(edits), edits) if same_shape else None

    def changed(self, edits: Edits) -> Any:
        fields = [
            variable.field(self.columns[name].type, self._categories[name])
            for name, variable in self.variables.items()
        ]
        table = pa.table(list(self.columns.values()), schema=pa.schema(fields))
        table = self._rounded(edits).applied_to(table)
        noted = {field.name: field.metadata for field in fields}
        return table.cast(
            pa.schema(field.with_metadata(noted.get(field.name, {})) for field in table.schema)
        )

    def edited(self, edits: Edits) -> list[StoredVariable]:
        """Return the variables after the edits."""
        variables = dict(self.variables)
        for name, (rows, values) in self._rounded(edits).fills.items():
            variables[name] = variables[name].filled(rows, values, self._categories[name])
        for name, rows in edits.blanks.items():
            variables[name] = variables[name].emptied(rows)
        for name, flags in edits.marks(list(variables), len(self.frame)).items():
            variables[name] = StoredVariable(name, flags.astype(float), storage="int8")
        kept = slice(None) if edits.dropped is None else ~edits.dropped
        return [replace(variable, cells=variable.cells[kept]) for variable in variables.values()]

    @classmethod
    @contextmanager
    def table_writer(cls, stream: IO[bytes], **_: Any) -> Iterator[TableWriter]:
        """Gather a table's pieces, since the file begins with what all of them hold."""
        tables: list[Any] = []
        yield tables.append
        if tables:
            stream.write(cls.encoded(cls._variables_of(tables)))

    @classmethod
    def write_copies(cls, stream: IO[bytes], source: Document, copies: Sequence[Edits]) -> str:
        """Write multiple imputations, and return a note on how the program takes them."""
        parts, about = (Edits(), *copies), source.about if isinstance(source, cls) else None
        if isinstance(source, cls):
            whole = [
                replace(same[0], cells=np.concatenate([variable.cells for variable in same]))
                for same in zip(*map(source.edited, parts), strict=True)
            ]
        else:
            whole = cls._variables_of(list(map(source.table, parts)))
        variables, note = cls.stacked(whole, len(source.frame), list(map(str, copies[0].fills)))
        keys = [variable.name for variable in variables[: -len(whole)]]
        if taken := [variable.name for variable in whole if variable.name in keys]:
            raise FillinError(f"The copies need the name {taken[0]!r}. Rename that column.")
        stream.write(cls.encoded(variables, about))
        return note

    @classmethod
    def valid_names(cls, names: Sequence[str]) -> dict[str, str]:
        """Give each column a name that the program allows: its own, if it can."""
        valid: dict[str, str] = {}
        owners = {cls.name_key(name): name for name in reversed(names)}
        for name in names:
            stem = "".join(
                c if c.isalpha() or c in f"{digits}{cls.name_signs}" else " " for c in name
            )
            stem = re.sub(r" +|\.$", "_", stem)
            stem = f"v{stem}" if re.fullmatch(cls.reserved, stem) else stem
            new, number = stem, 0
            while (
                len(new.encode()) > cls.name_length
                or owners.setdefault(cls.name_key(new), name) != name
            ):
                number += 1
                new = f"{stem.encode()[: cls.name_length - 6].decode(errors='ignore')}_{number}"
            valid[name] = new
        return valid

    @classmethod
    def written_by(
        cls,
        write: Callable[..., None],
        columns: Mapping[StoredVariable, Any],
        about: Any,
        **options: Any,
    ) -> bytes:
        """Call one of pyreadstat's writers, with each variable's cells as it is to store them."""
        names = cls.valid_names([variable.name for variable in columns])
        if renamed := [f"{old!r} as {new}" for old, new in names.items() if old != new]:
            warn(
                f"{cls.program} does not allow {counted(len(renamed), 'name')}. "
                f"Wrote {listed(renamed, 5)}, with the old name as the label.",
                kind=OutputWarning,
            )
        variables = {names[variable.name]: variable for variable in columns}
        for option, attribute in options.pop("attributes").items():
            held = {name: getattr(variable, attribute) for name, variable in variables.items()}
            options[option] = {name: value for name, value in held.items() if value}
        titles = [
            cls.short_title(variable.title or ("" if variable.name == new else variable.name))
            for new, variable in variables.items()
        ]
        frame = pd.DataFrame(dict(zip(variables, columns.values(), strict=True)))
        with TemporaryDirectory() as folder:
            try:
                path, label = Path(folder, "table"), about.file_label if about else None
                write(frame, path, file_label=label or "", column_labels=titles, **options)
            except _ERRORS as error:
                raise FillinError(
                    f"{cls.program} cannot hold the table ({error}). Write .csv."
                ) from None
            return path.read_bytes()

    @classmethod
    def _variables_of(cls, tables: list[Any]) -> list[StoredVariable]:
        table = pa.concat_tables(tables, promote_options="permissive")
        pairs = zip(table.unify_dictionaries().columns, table.schema, strict=True)
        return [StoredVariable.of(column, about, cls.clocks) for column, about in pairs]

    def _load(self, settings: ReadSettings) -> tuple[Any, Any]:
        options = {"encoding": settings.encoding, "disable_datetime_conversion": True}
        try:
            _, about = self.read(io.BytesIO(self.content), metadataonly=True, **options)
            shape = max(about.number_rows or 0, 0), len(about.column_names)
            check_cells(*shape, "Save fewer columns or rows, or save it as CSV.")
            settings.check_shape(*shape)
            # In pyreadstat's frames, a "." below Stata's ".a" among integers becomes any number.
            stored, about = self.read(io.BytesIO(self.content), output_format="dict", **options)
        except FillinError:
            raise
        except _ERRORS as error:
            is_text = isinstance(error, UnicodeError) or "encoding" in str(error)
            advice = (" Name its encoding with ", Argument("encoding"), ".") if is_text else ()
            raise FillinError(f"Cannot read the {self.program} file: {error}.", *advice) from None
        if not any(map(len, stored.values())):
            raise FillinError("The file holds no table: it is empty.")
        return stored, about

    def _variable(self, name: str, stored: list[Any]) -> StoredVariable:
        about = self.about
        storage, shown = about.readstat_variable_types[name], about.original_variable_types[name]
        missing = about.missing_ranges.get(name) or about.missing_user_values.get(name) or []
        if storage == "string" or name in about.missing_user_values:
            gap = "" if storage == "string" else np.nan
            cells = np.array([gap if cell is None else cell for cell in stored], object)
        else:
            cells = np.array(stored, float)
        clocks = (
            c for c in self.clocks[::-1] if re.fullmatch(rf"({c.formats})[\d.]*", shown or "")
        )
        return StoredVariable(
            name,
            cells,
            about.column_names_to_labels.get(name),
            about.variable_value_labels.get(name, {}),
            missing,
            shown,
            next(clocks, None),
            storage,
            about.variable_measure.get(name, "unknown"),
            about.variable_display_width.get(name, 0),
        )

    def _rounded(self, edits: Edits) -> Edits:
        fills = {}
        for name, (rows, values) in edits.fills.items():
            bounds = None if edits.exact else edits.bounds.get(name, (-np.inf, np.inf))
            fills[name] = rows, self.variables[name].storable(values, self.columns[name], bounds)
        return replace(edits, fills=fills)
