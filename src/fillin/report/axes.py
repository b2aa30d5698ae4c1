"""Ticks, names and colour scales that several charts share."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from fillin.report.charts import Axes
from fillin.report.style import INK
from fillin.report.wording import all_shortened, compact, value_of

if TYPE_CHECKING:
    from matplotlib.axis import Axis

MOST_NAMES = 45
# Times are drawn on a logarithmic scale, which cannot show 0.
LEAST_SECONDS = 1e-5


def height_for(names: int, margin: float = 0.6) -> float:
    """Return the inches that a chart needs for one line a name."""
    return margin + 0.19 * max(4, math.ceil(names / _step(names)))


def name_rows(axes: Axes, names: Sequence[object], most: int = 20) -> None:
    """Label the rows 0, 1, ... from the top. Of very many, only some are named."""
    step = _step(len(names))
    labels = all_shortened(names, most)[::step]
    axes.set_yticks(range(0, len(names), step), labels, color=INK)
    axes.set_ylim(len(names) - 0.5, -0.5)


def _step(names: int) -> int:
    return max(1, math.ceil(names / MOST_NAMES))


def number_ticks(
    axis: "Axis", most: int = 5, *, whole: bool = False, write: Callable[[float], str] = compact
) -> None:
    """Put a few round numbers on an axis."""
    from matplotlib.ticker import MaxNLocator

    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 2.5, 5, 10], integer=whole))
    axis.set_major_formatter(lambda value, _: write(value))


def share_ticks(axis: "Axis", most: int = 5) -> None:
    """Write an axis in percent."""
    number_ticks(axis, most, write=lambda share: f"{100 * share:.4g}%")


def value_ticks(axis: "Axis", kind: str, most: int = 4) -> None:
    """Mark the values of a column, once the axis has its limits."""
    low, high = axis.get_view_interval()
    if kind == "number":
        letters = max(len(compact(float(f"{end:.2g}"))) for end in (low, high))
        far_from_zero = abs(low) > 1000 * (high - low)
        number_ticks(axis, most // 2 if letters > 5 or far_from_zero else most)
        return
    ticks = low + (high - low) * np.array([0.2, 0.8])
    if high - low > 10 * 86_400:
        ticks = ticks.round() // 86_400 * 86_400
    axis.set_ticks(ticks, [value_of(kind, tick).replace(" ", "\n") for tick in ticks])


def log_ticks(axis: "Axis", write: Callable[[float], str] = compact) -> None:
    """Write a logarithmic axis in plain numbers, once it has its limits."""
    from matplotlib.ticker import LogLocator, NullLocator

    low, high = sorted(axis.get_view_interval())
    decades = math.log10(high / low)
    multiples = (1,) if decades > 2.5 else (1, 3) if decades > 1.5 else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=multiples, numticks=7))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(lambda value, _: write(value))
