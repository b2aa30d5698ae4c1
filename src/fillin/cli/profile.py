"""`fillin profile`."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from fillin.cli.commands import Option
from fillin.cli.console import console, say
from fillin.cli.options import ColumnChoices, Jobs, Reading, Seed, Source
from fillin.cli.rating_files import Roles
from fillin.cli.spelling import as_option, as_words
from fillin.core.errors import FillinError


def profile(
    source: Source,
    *,
    output: Annotated[
        str | None,
        Option("-o", "--output", metavar="FILE", help="Write the whole report, as one HTML file."),
    ] = None,
    table: ColumnChoices,
    ratings: Annotated[
        bool | None, Option("--ratings/--table", help="What the file holds, if the guess is wrong.")
    ] = None,
    roles: Roles,
    reading: Reading,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Show where the gaps are, and what they depend on."""
    from fillin.files.streams import is_standard
    from fillin.profiling import profile as profiling
    from fillin.report.page import check_report_path

    check_report_path(output)
    if roles.time_column and (table.time or table.no_time):
        raise FillinError("--time-column does not go with --time or --no-time.")
    frame = reading.open(source, table).frame
    found = profiling.profile(
        frame,
        **table.keywords(frame) | roles.keywords(),
        ratings=ratings,
        random_state=seed,
        n_jobs=jobs,
    )
    task = [] if ratings is None else ["--task", "ratings" if ratings else "table"]
    options = [word for group in (table, roles, reading) for word in as_words(group)]
    command = shlex.join(["fillin", "compare", source, *task, *options, "-o", "comparison.html"])
    page = replace(found, source=Path(source).name, command=command).page().spelled(as_option)
    page.show(console(stderr=output is not None))
    if output is None:
        say("For the charts, add -o report.html.", style="dim")
        return
    page.write(output)
    if not is_standard(output):
        say(f"Wrote {output}.")
