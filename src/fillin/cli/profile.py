"""`fillin profile`."""

from dataclasses import replace
from typing import Annotated

from typer import Option

from fillin.cli.console import console, say
from fillin.cli.options import Jobs, Reading, Seed, Source, split_names


def profile(
    source: Source,
    reading: Reading,
    output: Annotated[
        str | None,
        Option("-o", "--output", metavar="FILE", help="Write the whole report, as one HTML file."),
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="A,B", help="Leave these columns out.")
    ] = None,
    categorical: Annotated[
        list[str] | None, Option(metavar="A,B", help="Treat these as labels.")
    ] = None,
    ratings: Annotated[
        bool | None, Option("--ratings/--table", help="What the file holds, if the guess is wrong.")
    ] = None,
    user: Annotated[str | None, Option(metavar="COLUMN", help="The column of users.")] = None,
    item: Annotated[str | None, Option(metavar="COLUMN", help="The column of items.")] = None,
    rating: Annotated[str | None, Option(metavar="COLUMN", help="The column of ratings.")] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Show where the gaps are, and what they depend on."""
    from fillin.evaluation import profiling
    from fillin.files.output import is_standard
    from fillin.report.page import check_report_path

    check_report_path(output)
    frame = reading.open(source).frame
    found = profiling.profile(
        frame,
        ignore=split_names(ignore, frame.columns),
        categorical=split_names(categorical, frame.columns),
        ratings=ratings,
        user=user,
        item=item,
        rating=rating,
        random_state=seed,
        n_jobs=jobs,
    )
    found = replace(found, source=source)
    console(stderr=output is not None).print(found)
    if output is None:
        say("For the charts, add -o report.html.", style="dim")
        return
    found.to_html(output)
    if not is_standard(output):
        say(f"Wrote {output}.")
