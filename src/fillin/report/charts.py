"""A chart is described once, and drawn as a Matplotlib figure or as SVG for a page."""

import io
import math
import re
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fillin.core.threads import Item, held_during_fork
from fillin.profiling.histograms import MOST_PANELS
from fillin.report.style import SETTINGS, Mark
from fillin.report.wording import all_shortened, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
    from matplotlib.figure import Figure
else:
    Axes = Any  # Matplotlib is slow to load, and a summary in a terminal does without it.

Size = Literal["small", "half", "wide"]
Draw = Callable[[Axes], None]

_INCHES = {"small": 2.2, "half": 4.5, "wide": 9.6}
_PHONE_INCHES = 4.0
_PANELS_ACROSS = {"small": 4, "half": 2, "wide": 1}
# Matplotlib's settings are global, so threads take turns to change them and put them back.
_DRAWING = threading.RLock()
held_during_fork(_DRAWING)


@dataclass(frozen=True)
class Panel:
    """One pair of axes, with its heading."""

    draw: Draw
    title: str = ""
    note: str = ""


@dataclass(frozen=True)
class Chart:
    """Panels of one size that share a caption and a legend.

    On a page each panel is a picture of its own, so that panels wrap on a narrow screen
    instead of shrinking.
    """

    name: str
    title: str
    caption: str
    panels: Sequence[Panel]
    size: Size = "half"
    height: float = 3.0
    legend: Mapping[str, Mark] = field(default_factory=dict)

    def figure(self) -> "Figure":
        """Draw all panels in one figure, which pyplot does not hold on to."""
        from matplotlib.lines import Line2D

        from fillin.report.notebook import NotebookFigure

        across = min(len(self.panels), _PANELS_ACROSS[self.size])
        down = math.ceil(len(self.panels) / across)
        width = across * _INCHES[self.size]
        names = all_shortened(self.legend, 48)
        keys_across = max(1, int(width / (0.6 + 0.07 * max(map(len, names), default=0))))
        height = 0.3 + down * (self.height + 0.4) + 0.25 * math.ceil(len(self.legend) / keys_across)
        with _styled():
            # As on a page, axes fill their share while they are drawn, and shrink afterwards.
            figure = NotebookFigure((width, height))
            figure.subplots_adjust(0, 0, 1, 1, 0, 0)
            figure.suptitle(shortened(self.title, int(9 * width)), size=11, weight="bold")
            letters = int(11 * _INCHES[self.size])
            titles = all_shortened((panel.title for panel in self.panels), letters)
            for position, (panel, title) in enumerate(zip(self.panels, titles, strict=True), 1):
                axes = figure.add_subplot(down, across, position)
                panel.draw(axes)
                axes.set_title("\n".join(filter(None, [title, shortened(panel.note, letters)])))
            figure.set_layout_engine("constrained")
            if self.legend:
                keys = [Line2D([], [], **mark.line()) for mark in self.legend.values()]
                figure.legend(keys, names, loc="outside lower center", ncols=keys_across)
        return figure

    def svg(self, panel: Panel, phone: bool = False) -> str:
        """Draw one panel as an element for a page. A wide one is drawn again for a phone."""
        from matplotlib.figure import Figure

        drawing = io.StringIO()
        with _styled(), warnings.catch_warnings():
            # The browser sets the text, with fonts that Matplotlib need not have.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            figure = Figure((_PHONE_INCHES if phone else _INCHES[self.size], self.height))
            axes = figure.add_axes((0.0, 0.0, 1.0, 1.0))
            _draw_within_margins(panel.draw, axes)
            unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            figure.savefig(drawing, format="svg", metadata=unsigned, dpi=160, transparent=True)
        element = drawing.getvalue()
        # The page has its own rule for line ends, and this one would reach a whole notebook.
        return re.sub(r"<style.*?</style>", "", element[element.index("<svg") :], count=1)


def worst(
    columns: Sequence[Item], key: Callable[[Item], Any], why: str, room: int = 1
) -> tuple[Sequence[Item], str]:
    """Of too many columns to draw, keep those with the least `key`, and say so for a caption.

    Each column takes the `room` of so many small panels.
    """
    if len(columns) <= (most := MOST_PANELS // room):
        return columns, ""
    return sorted(columns, key=key)[:most], f" These are the {most} columns with {why}."


def _draw_within_margins(draw: Draw, axes: Axes) -> None:
    """Make room for the labels by measuring them once: a third of a layout engine's time."""
    draw(axes)
    page, padding = axes.figure.bbox, 4
    taken = axes.get_tightbbox(bbox_extra_artists=[]) or page
    left, bottom = (max(0, -edge) + padding for edge in taken.min)
    right, top = (max(0, excess) + padding for excess in np.subtract(taken.max, page.max))
    # The last tick's label may overhang further once the axes have shrunk.
    left, right = max(left, 12), max(right, 14)
    width, height = page.width - left - right, page.height - bottom - top
    axes.set_position(
        (left / page.width, bottom / page.height, width / page.width, height / page.height)
    )


@contextmanager
def _styled() -> Iterator[None]:
    from matplotlib import style

    with _DRAWING, style.context(["default", SETTINGS]):
        yield
