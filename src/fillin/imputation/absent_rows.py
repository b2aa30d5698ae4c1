"""The rows that a series lacks altogether: count them, or add them as rows of gaps."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fillin.core.arrays import Array, Floats, Ints
from fillin.core.errors import FillinError
from fillin.core.memory import usable_memory
from fillin.core.messages import Argument, Message
from fillin.core.wording import counted
from fillin.data.frames.frame import Frame
from fillin.data.tables import dates
from fillin.data.tables.schema import Changes, Encoded, named_columns
from fillin.data.tables.spacing import Successive, TimeStep, as_number
from fillin.imputation.along_time import time_for
from fillin.imputation.opening_times import are_open, time_cells
from fillin.methods.base import Method

_FEWEST_STEPS = 10
_SAMPLE = 100_000
# A frequency that adds more is a slip, or one of the dates is.
_MOST_ADDED, _MOST_ADDED_A_ROW = 100_000, 100


@dataclass(frozen=True)
class Extended:
    """A table with its absent rows added.

    Attributes:
        sources: for each of its rows, that of the original which it is, or is modelled on.
        added: the places of the new rows.
        times: what their columns of time hold, and those that `absent` gives a value.
        blank: the columns in which they have gaps.
    """

    data: Any
    sources: Ints
    added: Ints
    times: Changes
    blank: list[Any]


def on_absent_rows(rows: Encoded) -> list[Message]:
    """Say how many rows are absent, if the others are evenly spaced."""
    time, group = rows.table.time, rows.table.group
    if time is None or len((pairs := Successive.of(time, group)).later) < _FEWEST_STEPS:
        return []
    step, zone, counts = _measure(rows, time, pairs, "auto")
    whole = np.rint(counts)
    is_even = np.mean(np.abs(counts - whole) < 0.12) > 0.95 and np.mean(whole == 1) > 0.5
    series = 1 if group is None else group.max() + 1
    absent = int(min((whole - 1).clip(0).sum(dtype=float), len(time) + 1))
    if not (is_even and 0 < absent <= len(time)) or len(counts) + series < 0.95 * len(time):
        return []
    times = _skipped(time, pairs, (whole - 1).clip(0), step, zone)[2]
    if not (absent := int(are_open(rows, times, step.length).sum())):
        return []
    found = f"{absent:,} of {counted(absent + len(time), 'row')} {'are' if absent > 1 else 'is'}"
    add = (
        f"Going by the times, {found} absent. To add and fill them, add ",
        Argument("frequency", "auto"),
    )
    return [Message(*add, ". If an absent row means zero, also add ", Argument("absent", 0), ".")]


def with_absent_rows(rows: Encoded, frequency: Any, absent: Any = None) -> Extended:
    """Add a row for each step that a series skips: of gaps, but for the numbers of `absent`."""
    _, schema, table = rows
    time: Array = time_for("frequency", table)
    if (
        (exact := time_cells(rows).exact) and not exact.gaps.any() and np.abs(time).max() < 2**62
    ):  # Such as nanoseconds.
        time = np.array(exact.categories, np.int64)[exact.numbers.astype(np.intp)]
    before, like, times = _absent(rows, time, frequency)
    parts = {schema.time: times}
    if schema.clock is not None:
        parts = {schema.time: times - times % dates.DAY, schema.clock: times % dates.DAY}
    if absent is not None:
        parts |= {name: np.full(len(times), value) for name, value in _stated(rows, absent).items()}
    longer = with_rows_added(rows, before, like, parts, schema.keys)
    written = schema.encode(Frame(longer.data)).time if len(times) else times
    if written is None or not np.allclose(written[longer.added], times, rtol=1e-15, atol=1e-5):
        given = Argument("frequency", frequency)
        raise FillinError(
            given, " is finer than the type of the time can hold. Convert that first."
        )
    return longer


def with_rows_added(
    rows: Encoded, before: Ints, like: Ints, times: dict[Any, Array], kept: Collection[Hashable]
) -> Extended:
    """Put new rows `before` some ascending others, with the `kept` cells of those they are `like`.

    `times` has their numbers by column, first that of the time, which is None for an index.
    """
    frame, schema, _ = rows
    sources = np.insert(np.arange(frame.n_rows), before, like)
    added = before + np.arange(len(before))
    if not len(added):
        return Extended(frame.native, sources, added, {}, [])
    changes: Changes = {}
    for column in schema.modelled:
        if (values := times.get(column.name)) is not None:
            exact = replace(column, step=1e-6, span=(0.0, 0.0), bounds=(-np.inf, np.inf))
            if values.dtype.kind == "f":
                values = exact.fills(values, frame.cells(column.name))
            changes[column.name] = added, values
    blank = [name for name in frame.names if name not in (*changes, *kept)]
    copied = Frame(frame.repeating(sources, added, schema.time_level, times[next(iter(times))]))
    longer = Frame(copied.with_gaps(dict.fromkeys(blank, added))).with_values(changes)
    return Extended(longer, sources, added, changes, blank)


def _stated(rows: Encoded, absent: Any) -> dict[Hashable, float]:
    """Read `absent`: one number for all columns of numbers that are filled, or one by column."""
    frame, schema, _ = rows
    numbers = [column.name for column in schema.modelled if column.kind == "number" and column.fill]
    numbers = [name for name in numbers if name not in (schema.time, *schema.keys)]
    given = absent if isinstance(absent, Mapping) else dict.fromkeys(numbers, absent)
    stated = {name: as_number(given[name]) for name in named_columns(given, frame)}
    if not (stated and stated.keys() <= {*numbers} and np.isfinite([*stated.values()]).all()):
        raise FillinError(Argument("absent"), " takes a number, for columns of numbers to fill.")
    return stated


def _absent(rows: Encoded, time: Array, frequency: Any) -> tuple[Ints, Ints, Array]:
    """Return for each absent row the row that it goes before, one of its series, and its time."""
    pairs, given = Successive.of(time, rows.table.group), Argument("frequency", frequency)
    if not len(pairs.later):
        return pairs.later, pairs.later, np.zeros(0)
    step, zone, counts = _measure(rows, time, pairs, frequency)
    if np.mean(counts < 0.6) > 0.5:
        raise FillinError(given, " is longer than most steps. Rows are added, and never merged.")
    lacking = (np.rint(counts) - 1).clip(0)
    room = usable_memory() / (Method.bytes_a_cell * max(len(rows.frame.names), 1))
    if (total := lacking.sum(dtype=float)) > min(room, _MOST_ADDED + _MOST_ADDED_A_ROW * len(time)):
        many = f" would add {total:,.0f} rows to {len(time):,}, which is too many."
        raise FillinError(given, many, " Check it, and the times.")
    if not total:
        return pairs.later[:0], pairs.later[:0], time[:0]
    earlier, later, times = _skipped(time, pairs, lacking, step, zone)
    if isinstance(frequency, str) and frequency == "auto":
        kept = are_open(rows, times, step.length)
        earlier, later, times = earlier[kept], later[kept], times[kept]
    like, signs = np.minimum(earlier, later), np.sign(later - earlier)
    before = like + 1
    for sign in (1, -1):  # A table that is sorted by time stays so.
        if (np.diff(sign * time) >= 0).all():
            before = (sign * time).searchsorted(sign * times, "right")
    order = np.lexsort((signs * times, before))
    return before[order], like[order], times[order]


def _skipped(
    time: Array, pairs: Successive, lacking: Floats, step: TimeStep, zone: Any
) -> tuple[Ints, Ints, Array]:
    """Return for each step that the pairs are `lacking` the rows on either side, and its time."""
    pair = np.arange(len(lacking)).repeat(lacking.astype(np.int64))
    earlier, later, local = pairs.earlier[pair], pairs.later[pair], dates.on_the_clock(time, zone)
    steps = 1 + np.arange(len(pair)) - pair.searchsorted(pair)
    shown = step.between(local[earlier], local[later], steps, local[np.concatenate(pairs)])
    times = dates.from_the_clock(shown, zone)
    exists = dates.on_the_clock(times, zone) // dates.DAY == shown // dates.DAY  # Samoa lost a day.
    return earlier[exists], later[exists], times[exists]


def _measure(
    rows: Encoded, time: Array, pairs: Successive, frequency: Any
) -> tuple[TimeStep, Any, Floats]:
    """Return the step, the time zone whose clocks it follows, and the steps within each pair."""
    cells = time_cells(rows)
    if isinstance(frequency, str) and frequency == "auto":
        local = dates.on_the_clock(time, cells.zone)
        some = [ends[:: 1 + len(ends) // _SAMPLE] for ends in pairs]
        # When the clocks go back, they show some times twice.
        rising = local[some[1]] > local[some[0]]
        earlier, later = (local[ends[rising]] if rising.any() else time[ends] for ends in some)
        step = TimeStep.usual(earlier, later, rows.table.dated)
    else:
        step = TimeStep.parse("frequency", frequency, cells.form in ("date", "duration"))
    zone = cells.zone if step.length >= dates.DAY else None
    local = dates.on_the_clock(time, zone)
    return step, zone, step.count(local[pairs.earlier], local[pairs.later])
