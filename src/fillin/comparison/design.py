"""Which masks a comparison tries: a grid, or random samples of rows, columns and rate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any
from zlib import crc32

import numpy as np

from fillin.core.arrays import Ints
from fillin.core.errors import FillinError, as_float, check_count
from fillin.core.messages import Argument, Message
from fillin.core.runtime import Run

_SAMPLED_RATES = (0.01, 0.97)
_FEWEST_SAMPLED_ROWS, _MOST_MASKS = 50, 100_000
_HOW_HIDDEN = {
    "mcar": "completely at random",
    "mar": "by the other cells of their row",
    "mnar": "by their own values",
    "pattern": "in patterns copied from the data's own gaps",
    "random": "at random",
    "per-user": "at random for each user",
    "latest": "each user's latest first",
    "time": "the latest of all",
    "last": "each user's last",
    "test": "those of your test",
}


@dataclass(frozen=True)
class Case:
    """One mask on one sample of one data set. Every method meets the same cases."""

    data: str
    rows: int
    columns: int
    mechanism: str
    rate: float
    repeat: int
    bootstrap: bool = False

    def own(self, run: Run) -> Run:
        """Return random streams that depend on this case alone, not on the rest of the grid."""
        traits = (self.rows, self.columns, self.mechanism, self.rate, self.repeat)
        return run.child(crc32(repr(traits).encode()))

    def is_whole(self, shape: tuple[int, int]) -> bool:
        """Tell whether the sample is the data set itself."""
        return (self.rows, self.columns) == shape and not self.bootstrap

    def sample(self, shape: tuple[int, int], rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Draw the positions of the rows and of the columns, in their first order."""
        rows = rng.choice(shape[0], self.rows, replace=self.bootstrap)
        return np.sort(rows), np.sort(rng.choice(shape[1], self.columns, replace=False))


@dataclass(frozen=True)
class Defaults:
    """The sample's size, the way of hiding and the number of masks that suit one data set."""

    rows: int
    columns: int
    mechanism: str
    rate: float
    repeats: int


@dataclass(frozen=True)
class MaskDesign:
    """The options that choose the cases, as in `fillin.compare`. An empty one takes the default."""

    mechanisms: list[str]
    rates: list[float]
    sizes: list[Any]
    repeats: int | None
    samples: int | None
    bootstrap: bool

    def __post_init__(self) -> None:
        for rate in self.rates:
            if not 0 < as_float(rate) < 1:
                raise FillinError(f"A rate lies between 0 and 1, such as 0.2, not {rate!r}.")
        for size in self.sizes:
            if size != "all":
                check_count('A size is "all" or', size, least=2)
        for name in ("repeats", "samples"):
            if (count := getattr(self, name)) is not None:
                check_count(f"{name} is", count)
                if count > _MOST_MASKS:
                    raise FillinError(Argument(name), f" is {_MOST_MASKS:,} at most, not {count}.")
        if self.repeats and self.samples:
            grid = Argument("repeats"), " is for a grid, and "
            raise FillinError(*grid, Argument("samples"), " for random cases. Give one, not both.")

    def cases(self, name: str, shape: tuple[int, int], usual: Defaults, run: Run) -> Iterator[Case]:
        """List one data set's cases. A size beyond the data's is cut to it."""
        sizes = [shape[0] if size == "all" else min(int(size), shape[0]) for size in self.sizes]
        mechanisms = self.mechanisms or [usual.mechanism]
        columns = shape[1] if self.sizes else usual.columns
        if self.samples:
            most = max(sizes, default=usual.rows)
            least = min(sizes) if len(sizes) > 1 else min(most, _FEWEST_SAMPLED_ROWS)
            rates = self.rates or _SAMPLED_RATES
            for mechanism, number in product(mechanisms, range(self.samples)):
                rng = run.rng(crc32(name.encode()), number)
                rows = int(rng.integers(least, most, endpoint=True))
                width = int(rng.integers(min(2, columns), columns, endpoint=True))
                rate = round(rng.uniform(min(rates), max(rates)), 4)
                yield Case(name, rows, width, mechanism, rate, number, self.bootstrap)
            return
        for rows, mechanism, rate, repeat in product(
            sorted(set(sizes)) or [usual.rows],
            dict.fromkeys(mechanisms),
            sorted(set(self.rates)) or [usual.rate],
            range(self.repeats or usual.repeats),
        ):
            yield Case(name, rows, columns, mechanism, float(rate), repeat, self.bootstrap)

    def cuts(self, shape: tuple[int, int], usual: Defaults, unit: str = "rows") -> list[str]:
        """Say where the cases are smaller than the data or than was asked for."""
        if any(size != "all" and size > shape[0] for size in self.sizes):
            return [f"There are only {shape[0]:,} {unit}, so larger sizes were cut to that."]
        if self.sizes or (usual.rows, usual.columns) == shape:
            return []
        sides = zip((usual.rows, usual.columns), shape, (unit, "columns"), strict=True)
        parts = [f"{some:,} of the {whole:,} {noun}" for some, whole, noun in sides if some < whole]
        most = "at most " if self.samples else ""
        sample = f"Each mask is on a sample of {most}{' and '.join(parts)}, to keep it quick; "
        return [Message(sample, Argument("sizes", "all"), " uses every row.")]


def as_list(given: Any) -> list[Any]:
    """Return an argument that may be None, one thing or several as a list."""
    if given is None:
        return []
    several = np.iterable(given) and not isinstance(given, str) and not hasattr(given, "fit")
    return list(given) if several else [given]


def on_masks(cases: Sequence[Case], unit: str, hidden: int) -> str:
    """Say what was hidden."""
    if cases[0].mechanism == "folds":
        return f"The rows were cross-validated in {round(1 / cases[0].rate)} folds."
    low, high = (f"{100 * pick(case.rate for case in cases):.3g}%" for pick in (min, max))
    ways = " or ".join(dict.fromkeys(_HOW_HIDDEN[case.mechanism] for case in cases))
    masks = "1 mask" if len(cases) == 1 else f"each of {len(cases):,} masks"
    share = low if low == high else f"{low} to {high}"
    scored = f"In all, {hidden:,} were scored."
    return f"In {masks}, {share} of the known {unit} were hidden, {ways}. {scored}"
