"""Very wide tables, as groups of related columns, so that the cost grows only with the width.

Each group also gets the leading principal components of all the other columns, as context.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.runtime import Run
from fillin.data.tables.indicators import Indicators
from fillin.data.tables.table import Table
from fillin.methods.splice import Piece, splice
from fillin.methods.table_model import Fill, Model
from fillin.numerics.svd import subspace_iteration

MOST_COLUMNS = 256  # Where methods whose cost is square or cubic in the columns turn to groups.
_GROUP_SIZE = 48
_COMPONENTS = 24
_SAMPLE_ROWS = 4000


class ColumnGroups(Model, saved_as="Context"):
    """Groups of columns, and what summarises the rest of a row for each.

    Attributes:
        means: (q,), of the features. loadings: (q, r), their principal axes.
        models: one for each group, or none at all.
    """

    indicators: Indicators
    means: Annotated[Floats, "(q)"]
    loadings: Annotated[Floats, "(q, _)"]
    groups: tuple[Annotated[Ints, "(_) below p"], ...]
    models: tuple[Annotated[Model, "p=width{i} q=_"], ...] = ()

    def known_sizes(self) -> dict[str, int]:
        context = self.loadings.shape[1]
        return {f"width{i}": len(group) + context for i, group in enumerate(self.groups)}

    def is_sound(self) -> bool:
        return len(self.models) == len(self.groups)

    def assess(self, table: Table, run: Run) -> Fill:
        return self.each(
            table, lambda group, part: self.models[group].assess(part, run.child(group)), run
        )

    def each(self, table: Table, fill: Callable[[int, Table], Fill], run: Run) -> Fill:
        """Fill each group with its context, and join the answers."""
        features = self.indicators.expand(table.values) - self.means
        seen = ~np.isnan(features)
        features = np.nan_to_num(features).clip(-6, 6)
        weights = np.square(self.loadings)
        scores, coverage = features @ self.loadings, seen @ weights

        def fill_group(group: int) -> Piece:
            columns = self.groups[group]
            own = np.isin(self.indicators.column, columns)
            others = scores - features[:, own] @ self.loadings[own]
            # Dividing by the share of each axis that was seen undoes the pull of gaps towards 0.
            context = others / (coverage - seen[:, own] @ weights[own] + 0.05)
            part = table.columns(columns)
            return Piece(fill(group, part.extended(context)), part.wanted, columns)

        pieces = run.map(fill_group, range(len(self.groups)), "Groups of columns")
        errors = np.full(table.n_columns, np.nan)
        for columns, piece in zip(self.groups, pieces, strict=True):
            if piece.fill.errors is not None:
                errors[columns] = piece.fill.errors[: len(columns)]
        models = tuple(piece.fill.model for piece in pieces if piece.fill.model)
        model = replace(self, models=models) if models else None
        return replace(splice(table, pieces), model=model, errors=errors)


def fill_in_groups(table: Table, fill: Callable[[Table, Run], Fill], run: Run) -> Fill:
    """Cut a table into groups of columns, and fill each with `fill`."""
    indicators = Indicators.fit(table, most=8)
    sample = table.values[run.rng(0).permutation(table.n_rows)[:_SAMPLE_ROWS]]
    features = indicators.expand(sample)
    means = np.nansum(features, axis=0) / np.maximum((~np.isnan(features)).sum(axis=0), 1)
    features = np.nan_to_num(features - means).clip(-6, 6)
    start = run.rng(1).standard_normal((features.shape[1], min(_COMPONENTS, len(features))))
    axes = subspace_iteration(lambda basis: features.T @ (features @ basis), start, 4)
    groups = _related_columns(features[:, indicators.starts[:-1]])
    model = ColumnGroups(indicators, means, axes, tuple(groups))
    return model.each(table, lambda group, part: fill(part, run.child(2, group)), run)


def _related_columns(features: Floats) -> list[Ints]:
    """Order the columns so that correlated ones are adjacent, and cut at the weakest links."""
    from scipy.cluster.hierarchy import linkage, to_tree

    unit = features / np.maximum(np.linalg.norm(features, axis=0), 1e-12)
    distances = 1 - np.abs(unit.T @ unit).round(9)
    pending = [to_tree(linkage(distances[np.triu_indices(len(distances), 1)].clip(0), "complete"))]
    groups: list[list[int]] = [[]]
    while pending:
        cluster = pending.pop()
        if cluster.count > _GROUP_SIZE:
            pending += [cluster.right, cluster.left]
        elif len(groups[-1]) + cluster.count > _GROUP_SIZE:
            groups.append(cluster.pre_order())
        else:
            groups[-1] += cluster.pre_order()
    return [np.sort(group) for group in groups]
