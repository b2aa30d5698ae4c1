"""A normal's predictions with each column hidden in turn."""

from fillin.core.arrays import Floats, Ints
from fillin.methods.auto.held_out import HeldOut
from fillin.numerics.kernels import lean_kernel
from fillin.numerics.normal import gauss_jordan


@lean_kernel
def hold_out_rows(
    features: Floats,
    rows: Ints,
    mean: Floats,
    precision: Floats,
    gradients: Floats,
    found: HeldOut,
    scratch: tuple[Ints, Floats, Floats],
) -> None:
    """Add some rows' predictions to `found`. `gradients` are those rows, centred, @ precision.

    With a row's gaps eliminated, a column's block of the precision gives that column's residual.
    """
    (gaps, solved, block), width = scratch, len(mean)
    for place, row in enumerate(rows):
        size = 0
        for feature in range(width):
            gaps[size] = feature
            size += features[row, feature] != features[row, feature]
        for i in range(size):
            for j in range(size):
                solved[i, j] = precision[gaps[i], gaps[j]]
            for feature in range(width):
                solved[i, size + feature] = precision[gaps[i], feature]
            solved[i, size + width] = gradients[place, gaps[i]]
        gauss_jordan(solved, size, size + width + 1, False)
        for column in range(len(found.starts) - 1):
            first, count = found.starts[column], found.starts[column + 1] - found.starts[column]
            if features[row, first] != features[row, first]:
                continue
            for a in range(count):
                for b in range(a, count + 1):  # The last is the right-hand side.
                    entry = (
                        precision[first + a, first + b]
                        if b < count
                        else gradients[place, first + a]
                    )
                    other = size + (first + b if b < count else width)
                    for i in range(size):
                        entry -= precision[first + a, gaps[i]] * solved[i, other]
                    block[a, b] = block[b, a] = entry
            if count > 1:
                gauss_jordan(block, count, count + 1, False)
            else:
                block[0, 1] /= block[0, 0]
            for a in range(count):
                found.own[row, first + a] += features[row, first + a] - block[a, count]
            for i in range(size if found.others.size else 0):
                value = mean[gaps[i]] - solved[i, size + width]
                for a in range(count):
                    value += solved[i, size + first + a] * block[a, count]
                found.others[column, found.firsts[row] + i] += value
