"""The one way into a mixture's kernels, so that what they share is compiled once."""

from fillin.core.arrays import Floats, Ints
from fillin.methods.auto.held_out import HeldOut
from fillin.methods.auto.mixtures.expectation import condition, take_batch
from fillin.methods.auto.mixtures.lanes import Batch, Components, Statistics
from fillin.methods.auto.mixtures.maximisation import accumulate, maximise
from fillin.methods.auto.mixtures.prediction import predict
from fillin.numerics.kernels import lean_kernel


@lean_kernel
def run_steps(
    features: Floats,
    rows: Ints,
    steps: Ints,
    models: Components,
    batch: Batch,
    statistics: Statistics,
    found: HeldOut,
) -> None:
    """Take a step of EM on each of (s, 2) ranges of `rows` or, without `statistics`, predict them.

    To predict, `models` has a mixture for each range. Rows go quickest in order of their number of
    gaps.
    """
    numbers, categories, slots, offsets, means, precisions, shares, log_shares = models
    for step in range(len(steps)):
        start = 0 if len(statistics.counts) else step * len(batch.scores)
        own = slice(start, start + len(batch.scores))
        arrays = offsets[own], means[own], precisions[own], shares[own], log_shares[own]
        model = Components(numbers, categories, slots, *arrays)
        first, last = steps[step, 0], steps[step, 1]
        while first < last:
            filled, size = take_batch(features, rows, first, last, model, batch)
            condition(filled, size, model.precisions, batch)
            if len(statistics.counts):
                accumulate(filled, size, batch, statistics)
            else:
                predict(features, filled, size, model, batch, found)
            first += filled
        if len(statistics.counts):
            maximise(model, statistics, batch.blocks, batch.factors)
