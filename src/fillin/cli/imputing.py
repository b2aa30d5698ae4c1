"""The steps of `fillin impute`. They are apart from its options, so that --help is quick."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from fillin.cli.console import say, say_notes
from fillin.cli.copies_options import StudyOptions
from fillin.cli.impute_options import NEED_WHOLE_SERIES, FillRequest
from fillin.cli.options import Reading, TableChoices, parse_settings, split_names
from fillin.cli.spelling import as_option, as_words
from fillin.cli.summary import summarise
from fillin.core.errors import FillinError, check_level
from fillin.core.runtime import Run, start
from fillin.core.wording import counted
from fillin.data.tables.schema import TableOptions
from fillin.files.document import Document
from fillin.files.streams import check_apart, check_writable, name_of
from fillin.files.writing import check_target
from fillin.imputation.intervals import check_intervals
from fillin.imputation.pipeline import Filler, SeriesOptions, SourceFile
from fillin.imputation.source import Source
from fillin.imputation.trust import held_out_errors, on_ends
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
        with start(self.request.seed, self.request.jobs) as run:
            pa.set_cpu_count(run.threads)
            if self.request.copies:
                self._draw_copies(self.request.copies, run)
            else:
                self._fill(run)

    def _fill(self, run: Run) -> None:
        request = self.request
        saved = load_filler(request.model) if request.model else None
        method = saved.method if saved else self._method()
        self._check(method, saved)
        source = self._open(saved or method, run)
        document, large = source.document, source.large
        document.check_target(request.output, method.drops_rows)
        say_notes(document.notes)
        if large:
            learnt = "the saved model" if saved else f"a sample of {len(document.frame):,}"
            say(f"Filling {large.n_rows:,} rows in batches, from {learnt}.")
        options = self._table_options(document)
        absent = dict(text.rpartition("=")[::2] for text in request.absent or ())
        lone = absent[""] if absent.keys() == {""} else None
        series = SeriesOptions(request.frequency, request.max_gap, lone or absent or None)
        intervals = request.intervals or (request.report and method.gives_intervals)
        learning: dict[str, Any] = {"clip": not request.no_clip, "with_intervals": bool(intervals)}
        learning["below_limit"] = request.columns_below_limit(document.frame)
        outcome = source.fill(options, series, run, bool(request.save_model), **learning)
        say_notes(outcome.prepared.notes)
        filler = outcome.filler
        tally = source.write(
            outcome, request.output, run, request.mark, request.intervals, self._level
        )
        if outcome.extended:
            say(f"Added {counted(len(outcome.extended.added), 'absent row')}.")
        if tally.is_new_table:
            say("With rows added, the output is a new table, without the rest of the file.")
        if request.save_model:
            codes = (*(self.reading.missing or ()), *document.found_codes)
            read = SourceFile(codes, document.decimals())
            parameters = {"method": method, "clip": filler.clip, "random_state": request.seed}
            model = SavedImputer(replace(filler, source=read), vars(options) | parameters)
            save(model, request.save_model)
        if request.report:
            from fillin.report.filling import filling_page

            filler = replace(filler, errors=(errors := held_out_errors(outcome, run.child(3))))
            name = Path(name_of(self.source)).name
            page = filling_page(outcome, errors, name, self._level, document, tally)
            page.spelled(as_option).write(request.report)
        summarise(tally, method.name, filler.errors_by_name)
        for note in () if large else (*on_ends(outcome), *outcome.on_absent_rows):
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

    def _open(self, learner: Method | Filler, run: Run) -> Source:
        return Source.open(
            self.source,
            learner,
            self.reading.settings(self.table),
            self._table_options,
            run,
            whole=any(getattr(self.request, name) for name in NEED_WHOLE_SERIES),
            sample_rows=self.request.sample_rows,
            n_ignored=len(split_names(self.table.ignore) or ()),
        )

    def _draw_copies(self, count: int, run: Run) -> None:
        from fillin.cli.copies import draw_copies

        document = self.reading.open(self.source, self.table)
        options, words = (
            self._table_options(document),
            as_words(self.table) + as_words(self.reading),
        )
        draw_copies(document, count, options, self.request, self.study, run, self.source, words)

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
        source = None if self.source == "-" else self.source
        check_apart([source, *extras, request.output if request.copies else None])
