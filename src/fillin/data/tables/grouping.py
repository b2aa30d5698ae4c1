"""The search for columns that put a table's rows into groups: series, clusters or a key's rows.

It lists the candidates. Each caller keeps those that pass its own test, such as that no time
repeats within a group.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from fillin.core.arrays import Array, Floats, Ints

_MOST_COLUMNS = 50
_MOST_JOINED = 6  # Only the columns with the fewest values are tried together.


class Grouping(NamedTuple):
    """Some columns, each row's group as a code from 0, and the number of groups."""

    names: tuple[Hashable, ...]
    codes: Ints
    n_groups: int


def candidate_groupings(
    columns: Iterable[tuple[Hashable, Floats]], least_size: float, most_parts: int = 1
) -> Iterator[Grouping]:
    """Yield the groupings by whole numbers or codes that have `least_size` rows a group or more.

    Single columns come first, then pairs, up to `most_parts`. Among those, fewer groups come first.
    """
    whole = ((name, values) for name, values in columns if not (values % 1 > 0).any())
    parts = {name: group_codes([values]) for name, values in islice(whole, _MOST_COLUMNS)}
    for count in range(1, most_parts + 1):
        found = []
        for names in combinations(parts, count):
            codes = parts[names[0]] if count == 1 else group_codes([parts[name] for name in names])
            n_groups = int(codes.max(initial=0)) + 1
            if 1 < n_groups <= len(codes) / least_size:
                found.append(Grouping(names, codes, n_groups))
        yield from (found := sorted(found, key=lambda grouping: grouping.n_groups))
        if count == 1:
            coarsest = [grouping.names[0] for grouping in found[:_MOST_JOINED]]
            parts = {name: codes for name, codes in parts.items() if name in coarsest}


def group_codes(columns: Sequence[Array]) -> Ints:
    """Number the distinct rows of some columns from 0, in sorted order. NaN is one more value."""
    codes = np.unique(columns[0], return_inverse=True)[1]
    for column in columns[1:]:
        distinct, more = np.unique(column, return_inverse=True)
        codes = np.unique(codes * len(distinct) + more, return_inverse=True)[1]
    return codes
