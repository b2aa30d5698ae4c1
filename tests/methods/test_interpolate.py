import numpy as np
import pandas as pd

import fillin


def test_uneven_shuffled_times_give_numpys_line():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"t": rng.random(50), "y": rng.normal(size=50)})
    frame.loc[rng.random(50) < 0.4, "y"] = np.nan
    known = frame.dropna().sort_values("t")
    filled = fillin.impute(frame, "interpolate", time="t")
    np.testing.assert_allclose(filled.y, np.interp(frame.t, known.t, known.y))


def test_series_stay_apart_and_labels_come_from_the_nearer_row():
    frame = pd.DataFrame(
        {
            "site": list("aaaabbc"),
            "day": pd.to_datetime([f"2024-01-0{day}" for day in (1, 2, 4, 5, 1, 2, 1)]),
            "level": [0, None, None, 8, None, 100, None],
            "state": ["off", None, None, "on", "off", None, None],
        }
    )
    filled = fillin.impute(frame, "interpolate", time="day", group="site")
    assert filled.level.tolist() == [0, 2, 6, 8, 100, 100, 36]
    assert filled.state.tolist() == ["off", "off", "on", "on", "off", "off", "off"]


def test_without_a_time_the_order_of_the_rows_counts():
    filled = fillin.impute(np.array([[1.0], [np.nan], [np.nan], [7.0]]), "interpolate")
    np.testing.assert_allclose(filled.ravel(), [1, 3, 5, 7])
