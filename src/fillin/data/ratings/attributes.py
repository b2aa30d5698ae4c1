"""What is known about items or users besides their ratings, as weighted tokens."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, final

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.errors import FillinError, unknown, warn
from fillin.core.records import Record
from fillin.data.frames.cells import spelling
from fillin.data.frames.frame import Frame
from fillin.data.ratings.feedback import id_column
from fillin.data.ratings.matrix import Ratings
from fillin.data.ratings.vocabulary import Vocabulary
from fillin.data.text import has_words, hashed, tf_idf

# Numbers are alike if they share a quantile bin, and more so if they share a narrow one too.
_BINS = (3, 7, 20)
_WORD = re.compile(r"\w+")
_MOST_TRAITS, _LEAST_SHARERS = 100, 8


@final
@dataclass(frozen=True)
class Tokens:
    """Categories, tags, words and bins, each of which two owners or more share.

    Attributes:
        weights: owners by tokens, float32 TF-IDF of unit length within each column.
        columns: (n_tokens,), the column that each token came from.
    """

    weights: Ratings
    columns: Ints
    n_columns: int

    def traits(self) -> Floats:
        """Return (owners, k) centred float32 indicators of the commonest tokens."""
        counts = self.weights.item_counts
        common = np.argsort(-counts, kind="stable")[:_MOST_TRAITS]
        has = self.weights.to_sparse()[:, common[counts[common] >= _LEAST_SHARERS]].toarray() > 0
        return (2 * (has - has.mean(axis=0))).astype(np.float32)


@final
class Attributes(Record):
    """A column for each attribute, with a row for each id: numbers with NaN, or texts with "".

    Attributes:
        are_weighted: False in models of format 2, whose similar items count each column alike.
    """

    columns: dict[Any, Annotated[Floats | tuple[str, ...], "(users)"]]
    are_weighted: bool = False

    @cached_property
    def tokens(self) -> Tokens:
        """All the columns' tokens, side by side."""
        from scipy.sparse import hstack

        parts = [_tf_idf(_incidence(_terms(cells))) for cells in self.columns.values()]
        joined = hstack(parts, format="csr", dtype=np.float32)
        columns = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
        return Tokens(Ratings.from_sparse(joined), columns, len(parts))

    def vectors(self) -> list[Any]:
        """Return each column's rows at unit length: the features of a text, or else its tokens."""
        from scipy.sparse import csr_array

        tokens = self.tokens.weights.to_sparse()
        return [
            _unit_rows(csr_array(tf_idf(hashed(cells))[0]))
            if isinstance(cells, tuple) and _is_prose(cells)
            else tokens[:, self.tokens.columns == place]
            for place, cells in enumerate(self.columns.values())
        ]

    def groups(self, name: Hashable) -> Ratings:
        """Return owners by the values of one column. A cell of tags has several."""
        if name not in self.columns:
            raise unknown("attribute", name, self.columns)
        if name not in self._groups:
            self._groups[name] = Ratings.from_sparse(_incidence(_values(self.columns[name])))
        return self._groups[name]

    @cached_property
    def _groups(self) -> dict[Hashable, Ratings]:
        return {}


def with_attributes(
    ids: Vocabulary, earlier: Attributes | None, data: Any, what: str
) -> tuple[Vocabulary, Attributes | None]:
    """Read a frame whose first column holds ids. Return `ids` with its new ones, and attributes.

    Its rows replace those of `earlier`. With no frame, `earlier` only grows to the number of ids.
    """
    columns = {} if earlier is None else earlier.columns
    rows, given = np.empty(0, np.int32), {}
    if data is not None:
        frame = _as_frame(data, what)
        own, mentions = Vocabulary.of(id_column(frame, frame.names[0]))
        if earlier is None and (ids.positions(own) < 0).all():
            raise FillinError(
                f"No id in {frame.names[0]!r}, the first column, is one of the {what}."
            )
        if len(own) < np.count_nonzero(mentions >= 0):
            warn(f"Some {what} have several rows of attributes. The last one counts.")
        ids, positions = ids.extended(own)
        rows = np.append(positions, -1)[mentions]
        given = {name: _cells(frame, name) for name in frame.names[1:]}
        if earlier is not None and (strange := given.keys() - columns.keys()):
            raise unknown("attribute", strange.pop(), columns)
    merged = {}
    for name in columns or given:
        old, new = np.array(columns.get(name, ()), object), given.get(name, np.empty(0))
        numeric = isinstance(columns[name], np.ndarray) if columns else new.dtype != object
        if numeric and new.dtype == object and any(new):
            raise FillinError(f"The attribute {name!r} held numbers, and now holds text.")
        cells = np.full(len(ids) + 1, "", object)  # The last takes the rows with no id.
        cells[: len(old)] = old
        cells[rows[: len(new)]] = new
        merged[name] = (
            np.where(cells == "", np.nan, cells)[:-1].astype(float)
            if numeric
            else tuple(spelling(cell) if cell == cell else "" for cell in cells[:-1])
        )
    return ids, Attributes(merged, are_weighted=True) if merged else None


def _as_frame(data: Any, what: str) -> Frame:
    import pandas as pd

    data = pd.DataFrame(data) if isinstance(data, dict | list) else data
    if isinstance(data, pd.DataFrame) and data.index.name not in (None, *data.columns):
        data = data.reset_index()
    if len(getattr(data, "shape", ())) != 2 or data.shape[1] < 2:
        raise FillinError(f"Attributes of {what} come as a frame: ids, then a column for each.")
    return Frame(data)


def _cells(frame: Frame, name: Hashable) -> Any:
    """Return numbers, or an object array of texts in which a list has become tags."""
    cells = frame.cells(name)
    if cells.form in ("float", "integer", "date", "duration"):
        return np.where(np.isfinite(cells.numbers), cells.numbers, np.nan)
    if cells.form == "other":
        column = id_column(frame, name)
        values = column.to_pylist() if hasattr(column, "to_pylist") else list(column)
        lists: Any = ([] if gap else one for one, gap in zip(values, cells.gaps, strict=True))
        return np.array(
            ["|".join(map(str, x)) if np.iterable(x) else str(x) for x in lists], object
        )
    texts = np.array([*map(spelling, cells.categories), ""], object)
    return texts[np.nan_to_num(cells.numbers, nan=-1).astype(np.intp)]


def _values(cells: Floats | tuple[str, ...]) -> list[list[Any]]:
    """Return each cell's value or tags. Commas part tags only where that leaves fewer values."""
    if isinstance(cells, np.ndarray):
        return [[number] if number == number else [] for number in cells.tolist()]

    def split(marks: str) -> list[list[Any]]:
        return [[tag for part in re.split(marks, cell) if (tag := part.strip())] for cell in cells]

    return min(split(r"\|"), split("[|,;]"), key=lambda rows: len(set().union(*rows)))


def _terms(cells: Floats | tuple[str, ...]) -> list[list[Any]]:
    """Return each cell's values, with a number's bins or the words of a text."""
    values = _values(cells)
    if isinstance(cells, tuple):
        if any(len(tags) > 1 for tags in values):
            return values
        words = (_WORD.findall(cell.casefold()) for cell in cells)
        return [
            [*own, *each] if len(each) > 1 else own for own, each in zip(values, words, strict=True)
        ]
    known = np.sort(cells[~np.isnan(cells)])
    shares = (known.searchsorted(cells) / max(len(known), 1)).tolist()
    return [
        own and [*own, *((bins, int(share * bins)) for bins in _BINS)]
        for own, share in zip(values, shares, strict=True)
    ]


def _incidence(rows: list[list[Any]]) -> Any:
    """Return a SciPy matrix of which row has which term, for the terms that rows share."""
    from scipy.sparse import csr_array

    numbers: dict[Any, int] = {}
    terms = [
        [numbers.setdefault(term, len(numbers)) for term in dict.fromkeys(row)] for row in rows
    ]
    flat = np.array([term for row in terms for term in row], np.int32)
    starts = np.cumsum([0, *map(len, terms)])
    matrix = csr_array((np.ones(len(flat), np.float32), flat, starts), (len(rows), len(numbers)))
    return matrix[:, np.flatnonzero(np.bincount(flat) > 1)]


def _tf_idf(incidence: Any) -> Any:
    rarity = np.log((incidence.shape[0] + 1) / incidence.sum(axis=0))
    return _unit_rows(incidence * rarity)


def _is_prose(cells: tuple[str, ...]) -> bool:
    """Tell titles and descriptions, which seldom recur, from categories and tags."""
    texts = [cell for cell in cells if cell]
    return has_words(texts) and 2 * sum(
        " " in text and "|" not in text for text in set(texts)
    ) > len(texts)


def _unit_rows(weighted: Any) -> Any:
    return (weighted / np.sqrt((weighted * weighted).sum(axis=1) + 1e-12)[:, None]).tocsr()
