import numpy as np
import pandas as pd
import polars as pl
import pytest

from fillin import FillinError, impute_many


def sample(n, slope, seed):
    rng = np.random.default_rng(seed)
    x, arm = rng.normal(size=n), np.resize(["a", "b"], n)
    y = slope * x + 0.5 * rng.normal(size=n)
    return pd.DataFrame({"x": x, "y": y, "arm": arm, "kind": np.where(x + y > 0, "up", "down")})


def hide(frame, name, step):
    return frame.assign(**{name: frame[name].mask(frame.index % step == 0)})


@pytest.mark.parametrize(
    "told",
    [
        *({"method": name} for name in ("auto", "pmm", "norm", "cart", "emb", "knn")),
        {"by": "arm"},
        {"formula": "y ~ x * arm"},
    ],
    ids=str,
)
def test_new_rows_follow_the_first_rows_however_many_say_otherwise(told):
    draws = impute_many(hide(sample(500, 1, 0), "y", 5).drop(columns="kind"), 4, **told)
    new = hide(sample(3000, -1, 1), "x", 3).drop(columns="kind")
    copies, gaps = draws.transform(new), new["x"].isna()
    assert len(copies) == 4
    assert not copies[0].equals(copies[1])
    pd.testing.assert_frame_equal(copies[0].mask(new.isna()), new)
    filled = pd.concat([copy[gaps] for copy in copies])
    # Given y, x has a slope of 1 / 1.25 and a variance of 0.25 / 1.25.
    assert np.polyfit(filled["y"], filled["x"], 1)[0] == pytest.approx(0.8, abs=0.1)
    assert (filled["x"] - 0.8 * filled["y"]).var() == pytest.approx(0.2, abs=0.06)


def test_a_lone_row_obeys_the_rules_and_keeps_its_type():
    first = sample(300, 1, 0).eval("total = x + y")
    draws = impute_many(pl.from_pandas(hide(hide(first, "y", 5), "total", 5)), 3)
    row = pl.from_pandas(first[:1])
    row = row.with_columns(
        pl.lit(None, row.schema[name]).alias(name) for name in ("x", "total", "kind")
    )
    for copy in draws.transform(row):
        assert copy.schema == row.schema
        assert copy["total"][0] == pytest.approx(copy["x"][0] + copy["y"][0])
        assert copy["kind"][0] in ("up", "down")


def test_a_cox_models_new_rows_may_lack_their_outcome():
    rng, first = np.random.default_rng(0), sample(400, 1, 0).drop(columns="kind")
    first = first.assign(days=rng.exponential(np.exp(-first["x"])), died=rng.random(400) < 0.8)
    draws = impute_many(hide(first, "x", 4), 3, formula="Surv(days, died) ~ x")
    new = hide(first, "x", 1).assign(days=np.nan)
    assert all(copy["x"].corr(first["x"]) > 0.6 for copy in draws.transform(new))


def test_what_cannot_carry_over_is_refused():
    first = hide(sample(200, 1, 0), "y", 5).assign(site=np.arange(200) // 10)
    with pytest.raises(FillinError, match="under group"):
        impute_many(first, 2, group="site").transform(first)
    with pytest.raises(FillinError, match="shift"):
        impute_many(first, 2).shift({"y": 1}).transform(first)
    with pytest.raises(FillinError, match="value of arm"):
        impute_many(first, 2, by="arm").transform(first.assign(arm="c"))
