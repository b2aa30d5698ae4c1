"""Name the points of a scatter plot so that no name covers another."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fillin.arrays import Floats
from fillin.report.style import INK

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# All lengths are in printer's points.
_FONT = 8.5
_MARKER = 4.5
_REACHES = (8, 15, 25, 37, 52, 70, 95)
_ANGLES = np.radians([0, 180, 90, 270, 35, 145, 325, 215, 65, 115, 295, 245])
# What the ticks and titles will take from the axes' width and height.
_MARGINS = (62, 42)


def label_points(
    axes: "Axes", points: Floats, names: Sequence[str], bold: Sequence[bool], steps: Floats
) -> None:
    """Put each name in the nearest free place, earlier names first. Set the limits before.

    `steps` are the corners of a stepped line, which names keep off too.
    """
    room = np.array(axes.bbox.size) * 72 / axes.figure.dpi - _MARGINS
    places, bends = (
        (axes.transScale + axes.transLimits).transform(xy) * room for xy in (points, steps)
    )
    lines = np.hstack(
        [np.minimum(bends[:-1], bends[1:]) - 0.5, np.maximum(bends[:-1], bends[1:]) + 0.5]
    )
    taken = np.vstack([np.hstack([places - _MARKER, places + _MARKER]), lines])
    directions = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).round(3)
    offsets = np.concatenate([reach * directions for reach in _REACHES])
    for point, place, name, heavy in zip(points, places, names, bold, strict=True):
        size = np.array([_width(name, heavy) + 2, 1.2 * _FONT])
        corners = place + offsets + (np.sign(offsets) - 1) / 2 * size
        boxes = np.hstack([corners, corners + size])
        outside = size.prod() - _overlaps(boxes, np.array([[0, 0, *room]]))
        best = (_overlaps(boxes, taken) + 3 * outside).round().argmin()
        far = best >= len(_ANGLES)
        leader = place + np.linspace(0.2, 0.9, 6 * far)[:, None] * offsets[best]
        taken = np.vstack([taken, boxes[best], np.hstack([leader - 1.5, leader + 1.5])])
        across, up = np.sign(offsets[best]).astype(int)
        line = {"arrowstyle": "-", "color": "#a3afba", "linewidth": 0.7, "patchA": None}
        line |= {"shrinkA": 0, "shrinkB": _MARKER, "relpos": ((1 - across) / 2, (1 - up) / 2)}
        axes.annotate(
            name,
            tuple(point),
            tuple(offsets[best]),
            textcoords="offset points",
            ha=("center", "left", "right")[across],
            va=("center", "bottom", "top")[up],
            size=_FONT,
            color=INK,
            weight="bold" if heavy else "normal",
            arrowprops=line if far else None,
            bbox={"visible": False, "pad": 1},
        ).set_in_layout(False)


def _width(name: str, bold: bool) -> float:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(size=_FONT, weight="bold" if bold else "normal")
    return text_to_path.get_text_width_height_descent(name, font, ismath=False)[0]


def _overlaps(boxes: Floats, others: Floats) -> Floats:
    """Return the area that each box shares with the others. A box is x0, y0, x1, y1."""
    highs = np.minimum(boxes[:, None, 2:], others[:, 2:])
    lows = np.maximum(boxes[:, None, :2], others[:, :2])
    return (highs - lows).clip(0).prod(axis=2).sum(axis=1)
