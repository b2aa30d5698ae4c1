"""The profile of a table."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from fillin.core.arrays import Floats, Ints
from fillin.core.errors import FillinError
from fillin.core.reportable import Reportable
from fillin.core.runtime import Run
from fillin.data.frames.frame import new_frame
from fillin.data.tables.columns import Column
from fillin.data.tables.schema import TableOptions
from fillin.data.tables.table import Table
from fillin.files.document import Edits
from fillin.imputation.file import Tally
from fillin.imputation.preparation import prepare
from fillin.numerics.ranks import mid_ranks
from fillin.profiling.histograms import MOST_PANELS, Histogram, histogram
from fillin.profiling.links import Link, find_links
from fillin.profiling.little import LittleTest, little_test
from fillin.profiling.outages import Outage, longest_outages
from fillin.profiling.patterns import GapCounts, ListwiseCost, count_gaps, listwise_cost
from fillin.rules.base import Rule

_MOST_NUMBERS = 100
_MOST_ROWS, _MODEL_CELLS = 100_000, 2_000_000
# Looking for links visits each gap once for each column.
_LINK_VISITS = 200_000_000


@dataclass(frozen=True, repr=False, eq=False)
class TableProfile(Reportable):
    """Where a table's gaps are, and what they depend on.

    Attributes:
        described: what each column holds. Ignored columns are left out of everything.
        left: by column, the rule under which `fillin.impute` leaves gaps that do not apply.
        tally: what it would fill and leave, and why.
        rules: what the rows obey, as `fillin.find_rules` lists it, after those that were given.
        cautions: sentences on broken rules, and on fills that would rest on little.
        to_fill: (p,), the gaps that it would fill. Ids and free text have none.
        outages: if the table has a time, each column's longest run of gaps, by its name.
        times: then the time of each row, and whether those are dates.
        links: each column's best predictors of its gaps, the most telling first.
        little: Little's test, or None if the numeric columns leave nothing to compare.
        depends: whether there is evidence that the gaps depend on known values: a link, or
            Little's test on both the values and their ranks.
        histograms: of up to 40 columns, those with the most gaps before the others; each of at
            most 100,000 random values.
        link_rows: the rows in which `links` were sought: on a large table, a random sample.
            Counts always cover every row.
        source, command: from the command line, the file's name and what to run next.
    """

    drawn_by = "table_profile:table_profile_page"

    n_rows: int
    described: tuple[Column, ...]
    gap_counts: GapCounts
    left: dict[Any, str]
    tally: Tally
    rules: list[Rule]
    cautions: list[str]
    to_fill: Ints
    outages: dict[str, Outage]
    times: tuple[Floats, bool] | None
    links: list[list[Link]]
    little: LittleTest | None
    depends: bool
    listwise: ListwiseCost
    histograms: list[Histogram]
    link_rows: int
    library: str = "pandas"
    source: str = ""
    command: str = ""

    @cached_property
    def columns(self) -> Any:
        """A frame of column, kind, gaps, share, predicted_by, strength, left and to_fill."""
        best = [links[0] if links else None for links in self.links]
        fields = {
            "column": [str(column.name) for column in self.described],
            "kind": [column.kind for column in self.described],
            "gaps": self.gap_counts.by_column,
            "share": self.gap_counts.by_column / self.n_rows,
            "predicted_by": [link and str(link.predictor.name) for link in best],
            "strength": [link.strength if link else 0.0 for link in best],
            "left": [self.left.get(column.name) for column in self.described],
            "to_fill": self.to_fill,
        }
        return new_frame(fields, self.library)

    @cached_property
    def patterns(self) -> Any:
        """A frame of the ten commonest patterns: missing (a list of names), rows and share."""
        names = np.array([str(column.name) for column in self.described], object)
        fields = {
            "missing": [names[pattern].tolist() for pattern in self.gap_counts.patterns],
            "rows": self.gap_counts.pattern_rows,
            "share": self.gap_counts.pattern_rows / self.n_rows,
        }
        return new_frame(fields, self.library)


def profile_table(data: Any, options: TableOptions, run: Run) -> TableProfile:
    """Profile a frame or a matrix."""
    prepared = prepare(data, options, infer=True)
    frame, schema, table = prepared.frame, prepared.schema, prepared.table
    described = tuple(column for column in schema.columns if column.kind != "ignored")
    if not (frame.n_rows and described):
        raise FillinError("There is nothing to profile: the table has no rows or no columns.")
    gaps = np.column_stack([frame.cells(column.name).gaps for column in described])
    numbers = table.columns(np.flatnonzero([_varies(column) for column in schema.modelled]))

    visits = max(1, int(np.count_nonzero(gaps)) * table.n_columns)
    most = min(_MOST_ROWS, frame.n_rows * _LINK_VISITS // visits)
    link_rows = _sample_rows(frame.n_rows, most, run.child(0))
    fullest = np.sort(np.argsort(-numbers.counts, kind="stable")[:_MOST_NUMBERS])
    model_rows = _sample_rows(frame.n_rows, _MODEL_CELLS // max(20, len(fullest)), run.child(1))
    sample = numbers.rows(model_rows).columns(fullest)
    means, deviations = sample.moments
    features = (sample.values - means) / deviations
    links = find_links(gaps, table, schema.modelled, link_rows, run)
    little = little_test(features, gaps[model_rows], run)
    depends = any(links)
    if little and little.rejects and not depends:
        # On skewed columns the test cries wolf up to one time in five. On their ranks it does not.
        on_ranks = little_test(ndtri(mid_ranks(features)), gaps[model_rows], run)
        depends = bool(on_ranks and on_ranks.rejects)
    wanted = dict(zip(schema.positions, table.wanted.sum(axis=0).tolist(), strict=True))
    to_fill = np.array([wanted.get(column.name, 0) for column in described])
    (tally := Tally()).add(prepared, Edits())
    tally.gaps = Counter({column.name: tally.gaps[column.name] for column in described})
    tally.fills.update(wanted)
    return TableProfile(
        n_rows=frame.n_rows,
        described=described,
        gap_counts=count_gaps(gaps),
        left={name: str(rule) for name, rule in prepared.obeyed.items()},
        tally=tally,
        rules=list(prepared.rules),
        cautions=prepared.cautions(first=1),
        to_fill=to_fill,
        outages={table.names[each.column]: each for each in longest_outages(table)},
        times=None if table.time is None else (table.time.copy(), table.dated),
        links=links,
        little=little,
        depends=depends,
        listwise=listwise_cost(gaps, numbers),
        histograms=_histograms(table, schema.modelled, run.child(2)),
        link_rows=len(gaps[link_rows]),
        library=frame.library,
    )


def _sample_rows(count: int, most: int, run: Run) -> Ints | slice:
    """Choose all of `count` rows, or `most` of them at random."""
    return slice(None) if count <= most else np.sort(run.rng().choice(count, most, replace=False))


def _varies(column: Column) -> bool:
    return column.kind == "number" and column.span[0] < column.span[1]


def _histograms(table: Table, columns: tuple[Column, ...], run: Run) -> list[Histogram]:
    def count(position: int) -> Histogram:
        column, known = columns[position], np.flatnonzero(~table.gaps[:, position])
        values = table.values[known[_sample_rows(len(known), _MOST_ROWS, run)], position]
        return histogram(column.name, column.kind, [values], column.categories)

    return run.map(count, np.sort(np.argsort(table.counts, kind="stable")[:MOST_PANELS]))
