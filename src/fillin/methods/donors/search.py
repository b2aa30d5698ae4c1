"""The exact nearest-neighbour search behind every donor method."""

from functools import cached_property
from typing import Annotated

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.records import Record
from fillin.methods.donors.metric import Metric
from fillin.methods.donors.scan import DONORS_A_BLOCK, KernelMetric, Scratch, scan
from fillin.numerics.simd import WIDTH, aligned_zeros, padded

# Mahalanobis's distance is cubic in the columns, so a wider table's are taken a group at a time.
_MOST_JOINT, _GROUP = 128, 32


class Search(Record):
    """Rows that can donate, and the distance to them.

    Attributes:
        donors: (n, p) values, with NaN for a gap.
        per_column: whether each gap has its own k nearest among the rows that observe its
            column. Otherwise a row's gaps share one set of k, of which some lack the column.
        most_gaps: a row with more gaps than this has no neighbours.
    """

    donors: Annotated[Floats, "(_, p)"]
    metric: Metric
    per_column: bool = True
    most_gaps: int | None = None

    @cached_property
    def tiled(self) -> tuple[Floats, Bools, KernelMetric]:
        """The (tiles, p, 16) points, which donors (p, n) observe each column, and the metric."""
        metric, (count, width) = self.metric, self.donors.shape
        points = np.full((padded(count), width), np.nan, np.float32)
        points[:count] = metric.place(self.donors)
        covariance = np.empty((0, 0)) if metric.covariance is None else metric.covariance
        form = KernelMetric(
            np.nan_to_num(metric.caps, posinf=0 if len(covariance) else np.inf).astype(np.float32),
            covariance.astype(np.float32),
            len(covariance) if len(covariance) <= _MOST_JOINT else _GROUP,
            metric.n_numbers,
            metric.averaged,
            float(metric.penalty),
            metric.min_shared,
        )
        tiles = aligned_zeros(len(points) // WIDTH, width, WIDTH)
        tiles[:] = points.reshape(-1, WIDTH, width).transpose(0, 2, 1)
        return tiles, ~np.isnan(self.donors).T.copy(), form

    def nearest(self, values: Floats, wanted: Bools, k: int, own: Ints | None = None) -> Ints:
        """Return (wanted cells, k) donors that observe the cell's column, padded with -1.

        Cells come in row order, and donors nearest first, with ties to the earlier one. `own`
        gives each row's position among the donors, so that it is not its own neighbour.
        """
        tiles, observed, form = self.tiled
        width, k = values.shape[1], max(1, min(k, len(self.donors)))
        distances = aligned_zeros(DONORS_A_BLOCK)
        scratch = Scratch(
            seen=np.empty(width, np.int64),
            gaps=np.empty(width, np.int64),
            factor=aligned_zeros(form.group + 4, form.group | 1, WIDTH),
            distances=distances,
            keys=distances.view(np.int32),
            shortlist=np.empty(DONORS_A_BLOCK, np.int64),
            best=np.empty((width, k), np.int64),
        )
        found = np.full((np.count_nonzero(wanted), k), -1, np.int32)
        own = np.full(len(values), -1) if own is None else own
        points, wanted = self.metric.place(values), np.array(wanted, order="C")
        if self.most_gaps is not None and self.most_gaps < width:
            points[np.isnan(values).sum(axis=1) > self.most_gaps] = np.nan
        scan(points, wanted, own, tiles, observed, form, self.per_column, scratch, found)
        return found
