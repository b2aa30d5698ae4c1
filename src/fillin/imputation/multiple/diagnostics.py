"""Checks on multiple imputations, as plain numbers."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.reportable import Reportable
from fillin.data.tables.columns import Column
from fillin.numerics.ranks import mid_ranks

_FEWEST_SWEEPS = 20  # Over fewer, R-hat is mostly noise.


@dataclass(frozen=True)
class Trace:
    """How one column's fills moved: their mean and standard deviation, (chains, sweeps) each."""

    column: Hashable
    means: Floats
    deviations: Floats

    @property
    def rhat(self) -> float:
        """R-hat of the means. It nears 1 as the chains mix; NaN for under 20 sweeps."""
        return rhat(self.means)


@dataclass(frozen=True)
class Distribution:
    """One column's observed values, (k,), beside its fills, (m, gaps).

    Categories are positions in `categories`. Dates and durations are in seconds.
    """

    column: Hashable
    observed: Floats
    imputed: Floats
    categories: tuple[str, ...]
    kind: str


@dataclass(frozen=True)
class Overimputation:
    """Known cells of one column, with the mean and the interval of their redraws, (k,) each."""

    column: Hashable
    truth: Floats
    estimate: Floats
    low: Floats
    high: Floats
    level: float
    kind: str

    @classmethod
    def of(cls, column: Column, truth: Floats, redraws: Floats, level: float) -> "Overimputation":
        # With these plotting positions, a further draw falls inside with chance `level`.
        tails = (1 - level) / 2, (1 + level) / 2
        low, high = np.quantile(redraws, tails, axis=0, method="weibull")
        return cls(column.name, truth, redraws.mean(axis=0), low, high, level, column.kind)

    @property
    def coverage(self) -> float:
        """The share of intervals that hold the true value. It should be near `level`."""
        return float(np.mean((self.low <= self.truth) & (self.truth <= self.high)))


@dataclass(frozen=True, repr=False)
class Overimputations(Reportable):
    """An `Overimputation` for each column of numbers that was checked."""

    drawn_by = "overimputations:overimputations_page"

    columns: list[Overimputation]
    level: float
    method: str

    @property
    def coverage(self) -> dict[Hashable, float]:
        """Each column's share of intervals that hold the true value."""
        return {check.column: check.coverage for check in self.columns}


def summarise(
    found: list[Distribution], traces: list[Trace], models: dict[Hashable, str]
) -> dict[str, Any]:
    """Return the columns of `Imputations.summary`."""
    rhats = {trace.column: trace.rhat for trace in traces}
    report: dict[str, Any] = {
        "column": [str(each.column) for each in found],
        "gaps": np.array([each.imputed.shape[1] for each in found], np.int64),
    }
    for name, statistic in (("mean", np.mean), ("std", np.std)):
        for part in ("observed", "imputed"):
            report[f"{part}_{name}"] = np.array(
                [
                    statistic(getattr(each, part)) if each.kind == "number" else np.nan
                    for each in found
                ]
            )
    report["rhat"] = np.array([rhats.get(each.column, np.nan) for each in found])
    report["model"] = [models[each.column] for each in found]
    return report


def rhat(chains: Floats) -> float:
    """Return the rank-normalised split R-hat of (chains, sweeps) values (Vehtari et al., 2021)."""
    half = chains.shape[1] // 2
    if len(chains) < 2 or chains.shape[1] < _FEWEST_SWEEPS:
        return np.nan
    folded = abs(chains - np.median(chains))
    halves = (np.vstack([values[:, :half], values[:, -half:]]) for values in (chains, folded))
    return float(np.fmax.reduce([_variance_ratio(split) for split in halves]))


def _variance_ratio(halves: Floats) -> float:
    from scipy.special import ndtri

    if not np.ptp(halves):
        return np.nan
    scores = ndtri(mid_ranks(halves.reshape(-1, 1))).reshape(halves.shape)
    between, within = scores.mean(axis=1).var(ddof=1), scores.var(axis=1, ddof=1).mean()
    return np.sqrt(1 - 1 / halves.shape[1] + between / within) if within > 1e-20 else np.inf
