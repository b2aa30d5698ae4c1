"""A study's first table: who is in each group, pooled over the completed copies."""

from collections.abc import Hashable, Iterator
from itertools import chain, combinations
from typing import Any

import numpy as np

from fillin.core.arrays import Bools, Floats
from fillin.core.errors import FillinError
from fillin.data.frames.frame import Frame
from fillin.imputation.multiple.fitting import levels_of, plain, rows_where
from fillin.imputation.multiple.pooling import pool
from fillin.imputation.multiple.study import Study

_LINES = {
    "mean (SD)": "{mean:.{0}f} ({sd:.{0}f})",
    "mean [CI]": "{mean:.{0}f} [{low:.{0}f}, {high:.{0}f}]",
    "median [Q1, Q3]": "{median:.{0}f} [{q1:.{0}f}, {q3:.{0}f}]",
}
_SHARE_LINES = {"% [CI]": "{mean:.1%} [{low:.1%}, {high:.1%}]"}


def table_one(
    frame: Frame, copies: list[Any], names: list[Hashable], study: Study, where: Any, level: float
) -> tuple[list[dict[str, Any]], dict[str, float]]:
    """Return the rows of numbers, and each group's size. `study.by` makes the groups."""
    import pandas as pd

    weights, clusters = study.row_weights(frame), study.clusters(frame)
    rows = pd.DataFrame({"weight": 1.0 if weights is None else weights}, copies[0].index)
    rows["cluster"] = rows.index if clusters is None else clusters
    chosen = [rows[rows_where(where, copy, len(rows)) & (rows["weight"] > 0)] for copy in copies]
    groups = {"all": chosen}
    if study.by is not None:
        keys = [copy[study.by][part.index] for copy, part in zip(copies, chosen, strict=True)]
        for value in levels_of(pd.concat(keys)):
            members = [part[key.isin([value])] for key, part in zip(keys, chosen, strict=True)]
            groups[f"{study.by} = {value}".removesuffix(".0")] = members
    sizes = {group: float(np.mean([*map(len, members)])) for group, members in groups.items()}
    if min(sizes.values()) < 2:
        small = min(sizes, key=sizes.__getitem__)
        raise FillinError(f"A group needs two rows or more, but {small!r} has {sizes[small]:.0f}.")
    found = (_summary(name, copies, frame.cells(name).gaps, groups, level) for name in names)
    return [*chain(*found)], sizes


def _summary(
    name: Hashable, copies: list[Any], gaps: Bools, groups: dict[str, list[Any]], level: float
) -> Iterator[dict[str, Any]]:
    """Yield a row for each group and, unless the column holds numbers, each of its values."""
    import pandas as pd

    columns = [plain(copy[name].dropna()) for copy in copies]
    values = levels_of(pd.concat(columns))
    is_number = columns[0].dtype.kind == "f" and len(values) > 2
    for value in [None] if is_number else values:
        numbers = columns if is_number else [1.0 * (column == value) for column in columns]
        found = {}
        for group, members in groups.items():
            parts = [
                rows.join(x.rename("x"), how="inner")
                for rows, x in zip(members, numbers, strict=True)
            ]
            if min(map(len, parts)):
                imputed = np.mean([gaps[part.index].mean() for part in parts])
                found[group] = _pooled(parts, is_number, level) | {"imputed": imputed}
        pairs = combinations([*found.values()][1:], 2)
        smd = max((_standardised_difference(*pair) for pair in pairs), default=0.0)
        label = "" if is_number else str(value).removesuffix(".0")
        for group, row in found.items():
            yield {"column": str(name), "value": label, "group": group, **row, "smd": smd}


def as_text(rows: list[dict[str, Any]], sizes: dict[str, float]) -> dict[str, list[str]]:
    """Lay the numbers out as a journal does, with a column for each group."""
    lines = {("rows", "n"): {group: f"{size:,.0f}" for group, size in sizes.items()}}
    for row in rows:
        name = f"{row['column']} = {row['value']}" if row["value"] else row["column"]
        if row["group"] == "all":  # Each column's first row. Its deviation gets three digits.
            places = max(2 - int(np.floor(np.log10(row["sd"] or 1))), 0)
        notes = {"smd": f"{row['smd']:.2f}", "imputed": f"{row['imputed']:.0%}"}
        for statistic, layout in (_SHARE_LINES if row["value"] else _LINES).items():
            lines.setdefault((name, statistic), notes)[row["group"]] = layout.format(places, **row)
            notes = {}
    titles = [*sizes, "smd", "imputed"] if len(sizes) > 2 else [*sizes, "imputed"]
    cells = {title: [line.get(title, "") for line in lines.values()] for title in titles}
    return {"column": [name for name, _ in lines], "statistic": [key for _, key in lines]} | cells


def _pooled(parts: list[Any], is_number: bool, level: float) -> dict[str, Any]:
    from scipy.special import stdtrit

    each = np.array([_statistics(part) for part in parts])
    count, _, _, variance, q1, median, q3, clusters = each.mean(axis=0)
    row = pool(each[:, 1], each[:, 2], df=max(clusters - 1, 1), level=level).iloc[0]
    mean, low, high = row["estimate"], row["low"], row["high"]
    if is_number:
        variance *= count / max(count - 1, 1)
    else:
        # Wilson's interval, for as many independent rows as would give this standard error.
        worth = mean * (1 - mean) / row["std_error"] ** 2 if row["std_error"] else count
        pull = stdtrit(row["df"], (1 + level) / 2) ** 2 / worth
        margin = np.sqrt(pull * mean * (1 - mean) + pull**2 / 4)
        low, high = ((mean + pull / 2 + np.array([-margin, margin])) / (1 + pull)).clip(0, 1)
    found = {"n": count, "mean": mean, "low": low, "high": high, "sd": variance**0.5}
    return found | {"q1": q1, "median": median, "q3": q3}


def _statistics(part: Any) -> Floats:
    """Return the count, the mean and its variance, the variance, the quartiles and the clusters."""
    x, weights = part["x"].to_numpy(), part["weight"].to_numpy()
    mean, clusters = np.average(x, weights=weights), part["cluster"].factorize()[0]
    totals = np.bincount(clusters, weights * (x - mean)) / weights.sum()
    squared_error = totals @ totals * len(totals) / max(len(totals) - 1, 1)
    how: Any = {"weights": weights, "method": "inverted_cdf"} if np.ptp(weights) else {}
    quartiles = np.quantile(x, [0.25, 0.5, 0.75], **how)
    variance = np.average((x - mean) ** 2, weights=weights)
    return np.array([len(x), mean, squared_error, variance, *quartiles, len(totals)])


def _standardised_difference(one: dict[str, Any], other: dict[str, Any]) -> float:
    difference = abs(one["mean"] - other["mean"])
    with np.errstate(divide="ignore"):
        return float(difference and difference / np.sqrt((one["sd"] ** 2 + other["sd"] ** 2) / 2))
