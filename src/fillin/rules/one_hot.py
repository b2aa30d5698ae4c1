"""Columns of 0 and 1 that spell one category: exactly one of them is 1, or at most one."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from fillin.core.arrays import Bools, Floats
from fillin.rules.base import Rule
from fillin.rules.evidence import ColumnStatistics
from fillin.rules.spelling import name_text
from fillin.rules.store import Store


class OneHot(Rule):
    """At most one of some columns is 1. If they are `exhaustive`, one of them is."""

    settles_all = True

    members: tuple[Any, ...]
    exhaustive: bool = True

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return self.members

    def broken(self, store: Store) -> Bools:
        values = self._stacked(store, "values")
        return (np.nansum(values, axis=0) > 1) | (self.exhaustive & (values.sum(axis=0) < 1))

    def narrow(self, store: Store) -> None:
        low, high = self._stacked(store, "low"), self._stacked(store, "high").clip(max=1)
        taken, room = (low >= 1).any(axis=0), high.sum(axis=0)
        for name, own_low, own_high in zip(self.members, low, high, strict=True):
            needed = self.exhaustive & (room == 1) & (own_high == 1)
            store[name].restrict(needed * 1.0, np.where(taken & (own_low < 1), 0.0, 1.0))

    def reconcile(self, store: Store) -> None:
        """Choose the likeliest member, or draw one."""
        free = self._stacked(store, "low") < self._stacked(store, "high")
        guesses = np.where(free, self._stacked(store, "values"), 0).clip(0, 1)
        domains = [store[name].domain for name in self.members]
        shares = np.array([[domain.candidates @ domain.shares] for domain in domains])
        chances = np.where(free, guesses + 1e-3 * shares, 0)
        none = np.zeros(free.shape[1]) if self.exhaustive else (1 - guesses.sum(axis=0)).clip(0)
        chances = np.vstack([chances, none])
        if store.rng is not None:
            chances = chances / store.rng.exponential(size=chances.shape)
        for place, name in enumerate(self.members):
            chosen = np.where(free[place], chances.argmax(axis=0) == place, np.nan)
            store[name].restrict(chosen, chosen)

    def _stacked(self, store: Store, part: str) -> Floats:
        return np.array([getattr(store[name], part) for name in self.members])

    def __str__(self) -> str:
        return f"{' + '.join(map(name_text, self.members))} {'=' if self.exhaustive else '<='} 1"


def find_one_hot(stats: ColumnStatistics) -> Iterator[OneHot]:
    """Find the runs of adjacent 0-or-1 columns in which no row has two ones."""
    binary = [
        column.span == (0, 1) and distinct == 2 and column.categories in ((), (0, 1))
        for column, distinct in zip(stats.columns, stats.distinct, strict=True)
    ]
    start = 0
    while start < len(binary):
        end, ones, total = start, np.zeros(len(stats.values), bool), np.zeros(len(stats.values))
        while end < len(binary) and binary[end] and not (ones & (stats.values[:, end] == 1)).any():
            ones, total = ones | (stats.values[:, end] == 1), total + stats.values[:, end]
            end += 1
        if end - start > 1 and (rule := _tested(stats, start, end, total)):
            yield rule
            start = end
        else:
            start += 1


def _tested(stats: ColumnStatistics, start: int, end: int, total: Floats) -> OneHot | None:
    known = stats.known[:, start:end]
    shares = (stats.values[:, start:end] == 1).sum(axis=0) / known.sum(axis=0)
    # For each row, the chances that its known cells would hold no 1, or a single one.
    none = np.exp(known @ np.log1p(-shares))
    single = none * (known @ (shares / (1 - shares)))
    complete = ~np.isnan(total)
    exhaustive = not (total == 0).any() and abs(shares.sum() - 1) < 0.1
    evidence = -np.log(single + none * ~(complete & exhaustive)).sum()
    if evidence < stats.bonferroni(columns=1) * (1 if exhaustive else 2):
        return None
    return OneHot(tuple(column.name for column in stats.columns[start:end]), bool(exhaustive))
