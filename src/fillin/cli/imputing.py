"""The steps of `fillin impute`. They are apart from its options, so that --help is quick."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from fillin.cli.console import say, say_notes
from fillin.cli.copies_options import StudyOptions
from fillin.cli.impute_options import NEED_WHOLE_SERIES, FillRequest
from fillin.cli.options import Reading, TableChoices, parse_settings, split_names
from fillin.cli.spelling import as_words
from fillin.cli.summary import summarise
from fillin.core.errors import FillinError
from fillin.core.memory import check_width
from fillin.core.runtime import Run, start
from fillin.core.wording import counted
from fillin.data.tables.schema import TableOptions
from fillin.files.batches import LargeFile, batch_writer, open_large
from fillin.files.document import Document, NewTable
from fillin.files.reading import open_document
from fillin.files.streams import check_apart, check_writable, name_of
from fillin.files.writing import check_target, table_writer, write_frame
from fillin.imputation.absent_rows import on_absent_rows
from fillin.imputation.along_time import is_series, stretches
from fillin.imputation.file import Tally, edits_for, settings_for, with_added_rows
from fillin.imputation.intervals import check_intervals, check_level, interval_frame
from fillin.imputation.pipeline import Filler, Outcome, SourceFile, fill_frame
from fillin.imputation.trust import held_out_errors
from fillin.methods.base import Method
from fillin.methods.registry import resolve
from fillin.saving import SavedImputer, load_filler, save


@dataclass(frozen=True)
class Invocation:
    """One run of the command."""

    source: str
    request: FillRequest
    table: TableChoices
    reading: Reading
    study: StudyOptions

    def run(self) -> None:
        """Read, fill, write and summarise."""
        self._check_paths()
        with start(self.request.seed, self.request.jobs) as run, _arrow_threads(run.threads):
            if self.request.copies:
                self._draw_copies(self.request.copies, run)
            else:
                self._fill(run)

    def _fill(self, run: Run) -> None:
        request, saved = (
            self.request,
            load_filler(self.request.model) if self.request.model else None,
        )
        method = saved.method if saved else self._method()
        self._check(method, saved)
        document, large = self._open(method, saved, run)
        options = self._table_options(document)
        series: dict[str, Any] = {"frequency": request.frequency, "max_gap": request.max_gap}
        if saved:
            outcome = saved.fill(document.frame, run, **series)
        else:
            intervals = request.intervals or (request.report and method.gives_intervals)
            keep = bool(request.save_model or intervals or (large and not method.drops_rows))
            learning = {"clip": not request.no_clip, "keep_model": keep}
            outcome = fill_frame(document.frame, method, options, run, **series, **learning)
        say_notes(outcome.prepared.notes)
        if not (saved or large or request.save_model):
            outcome.prepared.check_work()
        filler = outcome.filler
        tally = self._write_batches(large, filler, run) if large else self._write(document, outcome)
        if request.save_model:
            read = SourceFile(tuple(self.reading.missing or ()), document.decimals())
            parameters = {"method": method, "clip": filler.clip, "random_state": request.seed}
            model = SavedImputer(replace(filler, source=read), vars(options) | parameters)
            save(model, request.save_model)
        if request.report:
            from fillin.report.filling import filling_page

            # The summary gives the report's errors, which are measured more closely.
            filler = replace(filler, errors=(errors := held_out_errors(outcome, run.child(3))))
            name = Path(name_of(self.source)).name + (" (a sample)" if large else "")
            filling_page(outcome, errors, name, self._level).write(request.report)
        summarise(tally, method.name, filler.errors_by_name)
        if not (large or outcome.extended):
            for note in on_absent_rows(outcome.prepared.rows):
                say(note, style="yellow")

    def _check(self, method: Method, saved: Filler | None) -> None:
        """Refuse what this method or model cannot do, before the file is read."""
        request = self.request
        if request.intervals:
            check_intervals(method)
            check_level(self._level)
        if request.mark and method.drops_rows:
            raise FillinError(f"{method.name} fills nothing, so --mark has nothing to record.")
        if saved and request.past_only and not saved.schema.past_only:
            raise FillinError("This model looks ahead. Fit another with --past-only.")

    def _open(
        self, method: Method, saved: Filler | None, run: Run
    ) -> tuple[Document, LargeFile | None]:
        """Read the file or, if it is to be filled in batches, a sample of it."""
        request, settings, large = self.request, self.reading.settings(self.table), None
        if saved:
            settings = settings_for(saved, settings)
        else:
            ignored = len(split_names(self.table.ignore) or ())
            settings = replace(settings, check_shape=partial(check_width, method, ignored))
        if not any(getattr(request, name) for name in NEED_WHOLE_SERIES):
            large = open_large(self.source, settings, request.sample_rows, run.child(1).rng())
        if large and not saved:
            sample = large.sample.frame
            if is_series(sample, self._table_options(large.sample), method):
                large.resample(stretches(large.n_rows, len(sample)))
        document = large.sample if large else open_document(self.source, settings)
        document.check_target(request.output, method.drops_rows)
        say_notes(document.notes)
        if large:
            source = "the saved model" if saved else f"a sample of {len(document.frame):,}"
            say(f"Filling {large.n_rows:,} rows in batches, from {source}.")
        return document, large

    def _write(self, document: Document, outcome: Outcome) -> Tally:
        request, tally = self.request, Tally()
        intervals = interval_frame(outcome, self._level) if request.intervals else None
        edits = edits_for(outcome, request.mark)
        if extended := outcome.extended:
            say(f"Added {counted(len(extended.added), 'absent row')}.")
            if len(extended.added):
                document = document.repeating(extended.sources, extended.added)
            if isinstance(document, NewTable):
                check_apart([self._source_file, request.output])
                say("With rows added, the output is a new table, without the rest of the file.")
            document.write(request.output, with_added_rows(edits, extended))
        else:
            edits = document.write(request.output, edits)
        if intervals is not None:
            write_frame(_counted_from(1, intervals), request.intervals)
        tally.add(outcome.prepared, edits)
        return tally

    def _write_batches(self, large: LargeFile, filler: Filler, run: Run) -> Tally:
        request, tally = self.request, Tally()
        with ExitStack() as outputs:
            write = outputs.enter_context(batch_writer(large, request.output))
            if request.intervals:
                write_intervals = outputs.enter_context(table_writer(request.intervals))
            numbers = run.track(range(large.n_batches), "Batches")
            for number, batch in zip(numbers, large.batches(), strict=True):
                outcome = filler.fill(batch.frame, run.child(2, number))
                edits = edits_for(outcome, request.mark, every_column=True)
                write(batch, edits)
                if request.intervals and edits.fills:
                    intervals = interval_frame(outcome, self._level)
                    write_intervals(_counted_from(tally.rows + 1, intervals))
                tally.add(outcome.prepared, edits)
        return tally

    def _draw_copies(self, count: int, run: Run) -> None:
        from fillin.cli.copies import draw_copies

        document = self.reading.open(self.source, self.table)
        options, words = (
            self._table_options(document),
            as_words(self.table) + as_words(self.reading),
        )
        draw_copies(document, count, options, self.request, self.study, run, self.source, words)

    @property
    def _source_file(self) -> str | None:
        return None if self.source == "-" else self.source

    @property
    def _level(self) -> float:
        return 0.9 if self.request.level is None else self.request.level

    def _method(self) -> Method:
        settings = parse_settings(self.request.settings)
        for name in ("effort", "estimate"):
            if value := getattr(self.request, name):
                settings[name] = value
        return resolve(self.request.method or "auto", **settings)

    def _table_options(self, document: Document) -> TableOptions:
        options = TableOptions(
            **self.table.keywords(document.frame), past_only=self.request.past_only
        )
        return replace(options, ignore=[*(options.ignore or ()), *document.unfillable] or None)

    def _check_paths(self) -> None:
        request = self.request
        check_target(request.output)
        check_target(request.intervals)
        check_writable(request.save_model)
        if request.report:
            from fillin.report.page import check_report_path

            check_report_path(request.report)
        extras = [request.intervals, request.save_model, request.report, request.model]
        check_apart([request.output or "-", *extras])
        check_apart([self._source_file, *extras, request.output if request.copies else None])


def _counted_from(first: int, intervals: Any) -> Any:
    return intervals.assign(row=intervals["row"] + first)


@contextmanager
def _arrow_threads(count: int) -> Iterator[None]:
    before = pa.cpu_count()
    pa.set_cpu_count(count)
    try:
        yield
    finally:
        pa.set_cpu_count(before)
