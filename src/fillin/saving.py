"""Save a fitted imputer or recommender, and load it again."""

import os
from numbers import Integral
from typing import Any

from fillin.core.arguments import copied
from fillin.core.errors import FillinError
from fillin.core.records import Record
from fillin.files.model_file import read_record, write_record
from fillin.imputation.pipeline import Filler
from fillin.methods.registry import resolve


class SavedImputer(Record):
    """An `Imputer` as its file holds it. The command line needs no more than this.

    Attributes:
        parameters: the arguments of its constructor.
        output: the frame library given to `set_output`.
    """

    filler: Filler
    parameters: dict[str, Any]
    output: str | None = None


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted `Imputer` or `Recommender` to the file `path`, which later releases can read.

    The file holds JSON and arrays, and no code. Some models hold rows of their training data.
    """
    if hasattr(model, "to_record"):
        model = model.to_record()
    elif hasattr(model, "filler_"):
        model = _from_imputer(model)
    if not isinstance(model, Record):
        name = type(model).__name__
        advice = "Call fit first." if name == "Imputer" else "Use joblib for other objects."
        raise FillinError(f"save takes a fitted Imputer or Recommender, not this {name}. {advice}")
    write_record(model, path)


def load(path: str | os.PathLike[str]) -> Any:
    """Read the `Imputer` or `Recommender` that `save` or `--save-model` wrote. No code is run."""
    record = read_record(path)
    if isinstance(record, SavedImputer):
        return _to_imputer(record, path)
    from fillin.recommendation.fitted import FittedRecommender
    from fillin.recommendation.recommender import Recommender

    if not isinstance(record, FittedRecommender):
        raise FillinError(f"{path} holds neither an imputer nor a recommender.")
    return Recommender.from_record(record)


def load_filler(path: str | os.PathLike[str]) -> Filler:
    """Read a saved imputer without importing scikit-learn."""
    record = read_record(path)
    if not isinstance(record, SavedImputer):
        raise FillinError(f"{path} is not an imputer. Use it with `fillin recommend`.")
    return record.filler


def _from_imputer(imputer: Any) -> SavedImputer:
    parameters = {name: copied(value) for name, value in imputer.get_params(deep=False).items()}
    if isinstance(parameters["method"], type):
        parameters["method"] = resolve(parameters["method"])
    if not isinstance(parameters["random_state"], Integral):
        parameters["random_state"] = None  # A generator's place in its stream is not kept.
    output = getattr(imputer, "_sklearn_output_config", {}).get("transform")
    return SavedImputer(imputer.filler_, parameters, output=output)


def _to_imputer(saved: SavedImputer, path: object) -> Any:
    from fillin.imputation.imputer import Imputer

    try:
        imputer = Imputer(**saved.parameters).set_output(transform=saved.output)
    except TypeError:
        raise FillinError(f"{path} is damaged, or was saved by a newer fillin.") from None
    imputer.filler_ = saved.filler
    return imputer
