"""Name the points of a scatter plot so that no name covers another."""

from collections.abc import Sequence

import numpy as np

from fillin.core.arrays import Floats
from fillin.report.charts import Axes
from fillin.report.style import SETTINGS

# All lengths are in printer's points.
_FONT = SETTINGS["font.size"]
_MARKER = 4.5
_REACHES = (8, 15, 25, 37, 52, 70, 95)
_ANGLES = np.radians([0, 180, 90, 270, 35, 145, 325, 215, 65, 115, 295, 245])
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).round(3)
_OFFSETS = np.concatenate([reach * _DIRECTIONS for reach in _REACHES])
# What the ticks and titles will take from the axes' width and height.
_MARGINS = (62, 42)


def label_points(
    axes: Axes, points: Floats, names: Sequence[str], bold: Sequence[bool], steps: Floats
) -> None:
    """Put each name in the nearest free place, earlier names first. Set the limits before.

    `steps` are the corners of a stepped line, which names keep off too.
    """
    room = np.array(axes.bbox.size) * 72 / axes.figure.dpi - _MARGINS
    to_share = axes.transScale + axes.transLimits
    places, bends = to_share.transform(points) * room, to_share.transform(steps) * room
    lows, highs = np.minimum(bends[:-1], bends[1:]), np.maximum(bends[:-1], bends[1:])
    taken = np.vstack([_around(places, _MARKER), np.hstack([lows - 0.5, highs + 0.5])])
    written = np.empty((0, 4))
    for point, place, name, heavy in zip(points, places, names, bold, strict=True):
        size = np.array([_width(name, heavy) + 2, 1.25 * _FONT])
        corners = place + _OFFSETS + (np.sign(_OFFSETS) - 1) / 2 * size
        boxes = np.hstack([corners, corners + size])
        # A name that is not next to its point gets a line to it, here as a string of beads.
        leaders = _around(place + _OFFSETS[:, None] * np.linspace(0.1, 0.9, 9)[:, None], 1.5)
        crossed = _overlaps(leaders.reshape(-1, 4), written).reshape(len(boxes), -1).sum(axis=1)
        outside = size.prod() - _overlaps(boxes, np.array([[0, 0, *room]]))
        costs = _overlaps(boxes, taken) + 3 * (_overlaps(boxes, written) + outside) + crossed
        # With no line, a name as near to another point as to its own could be taken for either.
        rivals = _around(places[(places != place).any(axis=1)], _REACHES[0])
        costs[: len(_ANGLES)] += _overlaps(boxes[: len(_ANGLES)], rivals)
        best = int(costs.round().argmin())
        _write(axes, name, point, _OFFSETS[best], heavy, far=best >= len(_ANGLES))
        taken, written = np.vstack([taken, leaders[best]]), np.vstack([written, boxes[best]])


def _write(axes: Axes, name: str, point: Floats, offset: Floats, bold: bool, far: bool) -> None:
    across, up = np.sign(offset).astype(int)
    leader = {"arrowstyle": "-", "color": "#a3afba", "linewidth": 0.7, "patchA": None}
    ends = {"shrinkA": 0, "shrinkB": _MARKER, "relpos": ((1 - across) / 2, (1 - up) / 2)}
    axes.annotate(
        name,
        tuple(point),
        tuple(offset),
        textcoords="offset points",
        ha=("center", "left", "right")[across],
        va=("center", "bottom", "top")[up],
        weight="bold" if bold else "normal",
        arrowprops=leader | ends if far else None,
        in_layout=False,
    )


def _around(centres: Floats, radius: float) -> Floats:
    return np.concatenate([centres - radius, centres + radius], axis=-1)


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
