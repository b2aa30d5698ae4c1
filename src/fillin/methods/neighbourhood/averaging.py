"""What `user-knn` and `item-knn` share: a weighted mean of neighbours, and its settings."""

from typing import ClassVar, Literal

import numpy as np

from fillin.core.arrays import CSR, Floats, Ints
from fillin.core.errors import FillinError
from fillin.core.messages import Setting
from fillin.core.runtime import Run
from fillin.data.ratings.matrix import Ratings
from fillin.data.tables.table import Table
from fillin.methods.base import Method
from fillin.methods.baselines import Offsets, constant, item_means
from fillin.methods.rating_model import RatingModel
from fillin.methods.rows_as_users import RowsAsUsers
from fillin.methods.table_model import Fill
from fillin.numerics.kernels import kernel

# Left unset, k is such that about this many neighbours have any one rating.
_USEFUL_NEIGHBOURS = 24
# The most neighbours, in the adjusted form and in the published one.
_MOST_ADJUSTED, _MOST_PUBLISHED = 200, 400
_DAMPING = 0.3
# An adjusted similarity counts for half when it rests on this many shared ratings.
_HALF_OVERLAP = 50


class NeighbourMean(RatingModel):
    """Predictions from a weighted mean over neighbours.

    Attributes:
        baseline: in the adjusted form, what neighbours correct; else what stands in for them.
        damping: in the adjusted form, the weight of no correction; None in the published form.
        scale: the least and greatest rating.
    """

    baseline: Offsets
    damping: float | None
    scale: tuple[float, float]

    # The published form falls back on the baseline with fewer neighbours than this.
    quorum: ClassVar[int] = 1

    def sums(self, users: Ints) -> Floats:
        """Return (users, items, 3): the weighted values, absolute weights and neighbours."""
        raise NotImplementedError

    def rows(self, users: Ints, run: Run) -> Floats:
        sums, baseline = self.sums(users), self.baseline.rows(users, run)
        total, weight, count = sums[..., 0], sums[..., 1], sums[..., 2]
        if self.damping is not None:
            return baseline + total / (weight + self.damping)
        enough = (count >= self.quorum) & (weight > 0)
        means = (total / np.where(enough, weight, 1.0)).clip(*self.scale)
        return np.where(enough, means, baseline)

    def averaged(self, ratings: Ratings, run: Run) -> Ratings:
        """Return the values that neighbours lend, for this model's own users."""
        return ratings if self.damping is None else self.baseline.residuals(ratings, run)


class NeighbourhoodMethod(Method):
    """The settings that both methods have.

    Attributes:
        k: the number of neighbours, one set for all predictions. Left unset, it is greater
            the sparser the ratings are.
        fallback: in the published form, what a prediction with too few neighbours is: the "bias"
            model's, the item's "mean", the scale's "minimum", or a number.
        form: "published" averages raw ratings. "adjusted" corrects the bias model by the
            neighbours' residuals, and trusts short overlaps less. Left unset, it is "published"
            only if `fallback` is given. A table's columns are standardised, unless "published"
            is asked for by name or the fallback is one value for all.
    """

    family = "Neighbourhood"
    suits_items = float("inf")
    at_least: ClassVar[dict[str, float]] = {"fallback": -np.finfo(float).max}
    usual_fallback: ClassVar[str]

    k: int | None = None
    fallback: Literal["bias", "mean", "minimum"] | float | None = None
    form: Literal["published", "adjusted"] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.form == "adjusted" and self.fallback is not None:
            published = Setting("form", "published")
            raise FillinError("Only the published form takes a fallback. Use ", published, ".")

    @property
    def adjusted(self) -> bool:
        """Whether the form is the adjusted one."""
        return self.form != "published" and self.fallback is None

    def fill(self, table: Table, run: Run, keep_model: bool = False) -> Fill:
        one_scale = self.form == "published" or self.fallback not in (None, "bias", "mean")
        return RowsAsUsers.fill_own(self, table, run, standardise=not one_scale)

    def fit_ratings(self, ratings: Ratings, run: Run) -> RatingModel:
        density = len(ratings.items) / (ratings.n_users * ratings.n_items)
        most, damping = (_MOST_ADJUSTED, _DAMPING) if self.adjusted else (_MOST_PUBLISHED, None)
        k = self.k or min(int(_USEFUL_NEIGHBOURS / density), most)
        return self.model(ratings, k, self._mean(ratings, damping), run)

    def model(self, ratings: Ratings, k: int, mean: NeighbourMean, run: Run) -> NeighbourMean:
        """Find the neighbours."""
        raise NotImplementedError

    def _mean(self, ratings: Ratings, damping: float | None) -> NeighbourMean:
        fallback = self.usual_fallback if self.fallback is None else self.fallback
        if damping is not None or fallback == "bias":
            baseline = Offsets.fit(ratings)
        elif fallback == "mean":
            baseline = item_means(ratings)
        else:
            value = ratings.scale[0] if fallback == "minimum" else float(fallback)
            baseline = constant(ratings, value)
        return NeighbourMean(baseline, damping, ratings.scale)


def trust_by_overlap(width: int) -> Floats:
    """Return the adjusted form's weight for each number of shared ratings, from 0 to `width`."""
    overlap = np.arange(width + 1.0)
    return overlap / (overlap + _HALF_OVERLAP) * (1 + _HALF_OVERLAP / max(width, 1))


def weighted_sums(left: Ratings, right: Ratings, left_weighs: bool) -> Floats:
    """Multiply two sparse matrices, one of weights and one of values, as `sums` describes."""
    sums = np.zeros((left.n_users, right.n_items, 3))
    _accumulate(left.csr(np.float64), right.csr(np.float64), left_weighs, sums)
    return sums


@kernel
def _accumulate(first: CSR, second: CSR, left_weighs: bool, sums: Floats) -> None:
    (starts, links, lefts), (link_starts, columns, rights) = first, second
    for row in range(len(sums)):
        line = sums[row]
        for entry in range(starts[row], starts[row + 1]):
            left, link = lefts[entry], links[entry]
            span = slice(link_starts[link], link_starts[link + 1])
            targets, values = columns[span], rights[span]
            for position in range(len(targets)):
                column, right = np.uint32(targets[position]), values[position]
                line[column, 0] += left * right
                line[column, 1] += abs(left if left_weighs else right)
                line[column, 2] += 1.0
