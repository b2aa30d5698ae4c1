"""Ticks that several charts share."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from fillin.report.wording import compact, value_of

if TYPE_CHECKING:
    from matplotlib.axis import Axis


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
