"""`fillin recommend`."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from fillin.cli.commands import Option, Positional
from fillin.cli.console import console, say
from fillin.cli.list_request import ListRequest, refuse
from fillin.cli.options import (
    Jobs,
    MethodName,
    ModelFile,
    Output,
    Reading,
    SaveModel,
    Scheduler,
    Seed,
    Settings,
    parse_settings,
)
from fillin.cli.rating_files import Roles, Sources, open_ratings
from fillin.cli.spelling import as_words
from fillin.core.errors import FillinError
from fillin.core.wording import printable

if TYPE_CHECKING:
    from fillin.recommendation.recommender import Recommender

# A terminal shows results up to this long as a table, and longer ones as CSV.
_SCREENFUL = 200


def recommend(
    request: ListRequest,
    roles: Roles,
    sources: Sources,
    reading: Reading,
    source: Annotated[
        str | None,
        Positional(metavar="[IN]", help="Ratings, long or wide, or purchases; - for stdin."),
    ] = None,
    output: Output = None,
    method: MethodName = "auto",
    settings: Settings = None,
    impute_with: Annotated[
        str | None, Option(metavar="NAME", help="Complete the matrix with this method first.")
    ] = None,
    save_model: SaveModel = None,
    model: ModelFile = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Recommend items from ratings, purchases or plays.

    With --model, IN is optional: it updates the model, and its users get lists.
    """
    import fillin
    from fillin.core.cluster import connected
    from fillin.methods.registry import resolve

    if source is None and model is None:
        raise FillinError("Give a file of ratings, or a saved model with --model.")
    request.check(source if model else None)
    if model and (method != "auto" or settings or impute_with or seed):
        raise FillinError("A saved model has its own method and seed. Leave out --model to refit.")
    if not (source or request.new or request.score):
        unused = (
            replace(sources, items=None, users=None),
            *(() if request.predict else (roles, reading)),
        )
        refuse([word for group in unused for word in as_words(group)], "with no events to read")
    asked = request.new, request.predict, request.score, request.titles
    files = [source, model, *asked, sources.items, sources.users]
    _check_paths([*files, *(request.exclude or ()), *(request.among or ())], output, save_model)
    naming = sources.naming(roles)
    if model:
        recommender = _load(model)
        recommender.n_jobs = jobs
        if source:
            recommender.update(
                open_ratings(source, reading, naming), **naming, **sources.attributes()
            )
        elif attributes := sources.attributes():
            recommender.update(**attributes)
    else:
        assert source is not None
        chosen = resolve(method, **parse_settings(settings))
        recommender = fillin.Recommender(
            chosen, impute_with=impute_with, random_state=seed, n_jobs=jobs
        )
        recommender.fit(open_ratings(source, reading, naming), **naming, **sources.attributes())
    say(_summary(recommender))
    if save_model:
        fillin.save(recommender, save_model)
    with connected(scheduler):
        result = request.answer(recommender, reading, roles, naming)
    _write(result, output)


def _check_paths(inputs: list[str | None], output: str | None, save_model: str | None) -> None:
    from fillin.files.streams import check_apart, check_writable
    from fillin.files.writing import check_target

    check_target(output)
    if save_model:
        check_writable(save_model)
    for path in inputs:
        check_apart([None if path == "-" else path, output or "-", save_model])


def _load(path: str) -> "Recommender":
    import fillin

    loaded = fillin.load(path)
    if not isinstance(loaded, fillin.Recommender):
        raise FillinError(f"{path} is not a recommender. Use it with `fillin impute`.")
    return loaded


def _summary(recommender: "Recommender") -> str:
    sizes = f"{len(recommender.users_):,} users and {len(recommender.items_):,} items"
    if recommender.scale_ is None:
        return f"{sizes} in {recommender.n_ratings_:,} pairs, with no ratings."
    low, high = recommender.scale_
    ratings = f"{recommender.n_ratings_:,} ratings from {low:g} to {high:g}"
    return f"{sizes}, with {ratings}. Method: {recommender.method.name}."


def _write(result: Any, output: str | None) -> None:
    from rich.table import Table

    from fillin.files.writing import write_frame

    if output or not sys.stdout.isatty() or len(result) > _SCREENFUL:
        # The models work in single precision, so further digits would be noise.
        numbers = [name for name in ("score", "predicted_rating", "std", "share") if name in result]
        write_frame(result.astype(dict.fromkeys(numbers, "float32")), output)
        return
    result = result.dropna(axis="columns", how="all") if len(result) else result
    table = Table(*result.columns, box=None)
    for row in result.itertuples(index=False):
        table.add_row(*(f"{x:.3g}" if isinstance(x, float) else printable(x) for x in row))
    console(stderr=False).print(table)
