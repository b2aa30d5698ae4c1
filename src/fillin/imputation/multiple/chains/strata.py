"""Split a study into the strata that are imputed apart, and start chains on each."""

from dataclasses import replace

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.errors import FillinError, listed
from fillin.core.messages import Argument
from fillin.core.runtime import Run
from fillin.data.tables.schema import Encoded
from fillin.data.tables.table import Table
from fillin.imputation.multiple.chains.arrangement import Arrangement, by_cluster, by_visit, firsts
from fillin.imputation.multiple.chains.choice import Chooser, Specification
from fillin.imputation.multiple.study import Study, position_of
from fillin.imputation.multiple.visits import times_of
from fillin.methods.chained.driver import Chain
from fillin.methods.chained.terms import Passive
from fillin.methods.gaussian.emb import EMB, Bootstraps
from fillin.methods.wide import MOST_COLUMNS


class Stratum:
    """Rows that are imputed together, and their models.

    Attributes:
        positions, cells: where each of their gaps is among all fills, and in a chain's values.
        origin: the chain that all others are restarted from.
    """

    def __init__(
        self, data: Arrangement, positions: Ints, cells: Ints, asked: Specification, run: Run
    ) -> None:
        self.data, self.positions, self.cells = data, positions, cells
        self.origin = Chain(data.table, run, data.clusters, data.passive, data.new_rows)
        self._start = None if asked.as_in_mice else _NormalStart(data, self.origin, run)
        if self._start:
            self.origin = self.start(run.child(0))
        self.models = Chooser(self.origin, data, asked).models()

    def start(self, run: Run) -> Chain:
        """Return a new chain."""
        return self.origin.restarted(run, self._start.fills(run) if self._start else None)


class _NormalStart:
    """Starting values: a draw from a joint normal fit, moved to the nearest known values."""

    def __init__(self, data: Arrangement, chain: Chain, run: Run) -> None:
        # The start needs no bounds, and for a guide to the chains no exact fit.
        self._table = replace(data.table, bounds=Table.of(data.table.values).bounds)
        table = self._table.rows(slice(chain.table.n_rows))
        self._known = [np.unique(table.observed(column)) for column in range(table.n_columns)]
        self._rows = list(chain.gap_rows)
        if data.clusters is not None:
            for column in np.flatnonzero(data.by_cluster):
                self._rows[column] = firsts(data.clusters)[data.clusters[self._rows[column]]]
        if table.n_columns > MOST_COLUMNS:
            self._model = EMB().fit(table, run)
        else:
            bootstraps = Bootstraps(EMB(tolerance=0.002, iterations=100), table)
            self._model = bootstraps.model(bootstraps.fit_whole(run), run)

    def fills(self, run: Run) -> list[Floats]:
        drawn = self._model.fill(self._table, run)
        return [
            known.take((known[:-1] / 2 + known[1:] / 2).searchsorted(values.take(rows)))
            if len(known)
            else values.take(rows)
            for values, rows, known in zip(drawn.T, self._rows, self._known, strict=True)
        ]


def strata_of(
    encoded: Encoded,
    study: Study,
    passive: tuple[Passive, ...],
    asked: Specification,
    run: Run,
    new_rows: int,
) -> list[Stratum]:
    """Return one for each value of `by` that has gaps to fill. New rows follow the frame's."""
    frame, schema, table = encoded
    clusters, weights = study.clusters(frame), study.row_weights(frame)
    time = times_of(encoded, study)
    if (key := schema.positions.get(study.group)) is not None:
        # Random effects take the place of the key, whose order means nothing.
        others = np.arange(table.n_columns) != key
        table = replace(
            table, values=np.where(others, table.values, 0), levels=table.levels * others
        )
    positions = table.gaps.T.cumsum().reshape(table.n_columns, -1) - 1
    keys: Floats = np.zeros(table.n_rows)
    if new_rows and study.by is not None:
        keys = table.values[:, position_of(schema, study.by)]
        if not np.isin(keys[frame.n_rows :], keys[: frame.n_rows]).all():
            raise FillinError(f"Each new row needs a value of {study.by} that the first rows had.")
    strata = []
    for number, (value, rows) in enumerate(study.strata(frame).items()):
        new = frame.n_rows + np.flatnonzero(keys[frame.n_rows :] == keys[rows[0]])
        unknown, rows = (table.gaps & ~table.ranged)[rows].all(axis=0), np.append(rows, new)
        if not (own := table.rows(rows)).wanted.any():
            continue
        if study.by is not None and (empty := own.wanted.any(axis=0) & unknown).any():
            names = listed(repr(table.names[at]) for at in np.flatnonzero(empty))
            fault = f"Where {study.by} is {value!r}, there is no value of {names} to learn from."
            raise FillinError(fault, " Leave out ", Argument("by"), ".")
        design = (None if part is None else part[rows] for part in (clusters, time, weights))
        data = by_cluster(own, *design, passive)  # type: ignore[call-arg,arg-type]
        data = replace(data, new_rows=len(new))
        if asked.time is not None and (
            not asked.analysis or asked.analysis.is_additive(asked.time)
        ):
            data = by_visit(data, asked.time) or data
        gaps = own.gaps.T
        strata.append(
            Stratum(data, positions[:, rows][gaps], data.cells[gaps], asked, run.child(number))
        )
    return strata
