"""Hide known cells on purpose, so that a fill can be checked against the truth."""

from typing import Any, TypeVar

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.errors import FillinError, as_float, check_choice
from fillin.core.messages import Argument
from fillin.core.runtime import Run, as_seed
from fillin.data.frames.frame import Frame
from fillin.data.tables.columns import Column
from fillin.data.tables.schema import Schema, TableOptions
from fillin.data.tables.table import Table
from fillin.methods.held_out import hide_like
from fillin.numerics.ranks import mid_ranks

Data = TypeVar("Data")

MECHANISMS = ("mcar", "mar", "mnar", "pattern")
_MCAR = Argument("mechanism", "mcar")
# How a standardised score becomes the log-odds of a gap, up to a shift.
_SHAPES: dict[str, Any] = {
    "right": np.positive,
    "left": np.negative,
    "mid": lambda score: -np.abs(score),
    "tail": np.abs,
}


def ampute(
    data: Data,
    rate: float = 0.2,
    mechanism: str = "mcar",
    *,
    columns: Any = None,
    ignore: Any = None,
    shape: str | None = None,
    random_state: Any = 0,
) -> Data:
    """Return a copy of `data` with exactly floor(rate x known cells) more gaps.

    Args:
        data: a pandas, polars or Arrow frame, or a 2D array. The same type comes back; a column
            whose type cannot hold a gap is widened to one that can.
        rate: the share of the known cells to hide.
        mechanism: what a cell's chance of being hidden depends on. "mcar": nothing. "mar": cells
            of its row that stay visible. "mnar": its own value. "pattern" copies the patterns of
            the gaps that the data already has.
        columns: hide cells of these only. Under "mar", the others then decide which.
        ignore: leave these whole, and let nothing depend on them.
        shape: under "mar" and "mnar", which values make a gap likely: high ("right", the
            default), low ("left"), middling ("mid") or extreme ("tail").
        random_state: the seed.

    Example:
        >>> int(np.isnan(ampute(np.ones((10, 3)), rate=0.25)).sum())
        7
    """
    frame = Frame(data)
    schema = Schema.infer(frame, TableOptions(columns, ignore))
    used = [column for column in schema.columns if column.kind != "ignored"]
    values = np.empty((frame.n_rows, len(used)), order="F")
    for position, column in enumerate(used):
        cells = frame.cells(column.name)
        # Ids and free text can be hidden, but have no order that a gap could depend on.
        ordered = column.kind == "number" or not column.modelled
        numbers = cells.numbers if ordered else column.encode(cells)
        values[:, position] = numbers if column.modelled else numbers * 0
    open_columns = np.array([column.fill for column in used], bool)
    rng = Run((as_seed(random_state),)).rng()
    hidden = hide(values, rate, mechanism, rng, open_columns, shape)
    return frame.with_gaps(hidden_rows(used, hidden))


def hidden_rows(columns: list[Column], hidden: Bools) -> dict[Any, Ints]:
    """Turn an (n, p) mask into what `Frame.with_gaps` takes."""
    return {columns[at].name: np.flatnonzero(hidden[:, at]) for at in np.flatnonzero(hidden.any(0))}


def hide(
    values: Floats,
    rate: float,
    mechanism: str,
    rng: np.random.Generator,
    open_columns: Bools | None = None,
    shape: str | None = None,
) -> Bools:
    """Choose cells of an (n, p) matrix to hide, among the known ones of the `open_columns`."""
    mechanism = mechanism_named(mechanism)
    if shape is not None:
        check_choice("shape", shape, _SHAPES)
    if shape and mechanism not in ("mar", "mnar"):
        advice = " has no effect here. Leave it out, or use ", Argument("mechanism", "mnar")
        raise FillinError(Argument("shape"), *advice, ".")
    known = ~np.isnan(values)
    candidates = known if open_columns is None else known & open_columns
    count = share_of(np.count_nonzero(candidates), rate)
    if not count:
        return np.zeros(values.shape, bool)
    if mechanism == "mcar":
        return _highest(rng.random(values.shape), candidates, count)
    if mechanism == "pattern":
        return copy_patterns(~known, candidates, count, rng)
    scores = _standardised(mid_ranks(values))  # So that neither units nor outliers matter.
    if mechanism == "mar":
        candidates, scores = _driven_by_visible_cells(scores, candidates, count, rng)
    # The highest of score plus logistic noise: a logistic model, shifted to give the exact count.
    odds = _SHAPES[shape or "right"](scores)
    return _highest(odds + rng.logistic(size=values.shape), candidates, count)


def copy_patterns(
    gaps: Bools, known: Bools, count: int, rng: np.random.Generator, longest: int = 1
) -> Bools:
    """Hide exactly `count` known cells as `hide_like` does, or refuse."""
    if (reachable := np.count_nonzero(known & gaps.any(axis=0))) < count:
        few = f"The columns with gaps have {reachable} known cells, too few to copy their patterns"
        raise FillinError(few, f" onto {count}. Lower the rate, or use ", _MCAR, ".")
    return hide_like(gaps, known, count, rng, longest)


def mechanism_named(name: str) -> str:
    """Check a mechanism's name, in any letter case."""
    check_choice("mechanism", lower := str(name).lower(), MECHANISMS)
    return lower


def share_of(count: int | np.integer, rate: float) -> int:
    """Return floor(count x rate), as decimal arithmetic would: 29% of 100 is 29."""
    if not 0 <= as_float(rate) <= 1:
        raise FillinError(f"A rate is a share from 0 to 1, such as 0.2 for 20%, not {rate!r}.")
    return int(count * float(rate) * (1 + 1e-14))


def _highest(keys: Floats, candidates: Bools, count: int) -> Bools:
    chosen = np.zeros(candidates.shape, bool)
    if count:
        positions = np.flatnonzero(candidates)
        chosen.flat[positions[np.argpartition(keys[candidates], -count)[-count:]]] = True
    return chosen


def _standardised(numbers: Floats) -> Floats:
    """Give each column mean 0 and deviation 1. Gaps get 0."""
    means, deviations = Table.of(numbers).moments
    return np.nan_to_num((numbers - means) / deviations)


def _driven_by_visible_cells(
    scores: Floats, candidates: Bools, count: int, rng: np.random.Generator
) -> tuple[Bools, Floats]:
    """Return the cells at risk, and (n, 1) scores made only of cells that are not."""
    if np.count_nonzero(scores.any(axis=0) | candidates.any(axis=0)) < 2:
        raise FillinError("mar needs another column for the gaps to depend on. Use ", _MCAR, ".")
    if not scores[~candidates].any():
        # Every column is to have gaps, so each row spares some cells of its own, a row at a time.
        turn = np.where(candidates, rng.random(scores.shape), 1).argsort(axis=1).argsort(axis=1)
        spare = int(np.count_nonzero(candidates) - count) // 2
        candidates = candidates & ~_highest(rng.random(scores.shape) - turn, candidates, spare)
    return candidates, _standardised(np.where(candidates, 0, scores).sum(axis=1, keepdims=True))
