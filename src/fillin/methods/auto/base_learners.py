"""The joint models, and the meta-features that they give each column's stack."""

from collections.abc import Iterable, Sequence
from typing import Annotated

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.records import Record
from fillin.data.tables.indicators import MANY_CATEGORIES, Indicators
from fillin.data.tables.table import Table
from fillin.methods.auto.joint_models import Ensemble, IndicatorNormal
from fillin.methods.auto.learners.base import MetaFeatures

COMMON_CATEGORY = 0.01
_MOST_KEYS = 4


class BaseLearners(Record, saved_as="Panel", fields_saved_as={"targets": "answers"}):
    """The joint models, and how a table's columns map to their features.

    Attributes:
        indicators: the joint models' features.
        targets: the same with more categories, which only forests and keys can predict.
        inputs: the features that forests split on; rare categories are left out.
        keys: the categorical columns that group rows.
        averaged: how many of the last members complete the other columns.
    """

    members: Annotated[tuple[Ensemble, ...], "(_+1)"]
    indicators: Indicators
    targets: Annotated[Indicators, "q=_"]
    inputs: Annotated[Ints, "(_) below q"]
    keys: Annotated[Ints, "(_) below p"]
    averaged: Annotated[int, "from 1"] = 3

    @classmethod
    def of(
        cls, members: Iterable[Ensemble], table: Table, indicators: Indicators
    ) -> "BaseLearners":
        """Choose the targets, inputs and keys for a table."""
        most = np.clip(1_000_000 // table.n_rows, np.diff(indicators.starts).max(), 512)
        counts = (table.values[:, indicators.column] == indicators.code).sum(axis=0)
        common = counts >= COMMON_CATEGORY * table.counts[indicators.column]
        inputs = np.flatnonzero(common | (indicators.code < 0))
        keys = np.argsort(-table.levels, kind="stable")[:_MOST_KEYS]
        keys = keys[table.levels[keys] > MANY_CATEGORIES]
        # No held-out cell can show that a category with one row is ever right.
        targets = Indicators.fit(table, most=int(most), least=2)
        return cls(tuple(members), indicators, targets, inputs, keys, averaged=1)

    def complete(self, features: Floats) -> Floats:
        """Return (m, r, q): each member's completion."""
        return np.array([member.complete(features) for member in self.members])

    def consensus(self, completed: Sequence[Floats] | Floats) -> Floats:
        """Average the last members' completions, which are the most flexible, on the last scale."""
        averaged = completed[-self.averaged :]
        return self.members[-1].scale.forward(sum(averaged[1:], averaged[0]) / len(averaged))

    def meta_features(
        self, column: int, values: Floats, completed: Floats, gaps: Bools
    ) -> MetaFeatures:
        """Read (r, p) values, and the members' (m, r, q) completions of them through `gaps`."""
        own = completed[:, :, self.indicators.of(column)]
        return self.assemble(column, values, own, self.consensus(completed), gaps)

    def assemble(
        self, column: int, values: Floats, predictions: Floats, consensus: Floats, gaps: Bools
    ) -> MetaFeatures:
        """Read the members' (m, r, k) predictions of a column, and their (r, q) consensus."""
        own, codes = self.indicators.of(column), self.codes(column)
        joint = np.zeros((len(self.members), len(values), len(codes)))
        joint[:, :, codes.searchsorted(self.indicators.code[own])] = predictions
        others = consensus.take(self.inputs[self.indicators.column[self.inputs] != column], axis=1)
        keys = list(np.nan_to_num(values[:, self.keys[self.keys != column]].T, nan=-1).astype(int))
        cells, shown = (
            values[:, column, None],
            np.where(gaps[:, self.indicators.starts[:-1]], np.nan, values),
        )
        if codes[0] >= 0:
            truth = np.where(np.isnan(cells), np.nan, cells == codes)
            others, determined = np.column_stack([others, *keys]), np.zeros(len(values), bool)
            return MetaFeatures(
                joint, others, keys, truth, determined, is_categorical=True, cells=shown
            )
        units = self.indicators.centre[own.start], self.indicators.scale[own.start]
        truth = (cells - units[0]) / units[1]
        models = [member.models[0] for member in self.members]
        normals = [model for model in models if isinstance(model, IndicatorNormal)]
        surest = min(normals, key=lambda normal: normal.unexplained(own.start))
        determined = surest.determines(gaps, own.start)
        return MetaFeatures(joint, others, keys, truth, determined, False, shown, units)

    def codes(self, column: int) -> Ints:
        """Return the categories that a column's k features stand for; -1 for a number."""
        return self.targets.code[self.targets.of(column)]

    def known_sizes(self) -> dict[str, int]:
        return {"q": len(self.indicators.column)}
