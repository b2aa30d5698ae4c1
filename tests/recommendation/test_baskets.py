"""Baskets are completed from what was bought together, not from what one user ever bought."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fillin
from fillin import FillinError, FillinWarning, Recommender
from fillin.cli.app import run


@pytest.fixture(scope="module")
def log():
    """Everyone buys all twelve items, in four orders: 0 to 2, 3 to 5, and so on."""
    user, item = np.indices((30, 12)).reshape(2, -1)
    order = (item // 3 + user) % 4
    return pd.DataFrame({"user": user, "item": item, "together": 1_700_000_000 + order})


@pytest.fixture(scope="module")
def model(log):
    items = pd.DataFrame({"item": range(12), "aisle": np.arange(12) // 3})
    return Recommender().fit(log, time="together", items=items)


@pytest.mark.parametrize(
    ("name", "given"), [("timestamp", {}), ("InvoiceNo", {}), ("slip", {"order": "slip"})]
)
def test_what_shares_a_time_or_an_order_goes_together(name, given, log, tmp_path):
    log = log.rename(columns={"together": name})
    model = Recommender().fit(pl.from_pandas(log), **given)
    assert set(model.complete_basket([4], n=2)["item"]) == {3, 5}
    model.update(log[log.item < 2].replace({"item": {0: 20, 1: 21}}).assign(**{name: 1.8e9}))
    fillin.save(model, tmp_path / "model")
    assert fillin.load(tmp_path / "model").complete_basket(20)["item"][0] == 21


def test_histories_serve_where_nothing_was_bought_together():
    rows = [
        (user, f"{user % 3}{kind}", user * 9 + at)
        for user in range(30)
        for at, kind in enumerate("ab")
    ]
    frame = pd.DataFrame(rows, columns=["user", "item", "timestamp"]).eval(
        "timestamp = timestamp + 1e9"
    )
    for time in (None, False):
        assert Recommender().fit(frame, time=time).complete_basket("1a").item[0] == "1b"


def test_a_basket_is_a_set(model):
    lists = model.complete_basket([0, 1, 9, 10])
    assert list(lists.columns) == ["item", "rank", "score"]
    assert set(lists.item[:2]) == {2, 11}
    assert len(lists) == 8
    assert lists.equals(model.complete_basket([10, 1, 9, 0, 1]))
    assert len(model.complete_basket([], n=3)) == 3


def test_filters_and_reasons(model):
    assert model.complete_basket([0], n=1, exclude=[1]).item[0] == 2
    assert model.complete_basket([0], among=[0, 2]).item.tolist() == [2]
    for call in (model.complete_basket, model.similar_items):
        assert sorted(call([0], max_per={"aisle": 1}).item // 3) == [0, 1, 2, 3]
    why = model.explain(items=[1, 10], basket=[0, 9]).drop_duplicates("item")
    assert why.because.tolist() == [0, 9]
    with pytest.raises(FillinError, match="either a user or a basket"):
        model.explain(1, basket=[0])


def test_unknown_items_are_named(model):
    with pytest.warns(FillinWarning, match="Unknown items: 99"):
        assert model.complete_basket([0, 99]).equals(model.complete_basket(0))
    with pytest.raises(FillinError, match="99"):
        model.complete_basket([99])


def test_the_command_line_completes_and_explains(log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log.to_csv("in.csv", index=False)
    command = "recommend in.csv --order-column together --basket 3,4 -n 1 -o out.csv"
    assert run(command.split()) == 0
    assert pd.read_csv("out.csv").item.tolist() == [5]
    assert run([*command.split(), "--explain"]) == 0
    assert set(pd.read_csv("out.csv").because) == {3, 4}
