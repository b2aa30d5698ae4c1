"""Find the columns whose values tell where another column's gaps are."""

from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Context
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.special import chdtri, xlogy

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.runtime import Run
from fillin.data.tables.columns import Column
from fillin.data.tables.table import Table
from fillin.profiling.histograms import MOST_BINS

# The chance of reporting any link in a table whose gaps fall completely at random.
_FALSE_ALARMS = 0.01
# Each column is tested against all others, so the work would otherwise grow with their square.
MOST_TARGETS, _MOST_LINKS = 1000, 3
_COMMON = 5


@dataclass(frozen=True)
class Link:
    """A column whose values predict another's gaps, and the split of them that shows it best.

    Attributes:
        strength: from 0 to 1, the share of the uncertainty about the gaps that the predictor
            removes (Theil's U, less what chance would give). Where it is unknown, it removes none.
        categories: for a predictor of categories, those that go with more gaps.
        cut, above: for any other, gaps are commoner above `cut`, or else at it and below.
        only: the predictor's value on that side, if it has just one.
        gaps, rows: how many are on that side of the split, and in all other rows.
    """

    predictor: Column
    strength: float
    categories: tuple[Any, ...] = ()
    cut: float = np.nan
    above: bool = False
    only: float = np.nan
    gaps: tuple[int, int] = (0, 0)
    rows: tuple[int, int] = (0, 0)

    @property
    def rates(self) -> tuple[float, float]:
        """The share of gaps on that side of the split, and in all other rows."""
        return self.gaps[0] / max(self.rows[0], 1), self.gaps[1] / max(self.rows[1], 1)

    @property
    def separation(self) -> float:
        """The share of all gaps on that side, less the share of all values (Youden's J)."""
        values = np.subtract(self.rows, self.gaps)
        return float(self.gaps[0] / sum(self.gaps) - values[0] / values.sum())

    def counted(self, gaps: Bools, values: Floats) -> "Link":
        """Count (n,) gaps on each side, given the predictor's (n,) values."""
        if self.categories:
            inside = np.isin(values, [*map(self.predictor.categories.index, self.categories)])
        else:
            inside = values > self.cut if self.above else values <= self.cut
        side, hits = values.compress(inside), int(np.count_nonzero(gaps & inside))
        there = len(side)
        return replace(
            self,
            only=side[0] if there and not np.ptp(side) else np.nan,
            gaps=(hits, int(np.count_nonzero(gaps)) - hits),
            rows=(there, len(gaps) - there),
        )


def find_links(
    gaps: Bools, table: Table, columns: tuple[Column, ...], sample: Ints | slice, run: Run
) -> list[list[Link]]:
    """For each column of (n, g) `gaps`, list its best predictors among the table's columns.

    Each predictor is cut into bins, and a G-test asks whether the bins differ in their share of
    gaps. So a link need not be linear. Links are sought in the `sample` of rows, and counted
    in all. Of the strongest, the one whose split parts gaps from values best comes first.
    """
    counts = gaps.sum(axis=0)
    targets = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MOST_TARGETS)]
    searched, searched_gaps = table.rows(sample), gaps[sample][:, targets]
    found: list[list[Link]] = [[] for _ in counts]
    binnings = run.map(partial(binned, searched), range(table.n_columns))
    strengths = _strengths(searched_gaps, binnings, run)
    # Each link counts every row, and a column is slow to gather from a matrix of rows.
    all_gaps, values_of = gaps.T.copy(), cache(lambda at: table.values[:, at].copy())
    for target, own_gaps, own in zip(targets, searched_gaps.T, strengths.T, strict=True):
        for at in np.argsort(-own, kind="stable")[: min(np.count_nonzero(own), _MOST_LINKS)]:
            (bins, meanings), observed = binnings[at], searched.observed(at)
            link = _best_split(columns[at], own[at], own_gaps, bins, meanings, observed)
            link = link.counted(all_gaps[target], values_of(at))
            # Rows that lack the predictor may have more gaps still. Its values then explain little.
            if link.separation > 0:
                found[target].append(link)
    return [sorted(links, key=lambda link: -link.separation) for links in found]


def _strengths(gaps: Bools, binnings: list[tuple[Ints, Floats]], run: Run) -> Floats:
    """Return (p, g): each predictor's strength for each column's gaps, or 0 if it may be chance."""
    uncertainty = _deviance(gaps.sum(axis=0), np.array(len(gaps)))
    gap_rows, gap_columns = np.nonzero(gaps)
    level = _FALSE_ALARMS / max(1, len(binnings) * gaps.shape[1])  # Bonferroni's correction.

    def g_tests(binning: tuple[Ints, Floats]) -> Floats:
        bins, meanings = binning
        width = len(meanings) + 1  # The last bin holds the predictor's own gaps, and is not used.
        sizes = np.bincount(bins, minlength=width)[:-1]
        hits = np.bincount(gap_columns * width + bins[gap_rows], minlength=gaps.shape[1] * width)
        hits, df = hits.reshape(-1, width)[:, :-1], max(1, int(np.count_nonzero(sizes)) - 1)
        statistics = _deviance(hits.sum(axis=1), sizes.sum()) - _deviance(hits, sizes).sum(axis=1)
        strengths = (statistics - df) / np.maximum(uncertainty - df, 1)
        return np.where(statistics > chdtri(df, level), strengths, 0)

    return np.reshape(run.map(g_tests, binnings), (len(binnings), gaps.shape[1]))


def binned(table: Table, position: int) -> tuple[Ints, Floats]:
    """Return each row's bin, and each bin's greatest value or category's code (-1: the rare)."""
    observed = table.observed(position)
    if not len(observed):
        return np.ones(table.n_rows, np.intp), np.array([-1.0])
    if table.levels[position]:
        common = np.argsort(-table.category_counts(position), kind="stable")[:MOST_BINS]
        bin_of = np.full(table.levels[position], len(common))
        bin_of[common] = np.arange(len(common))
        meanings, observed_bins = np.append(common, -1.0), bin_of[observed.astype(np.intp)]
    else:
        meanings = _bin_tops(observed)
        observed_bins = np.searchsorted(meanings, observed)
    bins = np.full(table.n_rows, len(meanings), np.int8)
    bins[~table.gaps[:, position]] = observed_bins
    return bins, meanings


def _bin_tops(values: Floats) -> Floats:
    """Cut at tenths, or more coarsely for few values. A common end value gets its own bin.

    Such a value is often what the gaps hang on: no garage, so no year in which it was built.
    """
    ordered = np.sort(values)
    count = int(np.clip(len(ordered) // 25, 2, 10))
    tops = ordered[np.arange(1, count + 1) * (len(ordered) - 1) // count]
    common = min(_COMMON, len(ordered) // 2)
    if ordered[common] == ordered[0]:
        tops = np.append(tops, ordered[0])
    if ordered[-1 - common] == ordered[-1]:
        tops = np.append(tops, ordered[max(0, np.searchsorted(ordered, ordered[-1]) - 1)])
    return np.unique(tops)


def _deviance(hits: Ints, rows: Ints) -> Floats:
    misses = rows - hits
    return 2 * (xlogy(rows, rows) - xlogy(hits, hits) - xlogy(misses, misses))


def _best_split(
    predictor: Column, strength: float, gaps: Bools, bins: Ints, meanings: Floats, observed: Floats
) -> Link:
    """Find the one split of the bins that parts gaps from values best."""
    width = len(meanings) + 1
    sizes, hits = (np.bincount(each, minlength=width)[:-1] for each in (bins, bins[gaps]))
    order = np.flatnonzero(sizes)
    if predictor.categories:
        order = order[np.argsort(hits[order] / sizes[order], kind="stable")]
    low_hits, low_rows = hits[order].cumsum()[:-1], sizes[order].cumsum()[:-1]
    high_hits, high_rows = hits.sum() - low_hits, sizes.sum() - low_rows
    best = (_deviance(low_hits, low_rows) + _deviance(high_hits, high_rows)).argmin()
    if not predictor.categories:
        above = high_hits[best] / high_rows[best] > low_hits[best] / low_rows[best]
        cut = _rounded_up(meanings[order[best]], observed, predictor.kind)
        return Link(predictor, strength, cut=cut, above=bool(above))
    codes = meanings[order[:best:-1]].astype(np.intp)
    if (codes < 0).any():
        codes = np.append(codes[codes >= 0], np.setdiff1d(observed, meanings).astype(np.intp))
    return Link(predictor, strength, tuple(predictor.categories[code] for code in codes))


def _rounded_up(cut: float, observed: Floats, kind: str) -> float:
    """Return a cut that is short to write in full, and that puts hardly a row on the other side."""
    if kind != "number":
        unit = 60 if kind == "date" else 1
        return float(np.ceil(cut / unit) * unit)
    for digits in range(4, 17):
        short = float(Context(digits, ROUND_CEILING).create_decimal(repr(float(cut))))
        if np.count_nonzero((observed > cut) & (observed <= short)) <= len(observed) // 500:
            return short
    return cut
