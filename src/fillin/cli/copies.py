"""The steps of `fillin impute -m`."""

import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fillin.cli.console import console, print_table, say, say_notes
from fillin.cli.copies_options import StudyOptions
from fillin.cli.impute_options import FillRequest
from fillin.cli.options import parse_settings
from fillin.cli.spelling import as_option, as_words
from fillin.cli.summary import summarise
from fillin.core.cluster import connected
from fillin.core.messages import Argument
from fillin.core.runtime import Run
from fillin.data.tables.schema import TableOptions
from fillin.files.copies import write_copies
from fillin.files.document import Document, Edits
from fillin.files.streams import name_of
from fillin.imputation.file import Tally
from fillin.imputation.multiple.draws import draw_frame

_DESIGN = ("formula", "family", "weights", "by", "reference", "after")
_SHOWN = ("estimate", "std_error", "low", "high", "p_value", "fmi")


def draw_copies(
    document: Document,
    count: int,
    options: TableOptions,
    request: FillRequest,
    study: StudyOptions,
    run: Run,
    source: str,
    words: list[str],
) -> None:
    """Draw, analyse if asked, write and summarise. `words` are the other options, as given."""
    method, settings = request.method or "auto", parse_settings(request.settings)
    design = {name: getattr(study, name) for name in _DESIGN} | {"frequency": request.frequency}
    design["below_limit"] = request.columns_below_limit(document.frame)
    level, shifts = 0.95 if request.level is None else request.level, study.shifts
    with connected(request.scheduler):
        draws = draw_frame(document.frame, count, method, options, run, None, settings, **design)
    say_notes(draws.prepared.notes)
    if shifts:
        draws = draws.shift(shifts, study.where)
    asked: dict[str, Any] = {"where": study.fit_where, "level": level}
    pooled = draws.fit(**asked, exponentiate=study.exponentiate) if study.fit else None
    first = draws.table_one(study.table_by, **asked) if study.table_one else None
    tipping = None
    if study.term:
        column, where = study.tipping_point, study.where
        tipping = draws.tipping_point(term=study.term, column=column, where=where, level=level)
    as_read = draws.frame.n_rows == len(document.frame)
    note = write_copies(draws, request.output, document if as_read else None)
    if request.report:
        from fillin.report.imputations import imputations_page

        page = imputations_page(draws, partial(_amended, source, request, words + as_words(study)))
        page = replace(page.spelled(as_option), source=Path(name_of(source)).name)
        if tipping is not None:
            more = tipping.page()
            sections = [*page.sections, *more.sections]
            page = replace(page, remarks=[*page.remarks, more.verdict], sections=sections)
        page.write(request.report)
    tally = Tally()
    tally.add(draws.prepared, Edits(draws.changes(0)))
    summarise(tally, f"{draws.method}, {count} times", {})
    if draws.models:
        say(draws.describe(), style="dim")
    if note:
        say(note)
    if first is not None:
        print_table(list(first), first.to_numpy().tolist())
    if pooled is not None:
        about = "; ".join(f"{key}: {value}" for key, value in pooled.loc[0, "model":].items())
        kind = "ratios" if study.exponentiate else "estimates"
        say(f"Pooled {kind} of {study.formula} ({about}):", "bold")
        rows = [
            [row["term"], *(f"{row[key]:.4g}" for key in _SHOWN)] for _, row in pooled.iterrows()
        ]
        print_table(["term", *_SHOWN], rows)
    if tipping is not None:
        tipping.show(console())


def _amended(source: str, request: FillRequest, words: list[str], remedies: list[Argument]) -> str:
    """Spell this command again with the remedies last, where they overrule what was given."""
    if any(remedy.name == "method" for remedy in remedies):
        request = replace(request, method=None, settings=None)
    given = shlex.join(["fillin", "impute", source, *as_words(request), *words])
    return " ".join([given, *map(as_option, remedies)])
