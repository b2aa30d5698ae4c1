"""Columns that a key determines: a patient has one birth year, and a city lies in one state."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.rules.base import Rule
from fillin.rules.spelling import names_text
from fillin.rules.store import Store

_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Determined(Rule):
    """Rows with the same `key` have the same value in each of the `dependents`.

    Attributes:
        seen, answers: the keys of the rows that it was learnt from, ascending, and their values.
        further_keys: the columns that make up the key with `key`, as a site and a number there do.
    """

    spans_rows = True

    key: Any
    dependents: Annotated[tuple[Any, ...], "(d)"]
    seen: Annotated[Floats | None, "(k)"] = None
    answers: Annotated[Floats | None, "(d, k)"] = None
    further_keys: tuple[Any, ...] = ()

    @property
    def keys(self) -> tuple[Hashable, ...]:
        return self.key, *self.further_keys

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return (*self.keys, *self.dependents)

    @property
    def followers(self) -> tuple[Hashable, ...]:
        return self.dependents

    def learn(self, store: Store) -> Self:
        keys = joined([store[key].values for key in self.keys])
        seen = np.unique(keys[~np.isnan(keys)])
        answers = [
            look_up(*commonest(keys, store[dependent].values), seen)
            for dependent in self.dependents
        ]
        return replace(self, seen=seen, answers=np.array(answers))

    def broken(self, store: Store) -> Bools:
        keys = joined([store[key].values for key in self.keys])
        wrong = np.zeros(len(keys), bool)
        for values in store.values(self.dependents).values():
            wrong |= np.abs(values - look_up(*commonest(keys, values), keys)) > 0
        return wrong

    def narrow(self, store: Store) -> None:
        for name in self.dependents:
            if (free := store[name].low < store[name].high).any():
                value = np.full(len(free), np.nan)
                value[free] = self._answers(store, name, self._fixed(store)[free])
                store[name].restrict(value, value)

    def adjust(self, store: Store, name: Hashable) -> None:
        if name in self.keys:
            return
        cell = store[name]
        # Rows whose key has no value at all must still agree, within the ranges of all of them.
        keys = self._fixed(store)
        keys = np.where(np.isin(keys, keys[cell.known]) & (cell.low == cell.high), np.nan, keys)
        distinct, first, group = np.unique(keys, return_index=True, return_inverse=True)
        low, high = np.full((2, len(distinct)), np.nan)
        np.fmax.at(low, group, cell.low)
        np.fmin.at(high, group, cell.high)
        guesses = cell.values.clip(low[group], high[group])
        seen, answers = (distinct, guesses[first]) if store.rng else commonest(keys, guesses)
        shared = look_up(seen, answers, keys)
        # The key has the last word, even where a formula has left a row another range.
        rows = cell.open & ~np.isnan(shared)
        cell.low[rows] = cell.high[rows] = cell.domain.rounded(shared[rows])
        cell.changed = True

    def allows(self, store: Store, name: Hashable, rows: Ints, values: Floats) -> Bools | bool:
        if name not in self.keys:
            return True
        tried = [values if key == name else store[key].fixed[rows, None] for key in self.keys]
        answers = ((self._answers(store, at, joined(tried)), store[at]) for at in self.dependents)
        return ~np.any([np.abs(own - cell.fixed[rows, None]) > 0 for own, cell in answers], axis=0)

    def _fixed(self, store: Store) -> Floats:
        return joined([store[key].fixed for key in self.keys])

    def _answers(self, store: Store, name: Hashable, keys: Floats) -> Floats:
        """Return a dependent's value for some keys: as these rows have it, or as was learnt."""
        own = look_up(*commonest(self._fixed(store), store[name].fixed), keys)
        if self.seen is None or self.answers is None:
            return own
        learnt = look_up(self.seen, self.answers[self.dependents.index(name)], keys)
        return np.where(np.isnan(own), learnt, own)

    def __str__(self) -> str:
        verb = "determine" if self.further_keys else "determines"
        return f"{names_text(self.keys)} {verb} {names_text(self.dependents)}"


def joined(parts: list[Floats]) -> Floats:
    """Make one number of a key's columns, the same in any batch. It is a hash of 53 bits."""
    if len(parts) == 1:
        return parts[0]
    bits, lacking = np.zeros(1, np.uint64), np.zeros(1, bool)
    for part in parts:
        bits, lacking = bits ^ (part + 0.0).view(np.uint64), lacking | np.isnan(part)
        for _ in range(2):
            bits = (bits ^ bits >> np.uint64(32)) * _MIXER
    return np.where(lacking, np.nan, bits >> np.uint64(11))


def commonest(keys: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Return the distinct keys that have a value, and each one's commonest or else middle value."""
    both = ~(np.isnan(keys) | np.isnan(values))
    order = np.flatnonzero(both)[keys[both].argsort()]
    keys, values, starts = keys[order], values[order], np.ones(len(order), bool)
    starts[1:] = keys[1:] != keys[:-1]
    if (starts[1:] | (values[1:] == values[:-1])).all():
        return keys[starts], values[starts]
    pairs, counts = np.unique(keys + 1j * values, return_counts=True)
    distinct, first, sizes = np.unique(pairs.real, return_index=True, return_counts=True)
    from_middle = np.abs(np.arange(len(pairs)) - np.repeat(first + (sizes - 1) / 2, sizes))
    return distinct, pairs.imag[np.lexsort((from_middle, -counts, pairs.real))[first]]


def look_up(distinct: Floats, answers: Floats, keys: Floats) -> Floats:
    """Return the answer for each key, or NaN. The `distinct` keys ascend."""
    if not len(distinct):
        return np.full(keys.shape, np.nan)
    places = distinct.searchsorted(keys).clip(max=len(distinct) - 1)
    return np.where(distinct[places] == keys, answers[places], np.nan)
