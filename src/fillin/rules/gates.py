"""Find the values or the range of one column in which another is always blank.

Gaps that are merely more common there (missing at random) thin out gradually. So the rows just
beside a closed range must have their values about as often as any others.
"""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.rules.blanks import BlankIsAnswer
from fillin.rules.conditions import Condition, Test
from fillin.rules.evidence import (
    EXCEPTIONS,
    FEW_VALUES,
    ColumnStatistics,
    binomial_evidence,
    contrast_evidence,
    roundest,
)
from fillin.rules.not_applicable import NotApplicable

_MOST_GATES = 3
# The evidence, as -log p, that the contrast with the nearest rows alone must have.
_SHARP = 6.0
_FEWEST_RUNS = 5
# Values behind a closed gate are errors only if this share of the other rows has one.
_NEARLY_ALL = 0.75


class _Gate(NamedTuple):
    evidence: float
    condition: Condition
    passing: Bools
    # Whether the gaps are those of some days or some people, who were just not measured.
    is_outage: bool


def find_gates(
    stats: ColumnStatistics, ticks: Collection[Hashable]
) -> Iterator[NotApplicable | BlankIsAnswer]:
    """Find the conditions under which each column applies. In `ticks`, a blank is a value."""
    blanks = len(stats.values) - stats.counts
    usable = [column.modelled and column.name not in ticks for column in stats.columns]
    targets = np.flatnonzero((blanks >= 3) & (stats.counts >= 3) & usable)
    if not len(targets):
        return
    candidates = _candidates(stats, targets)
    candidates[:, [column.name in ticks for column in stats.columns]] = True
    candidates[np.arange(len(targets)), targets] = False
    found: list[tuple[int, int, Condition]] = []
    left = candidates.any(axis=1)
    for target, own in zip(targets[left].tolist(), candidates[left], strict=True):
        rows = np.ones(len(stats.values), bool)
        gates = sorted(np.flatnonzero(own).tolist(), key=lambda at: abs(at - target + 0.1))
        for _ in range(_MOST_GATES):
            tested = {at: gate for at in gates if (gate := _gate(stats, rows, target, at, ticks))}
            if not tested:
                break
            best = max(tested, key=lambda at: tested[at].evidence)
            if not tested[best].is_outage:
                found.append((target, best, tested[best].condition))
            rows, gates = tested[best].passing, list(tested)
    gated = {target for target, _, _ in found}
    yield from _rules(stats, [each for each in found if not _is_dropout(stats, *each[:2], gated)])


def _is_dropout(stats: ColumnStatistics, target: int, gate: int, gated: Collection[int]) -> bool:
    """Tell whether a gate only flags those who dropped out, some of them before an earlier visit.

    That visit's column measures the same thing, and has its gaps among the flagged rows alone.
    """
    values, known = stats.values[:, target], stats.known[:, target]
    if np.isin(stats.values[~known, gate], stats.values[known, gate]).any():
        return False
    gaps, strays = (np.count_nonzero(~stats.known[rows], axis=0) for rows in (~known, known))
    return any(
        np.nanmean(np.square(stats.values[:, at] - values)) < np.nanvar(values)
        and contrast_evidence(0, known.sum(), gaps[at], (~known).sum()) > _SHARP
        for at in set(np.flatnonzero(stats.numeric & (strays == 0)).tolist()).difference(gated)
    )


def _rules(
    stats: ColumnStatistics, found: list[tuple[int, int, Condition]]
) -> Iterator[NotApplicable | BlankIsAnswer]:
    """Decide what a blank in each gate's own column means."""
    leaving = {target for target, _, _ in found}
    for gate in dict.fromkeys(
        gate for _, gate, test in found if test.values and gate not in leaving
    ):
        # A column that is known only where the gate is blank shows that blank to be an answer.
        asked, name = stats.known[:, gate], stats.columns[gate].name
        for at in np.flatnonzero(~stats.known[asked].any(axis=0)).tolist():
            counts = 0, asked.sum(), stats.counts[at], (~asked).sum()
            if 2 * counts[2] > counts[3] and contrast_evidence(*counts) > stats.bonferroni():
                yield NotApplicable(stats.columns[at].name, Condition(name, "is blank"))
                if gate not in leaving:
                    yield BlankIsAnswer(name, "none")
                leaving.add(gate)
    for target, gate, condition in found:
        rule = NotApplicable(stats.columns[target].name, condition)
        unasked = stats.known[~stats.known[:, gate], target]
        applies = gate in leaving and len(unasked) and unasked.mean() > 0.5
        yield replace(rule, unless=True) if applies and condition.values else rule


def _candidates(stats: ColumnStatistics, targets: Ints) -> Bools:
    """Tell, for (targets, p), whether a target is blank at enough of a column's levels or ends."""
    marks, column, _ = stats.levels
    known, sizes = stats.known.astype(np.float32), marks.sum(axis=0)
    closed = np.zeros((len(targets), len(stats.columns)))
    np.add.at(closed.T, column, (sizes * ((known.T @ marks)[targets] <= EXCEPTIONS * sizes)).T)
    numbers = np.flatnonzero(stats.numeric)
    # This many rows at an end would hold several answers of any target, were it not closed there.
    depth = np.arange(min(len(known), 16 * len(known) // stats.counts[targets].min()))
    inwards = np.minimum(depth, stats.counts[numbers, None] - 1)
    for places in (inwards, stats.counts[numbers, None] - 1 - inwards):
        answered = stats.known[:, targets][np.take_along_axis(stats.order[numbers], places, axis=1)]
        blank = np.where(answered.any(axis=1), answered.argmax(axis=1), len(depth))
        closed[:, numbers] = np.maximum(closed[:, numbers], blank.T)
    answers, rows = (known.T @ known)[targets], stats.counts.clip(1)
    evidence = _log_likelihood(answers, np.maximum(rows - closed, answers)) - _log_likelihood(
        answers, rows + 0 * answers
    )
    return evidence > stats.bonferroni() / 3


def _gate(
    stats: ColumnStatistics, among: Bools, target: int, gate: int, ticks: Collection[Hashable]
) -> _Gate | None:
    """Test one column as the gate of another, among some rows."""
    column, values = stats.columns[gate], stats.values[:, gate]
    if column.name in ticks:
        values = stats.known[:, gate] * 1.0
    rows = among & ~np.isnan(values)
    distinct, level, sizes = np.unique(values[rows], return_inverse=True, return_counts=True)
    answers = np.bincount(level, stats.known[rows, target], len(distinct)).astype(np.int64)
    if len(distinct) < 2 or not answers.any():
        return None
    options: list[tuple[Bools, Test, Floats]] = []
    if not stats.numeric[gate] or len(distinct) <= FEW_VALUES:
        closed = _closed_levels(sizes, answers)
        inside = not stats.numeric[gate] or len(distinct) == 2 or np.diff(closed).sum() > 1
        # Many levels are people or places, for some of whom a value was not taken.
        many = len(closed) > FEW_VALUES and np.count_nonzero(~closed) > 3
        if inside and not many and _stands_out(sizes, answers, closed):
            few_open = 2 * closed.sum() >= len(closed)
            options.append((closed, "in" if few_open else "not in", distinct[closed != few_open]))
    if stats.numeric[gate] and len(distinct) > 2:
        is_number = column.kind == "number"
        for way in (1, -1):
            count = _closed_range(sizes[::way], answers[::way])
            closed = (np.arange(len(sizes)) < count)[::way]
            if count:
                last, first = distinct[::way][count - 1 : count + 1]
                if count == 1:
                    options.append((closed, ">" if way > 0 else "<", np.array([last])))
                else:
                    first = way * roundest(way * last, way * first) if is_number else first
                    options.append((closed, ">=" if way > 0 else "<=", np.array([first])))
    best = None
    for closed, test, numbers in options:
        counts = (tally[part].sum() for part in (closed, ~closed) for tally in (answers, sizes))
        evidence = contrast_evidence(*counts) - (len(sizes) * np.log(2) if "in" in test else 2)
        # In a short table, gaps at random can look like a gate, but they leave other blanks too.
        blanks = sizes - answers
        evidence /= 2 if blanks[~closed].sum() > blanks.sum() / 10 else 1
        if evidence > max(stats.bonferroni(), best.evidence if best else 0):
            passing = rows.copy()
            passing[rows] = ~closed[level]
            outage = column.name in (stats.time, stats.group)
            outage |= "in" not in test and _is_outage(stats, rows & ~passing, target, gate)
            outage |= _is_constant_within(stats, target, gate)
            best = _Gate(
                evidence,
                stats.condition(gate, test, () if column.name in ticks else numbers),
                passing,
                outage,
            )
    if best and column.name in ticks:
        ticked = stats.known[best.passing, gate].any()
        return best._replace(condition=Condition(column.name, "is known" if ticked else "is blank"))
    return best


def _closed_levels(sizes: Ints, answers: Ints) -> Bools:
    """Mark the levels with no answers, or with so few that they are errors."""
    closed = answers <= EXCEPTIONS * sizes
    totals = (counts[part].sum() for part in (closed, ~closed) for counts in (answers, sizes))
    return closed if _are_strays(*totals) else answers == 0


def _are_strays(strays: Any, size: Any, others: Any, rest: Any) -> Any:
    """Tell whether the answers in `size` closed rows are errors, given those in the `rest`."""
    return (strays <= EXCEPTIONS * size) & (strays <= others / 10) & (others > _NEARLY_ALL * rest)


def _stands_out(sizes: Ints, answers: Ints, closed: Bools) -> bool:
    """Compare the closed levels with the open one that is most like them."""
    if not closed.any():
        return False
    rate = answers[~closed].sum() / sizes[~closed].sum()
    shrunk = np.where(closed, np.inf, (answers + 5 * rate) / (sizes + 5))
    nearest = shrunk.argmin()
    size = max(sizes[nearest], min(10, sizes[~closed].sum()))
    counts = answers[closed].sum(), sizes[closed].sum(), round(shrunk[nearest] * size), size
    return bool(shrunk[nearest] >= rate / 2 and contrast_evidence(*counts) > _SHARP)


def _is_constant_within(stats: ColumnStatistics, target: int, gate: int) -> bool:
    """Tell whether several levels of the gate each have one value of the target, in many rows."""
    pairs = stats.values[:, gate] + 1j * stats.values[:, target]
    distinct = np.unique(pairs := pairs[~np.isnan(pairs)])
    levels = len(np.unique(distinct.real))
    return bool(3 < levels == len(distinct) <= len(pairs) / 2 and stats.distinct[target] > 1)


def _closed_range(sizes: Ints, answers: Ints) -> int:
    """Count the first levels that are closed, if they end at a sharp edge; else return 0."""
    size, strays = np.cumsum(sizes)[:-1], np.cumsum(answers)[:-1]
    rest, others = sizes.sum() - size, answers.sum() - strays
    few = _are_strays(strays, size, others, rest)
    fits = np.where(
        (strays == 0) | few, _log_likelihood(strays, size) + _log_likelihood(others, rest), -np.inf
    )
    fits += np.log(sizes[:-1])  # A pile, as at 0, is the likelier limit.
    if fits[last := int(fits.argmax())] == -np.inf:
        return 0
    sizes_out, answers_out, rate = sizes[last + 1 :], answers[last + 1 :], others[last] / rest[last]
    # On a slope, some stretch of rows from the edge has fewer answers than the rest.
    slope = binomial_evidence(answers_out.cumsum(), sizes_out.cumsum(), rate).max() > 2 * _SHARP / 3
    # Rows that share an extreme value may be one person's, unless it is where values pile up.
    apart = last or len(sizes) <= FEW_VALUES or size[last] >= 3 * np.median(sizes)
    return last + 1 if apart and not slope else 0


def _log_likelihood(hits: Any, size: Any) -> Floats:
    """Return the greatest log-likelihood of a binomial."""
    parts = np.array([hits, size - hits])
    return (parts * np.log((parts / size).clip(1e-300))).sum(axis=0)


def _is_outage(stats: ColumnStatistics, closed: Bools, target: int, gate: int) -> bool:
    """Tell whether the blanks in the `closed` rows are a few runs, which may fall there by chance.

    A run is one event: a gauge that began late, or a school where nothing was measured. Only a
    table that is merely sorted by the gate, as by age, has runs for no such reason. Unlike a time
    or a cluster, that gate has more rows at some values than at others.
    """
    order = np.arange(len(closed))
    if stats.group is not None:
        order = stats.values[:, stats.places[stats.group]].argsort(kind="stable")
    runs = np.unique(stats.known[order, target].cumsum()[closed[order]])
    sizes = stats.tallies[gate][1]
    even = sizes.var() < sizes.mean() / 2  # Chance would make the two equal.
    has_units = even or stats.moments is not None or stats.group is not None
    return bool(len(runs) < _FEWEST_RUNS and has_units)
