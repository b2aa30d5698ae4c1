"""Generated ratings, which need no file and no network."""

from typing import Any

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.errors import FillinError, check_count
from fillin.core.runtime import Run, as_seed, blocks
from fillin.data.frames.frame import new_frame
from fillin.files.limits import check_cells

_TASTE_GROUPS = 48
_FIRST_SECOND, _YEAR = 1_577_836_800, 31_557_600


def poisson(users: int = 7500, items: int = 15, *, random_state: Any = 0) -> Any:
    """Return a complete pandas frame of `users` by `items`, rated from 0 to 10.

    These are the synthetic data of Diaz Romo's thesis (2018). Each item has three Poisson
    distributions with means from 2.5 to 8, and is independent of the others. The thesis does not
    say how the three combine. Here a rating is one of three draws, picked in proportion to its
    square and redrawn if above 10, which gives about the published mean of 6.35.
    `random_state` is the seed.
    """
    users, items = _checked(users, items)
    check_cells(users, items, "Ask for fewer.")
    rng = Run((as_seed(random_state),)).rng()
    means = rng.uniform(2.5, 8, (items, 3))
    matrix = np.full((users, items), 11)
    while (above := matrix > 10).any():
        draws = rng.poisson(means[np.nonzero(above)[1]])
        picks = (draws**2 / rng.standard_exponential(draws.shape)).argmax(axis=1)
        matrix[above] = draws[np.arange(len(draws)), picks]
    return new_frame({f"item{item + 1}": matrix[:, item] for item in range(items)})


def ratings(
    users: int = 1000, items: int = 500, count: int | None = None, *, random_state: Any = 0
) -> Any:
    """Return a pandas frame of `user`, `item`, `rating` (1 to 5) and `timestamp`.

    Users and items have biases and eight dimensions of taste. A few items are far more popular
    than the rest, a few users far more active, and people mostly rate what suits their taste.

    Args:
        users: how many. They are numbered from 1, and each has a rating.
        items: likewise.
        count: the number of rows, each a distinct pair. By default about 50 a user.
        random_state: the seed.
    """
    users, items = _checked(users, items)
    least, most = max(users, items), users * items
    count = max(least, min(50 * users, most // 3)) if count is None else count
    check_count("count must be", count)
    check_cells(int(count), 4, "Ask for fewer.", bytes_a_cell=24)
    if not least <= count <= most:
        raise FillinError(f"{users} users and {items} items take {least} to {most} ratings.")
    rng = Run((as_seed(random_state),)).rng()
    traits, group_tastes = rng.normal(size=(items, 8)), rng.normal(size=(_TASTE_GROUPS, 8))
    traits *= np.geomspace(0.35, 0.12, 8)
    group = rng.integers(_TASTE_GROUPS, size=users)
    tastes = 0.85 * group_tastes[group] + 0.5 * rng.normal(size=(users, 8))
    fame = rng.normal(size=items)
    appeal = np.exp(1.3 * fame + 1.5 * group_tastes @ traits.T)
    user, item = np.divmod(_distinct_pairs(int(count), group, appeal, rng), items)
    quality = 0.15 * fame + rng.normal(0, 0.35, items)
    liking = 3.0 + rng.normal(0, 0.35, users)[user] + quality[item] + rng.normal(0, 0.55, count)
    for part in blocks(count, 100_000):
        liking[part] += np.einsum("ij,ij->i", tastes[user[part]], traits[item[part]])
    joined = _FIRST_SECOND + rng.integers(2 * _YEAR, size=users)
    return new_frame(
        {
            "user": user + 1,
            "item": item + 1,
            "rating": np.rint(liking).clip(1, 5).astype(np.int64),
            "timestamp": joined[user] + rng.integers(_YEAR, size=count),
        }
    )


def _checked(users: int, items: int) -> tuple[int, int]:
    check_count("users must be", users)
    check_count("items must be", items)
    return int(users), int(items)


def _distinct_pairs(count: int, group: Ints, appeal: Floats, rng: np.random.Generator) -> Ints:
    """Draw `count` ascending keys of user x items + item, by activity and each group's appeal."""
    users, items = len(group), appeal.shape[1]
    activity = rng.lognormal(0, 0.8, users)
    turn = np.arange(max(users, items))
    keys = np.sort(turn % users * items + rng.permutation(items)[turn % items])
    while missing := count - len(keys):
        draws = rng.multinomial(max(missing, count // 8), activity / activity.sum())
        parts = []
        for number, weights in enumerate(appeal):
            members = np.flatnonzero(group == number)
            user = np.repeat(members, draws[members])
            picked = np.repeat(
                np.arange(items), rng.multinomial(len(user), weights / weights.sum())
            )
            parts.append(user * items + rng.permutation(picked))
        fresh = np.sort(np.concatenate(parts))
        known = keys[np.searchsorted(keys, fresh).clip(max=len(keys) - 1)] == fresh
        fresh = fresh[(np.diff(fresh, prepend=-1) > 0) & ~known]
        if len(fresh) > missing:
            fresh = rng.choice(fresh, missing, replace=False)
        keys = np.sort(np.concatenate([keys, fresh]))
        # The likeliest pairs are taken by now; flatter odds reach the rest in a few rounds.
        activity, appeal = activity**0.8, appeal**0.8
    return keys
