"""What the saved models learnt from, and the rows that they are asked about.

The recorded answers depend on every value here, so add to this module and change nothing in it.
"""

import numpy as np
import pandas as pd


def holed(frame, rate, seed):
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < rate)


def table():
    """Two kinds of row: low ones near 1 and high ones near 9, in runs of ten days."""
    rng = np.random.default_rng(0)
    high = np.arange(40) // 10 % 2 == 1
    columns = {name: (1 + 8 * high + rng.normal(0, 0.2, 40)).round(1) for name in "xyz"}
    frame = pd.DataFrame(columns | {"kind": np.where(high, "high", "low")})
    return holed(frame, 0.05, 1).assign(day=pd.date_range("2024-01-01", periods=40))


def new_rows():
    return pd.DataFrame(
        {
            "x": [1.0, np.nan, 9.0, np.nan, 5.0, 8.8],
            "y": [1.1, 0.9, 9.1, 8.9, np.nan, 9.2],
            "z": [1.0, 1.0, 9.0, 9.0, np.nan, 9.1],
            "kind": ["low", "low", "high", "high", "low", None],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta([1, 2, 14, 15, 24, 35], "D"),
        }
    )


def shops(rows=240, seed=2):
    """A column of each kind, with an exact sum, a constant and a gross outlier."""
    rng = np.random.default_rng(seed)
    shop, staff = rng.integers(40, size=rows), rng.integers(1, 9, rows)
    sales = np.exp(rng.normal(3 + shop % 5 / 2 + staff / 8, 0.2)).round(2)
    tips = rng.exponential(3, rows).round(2)
    frame = pd.DataFrame(
        {
            "shop": [f"s{number}" for number in shop],
            "staff": pd.array(staff, "Int64"),
            "sales": sales,
            "tips": tips,
            "takings": sales + tips,
            "tax": 7.5,
            "late": pd.array(staff + rng.normal(size=rows) > 4, "boolean"),
            "size": pd.cut(sales, [0, 50, 120, np.inf], labels=["small", "medium", "large"]),
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(shop * 9 + staff, "D"),
        }
    )
    frame.loc[3, "tips"] = 99_999
    return holed(frame, 0.15, seed)


def meters(seed=3):
    """Two series with a daily cycle."""
    rng = np.random.default_rng(seed)
    hours = np.tile(np.arange(96), 2)
    load = 5 + np.repeat([0, 3], 96) + np.sin(hours * np.pi / 12) + rng.normal(0, 0.1, 192)
    readings = pd.DataFrame({"load": load, "heat": 2 * load + rng.normal(0, 1, 192)})
    hour = pd.Timestamp("2024-03-01") + pd.to_timedelta(hours, "h")
    return holed(readings, 0.15, seed).assign(meter=np.repeat(["a", "b"], 96), hour=hour)


def pumps(seed=4):
    """Two readings that drift."""
    steps = np.random.default_rng(seed).gamma(2, size=(160, 2))
    readings = pd.DataFrame(steps.cumsum(axis=0), columns=["left", "right"])
    return holed(readings, 0.1, seed).assign(step=np.arange(160))


def years(rows=12, seed=6):
    rng = np.random.default_rng(seed)
    values = rng.uniform(5, 50, (rows, 1)) + rng.normal(1, 0.3, (rows, 8)).cumsum(axis=1)
    return holed(pd.DataFrame(values, columns=map(str, range(2000, 2008))), 0.1, seed)


def wide(columns, rows=14, seed=4):
    loadings = np.random.default_rng(0).normal(size=(2, columns))
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, 2)) @ loadings + rng.normal(0, 0.1, (rows, columns))
    return holed(pd.DataFrame(values).add_prefix("c"), 0.05, seed)


def houses_file(rows=60, seed=5):
    """A code for gaps, two spellings of a word, ticks, and gaps that mean "has none"."""
    rng = np.random.default_rng(seed)
    lines = ["area,price,street,pool,depth,listed"]
    for row in range(rows):
        area, pool = rng.uniform(40, 200), row % 3 == 0
        cells = [
            "-9" if row % 7 == 5 else f"{area:.1f}",
            "" if row % 5 == 1 else f"{3 * area + rng.normal(0, 9):.2f}",
            "" if row % 9 == 4 else "Quiet" if row % 11 == 2 else "quiet" if area > 120 else "busy",
            "yes" if pool else "no",
            f"{1 + area / 100:.1f}" if pool and row != 6 else "",
            "x" if row % 4 == 0 else "",
        ]
        lines.append(",".join(cells))
    return "\n".join(lines) + "\n"


def station_file(seed=6):
    """Dates, with the times of day in a column of their own."""
    frame = meters(seed).head(60)
    columns = {"date": frame.hour.dt.strftime("%Y-%m-%d"), "time": frame.hour.dt.strftime("%H:%M")}
    return pd.DataFrame(columns | {"load": frame.load.round(2)}).to_csv(index=False)


def ratings():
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


def many_ratings(users, items, share, tastes=3):
    """Each user rates on two days, and is kinder on one of them."""
    rng = np.random.default_rng(7)
    liking = rng.normal(size=(users, tastes)) @ rng.normal(size=(tastes, items)) / tastes**0.5
    user, item = np.nonzero(rng.random(liking.shape) < share * (1 + 0.4 * np.tanh(liking)))
    day = rng.integers(2, size=len(user))
    stars = 3 + 0.7 * liking[user, item] + rng.normal(0, 0.6, (users, 2))[user, day]
    names = ["good", "bad", "a", "b", "c", *(f"i{number}" for number in range(5, items))]
    return pd.DataFrame(
        {
            "user": [f"u{number}" for number in user],
            "item": np.array(names)[item],
            "rating": stars.round(1).clip(1, 5),
            "timestamp": 1_700_000_000 + day * 30 * 86_400 + rng.integers(600, size=len(user)),
        }
    )


def towns(rows=90, seed=21):
    """Rows that repeat each other's values, and a column that is 0 under one category."""
    rng = np.random.default_rng(seed)
    figures = np.random.default_rng(0).normal(size=(15, 3)).round(3)[rng.integers(15, size=rows)]
    frame = pd.DataFrame(figures[:, :2], columns=["tax", "height"])
    frame["coast"] = np.where(figures[:, 2] > 0, "yes", "no")
    frame["boats"] = (figures[:, 2] > 0) * rng.integers(5, 400, rows)
    return frame.mask(rng.random(frame.shape) < 0.15)


def patients(rows=24, seed=23):
    """Visits whose rows obey a rule of each kind in `PATIENT_RULES`."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"patient": np.arange(rows) // 4, "visit": np.arange(rows) % 4})
    frame["born"] = 1950 + 3 * frame.patient
    frame["dose"] = 10 * frame.visit + rng.integers(1, 9, rows)
    frame["log_dose"] = np.log(frame.dose / 2).round(2)
    frame["level"] = np.where(frame.dose < 20, "low", "high")
    frame["left"] = rng.integers(2, size=rows)
    frame["right"] = 1 - frame.left
    frame["angle"] = rng.integers(360, size=rows) * frame.left
    for week in "abc":
        frame[week] = rng.normal(50, 2, rows).round(1)
    frame["total"] = frame.a + frame.b
    return frame.mask((rng.random(frame.shape) < 0.15) & (np.arange(frame.shape[1]) > 1))


def parcels(rows=200, seed=25):
    """Rows with a key of two columns, and two columns that keep their order by a wide margin."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"zone": rng.integers(4, size=rows), "speed": rng.integers(3, size=rows)})
    frame["fee"] = (frame.zone * 5 + frame.speed * 3) % 7
    frame["net"] = rng.lognormal(2, 1, rows).round(2)
    frame["gross"] = (frame.net * rng.uniform(1.4, 1.6, rows)).round(2)
    return frame.mask(rng.random(frame.shape) < 0.1)


PATIENT_RULES = (
    "patient determines born",
    "dose never falls along visit within patient",
    "log_dose = log(dose / 2)",
    "level = cut(dose, [20], ['low', 'high'])",
    "left + right = 1",
    "angle wraps from 360 to 0 along visit within patient",
    "angle == 0 if left == 0",
    "total = a + b",
    "total >= c",
    "dose % 1 == 0",
)


def purchases():
    once = many_ratings(40, 20, 0.4).drop(columns="rating")
    return pd.concat([once, once[::3].assign(timestamp=lambda again: again.timestamp + 90_000)])


def attributes(events):
    items = pd.DataFrame({"item": [*events.item.unique(), "unsold"]})
    users = pd.DataFrame({"user": events.user.unique()})
    return {
        "items": items.assign(shelf=[f"s{row % 4}" for row in items.index], price=items.index**2),
        "users": users.assign(member=users.index % 2 == 0),
    }


def products(rows=120, seed=31):
    """Titles whose words tell a price and a shelf."""
    rng = np.random.default_rng(seed)
    metal, thing = rng.choice(["gold", "tin"], rows), rng.choice(["cup", "ring"], rows)
    titles = [
        f"{one} {other} {seed}{row}"
        for row, (one, other) in enumerate(zip(metal, thing, strict=True))
    ]
    price = (np.where(metal == "gold", 90, 10) + rng.normal(0, 2, rows)).round(2)
    frame = pd.DataFrame({"price": price, "shelf": np.where(thing == "cup", "home", "jewels")})
    return holed(frame, 0.25, seed).assign(title=titles)


def winds(rows=60, seed=33):
    """A direction around north, and the component that tells on which side it lies."""
    angles = np.random.default_rng(seed).normal(0, 30, rows).round()
    frame = pd.DataFrame({"direction": angles % 360, "east": np.sin(np.radians(angles)).round(2)})
    return holed(frame, 0.2, seed)
