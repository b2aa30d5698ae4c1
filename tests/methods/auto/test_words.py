"""Names, titles and descriptions predict other columns, and are never invented."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import Ridge

import fillin
from fillin.cli.app import run
from fillin.data.text import has_words, hashed, tf_idf
from fillin.methods.auto.learners.words import _ridge_by_folds

pytestmark = pytest.mark.filterwarnings("ignore:Nothing is known")

N = 600
HIDDEN = np.arange(N) % 5 == 1
AGES = {"Master": 6, "Miss": 20, "Mr": 40, "Mrs": 45}


def made_up(rng, count):
    return ["".join(letters) for letters in rng.choice([*"abcdefghiklmnoprstu"], (count, 7))]


@pytest.fixture(scope="module")
def truth():
    rng = np.random.default_rng(0)
    titles = rng.choice([*AGES], N)
    names = zip(made_up(rng, N), titles, made_up(rng, N), strict=True)
    return pd.DataFrame(
        {
            "name": [f"{last}, {title}. {first}" for last, title, first in names],
            "sex": np.where(np.isin(titles, ["Master", "Mr"]), "male", "female"),
            "age": [AGES[title] + rng.normal(0, 2) for title in titles],
        }
    )


@pytest.fixture
def holed(truth):
    return truth.assign(sex=truth.sex.mask(HIDDEN), age=truth.age.mask(HIDDEN))


def assert_right(filled, truth):
    assert (filled.sex == truth.sex)[HIDDEN].mean() > 0.97
    assert (filled.age - truth.age)[HIDDEN].abs().mean() < 3


@pytest.mark.filterwarnings("error:These columns are not modelled")
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_a_title_tells_sex_and_age(truth, holed, convert):
    assert_right(pa.table(fillin.impute(convert(holed))).to_pandas(), truth)


def test_an_ignored_text_tells_nothing(truth, holed):
    filled = fillin.impute(holed, ignore="name")
    assert (filled.sex == truth.sex)[HIDDEN].mean() < 0.65


def test_the_command_line_reads_text(truth, holed, tmp_path):
    holed.to_csv(tmp_path / "in.csv", index=False)
    assert run(["impute", str(tmp_path / "in.csv"), "-o", str(tmp_path / "out.csv")]) == 0
    assert_right(pd.read_csv(tmp_path / "out.csv"), truth)


def test_compare_lets_auto_read_text(truth):
    board = fillin.compare(truth[["name", "age"]], ["auto", "mean"], repeats=2).leaderboard
    assert board["error"].min() < 0.4


def test_a_saved_model_reads_each_new_text_by_itself(truth, holed, tmp_path):
    fillin.save(fillin.Imputer().fit(truth[~HIDDEN]), tmp_path / "model")
    model = fillin.load(tmp_path / "model")
    filled = model.transform(holed)
    assert_right(filled, truth)
    assert model.transform(holed[6:7]).age[6] == pytest.approx(filled.age[6], abs=1e-4)
    assert model.transform(holed[1:2].assign(name=np.nan)).notna().all(axis=None)


def test_no_cell_informs_its_own_prediction():
    """Six rows share a word and a mean. The noise around that mean cannot be predicted."""
    rng = np.random.default_rng(1)
    shared = np.repeat(made_up(rng, N // 6), 6)
    names = [f"{one} {other}" for one, other in zip(shared, made_up(rng, N), strict=True)]
    values = np.repeat(rng.normal(size=N // 6), 6) + rng.normal(size=N)
    model = fillin.Imputer().fit(pd.DataFrame({"name": names, "value": values}))
    assert 0.68 < model.errors_["value"] < 0.95  # The noise alone is 0.71 of the deviation.


def test_an_open_question_with_common_answers_is_left():
    rng = np.random.default_rng(2)
    own = [f"because of {word}" for word in made_up(rng, N)]
    answers = pd.Series(np.where(rng.random(N) < 0.8, rng.choice(["price", "no idea"], N), own))
    frame = pd.DataFrame({"why": answers.mask(HIDDEN), "score": (answers == "price") * 1.0})
    with pytest.warns(UserWarning, match="'why' .free text"):
        assert fillin.impute(frame).why.isna().equals(pd.Series(HIDDEN))


def test_each_fold_is_an_ordinary_ridge(truth):
    matrix, target = tf_idf(hashed([*truth.name]))[0], (truth.age - truth.age.mean()).to_numpy()
    held_out = _ridge_by_folds(matrix, target[:, None], np.arange(N) % 5, 0.5)[1][HIDDEN, 0]
    ridge = Ridge(0.5, fit_intercept=False).fit(matrix[~HIDDEN].toarray(), target[~HIDDEN])
    assert np.abs(held_out - ridge.predict(matrix[HIDDEN].toarray())).mean() < 0.02 * target.std()


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Ann", "Bo"], True),
        (["東京タワー", "大阪城"], True),
        (["ORD-0041", "ORD-0042"], False),
        (["a1f3", "user_7"], False),
    ],
)
def test_codes_are_not_words(texts, expected):
    assert has_words(texts) == expected


def test_codes_do_not_load_scikit_learn():
    code = (
        "import sys, fillin, pandas as pd\n"
        "ids = [f'ORD-{row}' for row in range(30)]\n"
        "fillin.impute(pd.DataFrame({'order': ids, 'x': [1, 2, None] * 10}))\n"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
