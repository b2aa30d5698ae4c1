"""The default method."""

from dataclasses import replace

from fillin.core.errors import FillinError
from fillin.core.messages import Setting
from fillin.core.runtime import Run
from fillin.data.ratings.matrix import Ratings
from fillin.data.tables.table import Table
from fillin.methods.auto.effort import Effort, budget_for
from fillin.methods.auto.estimates import Estimate
from fillin.methods.auto.later_rows import for_later_rows
from fillin.methods.auto.outliers import without_spikes
from fillin.methods.auto.pivot import Pivoted, find_pivot
from fillin.methods.auto.series_model import fill_by_kriging, suits_kriging
from fillin.methods.auto.training import fill_by_stacking
from fillin.methods.auto.years import with_years
from fillin.methods.base import Method
from fillin.methods.rating_model import RatingModel
from fillin.methods.splice import Piece, splice
from fillin.methods.table_model import Fill
from fillin.methods.wide import fill_in_groups

_MOST_COLUMNS = 128


class Auto(Method):
    """Stacked models, weighted for each column by how well they predict held-out cells.

    Attributes:
        effort: "fast" and "best" trade time for accuracy.
        estimate: the "mean" or the "median" of each number's predictive distribution. By default
            a smooth column gets the mean, and any other a value that can occur.
    """

    name = "auto"
    suits_items = float("inf")
    family = "Default"
    bytes_a_column_pair = 24
    uses_time = gives_intervals = infers_rules = True

    effort: Effort = "normal"
    estimate: Estimate = None

    def fill(self, table: Table, run: Run, keep_model: bool = False) -> Fill:
        """Choose how to lay the table out: as a stack's rows, as series, or as pivoted series."""
        if not (table.past_only or suits_kriging(table, wide=table.n_columns > _MOST_COLUMNS)):
            return with_years(table, self._stacked(table, run, keep_model), self.estimate, run)
        calm = table if table.past_only else without_spikes(table)
        fill = fill_by_kriging(calm, self.estimate, run)
        if not table.past_only and (pivot := find_pivot(table)):
            assert fill.model
            wide = self._stacked(pivot.table, run, keep_model)
            model = wide.model and Pivoted(pivot.column, pivot.groups, wide.model, fill.model)
            joined = splice(table, [Piece(fill, table.wanted), pivot.piece(wide)])
            fill = replace(joined, model=model, errors=fill.errors, end_errors=fill.end_errors)
        return fill if keep_model else replace(fill, model=None, uncertainty=None)

    def _stacked(self, table: Table, run: Run, keep_model: bool) -> Fill:
        """Fit a stack, or one to each group of columns if they are many."""

        def fill_part(part: Table, part_run: Run) -> Fill:
            budget = budget_for(part, self.effort, table.n_columns)
            return fill_by_stacking(part, budget, self.estimate, part_run, keep_model)

        def stack(rows: Table) -> Fill:
            wide = table.n_columns > _MOST_COLUMNS
            return fill_in_groups(rows, fill_part, run) if wide else fill_part(rows, run)

        return for_later_rows(table, stack(table), stack, self.estimate, run)

    def fit_ratings(self, ratings: Ratings, run: Run) -> RatingModel:
        from fillin.methods.bayes_mf.blend import fit_auto

        if self.estimate:
            raise FillinError(Setting("estimate"), " is for tables. A predicted rating is a mean.")
        return fit_auto(ratings, run, self.effort)
