"""The visits of a study: their order, their cells, and those that have no row."""

import re
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.errors import AbsentRowsWarning, FillinError, warn
from fillin.core.messages import Argument
from fillin.data.frames.frame import Frame
from fillin.data.tables.kinds import describe
from fillin.data.tables.schema import Encoded
from fillin.imputation.absent_rows import Extended, with_rows_added
from fillin.imputation.multiple.study import Study

_MOST_VISITS = 100
_PLANNED = 0.25  # A time is a planned visit if this share of the subjects have it.
_NOTABLE = 0.02


def has_named_visits(frame: Frame, study: Study) -> bool:
    """Tell whether the time holds labels, such as "baseline" and "week 2"."""
    name = study.time
    return name is not None and describe(name, frame.cells(name), False, True).kind == "categorical"


def times_of(rows: Encoded, study: Study) -> Floats | None:
    """Return each row's time. Labels without an order come as they do in the subjects' rows."""
    frame, schema, table = rows
    if table.time is not None or study.time is None:
        return table.time
    at, subjects = schema.positions[study.time], study.clusters(frame)
    if table.ordered[at]:
        return table.values[:, at].copy()
    codes = np.unique(table.values[:, at], return_inverse=True)[1]
    subjects = np.zeros(len(codes), np.intp) if subjects is None else subjects
    order = subjects.argsort(kind="stable")
    places = np.arange(len(order)) - subjects[order].searchsorted(subjects[order])
    means = np.bincount(codes[order], places) / np.bincount(codes)
    return 1.0 * means.argsort(kind="stable").argsort()[codes]


class Measure(NamedTuple):
    """Something that is measured at each of some visits, or once.

    Attributes:
        names: of the columns that hold it.
        rows, columns: (subjects, visits) and (visits,), where it is in the table.
    """

    names: list[Hashable]
    rows: Ints
    columns: Ints

    @property
    def cells(self) -> tuple[Ints, Ints]:
        return self.rows, self.columns


def measures_of(rows: Encoded, study: Study) -> list[Measure]:
    """Return each column of numbers, with its visits.

    These are a subject's rows, or else the columns whose names differ only in their last number.
    """
    frame, schema, table = rows
    numbers = {at: each.name for at, each in enumerate(schema.modelled) if each.kind == "number"}
    subjects, time = study.clusters(frame), times_of(rows, study)
    if subjects is None or time is None:
        stems: dict[str, list[tuple[int, int]]] = {}
        for at, name in numbers.items():
            stem, *rest = re.split(r"(\d+)(?=\D*$)", str(name))
            stems.setdefault(stem + "".join(rest[1:]), []).append((int(rest[0]) if rest else 0, at))
        ordered = (np.array(sorted(visits))[:, 1] for visits in stems.values())
        each_row = np.arange(table.n_rows)[:, None]
        return [Measure([numbers[at] for at in own], each_row, own) for own in ordered]
    times, visits = np.unique(time, return_inverse=True)
    order = (cells := subjects * len(times) + visits).argsort()
    if not np.array_equal(cells[order], np.arange((subjects.max() + 1) * len(times))):
        need = "Each subject needs one row for each visit. Where visits were missed, add "
        raise FillinError(need, Argument("frequency", "auto"), ".")
    grid, measures = order.reshape(-1, len(times)), []
    for at, name in numbers.items():
        values = table.values[grid, at]
        varies = (np.fmin.reduce(values, axis=1) < np.fmax.reduce(values, axis=1)).any()
        own = grid if varies else grid[:, :1]
        measures.append(Measure([name], own, np.full(own.shape[1], at)))
    return measures


class _Missed(NamedTuple):
    """For each missed visit, the row to put it before, one of its subject and one of its time."""

    before: Ints
    like: Ints
    at_that_time: Ints


def _missed(rows: Encoded, study: Study) -> _Missed | None:
    """Find them, if nearly all rows are at planned visits."""
    subjects, time = study.clusters(rows.frame), times_of(rows, study)
    if subjects is None or time is None:
        return None
    _, examples, visits, counts = np.unique(time, True, True, True)
    planned = counts >= max(2, _PLANNED * (subjects.max(initial=0) + 1))
    if not 0 < np.count_nonzero(planned) <= _MOST_VISITS or planned[visits].mean() < 0.9:
        return None
    cells = subjects * len(counts) + visits
    grid = np.add.outer(np.arange(subjects.max() + 1) * len(counts), np.flatnonzero(planned))
    subject, visit = np.divmod(absent := np.setdiff1d(grid, cells), len(counts))
    order = cells.argsort(kind="stable")
    earlier, first = cells[order].searchsorted(absent) - 1, subjects[order].searchsorted(subject)
    like = order[np.maximum(earlier, first)]
    turn = (before := like + (earlier >= first)).argsort(kind="stable")
    return _Missed(before[turn], like[turn], examples[visit[turn]])


def warn_of_missed_visits(rows: Encoded, study: Study) -> None:
    """Say so if planned visits have no row, since nothing is then drawn for them."""
    missed = _missed(rows, study)
    if missed and (count := len(missed.like)) > _NOTABLE * rows.table.n_rows:
        warn(
            f"{count:,} of {count + rows.table.n_rows:,} visits have no row, so an analysis of the "
            "copies leaves them out, as if they were missed by chance. To add and draw them, add ",
            Argument("frequency", "auto"),
            ".",
            kind=AbsentRowsWarning,
        )


def with_missed_visits(rows: Encoded, study: Study, frequency: Any) -> Extended:
    """Add a row for each planned visit that a subject lacks, with what never changes for them."""
    frame, schema, table = rows
    if not (
        isinstance(frequency, str) and frequency == "auto" and (missed := _missed(rows, study))
    ):
        raise FillinError(
            "For copies, ",
            Argument("frequency", "auto"),
            " adds the visits that subjects missed. It needs ",
            Argument("group"),
            ", and a ",
            Argument("time"),
            " whose values most subjects share.",
        )
    subjects, at = study.clusters(frame), schema.positions[study.time]
    assert subjects is not None
    kept = {study.group, study.weights, study.by}
    for name in frame.names:
        values = frame.cells(name).numbers
        ends = np.full((2, frame.n_rows), np.nan)
        np.fmin.at(ends[0], subjects, values)
        np.fmax.at(ends[1], subjects, values)
        # A column that is measured once, at the first visit, only seems to be constant.
        if not (ends[0] < ends[1]).any() and (~np.isnan(values)).sum() > (ends[0] == ends[1]).sum():
            kept.add(name)
    times = {study.time: table.values[missed.at_that_time, at]}
    return with_rows_added(rows, missed.before, missed.like, times, kept)
