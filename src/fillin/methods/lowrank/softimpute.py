"""Matrix completion by soft-thresholding singular values (Mazumder et al., 2010)."""

from dataclasses import replace
from functools import partial
from typing import Annotated, ClassVar, Literal

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.records import Record
from fillin.core.runtime import Run
from fillin.data.ratings.matrix import Ratings
from fillin.data.tables.indicators import Indicators
from fillin.data.tables.table import Table
from fillin.methods.base import Method
from fillin.methods.baselines import Offsets
from fillin.methods.lowrank.biscale import BiScale, takes_rows
from fillin.methods.lowrank.completion import Completion, Projection
from fillin.methods.lowrank.solver import Problem, Refiller, Solver, category_shares, stopping
from fillin.methods.lowrank.spectrum import Spectrum
from fillin.methods.rating_model import RatingModel
from fillin.methods.table_model import Fill, Model

_USUAL_RANK = 31
_PATH = 0.5 ** np.arange(16)


class SoftCoding(Record):
    """A map from a table's values to the centred features that are completed, and back.

    Attributes:
        shares: (q,), what is taken off each indicator; 0 for a number.
        biscale: for the numeric columns, where rows are centred or scaled too.
    """

    indicators: Indicators
    shares: Annotated[Floats, "(q)"]
    biscale: BiScale | None

    def encode(self, table: Table) -> Floats:
        """Return (n, q) features, with NaN for a gap."""
        values = table.values
        if self.biscale:
            values = values.copy()
            values[:, table.levels == 0] = self.biscale.residuals(_numbers(table)).to_dense()
        features = self.indicators.expand(values)
        return features - self.shares if self.shares.any() else features

    def decode(self, table: Table, features: Floats) -> Floats:
        """Return the (n, p) values that the table's completed features stand for."""
        values = self.indicators.collapse(features + self.shares if self.shares.any() else features)
        if self.biscale:
            numeric = table.levels == 0
            rows, columns = np.ogrid[: table.n_rows, : np.count_nonzero(numeric)]
            values[:, numeric] = self.biscale.restore(values[:, numeric], rows, columns)
        return values


class SoftComponents(Model):
    """A table's leading components, each shrunk by the same amount."""

    coding: SoftCoding
    refiller: Refiller

    def fill(self, table: Table, run: Run) -> Floats:
        coding = self.coding
        if coding.biscale:
            coding = replace(coding, biscale=coding.biscale.for_rows(_numbers(table)))
        return coding.decode(table, self.refiller.complete(coding.encode(table), run))


class _SoftImpute(Method):
    """The settings that both algorithms have.

    Attributes:
        rank: the most components; 31 if left unset, and fewer than the rows or columns.
        shrinkage: taken off each singular value of the centred and scaled matrix. Left unset, it
            is chosen on held-out cells.
        centre, scale: `rows`, `columns`, `both` or False. True standardises a table's columns;
            for ratings it takes off shrunken user and item offsets, and scales nothing.
        tolerance, iterations: stop once the fit's squared change is this share of it (1e-5), or
            after this many steps (100). With neither, a chosen shrinkage gets four or five steps.
    """

    family = "Low rank"
    exact: ClassVar[bool]

    rank: int | None = None
    shrinkage: float | None = None
    centre: bool | Literal["rows", "columns", "both"] = True
    scale: bool | Literal["rows", "columns", "both"] = True
    tolerance: float | None = None
    iterations: int | None = None

    def fill(self, table: Table, run: Run, keep_model: bool = False) -> Fill:
        coding = self._coding(table)
        features = coding.encode(table)
        start = np.zeros(features.shape[1])
        solver = partial(_Thresholding, rank=self._rank(features.shape))
        stop = self._stopping(few=4)
        problem = Problem(features, start, coding.indicators.column, solver, self.exact, *stop)
        if self.shrinkage is None:
            spectrum = Spectrum(Completion(features, start, run, False), run, exact=False)
            greatest = np.sqrt(spectrum.leading(1)[0][0] / table.n_rows)
            completed, refiller = problem.solve_along((greatest * _PATH).tolist(), run)
        else:
            completed, refiller = problem.solve(self.shrinkage / np.sqrt(table.n_rows), run)
        return Fill(coding.decode(table, completed), SoftComponents(coding, refiller))

    def fit_ratings(self, ratings: Ratings, run: Run) -> RatingModel:
        from fillin.methods.lowrank.sparse import SoftFactors

        rank = max(self._rank((ratings.n_users, ratings.n_items)), 1)
        biscale, stop = self._rating_biscale(ratings), self._stopping(few=5)
        return SoftFactors.fit(ratings, biscale, rank, self.shrinkage, *stop, run)

    def _stopping(self, few: int) -> tuple[float, int]:
        chooses = self.shrinkage is None
        return stopping(self.tolerance, self.iterations, (1e-5, 100), few if chooses else None)

    def _rank(self, shape: tuple[int, ...]) -> int:
        return min(self.rank or _USUAL_RANK, min(shape) - 1)

    def _coding(self, table: Table) -> SoftCoding:
        indicators = Indicators.fit(table)
        biscale = None
        if (takes_rows(self.centre) or takes_rows(self.scale)) and not table.levels.all():
            biscale = BiScale.fit(_numbers(table), self.centre, self.scale)
        offsets, scales = indicators.centre, indicators.scale
        if biscale or not self.centre:
            offsets, scales = np.zeros_like(offsets), np.hypot(offsets, scales)
        if biscale or not self.scale:
            scales = np.ones_like(scales)
        shares = category_shares(table, indicators)
        return SoftCoding(replace(indicators, centre=offsets, scale=scales), shares, biscale)

    def _rating_biscale(self, ratings: Ratings) -> BiScale:
        """Ratings share one unit, and a plain mean of a user's few would be mostly noise."""
        scale = False if self.scale is True else self.scale
        if self.centre is not True or scale:
            return BiScale.fit(ratings, "both" if self.centre is True else self.centre, scale)
        offsets = Offsets.fit(ratings)
        rows = offsets.user_offsets, np.ones(ratings.n_users)
        columns = offsets.centre + offsets.item_offsets, np.ones(ratings.n_items)
        return BiScale(*rows, *columns, centres_rows=True, row_shrinkage=offsets.user_shrinkage)


class SoftImputeSVD(_SoftImpute):
    """A low-rank fit with shrunken singular values, by repeated decomposition."""

    name = "softimpute-svd"
    exact = True


class SoftImputeALS(_SoftImpute):
    """A low-rank fit with shrunken singular values, by alternating least squares.

    The optimum is that of `SoftImputeSVD`.
    """

    name = "softimpute-als"
    suits_items = float("inf")
    exact = False


class _Thresholding(Solver):
    """The setting is the shrinkage over the root of the rows, which a sample of rows shares."""

    def __init__(self, completion: Completion, spectrum: Spectrum, rank: int) -> None:
        super().__init__(completion, spectrum)
        self._rank = rank
        # The last two fits, each as its right factor and its squared norm.
        self._fits: list[tuple[Floats, float]] = []

    def step(self, setting: float) -> Projection:
        completion = self.completion
        squares, directions = self.spectrum.leading(max(self._rank, 1))
        kept = 1 - setting * np.sqrt(completion.count / squares)
        rank = min(self._rank, np.count_nonzero(kept > 0))
        left, kept = np.ascontiguousarray(directions[:, :rank]), kept[:rank]
        projection = Projection(left, (left * kept).T.copy(), np.zeros(completion.width))
        completion.refill(projection)
        size = float(squares[:rank] @ kept**2)
        self._fits = [*self._fits[-1:], (projection.right, size)]
        return projection

    def settled(self, tolerance: float) -> bool:
        if len(self._fits) < 2:
            return not self._fits[0][1]
        (old_right, old_size), (right, size) = self._fits
        allowed = tolerance * max(old_size, 1e-9)
        # The gaps' share of the change is at hand, and usually says no by itself.
        if self.completion.moves @ self.completion.moves > allowed:
            return False
        return (
            size + old_size - 2 * np.vdot(self.completion.overlap(), old_right @ right.T) <= allowed
        )


def _numbers(table: Table) -> Ratings:
    return Ratings.from_dense(table.values[:, table.levels == 0])
