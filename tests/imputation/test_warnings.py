"""Each matter has a warning of its own, whose kind can be filtered."""

import warnings

import numpy as np
import pandas as pd
import pytest

import fillin


def troubled():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60), "low": rng.random(60)})
    frame["high"] = (frame.low + 1).mask(frame.index == 3, -1).mask(frame.index == 9)
    frame["rare"] = pd.Series(rng.random(60)).where(rng.random(60) < 0.3)
    frame["order_id"] = np.arange(60)
    frame["dose"] = ["1.5", "?", "2.5"] * 20
    return frame.drop(index=[20, 40])


def test_each_matter_has_its_own_warning():
    with pytest.warns(fillin.FillinWarning) as caught:
        fillin.impute(troubled(), rules="low <= high", effort="fast")
    said = {each.category: str(each.message) for each in caught}
    assert len(caught) == len(said) == 6
    assert "'day' as the time" in said[fillin.AssumptionWarning]
    assert "'dose'" in said[fillin.InputWarning]
    assert "'order_id'" in said[fillin.GapsLeftWarning]
    assert "low <= high" in said[fillin.BrokenRuleWarning]
    assert "rare" in said[fillin.UnreliableWarning]
    assert "2 of 60 rows are absent" in said[fillin.AbsentRowsWarning]
    assert {each.filename for each in caught} == {__file__}


def test_one_kind_can_be_an_error_while_the_others_are_silent():
    with warnings.catch_warnings(action="ignore", category=fillin.FillinWarning):
        warnings.simplefilter("error", fillin.BrokenRuleWarning)
        assert fillin.impute(troubled(), "mean").high.notna().all()
        with pytest.raises(fillin.BrokenRuleWarning):
            fillin.impute(troubled(), "mean", rules="low <= high")
