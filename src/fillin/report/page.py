"""What a report says, apart from where it is shown."""

import io
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.text import Text

from fillin.core.errors import FillinError, unknown
from fillin.core.messages import Argument, spelled
from fillin.core.wording import printable
from fillin.files.streams import Target, check_writable, is_standard, write_text
from fillin.report.charts import Chart
from fillin.report.parts import Section
from fillin.report.terminal import summary
from fillin.report.wording import first_sentence

if TYPE_CHECKING:
    from jinja2 import Environment
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Page:
    """A report. A notebook shows it down to the first section, and a terminal to its table.

    Attributes:
        kind: which report this is.
        source: the name of the data, if it has one.
        verdict: the finding. Its first sentence is the headline.
        remarks: what else the reader must know.
        command: what to run next.
        facts: headline figures, by their captions.
    """

    kind: str
    source: str
    verdict: str
    remarks: Sequence[str] = ()
    command: str = ""
    facts: Mapping[str, str] = field(default_factory=dict)
    sections: Sequence[Section] = ()

    @property
    def headline(self) -> tuple[str, str]:
        """The verdict's first sentence, and the rest of it."""
        return first_sentence(self.verdict)

    @property
    def charts(self) -> dict[str, Chart]:
        """Every chart that has something to draw, by name."""
        on_page = [chart for section in self.sections for chart in section.charts]
        return {chart.name: chart for chart in on_page if chart.panels}

    def figure(self, name: str | None = None) -> "Figure":
        """Draw one chart; by default the first."""
        if not (charts := self.charts):
            raise FillinError("This report has no charts.")
        if name is not None and name not in charts:
            raise unknown("chart", name, charts)
        return charts[name or next(iter(charts))].figure()

    def spelled(self, spell: Callable[[Argument], str]) -> "Page":
        """Return the page with its advice in another face's words, such as options."""
        return replace(self, remarks=[spelled(remark, spell) for remark in self.remarks])

    def html(self) -> str:
        """Return a whole document, which needs no other file."""
        return _templates().get_template("document.html").render(page=self, whole=True)

    def fragment(self) -> str:
        """Return the top of the report as an element for a notebook, with no script."""
        return _templates().get_template("report.html").render(page=self, whole=False)

    def write(self, path: Target) -> None:
        """Write the document."""
        check_report_path(path)
        write_text(self.html(), path)

    def show(self, console: Console) -> None:
        """Print a summary."""
        listing = self.sections[0].listing if self.sections else None
        console.print(summary(self.verdict, self.facts, listing, self.remarks))
        if self.command:
            # Left to the terminal to wrap, so that it can be copied as one line.
            command = Text.assemble("\nNext: ", (printable(self.command), "bold"))
            console.print(command, soft_wrap=True)

    def text(self) -> str:
        """Return the summary as plain text."""
        # It is made to be printed, so it keeps to the characters that standard output has.
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        output = io.TextIOWrapper(io.BytesIO(), encoding, "backslashreplace")
        self.show(Console(file=output, width=100, color_system=None, force_jupyter=False))
        output.seek(0)
        return "\n".join(line.rstrip() for line in output)


def check_report_path(path: Target) -> None:
    """Refuse a path that cannot be written, or that may well be the user's data."""
    if not is_standard(path) and Path(str(path)).suffix.lower() not in (".html", ".htm"):
        raise FillinError(f"A report is HTML, so its name should end in .html, unlike {path}.")
    check_writable(path)


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    return Environment(
        loader=PackageLoader("fillin.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_show_control_characters,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _show_control_characters(value: Any) -> Any:
    return value if hasattr(value, "__html__") else printable(value)
