"""Each kind of saved model: how it is made, and what it is asked."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from saved import data

import fillin
from fillin import Imputer, Recommender, methods
from fillin.cli.app import run
from fillin.methods.registry import CLASS_NAMES


def plain(frame):
    return json.loads(frame.to_json(orient="split", date_format="iso", index=False))


@dataclass
class Tables:
    model: Callable
    train: Callable = data.table
    test: Callable = data.new_rows

    def fit(self):
        return self.model().fit(self.train())

    def save(self, path):
        fillin.save(self.fit(), path)

    def answers(self, path):
        return self.ask(fillin.load(path))

    def ask(self, model):
        found = {"filled": plain(model.transform(self.test())), "errors": model.errors_}
        if model.method == "auto" or isinstance(model.method, methods.Auto):
            found["intervals"] = plain(model.intervals(self.test()))
        return found


class Ruled(Tables):
    """The rules that `auto` finds, around a model that takes far less room."""

    def fit(self):
        imputer, found = super().fit(), Imputer(effort="fast").fit(self.train()).filler_
        imputer.filler_ = replace(imputer.filler_, rules=found.rules, domains=found.domains)
        return imputer


@dataclass
class Lists(Tables):
    train: Callable = data.ratings

    def ask(self, model):
        users, items = ["u0", "u0", "u1", "u2"], ["good", "bad", "a", "c"]
        history = {"a": 2.0, "b": 3.0} if model.scale_ else ["a", "b"]
        dated = model.rates_in_time_ if model.scale_ else model.to_record().engine.next_item
        moment = 1_700_000_300 if dated else None
        return {
            "estimates": plain(model.estimate(users, items)),
            "in time": model.predict(users, items, at=moment).tolist(),
            "lists": plain(model.recommend(["u0", "u1"], 5)),
            "newcomer": plain(model.recommend_new(history, 5)),
            "similar": plain(model.similar_items("a", 2)),
        }


@dataclass
class Described(Lists):
    """A recommender with attributes, and an update."""

    def fit(self):
        events = self.train()
        late = (events.user == "u3") | (events.item == "i9")
        model = self.model().fit(events[~late], **data.attributes(events[~late]))
        model.recommend()
        return model.update(events[late])

    def ask(self, model):
        capped = model.recommend("u1", 4, max_per={"shelf": 1})
        return super().ask(model) | {
            "capped": plain(capped),
            "why": plain(model.explain("u1", n=None)),
        }


@dataclass
class Files:
    """A model that `--save-model` wrote, asked through `--model`."""

    train: Callable
    test: Callable
    options: tuple = ()

    def save(self, path):
        self._impute(self.train(), "--save-model", str(path), *self.options)

    def answers(self, path):
        return self._impute(self.test(), "--model", str(path)).splitlines()

    def _impute(self, text, *options):
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder, "in.csv"), Path(folder, "out.csv")
            source.write_text(text)
            assert run(["impute", str(source), "-o", str(target), *options]) == 0
            return target.read_text()


def on_shops(method):
    return Tables(partial(Imputer, method), data.shops, partial(data.shops, 12, seed=8))


def on_wide(method, columns):
    return Tables(
        partial(Imputer, method), partial(data.wide, columns), partial(data.wide, columns, 2, 9)
    )


def with_settings(name, **settings):
    made = getattr(methods, CLASS_NAMES[name])
    return Tables(lambda: Imputer(made(**settings), ignore="day"))


# listwise learns nothing, and interpolate needs a time, which a matrix of ratings lacks.
_PLAIN = [name for name in CLASS_NAMES if name not in ("listwise", "interpolate")]
_DENSE, _SPARSE = (
    partial(data.many_ratings, 500, 16, 0.75, 12),
    partial(data.many_ratings, 130, 220, 0.2),
)

KINDS = {
    **{f"imputer-{name}": Tables(partial(Imputer, name, ignore="day")) for name in _PLAIN},
    **{f"recommender-{name}": Lists(partial(Recommender, name)) for name in _PLAIN},
    "imputer-interpolate": Tables(partial(Imputer, "interpolate", time="day")),
    "imputer-auto-time": Tables(partial(Imputer, time="day")),
    "imputer-auto-attention": Tables(partial(Imputer, effort="fast", time="day")),
    "imputer-auto-series": Tables(
        partial(Imputer, methods.Auto(effort="fast"), time="hour", group="meter"),
        data.meters,
        lambda: data.meters(10).iloc[80:110],
    ),
    "imputer-auto-kriging": Tables(
        partial(Imputer, effort="fast", time="hour", group="meter", ignore="heat"),
        data.meters,
        lambda: data.meters(10).iloc[80:110],
    ),
    "imputer-auto-later": Tables(
        partial(Imputer, effort="fast", time="step"), data.pumps, lambda: data.pumps()[:30] + 300
    ),
    "imputer-auto-past": Tables(
        partial(Imputer, time="hour", group="meter", past_only=True),
        data.meters,
        lambda: data.meters(10).iloc[80:110],
    ),
    "imputer-auto-drift": Tables(
        partial(Imputer, effort="fast"),
        lambda: data.wide(2, 40),
        lambda: (data.wide(2) + 3).mask(np.eye(14, 2, dtype=bool)),
    ),
    "imputer-auto-years": Tables(
        partial(Imputer, effort="fast"), data.years, partial(data.years, 5, 7)
    ),
    "imputer-auto-every-kind": on_shops("auto"),
    "imputer-auto-circle": Tables(
        partial(Imputer, effort="fast"), data.winds, partial(data.winds, 12, 34)
    ),
    "imputer-auto-words": Tables(
        partial(Imputer, effort="fast"), data.products, partial(data.products, 12, 32)
    ),
    "imputer-auto-donors": Tables(
        partial(Imputer, methods.Auto(effort="fast")), data.towns, partial(data.towns, 12, 22)
    ),
    "imputer-rules": Tables(
        partial(Imputer, "mean", rules=data.PATIENT_RULES),
        data.patients,
        partial(data.patients, 8, 24),
    ),
    "imputer-found-rules": Ruled(
        partial(Imputer, "mean"), data.parcels, partial(data.parcels, 12, 26)
    ),
    "imputer-pmm-every-kind": on_shops("pmm"),
    "imputer-auto-wide": on_wide(methods.Auto(effort="fast"), 130),
    "imputer-gaussian-wide": on_wide("gaussian", 260),
    "imputer-norm-averaged": with_settings("norm", average=2),
    "imputer-hotdeck-centres": with_settings("hotdeck", donor="mean"),
    "imputer-hotdeck-nearest": with_settings("hotdeck", donor="nearest"),
    "imputer-missforest-wide": on_wide(methods.MissForest(trees=2), 260),
    "imputer-mahalanobis-clusters": with_settings("mahalanobis", clusters=2),
    "imputer-missforest-sweeps": with_settings("missforest", trees=5, sweeps=3),
    "imputer-softimpute-iterations": with_settings("softimpute-svd", iterations=7),
    "imputer-famd-iterations": with_settings("famd", iterations=7),
    "recommender-user-knn-k": Lists(partial(Recommender, "user-knn", k=3)),
    "recommender-item-knn-k": Lists(partial(Recommender, "item-knn", k=2)),
    "recommender-item-knn-overlap": Lists(
        partial(Recommender, "item-knn", overlap_step=3, form="published")
    ),
    "recommender-imputed-first": Lists(partial(Recommender, "user-knn", impute_with="gaussian")),
    "recommender-auto-few-items": Lists(Recommender, lambda: _DENSE().drop(columns="timestamp")),
    "recommender-auto-timestamps": Lists(Recommender, _SPARSE),
    "recommender-auto-implicit": Lists(Recommender, lambda: _SPARSE().drop(columns="rating")),
    "recommender-attributes": Described(
        partial(Recommender, "bias"), partial(data.many_ratings, 40, 20, 0.4)
    ),
    "recommender-repeats": Described(Recommender, data.purchases),
    "file-rules": Files(
        data.houses_file, partial(data.houses_file, 14, 11), ("--method=gaussian", "--missing=-9")
    ),
    "file-clock": Files(
        data.station_file, partial(data.station_file, 12), ("--method=interpolate",)
    ),
}
