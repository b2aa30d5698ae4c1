"""A dense matrix whose gaps are rewritten from its own leading components, again and again.

A tall matrix is never decomposed itself: its small Gram matrix is, and only gaps are written.
"""

from functools import cached_property
from typing import Annotated

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import Run, blocks
from fillin.numerics.kernels import lean_kernel

_BLOCK_CELLS = 80_000


class Projection(Record):
    """The affine map `rows @ left @ right + offset`, with shapes (q, r), (r, q) and (q,)."""

    left: Annotated[Floats, "(q, rank)"]
    right: Annotated[Floats, "(rank, q)"]
    offset: Annotated[Floats, "(q)"]


class Completion:
    """(n, q) features, and the current guess at each of their gaps.

    Attributes:
        values: the completed matrix.
        gaps: the flat positions of the gaps, ascending.
        columns: the column of each gap.
        guesses: each gap's latest fitted value.
        moves: how far that lies from the value that it was fitted from.
        steps: how many times the gaps have been rewritten.
    """

    def __init__(self, features: Floats, start: Floats, run: Run, accelerated: bool) -> None:
        """Take the first guesses from `start`, which is (q,) or (n, q)."""
        self.count, self.width = features.shape
        self.values = np.array(features, np.float64, order="C")
        self.gaps = np.flatnonzero(np.isnan(self.values))
        self._rows = self.gaps // self.width
        self.columns = self.gaps - self._rows * self.width
        self.guesses = start.take(self.columns if start.ndim == 1 else self.gaps)
        self.values.reshape(-1)[self.gaps] = self.guesses
        self.moves = np.zeros(len(self.gaps))
        self.steps = 0
        self._run, self.accelerated = run, accelerated
        self._blocks = blocks(self.count, max(256, _BLOCK_CELLS // self.width))
        # Of the last two steps, the rows times `left`.
        self._traces: list[Floats] = []

    def refill(self, projection: Projection) -> None:
        """Rewrite the gaps. If accelerated, overshoot each by a share of its last move."""
        momentum = self.accelerated * min(self.steps / (self.steps + 3), 0.9)
        scores = np.empty((self.count, len(projection.right)))

        def refill_block(rows: slice) -> None:
            fitted = (
                np.matmul(self.values[rows], projection.left, out=scores[rows]) @ projection.right
            )
            own = slice(*self._rows.searchsorted([rows.start, rows.stop]))
            gaps = (
                self.gaps[own] - rows.start * self.width,
                self.columns[own],
                self.guesses[own],
                self.moves[own],
            )
            _refill(
                self.values[rows].reshape(-1),
                fitted.reshape(-1),
                projection.offset,
                momentum,
                *gaps,
            )

        self._run.map(refill_block, self._blocks)
        vars(self).pop("gram", None)
        self._traces = [*self._traces[-1:], scores]
        self.steps += 1

    def overlap(self) -> Floats:
        """Return the last step but one's scores, transposed, times the last step's."""
        return self._traces[0].T @ self._traces[1]

    def result(self) -> Floats:
        """Return the matrix with the latest guesses in its gaps, and no overshoot."""
        self.values.reshape(-1)[self.gaps] = self.guesses
        return self.values

    @cached_property
    def gram(self) -> Floats:
        """(q, q), the matrix's transpose times itself."""
        parts = self._run.map(lambda rows: self.values[rows].T @ self.values[rows], self._blocks)
        return sum(parts[1:], parts[0])

    def gram_times(self, basis: Floats) -> Floats:
        """Return the Gram matrix times a (q, r) basis, without forming it."""
        total = np.zeros(basis.shape)
        # A few blocks at a time, or the parts of a wide matrix would outweigh it.
        for some in blocks(len(self._blocks), 16):
            parts = [self.values[rows] for rows in self._blocks[some]]
            total += sum(self._run.map(lambda part: part.T @ (part @ basis), parts))
        return total


@lean_kernel
def _refill(
    cells: Floats,
    fitted: Floats,
    offset: Floats,
    momentum: float,
    gaps: Ints,
    columns: Ints,
    guesses: Floats,
    moves: Floats,
) -> None:
    for at in range(len(gaps)):
        cell = np.uint64(gaps[at])
        guess = fitted[cell] + offset[np.uint64(columns[at])]
        moves[at], cells[cell] = guess - cells[cell], guess + momentum * (guess - guesses[at])
        guesses[at] = guess
