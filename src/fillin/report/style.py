"""The look of every chart, and the mark that each method keeps."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any

from fillin.methods.registry import CLASS_NAMES

INK = "#1c2733"
MUTED = "#5d6b79"
RULE = "#e3e8ed"
OBSERVED = "#a9bfd3"
ACCENT = "#0072b2"
GAP = "#d55e00"
BLANK = "#edf1f5"

# From the colour-blind-safe sets of Okabe and Ito, and of Paul Tol. No more colours than these
# can be told apart, so shapes and dashes do the rest.
PALETTE = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9",
    "#332288", "#999933", "#882255",
)  # fmt: skip
_SHAPES = (("o", "●"), ("s", "■"), ("^", "▲"), ("D", "◆"), ("v", "▼"))
_DASHES = ("solid", "dashed", "dashdot", "dotted")
_SLOTS = {name: slot for slot, name in enumerate(CLASS_NAMES)}

SETTINGS: dict[Any, Any] = {
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,  # A name such as $x_1$ is text.
    "axes.edgecolor": "#b8c2cc",
    "axes.labelcolor": MUTED,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "figure.constrained_layout.w_pad": 0.1,
    "figure.constrained_layout.h_pad": 0.06,
    "grid.color": RULE,
    "xtick.color": "#b8c2cc",
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.major.size": 0,
    "ytick.minor.size": 0,
    "lines.linewidth": 1.6,
    "lines.markersize": 5,
    "legend.frameon": False,
    "image.interpolation": "none",
    "svg.fonttype": "none",
    "svg.hashsalt": "fillin",
}


@dataclass(frozen=True)
class Mark:
    """How one series looks: `marker` and `dash` in Matplotlib, `glyph` in text."""

    colour: str
    marker: str = "s"
    glyph: str = "■"
    dash: str = "none"

    def line(self, **changes: Any) -> dict[str, Any]:
        """Return the keywords for `Axes.plot`."""
        return {"color": self.colour, "marker": self.marker, "linestyle": self.dash, **changes}


def _mark_at(slot: int) -> Mark:
    """Return one of 45 different marks."""
    lap, position = divmod(slot, len(PALETTE))
    marker, glyph = _SHAPES[(lap + position) % len(_SHAPES)]
    return Mark(PALETTE[position], marker, glyph, _DASHES[lap % len(_DASHES)])


def method_marks(names: Iterable[str]) -> dict[str, Mark]:
    """Give fillin's methods the same mark in every report, and other entries the freest ones."""
    distinct = list(dict.fromkeys(names))
    slots = {name: _SLOTS[name] for name in distinct if name in _SLOTS}
    for name in sorted(set(distinct) - set(slots)):
        uses = Counter(slot % len(PALETTE) for slot in slots.values())
        colour = min(range(len(PALETTE)), key=uses.__getitem__)
        slots[name] = next(
            slot for slot in count(colour, len(PALETTE)) if slot not in slots.values()
        )
    return {name: _mark_at(slots[name]) for name in distinct}
