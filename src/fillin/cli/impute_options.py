"""The options of `fillin impute`."""

from dataclasses import dataclass
from typing import Annotated, Any

from fillin.cli.commands import Option
from fillin.cli.options import (
    EVERY_COLUMN,
    Jobs,
    ModelFile,
    Output,
    SaveModel,
    Scheduler,
    Seed,
    Settings,
    split_names,
)

# These rule out batches, which would cut a series or each have a limit of their own.
NEED_WHOLE_SERIES = ("frequency", "max_gap", "past_only", "below_limit")


@dataclass(frozen=True)
class FillRequest:
    """What to fill with, and what to write."""

    output: Output = None
    method: Annotated[
        str | None,
        Option(metavar="NAME", help="One of `fillin methods`; auto by default."),
    ] = None
    settings: Settings = None
    effort: Annotated[
        str | None, Option(metavar="fast|best", help="Trade auto's time against its accuracy.")
    ] = None
    estimate: Annotated[
        str | None,
        Option(metavar="mean|median", help="auto's fill for numbers; by default a possible value."),
    ] = None
    frequency: Annotated[
        str | None,
        Option(metavar="STEP", help="Add and fill the rows absent at this step: 1D, 15min, auto."),
    ] = None
    absent: Annotated[
        list[str] | None,
        Option(metavar="[COLUMN=]NUMBER", help="The number in those rows, such as 0 for no sales."),
    ] = None
    max_gap: Annotated[
        str | None,
        Option(metavar="LENGTH", help="Leave longer runs of gaps: a time such as 3D, or steps."),
    ] = None
    past_only: Annotated[bool, Option(help="Let no fill depend on a later row.")] = False
    below_limit: Annotated[
        list[str] | None,
        Option(
            metavar="[A,B]",
            is_flag=False,
            flag_value=EVERY_COLUMN,
            help="Gaps are values too low to detect, in these columns or all.",
        ),
    ] = None
    copies: Annotated[
        int | None,
        Option("-m", min=1, metavar="N", help="Draw N completed copies, in mice's long layout."),
    ] = None
    mark: Annotated[
        bool,
        Option(help="Add a NAME_filled column for each; in a workbook, highlight fills."),
    ] = False
    report: Annotated[
        str | None, Option(metavar="FILE", help="Write an HTML report on the fills.")
    ] = None
    intervals: Annotated[
        str | None, Option(metavar="FILE", help="Write each fill's interval, or its probability.")
    ] = None
    level: Annotated[
        float | None,
        Option(metavar="SHARE", help="How often the intervals hold the truth; 0.9 by default."),
    ] = None
    save_model: SaveModel = None
    model: ModelFile = None
    no_clip: Annotated[bool, Option(help="Allow negative fills where no value is negative.")] = (
        False
    )
    sample_rows: Annotated[
        int | None,
        Option(
            min=1, metavar="N", help="Fit on N random rows and fill in batches, to save memory."
        ),
    ] = None
    seed: Seed = 0
    jobs: Jobs = None
    scheduler: Scheduler = None

    def columns_below_limit(self, frame: Any) -> Any:
        """Return `below_limit` as the library takes it."""
        return self.below_limit == [EVERY_COLUMN] or split_names(self.below_limit, list(frame))
