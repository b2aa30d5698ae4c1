"""`fillin impute`."""

from dataclasses import fields

from fillin.cli.copies_options import StudyOptions
from fillin.cli.impute_options import NEED_WHOLE_SERIES, FillRequest
from fillin.cli.options import Reading, Source, TableChoices
from fillin.core.errors import FillinError
from fillin.core.messages import Argument

_OF_ONE_FIT = ("effort", "estimate", "save_model", "no_clip")
_OF_ONE_FILL = ("mark", "intervals", "model", "sample_rows", "absent", "max_gap", "past_only")
_CLASHES = {
    "copies": (*_OF_ONE_FILL, *_OF_ONE_FIT),
    "below_limit": ("model", "save_model"),
    "model": ("method", "settings", *_OF_ONE_FIT, *(field.name for field in fields(TableChoices))),
}


def impute(
    source: Source, request: FillRequest, table: TableChoices, study: StudyOptions, reading: Reading
) -> None:
    """Fill the gaps in a table.

    The output is the file as it came, changed only in its gaps, unless the name after -o asks
    for another format: .csv, .tsv, .xlsx, .parquet, .jsonl, .sav or .dta.
    """
    study.check(request.copies)
    _check(request, table, study)
    from fillin.cli.imputing import Invocation

    Invocation(source, request, table, reading, study).run()


def _check(request: FillRequest, table: TableChoices, study: StudyOptions) -> None:
    given = {name for name, value in (vars(request) | vars(table)).items() if value}
    for option, others in _CLASHES.items():
        if option in given and (both := [other for other in others if other in given]):
            raise FillinError(Argument(both[0]), " does not go with ", Argument(option), ".")
    if request.sample_rows and (whole := given.intersection(NEED_WHOLE_SERIES)):
        cut = " needs whole series, which batches would cut. Leave out --sample-rows."
        raise FillinError(Argument(min(whole)), cut)
    if request.scheduler and not request.copies:
        raise FillinError("--scheduler spreads the copies of -m. One fill runs on this machine.")
    if request.level is not None and not (request.intervals or study.fit or study.term):
        raise FillinError("--level is that of the intervals. Add --intervals FILE.")
