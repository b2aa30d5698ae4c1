import io

import numpy as np
import pandas as pd
import pytest

import fillin
from fillin.cli.app import run

TITLES = {item: f"Film {item}, The: (19{item:02})" for item in range(1, 13)}


@pytest.fixture
def ratings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    user, item = np.nonzero(rng.random((40, 12)) < 0.5)
    frame = pd.DataFrame(
        {"user": user + 1, "item": item + 1, "rating": rng.integers(1, 6, len(user))}
    )
    frame["timestamp"] = 880_000_000 + rng.integers(10**6, size=len(user))
    frame.to_csv("in.csv", index=False)
    return frame


@pytest.fixture
def recommend(capsys):
    def call(*arguments):
        status = run(["recommend", *arguments])
        out, call.said = capsys.readouterr()
        return pd.read_csv(io.StringIO(out)) if out and not status else status

    return call


def same(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-4)


def test_the_command_gives_the_librarys_lists(ratings, recommend):
    model = fillin.Recommender().fit(ratings)
    same(recommend("in.csv"), model.recommend())
    assert "40 users and 12 items" in recommend.said
    options = ["--user", "3,1", "-n", "2", "--exclude", "1,2", "--include-seen"]
    same(
        recommend("in.csv", *options), model.recommend([3, 1], 2, exclude=[1, 2], include_seen=True)
    )
    same(recommend("in.csv", "--similar-to", "4"), model.similar_items(4))


def test_the_study_as_options(ratings, recommend):
    options = "--method user-knn --set k=5 --impute-with mean --threshold 3 --rank-by rating"
    model = fillin.Recommender("user-knn", k=5, impute_with="mean").fit(ratings)
    same(
        recommend("in.csv", *options.split()),
        model.recommend(n=None, threshold=3, rank_by="rating"),
    )


@pytest.mark.parametrize(("name", "separator"), [("u.data", "\t"), ("ratings.dat", "::")])
def test_movielens_layouts(name, separator, ratings, recommend, tmp_path):
    lines = ratings.astype(str).agg(separator.join, axis=1)
    (tmp_path / name).write_text("\n".join(lines) + "\n")
    same(recommend(name), recommend("in.csv"))


@pytest.mark.parametrize(
    ("above", "options"),
    [
        ("", {"sep": ";", "decimal": ",", "header": ["USER_ID", "ITEM_ID", "RATING", "TIME"]}),
        ("", {"sep": "\t", "encoding": "utf-16"}),
        ("", {"sep": " ", "header": False}),
        ("", {"index": True}),
        ("Exported ratings\n\n", {"quoting": 1, "lineterminator": "\r\n"}),
    ],
)
def test_variants_of_a_file_read_alike(above, options, ratings, recommend, tmp_path):
    halves = ratings.assign(rating=ratings.rating / 2)
    options = {"index": False, "encoding": "utf-8"} | options
    (tmp_path / "odd.txt").write_bytes(
        (above + halves.to_csv(**options)).encode(options["encoding"])
    )
    same(
        recommend("odd.txt", "--method", "bias"), fillin.Recommender("bias").fit(halves).recommend()
    )


def test_a_code_for_gaps_does_not_remove_the_user_with_that_id(ratings, recommend):
    ratings["user"] += 70
    ratings.assign(rating=ratings.rating.mask(ratings.index < 9, 99)).to_csv("in.csv", index=False)
    expected = fillin.Recommender("bias").fit(ratings.assign(rating=ratings.rating[9:])).recommend()
    same(recommend("in.csv", "--missing=99", "--method", "bias"), expected)


def test_a_gap_code_spares_the_user_of_that_number_on_standard_input(
    ratings, recommend, monkeypatch
):
    ratings["user"] = ratings.user.replace(1, 99)
    text = ratings.to_csv(index=False)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    expected = fillin.Recommender("bias").fit(ratings).recommend(99)
    same(recommend("-", "--missing=99", "--method", "bias", "--user", "99"), expected)


def test_jesters_layout(ratings, recommend):
    ratings["rating"] = np.random.default_rng(0).uniform(-10, 10, len(ratings)).round(2)
    wide = ratings.pivot(index="user", columns="item", values="rating")
    wide.insert(0, "count", wide.count(axis=1))
    wide.to_csv("jester.csv", header=False, index=False, na_rep="99")
    assert recommend("jester.csv") == 1
    assert "--missing codes" in recommend.said
    expected = fillin.Recommender("bias").fit(ratings, time=False).recommend()
    same(recommend("jester.csv", "--missing=codes", "--method", "bias"), expected)


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("", "{}::{}::Drama"),
        ("", "{:07}|{}|01-Jan-1995||0|1"),
        ("movieId,title,genres\n", '{},"{}",Drama'),
    ],
)
def test_titles_are_shown_and_accepted(header, line, ratings, recommend, tmp_path):
    (tmp_path / "titles").write_text(
        header + "\n".join(line.format(*pair) for pair in TITLES.items())
    )
    plain = recommend("in.csv", "--method", "bias", "--rate", "3=5", "--exclude", "4")
    options = ["--titles", "titles", "--rate", f"{TITLES[3]}=5", "--exclude", TITLES[4]]
    same(
        recommend("in.csv", "--method", "bias", *options), plain.assign(item=plain.item.map(TITLES))
    )


def test_a_saved_model_serves_old_and_new_users(ratings, recommend):
    first = recommend("in.csv", "--save-model", "model")
    same(recommend("--model", "model"), first)
    same(recommend("in.csv", "--model", "model"), first)
    same(recommend("in.csv", "--model", "model", "--user", "1"), first.query("user == 1"))
    newcomers = ratings[ratings.user < 3].assign(user=lambda frame: frame.user + 100)
    newcomers.to_csv("new.csv", index=False)
    model = fillin.load("model")
    same(recommend("--model", "model", "--new", "new.csv"), model.recommend_new(newcomers))
    updated = fillin.load("model").update(newcomers)
    same(recommend("new.csv", "--model", "model"), updated.recommend([101, 102]))
    expected = model.estimate(ratings.user, ratings.item, ratings.timestamp)
    same(recommend("--model", "model", "--predict", "in.csv"), expected)


def test_an_unclear_column_is_asked_about_in_options(ratings, recommend):
    bought = ratings.rename(columns={"rating": "points"})
    bought.to_csv("in.csv", index=False)
    assert recommend("in.csv") == 1
    assert "--rating-column points" in recommend.said
    assert "--implicit" in recommend.said
    model = fillin.Recommender().fit(bought, rating=False)
    same(recommend("in.csv", "--implicit", "--rate", "3"), model.recommend_new([3]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Give a file of ratings"),
        ("in.csv -o in.csv", "would overwrite"),
        ("in.csv --user 1 --rate 2=3", "different things"),
        ("in.csv --method bias --rate 2=good", "ITEM=RATING"),
        ("--model saved --method bias", "its own method"),
        ("--model saved --seed 1", "its own method and seed"),
        ("--model saved --implicit", "--implicit has no effect"),
        ("in.csv --similar-to 1 --threshold 3", "--threshold has no effect"),
        ("in.csv --rate 1=3 --explain", "--explain has no effect"),
        ("in.csv --method bias --max-per genre=2", "fitted with --items"),
        ("in.csv --predict in.csv -n 3", "-n has no effect"),
        ("in.csv --implicit --rating-column rating", "not both"),
        ("in.csv --method bias --titles in.csv", "one of titles"),
    ],
)
def test_mistakes(arguments, message, ratings, recommend):
    assert recommend(*arguments.split()) == 1
    assert message in recommend.said


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("item,rating\n1,5\n2,1\n", ""),
        ("what,marks\n1,5\n2,1\n", "--item-column what --rating-column marks"),
        (
            "what,marks,who\n1,5,new\n2,1,new\n",
            "--user-column who --item-column what --rating-column marks",
        ),
    ],
)
def test_a_file_of_newcomers_has_columns_of_its_own(ratings, recommend, tmp_path, text, options):
    model = fillin.Recommender("bias").fit(ratings)
    fillin.save(model, "model.fillin")
    (tmp_path / "new.csv").write_text(text)
    found = recommend("--model", "model.fillin", "--new", "new.csv", *options.split())
    same(found, model.recommend_new({1: 5, 2: 1}))


def test_a_word_among_ratings_is_named_and_passed_over(ratings, recommend):
    worded = ratings.rating.astype(str).mask(ratings.index == 0, "about 3.0")
    ratings.assign(rating=worded).to_csv("in.csv", index=False)
    expected = fillin.Recommender("bias").fit(ratings[1:]).recommend()
    same(recommend("in.csv", "--method", "bias"), expected)
    assert "'about 3.0'" in recommend.said


def test_attributes_and_the_options_for_serving(ratings, recommend):
    items = pd.DataFrame({"item": range(1, 15), "genre": list("ab") * 7})
    people = pd.DataFrame({"user": range(1, 42), "age": range(20, 61)})
    pairs = pd.DataFrame({"user": [1, 1, 41], "item": [13, 14, 2]})
    for name, frame in {"items": items, "people": people, "pairs": pairs}.items():
        frame.to_csv(f"{name}.csv", index=False)
    model = fillin.Recommender("bias").fit(ratings, items=items, users=people)
    options = "--method bias --items items.csv --users people.csv --max-per genre=2 --at 1997-11-25"
    found = recommend("in.csv", *options.split(), "--exclude", "pairs.csv", "--save-model", "m")
    same(found, model.recommend(at="1997-11-25", max_per={"genre": 2}, exclude=pairs))
    why = recommend("--model", "m", "--user", "3", "--explain", "-n", "2")
    expected = model.explain(3, model.recommend(3, 2).item).astype({"because": float})
    same(why.drop(columns="user"), expected)


def test_a_file_with_a_saved_model_updates_it(ratings, recommend):
    recommend("in.csv", "--method", "bias", "--save-model", "old")
    news = pd.DataFrame({"user": [1, 99], "item": [50, 2], "rating": 5, "timestamp": 882_000_000})
    news.to_csv("news.csv", index=False)
    lists = recommend("news.csv", "--model", "old", "--save-model", "new")
    same(lists, fillin.load("old").update(news).recommend([1, 99]))
    same(recommend("--model", "new", "--user", "1,99"), lists)
    assert fillin.load("new").n_ratings_ == len(ratings) + 2


def test_kinds_of_event_and_time_as_options(ratings, recommend):
    events = ratings.assign(how=np.where(ratings.pop("rating") > 3, "x", "y"))
    events.drop(columns="rating", errors="ignore").to_csv("in.csv", index=False)
    options = "--event-column how --event-weights x=5 --event-weights y=-1 --no-time"
    model = fillin.Recommender().fit(
        pd.read_csv("in.csv"), event="how", event_weights={"x": 5, "y": -1}, time=False
    )
    same(recommend("in.csv", *options.split()), model.recommend())


@pytest.mark.parametrize(
    ("lines", "roles"),
    [
        ([f"{n % 9}\t{n % 20}\t{round(1.06**n)}" for n in range(180)], "weight: column3"),
        ([f"{n % 9},{13 + n % 9}-04-2015,{'abcde'[n % 5]}" for n in range(30)], "time: column2"),
        (
            [
                "user,ISBN",
                "1,1234.5678",
                *(f"{n % 9},{62566100 + n}{'X' * (n == 7)}" for n in range(40)),
            ],
            "41 items",
        ),
    ],
)
def test_counts_dates_and_codes_are_told_from_ratings_and_numbers(
    lines, roles, recommend, tmp_path
):
    (tmp_path / "in.txt").write_text("\n".join(lines) + "\n")
    assert isinstance(recommend(str(tmp_path / "in.txt")), pd.DataFrame)
    assert roles in recommend.said
    assert "with no ratings" in recommend.said


@pytest.mark.parametrize(
    "text",
    ["item,reason\n{0},recalled\n{1},recalled\n", "{0}\n{1}\n", "{2}\n{3}\n", "1,{0}\n1,{1}\n"],
)
def test_a_file_of_items_to_exclude_has_its_effect(text, ratings, recommend, tmp_path):
    titles = [f"Film-{letter}" for letter in "ABCDEFGHIJKL"]
    pd.DataFrame({"id": range(1, 13), "title": titles}).to_csv("titles.csv", index=False)
    options = ["in.csv", "--no-time", "--method", "bias", "--user", "1", "--titles", "titles.csv"]
    best = recommend(*options).item.tolist()
    ids = [titles.index(title) + 1 for title in best[:2]]
    (tmp_path / "recalled.csv").write_text(text.format(*ids, *best), encoding="utf-8")
    assert recommend(*options, "--exclude", "recalled.csv").item.tolist() == best[2:]
    for mistake in (["--exclude", "recaled.csv"], ["--among", "recalled.csv", "--among", "3"]):
        assert recommend(*options, *mistake) != 0
