"""How much a view, a purchase or a return says about a user's taste."""

import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.errors import FillinError, listed, unknown, warn
from fillin.core.messages import Argument
from fillin.data.frames.cells import Cells
from fillin.data.ratings.signs import MOST_KINDS

# The first pattern that is found in a kind's name gives its weight.
_USUAL = {
    r"return|refund|cancel|dislik|thumbs.?down|^hid": -10.0,
    r"remov|unlik|skip": -2.0,
    r"purchas|buy|bought|^order|transaction|checkout|^sale$|^paid$": 4.0,
    r"cart|basket|fav|like|wish|^save|bookmark|^share|thumbs.?up": 2.0,
    r"(?<!re)view|click|^pv$|visit|^play|^listen|^watch|brows|^open|^read$|detail": 1.0,
}


def holds_kinds(cells: Cells) -> bool:
    """Tell whether most of a column's values are kinds of event that have a usual weight."""
    if not 0 < len(cells.categories) <= MOST_KINDS:
        return False
    return 2 * sum(_usual(kind) is not None for kind in cells.categories) > len(cells.categories)


def kind_weights(cells: Cells, given: Mapping[Any, float] | None) -> Floats:
    """Return each row's weight: the one given for its kind, else the usual one, else 1."""
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(
        isinstance(weight, Real) and np.isfinite(weight) for weight in given.values()
    ):
        raise FillinError(Argument("event_weights"), " takes a number for each kind of event.")
    cells, own = cells.as_categories(), {str(kind): weight for kind, weight in given.items()}
    present = list(map(str, cells.categories))
    if present and (absent := [kind for kind in own if kind not in present]):
        raise unknown("kind of event", absent[0], present)
    weights = {kind: own.get(str(kind), _usual(kind)) for kind in cells.categories}
    if strange := [kind for kind, weight in weights.items() if weight is None]:
        advice = Argument("event_weights", {**given, **dict.fromkeys(strange[:10], 1)})
        kinds = listed(map(repr, strange), most=5)
        warn(f"Events of kind {kinds} count as 1, like a view. Weigh them as in ", advice, ".")
    return np.nan_to_num(cells.by_category(np.array(list(weights.values()), float)), nan=1.0)


def _usual(kind: Any) -> float | None:
    text = str(kind).casefold()
    return next((weight for pattern, weight in _USUAL.items() if re.search(pattern, text)), None)
