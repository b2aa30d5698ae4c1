"""Find the values or the range of one column in which another is always blank.

Gaps that are merely more common there (missing at random) thin out gradually. So the rows just
beside a closed range must have their values about as often as any others.
"""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.rules.blanks import BlankIsAnswer
from fillin.rules.conditions import Condition, Test
from fillin.rules.evidence import EXCEPTIONS, FEW_VALUES, Survey, contrast, roundest
from fillin.rules.not_applicable import NotApplicable

_MOST_GATES = 3
# The surprise that the contrast with the nearest rows alone must have.
_SHARP = 6.0
_FEWEST_RUNS = 5
_NEAREST_VALUES = 12
_CROWDING = 1.7  # In standard errors.
# Values behind a closed gate are errors only if this share of the other rows has one.
_NEARLY_ALL = 0.75


class _Gate(NamedTuple):
    evidence: float
    condition: Condition
    passing: Bools
    # Whether the gaps are those of some days or some people, who were just not measured.
    is_outage: bool


def find_gates(
    survey: Survey, ticks: Collection[Hashable]
) -> Iterator[NotApplicable | BlankIsAnswer]:
    """Find the conditions under which each column applies. In `ticks`, a blank is a value."""
    blanks = len(survey.values) - survey.counts
    modelled = np.array([column.modelled for column in survey.columns])
    targets = np.flatnonzero(modelled & (blanks >= 3) & (survey.counts >= 3))
    # Too few blanks prove nothing, even if a gate accounts for them all.
    best_case = -_fit(blanks[targets], np.full(len(targets), len(survey.values)))
    targets = targets[best_case > survey.enough()]
    targets = (
        targets[[survey.columns[at].name not in ticks for at in targets]] if len(ticks) else targets
    )
    if not len(targets):
        return
    hopeful = _closing_levels(survey, targets) | _closing_ends(survey, targets)
    hopeful[:, [column.name in ticks for column in survey.columns]] = True
    hopeful[np.arange(len(targets)), targets] = False
    found: list[tuple[int, int, Condition]] = []
    left = hopeful.any(axis=1)
    for target, candidates in zip(targets[left].tolist(), hopeful[left], strict=True):
        rows = np.ones(len(survey.values), bool)
        gates = sorted(np.flatnonzero(candidates).tolist(), key=lambda at: abs(at - target + 0.1))
        for _ in range(_MOST_GATES):
            tested = {at: it for at in gates if (it := _gate(survey, rows, target, at, ticks))}
            if not tested:
                break
            best = max(tested, key=lambda at: tested[at].evidence)
            if not tested[best].is_outage:
                found.append((target, best, tested[best].condition))
            rows, gates = tested[best].passing, list(tested)
    yield from _rules(survey, found)


def _rules(
    survey: Survey, found: list[tuple[int, int, Condition]]
) -> Iterator[NotApplicable | BlankIsAnswer]:
    """Decide what a blank in each gate's own column means."""
    leaving = {target for target, _, _ in found}
    for gate in dict.fromkeys(gate for _, gate, it in found if it.values and gate not in leaving):
        # A column that is known only where the gate is blank shows that blank to be an answer.
        asked, name = survey.known[:, gate], survey.columns[gate].name
        for at in np.flatnonzero(~survey.known[asked].any(axis=0)).tolist():
            counts = 0, asked.sum(), survey.counts[at], (~asked).sum()
            if 2 * counts[2] > counts[3] and contrast(*counts) > survey.enough():
                yield NotApplicable(survey.columns[at].name, Condition(name, "is blank"))
                yield from [BlankIsAnswer(name, "none")] * (gate not in leaving)
                leaving.add(gate)
    for target, gate, condition in found:
        rule = NotApplicable(survey.columns[target].name, condition)
        unasked = survey.known[~survey.known[:, gate], target]
        applies = gate in leaving and len(unasked) and unasked.mean() > 0.5
        yield replace(rule, unless=True) if applies and condition.values else rule


def _closing_levels(survey: Survey, targets: Ints) -> Bools:
    """Tell, for (targets, p), whether enough rows have a level at which the target is blank."""
    marks, column, _ = survey.levels
    sizes, closed = marks.sum(axis=0), np.zeros((len(targets), len(survey.columns)))
    if not len(column):
        return closed > 0
    known = survey.known.astype(np.float32)
    np.add.at(closed.T, column, (sizes * ((known.T @ marks)[targets] <= EXCEPTIONS * sizes)).T)
    share = (closed / survey.counts.clip(1)).clip(max=1 - 1e-9)
    return -np.log1p(-share) * (known.T @ known)[targets] > survey.enough() / 4


def _closing_ends(survey: Survey, targets: Ints) -> Bools:
    """Tell, for (targets, p), whether the target is blank at a number's least or greatest."""
    hopeful = np.zeros((len(targets), len(survey.columns)), bool)
    numbers, blanks = np.flatnonzero(survey.numeric), len(survey.values) - survey.counts[targets]
    needed = survey.enough() / -np.log(blanks / len(survey.values))
    depths = np.minimum(0.7 * needed, 0.4 * blanks).clip(3, 2000).astype(np.intp)
    ends = survey.extremes(numbers, depths.max())
    for depth in set(depths.tolist()):
        alike = np.flatnonzero(depths == depth)
        answered = survey.known[ends[:, :, :depth, None], targets[alike]]
        allowed: Ints | int = depth // 16
        if allowed:
            reach, answers = _reach(survey, numbers, targets[alike])
            answered &= np.arange(depth)[:, None] < reach[:, None]
            allowed = np.minimum(allowed, answers // 11)  # As `_closed_range` allows.
        hopeful[alike[:, None], numbers] = (answered.sum(axis=2) <= allowed).any(axis=0).T
    return hopeful


def _reach(survey: Survey, gates: Ints, targets: Ints) -> tuple[Floats, Ints]:
    """Return, by gate and target, the rows that a closed range surely spans, and the answers.

    Among mostly gaps, that is fewer than the target's share of blanks suggests.
    """
    answers = survey.known[:, gates].T.astype(np.float32) @ survey.known[:, targets]
    sizes, enough = survey.counts[gates, None], survey.enough()
    closed = np.fmin(-enough / np.log1p(-answers / sizes), -sizes * np.expm1(-enough / answers))
    return np.maximum(0.7 * closed, 3), answers.astype(np.intp)


def _gate(
    survey: Survey, among: Bools, target: int, gate: int, ticks: Collection[Hashable]
) -> _Gate | None:
    """Test one column as the gate of another, among some rows."""
    column, values = survey.columns[gate], survey.values[:, gate]
    if column.name in ticks:
        values = survey.known[:, gate] * 1.0
    rows = among & ~np.isnan(values)
    distinct, level, sizes = np.unique(values[rows], return_inverse=True, return_counts=True)
    answers = np.bincount(level, survey.known[rows, target], len(distinct)).astype(np.int64)
    if len(distinct) < 2 or not answers.any():
        return None
    options: list[tuple[Bools, Test, Floats]] = []
    if not survey.numeric[gate] or len(distinct) <= FEW_VALUES:
        closed = _closed_levels(sizes, answers)
        inside = not survey.numeric[gate] or len(distinct) == 2 or np.diff(closed).sum() > 1
        if (
            inside
            and _stands_out(sizes, answers, closed)
            and not _is_cluster(survey, target, gate, closed)
        ):
            few_open = 2 * closed.sum() >= len(closed)
            options.append((closed, "in" if few_open else "not in", distinct[closed != few_open]))
    if survey.numeric[gate] and len(distinct) > 2:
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
        counts = (it[part].sum() for part in (closed, ~closed) for it in (answers, sizes))
        evidence = contrast(*counts) - (len(sizes) * np.log(2) if "in" in test else 2)
        # In a short table, gaps at random can look like a gate, but they leave other blanks too.
        blanks = sizes - answers
        evidence -= _SHARP * (blanks[~closed].sum() > blanks.sum() / 10)
        if evidence > max(survey.enough(), best.evidence if best else 0):
            passing = rows.copy()
            passing[rows] = ~closed[level]
            inner = np.flatnonzero(rows & ~passing)
            outage = column.name in (survey.time, survey.group) or (
                "in" not in test
                and (
                    _is_constant_within(survey, target, gate)
                    or _is_stretch(survey, inner, passing, sizes)
                    or _is_in_few_runs(survey, inner, target)
                    or _is_in_few_groups(survey, inner, target)
                )
            )
            best = _Gate(
                evidence,
                survey.condition(gate, test, () if column.name in ticks else numbers),
                passing,
                outage,
            )
    if best and column.name in ticks:
        ticked = survey.known[best.passing, gate].any()
        return best._replace(condition=Condition(column.name, "is known" if ticked else "is blank"))
    return best


def _closed_levels(sizes: Ints, answers: Ints) -> Bools:
    """Mark the levels with no answers, or with so few that they are errors."""
    closed = answers <= EXCEPTIONS * sizes
    if not _are_strays(sizes, answers, closed):
        closed = answers == 0
    rate = answers[~closed].sum() / sizes[~closed].sum()
    # A level with a row or two is blank by chance, unless nearly all levels are closed.
    return closed & ((sizes * rate >= 2) | (closed.mean() > 0.75))


def _are_strays(sizes: Ints, answers: Ints, closed: Bools) -> bool:
    strays, others = answers[closed].sum(), answers[~closed].sum()
    return bool(strays <= others / 10 and others > _NEARLY_ALL * sizes[~closed].sum())


def _stands_out(sizes: Ints, answers: Ints, closed: Bools) -> bool:
    """Compare the closed levels with the open one that is most like them."""
    if not closed.any():
        return False
    rate = answers[~closed].sum() / sizes[~closed].sum()
    shrunk = np.where(closed, np.inf, (answers + 5 * rate) / (sizes + 5))
    nearest = shrunk.argmin()
    size = max(sizes[nearest], min(10, sizes[~closed].sum()))
    counts = answers[closed].sum(), sizes[closed].sum(), round(shrunk[nearest] * size), size
    blanks = sizes - answers
    if blanks[~closed].sum() > blanks[closed].sum() and shrunk[nearest] < 0.8 * rate:
        return False  # These levels are only the far end of a slope, as in `_closed_range`.
    return bool(shrunk[nearest] >= rate / 2 and contrast(*counts) > _SHARP)


def _is_cluster(survey: Survey, target: int, gate: int, closed: Bools) -> bool:
    """Tell whether the levels are people or places, for some of whom a value was not taken."""
    many = len(closed) > FEW_VALUES and np.count_nonzero(~closed) > 3
    return bool(many or _is_constant_within(survey, target, gate))


def _is_constant_within(survey: Survey, target: int, gate: int) -> bool:
    """Tell whether several levels of the gate each have one value of the target, in many rows."""
    pairs = survey.values[:, gate] + 1j * survey.values[:, target]
    distinct = np.unique(pairs := pairs[~np.isnan(pairs)])
    levels = len(np.unique(distinct.real))
    return bool(3 < levels == len(distinct) <= len(pairs) / 2 and survey.distinct[target] > 1)


def _closed_range(sizes: Ints, answers: Ints) -> int:
    """Count the first levels that are closed, if they end at a sharp edge; else return 0."""
    size, strays = np.cumsum(sizes)[:-1], np.cumsum(answers)[:-1]
    rest, others = sizes.sum() - size, answers.sum() - strays
    few = (strays <= EXCEPTIONS * size) & (strays <= others / 10) & (others > _NEARLY_ALL * rest)
    fits = np.where((strays == 0) | few, _fit(strays, size) + _fit(others, rest), -np.inf)
    fits[0] += 4 * (sizes[0] > 3 * sizes[1])  # A pile, as at 0, is the likelier limit.
    if fits[last := int(fits.argmax())] == -np.inf:
        return 0
    sizes_out, answers_out, rate = sizes[last + 1 :], answers[last + 1 :], others[last] / rest[last]
    near = slice(1 + np.searchsorted(np.cumsum(sizes_out), _NEAREST_VALUES / rate))
    near_size, near_answers = sizes_out[near].sum(), answers_out[near].sum()
    sharp = contrast(0, min(size[last], 3 * near_size), near_answers, near_size) > _SHARP
    # Do the other blanks crowd towards the edge? This is the test of Cochran and Armitage.
    ranks = np.cumsum(sizes_out) - sizes_out / 2 - rest[last] / 2
    trend = ranks @ answers_out / np.sqrt(rate * (1 - rate) * (ranks**2 @ sizes_out) + 1e-9)
    if trend > _CROWDING and rest[last] - others[last] > size[last] and len(sizes) > FEW_VALUES:
        return 0  # The range is only the far end of a slope, on which most of the blanks lie.
    least = 0.9 if trend > _CROWDING else 0.6
    # Rows that share an extreme value may be one person's, unless it is where values pile up.
    apart = last >= 2 or len(sizes) <= FEW_VALUES or size[last] >= 3 * np.median(sizes)
    return (last + 1) * bool(sharp and apart and near_answers >= least * rate * near_size)


def _fit(hits: Ints, size: Ints) -> Floats:
    """Return the greatest log-likelihood of a binomial."""
    parts = np.array([hits, size - hits])
    return (parts * np.log((parts / size).clip(1e-300))).sum(axis=0)


def _is_in_few_runs(survey: Survey, rows: Ints, target: int) -> bool:
    """Tell whether there are so few runs of gaps there that they may fall there by chance.

    A run counts once in a series, and in a column that repeats one value for each cluster of rows.
    """
    known = survey.known[:, target]
    if len(np.unique(known.cumsum()[rows])) >= _FEWEST_RUNS:
        return False
    repeats = np.mean(np.diff(survey.values[known, target]) == 0) > 0.7
    return survey.moments is not None or bool(repeats and survey.distinct[target] > FEW_VALUES)


def _is_in_few_groups(survey: Survey, rows: Ints, target: int) -> bool:
    """Tell whether the rows are those of a few groups, in which the target was never taken."""
    if survey.group is None:
        return False
    groups = survey.values[:, [it.name for it in survey.columns].index(survey.group)]
    few = np.unique(groups[rows])
    return len(few) < _FEWEST_RUNS and not survey.known[np.isin(groups, few), target].any()


def _is_stretch(survey: Survey, rows: Ints, passing: Bools, sizes: Ints) -> bool:
    """Tell whether the closed rows are one run of a sorted table, as an outage is."""
    together = passing[rows[0] : rows[-1]].sum() < min(len(rows), passing.sum()) / 10
    # A time gives each row a value of its own, or each of its values as many rows as the next.
    regular = sizes.mean() < 2 or np.mean(sizes == np.median(sizes)) >= 0.7
    return bool(together and (survey.time is not None or regular))
