"""Find the columns that agree wherever a key repeats, more often than chance explains."""

from collections.abc import Hashable, Iterator, Sequence
from typing import cast

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.data.tables.grouping import candidate_groupings
from fillin.rules.evidence import EXCEPTIONS, FEW_VALUES, ColumnStatistics, binomial_evidence
from fillin.rules.keys import Determined, commonest, look_up

_FIRST_LOOK = 64
# The two parts of a key are sought among the first few columns that could be one.
_MOST_PARTS = 6


def find_keys(stats: ColumnStatistics) -> Iterator[Determined]:
    """Find keys of one column or two."""
    varying = np.array([column.modelled for column in stats.columns]) & (stats.distinct > 1)
    differing = np.array(
        [1 - np.square(counts / max(counts.sum(), 1)).sum() for _, counts in stats.tallies]
    )
    measured = stats.numeric & (stats.steps < 1)
    # Finer keys come first, and so win a conflict.
    unowned = varying.copy()
    for key in np.lexsort((-stats.counts, -differing.round(3))).tolist():
        if stats.distinct[key] < 2 or (rows := _rows_by_key(stats, key)) is None:
            continue
        keys = stats.whole[:, key]
        dependents = [
            at
            for at in _candidates(stats.whole, rows, keys, [key], varying, differing)
            if not stats.is_explained(key, at) and _agrees(stats, keys[rows], stats.whole[rows, at])
        ]
        if dependents:
            # What a label determines needs no longer key. What a measurement does may be its cause.
            unowned[dependents] &= measured[key]
            yield Determined(stats.columns[key].name, _names(stats, dependents))
    for parts, keys in _pairs(stats):
        rows = np.fmin(keys, np.inf).argsort()[: np.count_nonzero(keys == keys)]
        candidates = _candidates(stats.whole, rows, keys, parts, unowned, differing)
        dependents = [
            at
            for at in candidates
            if not any(stats.is_explained(part, at) for part in parts)
            and _needs_both(stats, rows, keys, parts, at)
        ]
        if dependents:
            unowned[dependents] = False
            first, second = _names(stats, parts)
            yield Determined(first, _names(stats, dependents), further_keys=(second,))


def _names(stats: ColumnStatistics, places: Sequence[int]) -> tuple[Hashable, ...]:
    return tuple(stats.columns[at].name for at in places)


def _pairs(stats: ColumnStatistics) -> Iterator[tuple[list[int], Floats]]:
    """Yield the pairs of columns that may be a key together, and each row's key or NaN."""
    firsts = np.flatnonzero(
        (stats.steps >= 1) & (stats.distinct > 1) & (2 * stats.distinct <= stats.counts)
    )[:_MOST_PARTS]
    for names, codes, _ in candidate_groupings(
        ((at, stats.whole[:, at]) for at in firsts.tolist()), 4 / 3, 2
    ):
        if len(parts := cast(list[int], list(names))) == 2:
            yield parts, np.where(np.isnan(stats.whole[:, parts]).any(axis=1), np.nan, codes)


def _needs_both(
    stats: ColumnStatistics, rows: Ints, keys: Floats, parts: list[int], column: int
) -> bool:
    """Tell whether a column agrees within pairs, far more than within either of their parts."""
    values = stats.whole[rows := rows[~np.isnan(stats.whole[rows, column])], column]
    repeats = len(rows) - len(np.unique(keys[rows]))
    if repeats < 4 or not _agrees(stats, keys[rows], values):
        return False
    wrong = _wrong(keys[rows], values)
    chance = min(_wrong(stats.whole[rows, at], values) for at in parts) / len(rows)
    allowed = chance * repeats / 20
    return bool(
        wrong <= allowed and binomial_evidence(wrong, repeats, chance) > stats.bonferroni(100)
    )


def _wrong(keys: Floats, values: Floats) -> int:
    """Count the values that differ from their key's commonest."""
    return int(np.count_nonzero(np.abs(values - look_up(*commonest(keys, values), keys)) > 0))


def _rows_by_key(stats: ColumnStatistics, key: int) -> Ints | None:
    """Sort the rows that have a key by it, unless it is a measurement that repeats by chance."""
    sampled = stats.whole is not stats.values
    distinct, counts = stats.tallies[key]
    if sampled and stats.steps[key] >= 1 and len(distinct) > FEW_VALUES:
        keys = stats.whole[:, key]
        distinct, counts = np.unique(keys[~np.isnan(keys)], return_counts=True)
    repeats = counts.sum() - len(counts)
    if stats.columns[key].kind == "number" and len(distinct) > FEW_VALUES:
        numbered = stats.steps[key] == 1 and np.ptp(distinct) < 2 * len(distinct)
        if repeats - counts.max() < counts.sum() / 4 * (not numbered):
            return None
    if repeats < 4:
        return None
    order = np.fmin(stats.whole[:, key], np.inf).argsort() if sampled else stats.order[key]
    return order[: np.count_nonzero(~np.isnan(stats.whole[:, key]))]


def _candidates(
    values: Floats, rows: Ints, keys: Floats, parts: list[int], varying: Bools, differing: Floats
) -> list[int]:
    """Compare a few pairs of rows with the same key, in all columns at once."""
    keys = keys[rows]
    pairs, candidates = np.flatnonzero(keys[1:] == keys[:-1]), np.flatnonzero(varying)
    for part in parts:
        candidates = candidates[candidates != part]
    for most in (_FIRST_LOOK, 16 * _FIRST_LOOK):
        some = pairs[:: 1 + len(pairs) // most, None]
        apart = np.abs(values[rows[some], candidates] - values[rows[some + 1], candidates])
        compared = np.count_nonzero(apart >= 0, axis=0)
        allowed = 1 + compared * np.minimum(3 * EXCEPTIONS, differing[candidates] / 4)
        candidates = candidates[np.count_nonzero(apart > 0, axis=0) <= allowed]
        if not len(candidates):
            break
    return candidates.tolist()


def _agrees(stats: ColumnStatistics, keys: Floats, values: Floats) -> bool:
    known = ~np.isnan(values)
    distinct, answers = commonest(keys, values)
    repeats = np.count_nonzero(known) - len(distinct)
    threshold = stats.bonferroni(100)
    if not repeats:  # Recorded once for each key, as a birth date is at the first visit.
        sizes, share = np.unique(keys, return_counts=True)[1], known.mean() if len(known) else 0
        at_most_once = (1 - share) ** sizes + sizes * share * (1 - share) ** (sizes - 1.0)
        return len(distinct) >= 0.9 * len(sizes) > 0 and -np.log(at_most_once).sum() > threshold / 2
    differing = 1 - np.square(np.unique(values[known], return_counts=True)[1] / known.sum()).sum()
    wrong = np.count_nonzero(values[known] != look_up(distinct, answers, keys[known]))
    # Few keys with few values are a strong relation rather than a rule, if any row disagrees.
    allowed = repeats * min(EXCEPTIONS, differing / 20) * (len(distinct) > FEW_VALUES)
    return bool(wrong <= allowed and binomial_evidence(wrong, repeats, differing) > threshold)
