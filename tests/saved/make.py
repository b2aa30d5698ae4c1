"""Save one small model of each kind, for the tests that later releases still open them.

Run it only to add a kind: a file that exists is the record of what users have, and is kept.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import fillin
from fillin.methods.registry import CLASS_NAMES

HERE = Path(__file__).parent


def table() -> pd.DataFrame:
    """Two kinds of row: low ones near 1 and high ones near 9, in runs of ten days."""
    rng = np.random.default_rng(0)
    high = np.arange(40) // 10 % 2 == 1
    columns = {name: (1 + 8 * high + rng.normal(0, 0.2, 40)).round(1) for name in "xyz"}
    frame = pd.DataFrame(columns | {"kind": np.where(high, "high", "low")})
    return fillin.ampute(frame, 0.05).assign(day=pd.date_range("2024-01-01", periods=40))


def ratings() -> pd.DataFrame:
    """Everyone gives the item "good" about 5 and "bad" about 1, but u0 has rated neither."""
    rng = np.random.default_rng(0)
    levels = {"good": 4.6, "bad": 1.4, "a": 2.0, "b": 3.0, "c": 4.0}
    rows = [
        (f"u{user}", item, round(level + rng.uniform(-0.4, 0.4), 1))
        for user in range(12)
        for item, level in levels.items()
        if user or item not in ("good", "bad")
    ]
    return pd.DataFrame(rows, columns=["user", "item", "rating"])


def models():
    """Yield each kind's name and a call that fits it."""
    for name in CLASS_NAMES:
        time = "day" if name == "interpolate" else None
        imputer = fillin.Imputer(name, time=time, ignore=None if time else "day")
        yield f"imputer-{name}", lambda imputer=imputer: imputer.fit(table())
        yield f"recommender-{name}", lambda name=name: fillin.Recommender(name).fit(ratings())
    yield "imputer-auto-time", lambda: fillin.Imputer(time="day").fit(table())


if __name__ == "__main__":
    for kind, fit in models():
        if not (path := HERE / f"{kind}.fillin").exists():
            try:
                fillin.save(fit(), path)
            except fillin.FillinError as refusal:
                print(f"{kind}: {refusal}")
