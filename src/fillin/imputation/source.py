"""Fill a file: whole or in batches, by a method that learns from it or by a saved model."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from fillin.core.memory import check_width
from fillin.core.runtime import Run
from fillin.data.tables.schema import TableOptions
from fillin.files.batches import LargeFile, open_large
from fillin.files.document import Document, Edits
from fillin.files.reading import open_document
from fillin.files.settings import ReadSettings
from fillin.files.streams import Target
from fillin.files.writing import table_writer
from fillin.imputation.along_time import is_series, stretches
from fillin.imputation.file import Tally, edits_for, settings_for, with_added_rows
from fillin.imputation.intervals import interval_frame
from fillin.imputation.pipeline import Filler, Outcome, SeriesOptions, fill_frame
from fillin.methods.base import Method


@dataclass(frozen=True)
class Source:
    """An open file, and the `learner` that fills it.

    Attributes:
        document: all of its rows or, if it is `large`, the sample to learn from.
    """

    path: str
    learner: Method | Filler
    document: Document
    large: LargeFile | None

    @classmethod
    def open(
        cls,
        path: str,
        learner: Method | Filler,
        settings: ReadSettings,
        options_for: Callable[[Document], TableOptions],
        run: Run,
        *,
        whole: bool,
        sample_rows: int | None,
        n_ignored: int,
    ) -> Self:
        """Read a file or, if it is large and need not be `whole`, a sample of it."""
        if isinstance(learner, Filler):
            settings = settings_for(learner, settings)
        else:
            settings = replace(settings, check_shape=partial(check_width, learner, n_ignored))
        large = None if whole else open_large(path, settings, sample_rows, run.child(1).rng())
        if large is None:
            return cls(path, learner, open_document(path, settings), None)
        sample = large.sample
        if isinstance(learner, Method) and is_series(sample.frame, options_for(sample), learner):
            large.resample(stretches(large.n_rows, len(sample.frame)))
        return cls(path, learner, large.sample, large)

    def fill(
        self,
        options: TableOptions,
        series: SeriesOptions,
        run: Run,
        keep_model: bool = False,
        **learning: Any,
    ) -> Outcome:
        """Fill the `document`. The model is kept anyway if batches will need it."""
        frame, learner = self.document.frame, self.learner
        if isinstance(learner, Filler):
            return learner.fill(frame, run, series=series)
        keep = keep_model or bool(self.large and not learner.drops_rows)
        return fill_frame(frame, learner, options, run, keep_model=keep, series=series, **learning)

    def write(
        self, first: Outcome, target: Target, run: Run, mark: bool, intervals: Target, level: float
    ) -> Tally:
        """Write all rows with their fills, and any `intervals`. `first` is what `fill` gave."""
        tally = Tally()
        with ExitStack() as outputs:
            write = self.large and outputs.enter_context(self.large.writer(target))
            write_intervals = outputs.enter_context(table_writer(intervals)) if intervals else None
            for part, outcome in self._parts(first, run):
                edits = part.possible(edits_for(outcome, mark, every_column=bool(write)))
                if write_intervals and (edits.fills or not write):
                    cells = interval_frame(outcome, level)
                    for name, rows in edits.unread.items():
                        cells = cells[(cells["column"] != name) | ~cells["row"].isin(rows)]
                    write_intervals(cells.assign(row=cells["row"] + tally.rows + 1))
                if write:
                    write(part, edits)
                else:
                    edits = _write_whole(part, outcome, edits, target)
                tally.add(outcome.prepared, edits)
                tally.is_new_table = part.is_new
        return tally

    def _parts(self, first: Outcome, run: Run) -> Iterator[tuple[Document, Outcome]]:
        if self.large is None:
            document, extended = self.document, first.extended
            if extended and len(extended.added):
                document = document.repeating(extended.sources, extended.added)
            yield document, first
            return
        numbers = run.track(range(self.large.n_batches), "Batches")
        for number, batch in zip(numbers, self.large.batches(), strict=True):
            yield batch, first.filler.fill(batch.frame, run.child(2, number))


def _write_whole(document: Document, outcome: Outcome, edits: Edits, target: Target) -> Edits:
    """Return the edits that the file took."""
    if outcome.extended is None:
        return document.write(target, edits)
    document.write(target, with_added_rows(edits, outcome.extended))
    return edits
