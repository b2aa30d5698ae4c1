"""One column's blend: the joint models' guesses, forests on top, and weights for them all.

Learning and applying go through the same steps, and differ only in where a step's weights or
trees come from. `_Steps` stands for that difference.
"""

from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from fillin.arrays import Floats, Ints
from fillin.methods.blend.series import guess_from_neighbours
from fillin.methods.blend.stacking import credibility, stack
from fillin.methods.interpolate import Neighbours
from fillin.methods.lanes import padded
from fillin.methods.trees.forest import Learner, Rule, Trees
from fillin.records import Record
from fillin.runtime import Run

_SAMPLE = 0.7
_GUESSED_LABELS = 12  # How many labels' chances the forests see.


@dataclass(frozen=True)
class Evidence:
    """What is known about one column's cells in r rows, each with its own cell hidden.

    Attributes:
        guesses: (m, r, k), each joint model's guess of the column's k features.
        others: (r, f), the other columns, completed.
        truth: (r, k), NaN for a gap. Only learning and neighbours in time read it.
        neighbours, step: the rows' neighbours in time, and the usual time between rows.
    """

    guesses: Floats
    others: Floats
    truth: Floats
    neighbours: Neighbours | None = None
    step: float = 1.0


class ColumnBlend(Record):
    """What each step of the blend learnt, in the order of `_blend`.

    Attributes:
        centre: (k,), the mean of the column's features.
        reach: (2,), the limits of a guess.
        spread: a forest for the size of a number's error.
        calibration: (2, c). For numbers, probabilities and the quantiles of error over spread.
            For labels, the chance that the blend claims and the share that it then gets right.
    """

    centre: Floats
    is_label: bool
    weights: tuple[Floats, ...]
    forests: tuple[Trees, ...]
    reach: Floats
    spread: Trees | None
    calibration: Floats

    def apply(self, evidence: Evidence, run: Run) -> "Verdict":
        """Guess the column in new rows."""
        steps = _Replay(list(self.weights), list(self.forests), run)
        guess, inputs = _blend(evidence, self.centre, self.is_label, steps)
        return Verdict(self, guess.clip(*self.reach), inputs)


@dataclass(frozen=True)
class Verdict:
    """A blend's (r, k) guess, and the (r, f) inputs from which its doubt can be worked out."""

    blend: ColumnBlend
    guess: Floats
    inputs: Floats

    def margins(self, level: float) -> Floats:
        """Return (2, r): how far below and above a number's guess its interval ends."""
        spread = self.blend.spread
        sizes = spread.predict(self.inputs, Run())[:, 0] if spread else np.ones(len(self.guess))
        ends = np.interp([(1 - level) / 2, (1 + level) / 2], *self.blend.calibration)
        return np.outer([min(ends[0], 0), max(ends[1], 0)], sizes)

    def chances(self) -> Floats:
        """Return (r,): the probability that the likeliest label is right."""
        return np.interp(self.guess.max(axis=1), *self.blend.calibration)

    def rows(self, rows: Ints) -> "Verdict":
        """Keep some rows."""
        return Verdict(self.blend, self.guess[rows], self.inputs[rows])


def learn_column(
    evidence: Evidence, is_label: bool, trees: int, least_leaf: int, keep: bool, run: Run
) -> Verdict:
    """Fit a blend. Its guess for a row that has a value is made without that row."""
    seen = np.flatnonzero(~np.isnan(evidence.truth[:, 0]))
    centre = evidence.truth[seen].mean(axis=0)
    steps = _Learning(evidence.truth, centre, seen, trees, least_leaf, keep, run)
    guess, inputs = _blend(evidence, centre, is_label, steps)
    reach = np.array([0.0, 1.0]) if is_label else _reach(evidence.truth[seen], guess[seen])
    guess = guess.clip(*reach)
    weights, forests = tuple(steps.weights), tuple(steps.forests)
    blend = ColumnBlend(centre, is_label, weights, forests, reach, None, np.zeros((2, 1)))
    if keep:
        blend = _calibrated(blend, steps, guess, inputs)
    return Verdict(blend, guess, inputs)


class _Steps(Protocol):
    def sharpen(self, shares: Floats) -> Floats:
        """Turn a linear model's (r, k) label shares into probabilities."""

    def combine(self, guesses: Floats, last: bool = False) -> Floats:
        """Weigh (m, r, k) centred guesses into one."""

    def forest(self, inputs: Floats, base: Floats | None, leaf: int) -> Floats:
        """Return a forest's (r, k) guess of what `base` leaves, or of the label if it is None."""


def _blend(
    evidence: Evidence, centre: Floats, is_label: bool, steps: _Steps
) -> tuple[Floats, Floats]:
    guesses = evidence.guesses
    if is_label:
        guesses = guesses.clip(0, 1)
        guesses = np.concatenate([guesses, [steps.sharpen(guesses[1])]])
    guesses = guesses - centre
    base = steps.combine(guesses)
    others = evidence.others
    if evidence.neighbours:
        carried, nearness = guess_from_neighbours(
            evidence.neighbours, evidence.step, evidence.truth - centre, base
        )
        guesses = np.concatenate([guesses, carried])
        base = steps.combine(guesses)
        others = np.hstack([others, nearness])

    plain = _padded(others)
    if is_label:
        commonest = np.argsort(-centre, kind="stable")[:_GUESSED_LABELS]
        informed = _padded(others, base[:, commonest])
        forests = [steps.forest(plain, None, 1) - centre, steps.forest(informed, None, 5) - centre]
    else:
        # Where the members disagree, the trees can learn which to believe.
        informed = _padded(others, base, guesses[:, :, 0].T - base)
        forests = [steps.forest(plain, 0 * base, 1), base + steps.forest(informed, base, 3)]
    return centre + steps.combine(np.concatenate([guesses, forests]), last=True), informed


def _reach(truth: Floats, guess: Floats) -> Floats:
    """Let guesses leave the observed range only as far as their accuracy has earned."""
    unexplained = np.square(truth - guess).mean() / truth.var()
    margin = np.ptp(truth) / (16 * unexplained + 1e-6)
    return np.array([truth.min() - margin, truth.max() + margin])


def _padded(*parts: Floats) -> Floats:
    width = sum(part.shape[1] for part in parts)
    inputs = np.zeros((len(parts[0]), padded(max(width, 1))), np.float32)
    inputs[:, :width] = np.hstack(parts)
    return inputs


def _softmax(shares: Floats, coefficients: Floats) -> Floats:
    scores = shares @ coefficients[:-1] + coefficients[-1]
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


@dataclass
class _Replay:
    weights: list[Floats]
    forests: list[Trees]
    run: Run

    def sharpen(self, shares: Floats) -> Floats:
        return _softmax(shares, self.weights.pop(0))

    def combine(self, guesses: Floats, last: bool = False) -> Floats:
        return np.einsum("m,mrk->rk", self.weights.pop(0), guesses)

    def forest(self, inputs: Floats, base: Floats | None, leaf: int) -> Floats:
        means = self.forests.pop(0).predict(inputs, self.run)
        return means[:, :-1] if base is None else means


@dataclass
class _Learning:
    truth: Floats
    centre: Floats
    seen: Ints
    trees: int
    least_leaf: int
    keep: bool
    run: Run
    weights: list[Floats] = field(default_factory=list)
    forests: list[Trees] = field(default_factory=list)

    def sharpen(self, shares: Floats) -> Floats:
        """Fit linear discriminant analysis."""
        labels, known = self.truth[self.seen], shares[self.seen].astype(np.float64)
        counts = labels.sum(axis=0) + 1e-9
        means = labels.T @ known / counts[:, None]
        within = known - labels @ means
        covariance = within.T @ within / len(known)
        covariance += np.eye(len(counts)) * (0.02 * covariance.diagonal().mean() + 1e-6)
        slopes = np.linalg.solve(covariance, means.T)
        self.weights.append(
            np.vstack([slopes, np.log(counts) - (means * slopes.T).sum(axis=1) / 2])
        )
        return _softmax(shares, self.weights[-1])

    def combine(self, guesses: Floats, last: bool = False) -> Floats:
        held_out, truth = guesses[:, self.seen], self.truth[self.seen] - self.centre
        weights = stack(held_out, truth)
        if last:
            weights *= credibility(np.einsum("m,mrk->rk", weights, held_out), truth)
        self.weights.append(weights)
        return np.einsum("m,mrk->rk", weights, guesses)

    def forest(self, inputs: Floats, base: Floats | None, leaf: int) -> Floats:
        width = len(self.centre)
        if base is None:
            # Labels too rare for a feature of their own share one more slot.
            target = np.where(self.truth.any(axis=1), self.truth.argmax(axis=1), width)
            means, trees = self.grow(inputs, target, width + 1, leaf, self.trees)
            means = np.where(np.isnan(means[:, :width]), self.centre, means[:, :width])
        else:
            means, trees = self.grow(
                inputs, (self.truth - self.centre - base)[:, 0], 0, leaf, self.trees
            )
        if trees:
            self.forests.append(trees)
        return np.nan_to_num(means)

    def grow(
        self, inputs: Floats, target: Floats, n_labels: int, leaf: int, trees: int
    ) -> tuple[Floats, Trees | None]:
        gaps = np.flatnonzero(np.isnan(self.truth[:, 0]))
        rule = Rule(trees, least_leaf=max(leaf, self.least_leaf), sample=_SAMPLE)
        learner = Learner(inputs, target, n_labels, self.seen, gaps)
        grown = learner.grow(rule, self.run.child(leaf), keep=self.keep, out_of_bag=True)
        return grown.means, grown.trees


def _calibrated(blend: ColumnBlend, steps: _Learning, guess: Floats, inputs: Floats) -> ColumnBlend:
    """Learn, from held-out errors, how far guesses can be trusted (split conformal prediction)."""
    seen = steps.seen
    if blend.is_label:
        claimed, right = guess[seen].max(axis=1), steps.truth[seen, guess[seen].argmax(axis=1)]
        bands = np.array_split(claimed.argsort(), np.clip(len(seen) // 40, 1, 12))
        curve = [
            (claimed[band].mean(), (right[band].sum() + 0.5) / (len(band) + 1)) for band in bands
        ]
        return replace(blend, calibration=np.maximum.accumulate(curve).T.copy())
    errors = (steps.truth - guess)[:, 0]
    floor = 0.05 * np.abs(errors[seen]).mean() + 1e-12
    sizes, spread = steps.grow(inputs, np.abs(errors) + floor, 0, 4 * max(3, steps.least_leaf), 20)
    ratios = errors[seen] / np.nan_to_num(sizes[seen, 0], nan=20 * floor)
    probabilities = np.linspace(0, 1, 201)
    quantiles = np.quantile(ratios, probabilities, method="weibull")
    return replace(blend, spread=spread, calibration=np.array([probabilities, quantiles]))
