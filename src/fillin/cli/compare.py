"""`fillin compare`."""

import shlex
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from fillin.cli.commands import Option, Positional
from fillin.cli.console import console, say
from fillin.cli.options import (
    Jobs,
    Reading,
    Scheduler,
    Seed,
    TableChoices,
    parse_settings,
    parse_share,
    split_names,
)
from fillin.cli.rating_files import Roles, parse_numbers
from fillin.cli.spelling import as_option, as_words
from fillin.core.errors import FillinError
from fillin.core.messages import spelled


def _option(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text)


@dataclass(frozen=True)
class Masks:
    """The options that say what is hidden."""

    rates: Annotated[list[str] | None, _option(".1,.5", "The shares of known cells to hide.")] = (
        None
    )
    sizes: Annotated[
        list[str] | None, _option("150,750", "The numbers of rows or users to sample, or `all`.")
    ] = None
    repeats: Annotated[int | None, _option("N", "Masks for each size and rate.")] = None
    samples: Annotated[
        int | None, _option("N", "Instead of a grid: cases of random rows, columns and rate.")
    ] = None
    bootstrap: Annotated[bool, Option(help="Sample rows with replacement.")] = False
    mechanism: Annotated[
        list[str] | None, _option("A,B", "For tables: mcar, mar, mnar, or pattern (its own gaps).")
    ] = None
    split: Annotated[
        list[str] | None, _option("A,B", "For ratings: random, per-user, latest, time or last.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        """Return these as `fillin.compare` takes them."""
        return asdict(self) | {
            "rates": _each("--rates", self.rates, parse_share),
            "sizes": _each(
                "--sizes", self.sizes, lambda text: text if text == "all" else int(text)
            ),
            "mechanism": split_names(self.mechanism),
            "split": split_names(self.split),
        }


@dataclass(frozen=True)
class ScoringOptions:
    """The options that say what counts."""

    goal: Annotated[
        str | None, _option("NAME", "What leads: accuracy, distribution or ranking.")
    ] = None
    weights: Annotated[
        str | None, _option("A,T", "GRMM's weights of accuracy and time (.9,.1), or `equal`.")
    ] = None
    submeasures: Annotated[
        str | None,
        _option("NAME[=W],...", "Parts of accuracy: overall, numbers, labels, sparsity, size."),
    ] = None
    time_submeasures: Annotated[
        str | None, _option("NAME[=W],...", "Parts of time: overall, sparsity, size.")
    ] = None
    budget: Annotated[float, _option("SECONDS", "The time that scores one half in GRMM.")] = 60
    time_limit: Annotated[float, _option("SECONDS", "Stop a trial that takes longer.")] = 120
    threshold: Annotated[float | None, _option("T", "The least rating that is relevant.")] = None
    n: Annotated[
        int | None, Option("-n", metavar="N", help="The length of lists, for NDCG; 10 by default.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        """Return these as `fillin.compare` takes them."""
        keywords = asdict(self)
        keywords["submeasures"] = {
            "accuracy": _weighted("--submeasures", self.submeasures, str),
            "time": _weighted("--time-submeasures", keywords.pop("time_submeasures"), str),
        }
        if self.weights != "equal":
            keywords["weights"] = _weighted("--weights", self.weights, float)
        return keywords


def compare(
    sources: Annotated[
        list[str], Positional(metavar="IN...", help="Tables, or sets of ratings; - for stdin.")
    ],
    *,
    output: Annotated[
        list[str] | None,
        Option("-o", "--output", metavar="FILE", help="report.html, or runs.csv. Repeatable."),
    ] = None,
    methods: Annotated[
        list[str] | None,
        Option(
            "--methods",
            "--method",
            metavar="A,B",
            help="Names, or `all`. Settings follow colons: knn:k=5.",
        ),
    ] = None,
    impute_with: Annotated[
        list[str] | None, _option("A,B", "For ratings: also try imputing first with these.")
    ] = None,
    task: Annotated[str | None, _option("NAME", "table or ratings, where it is unclear.")] = None,
    target: Annotated[
        str | None, _option("COLUMN", "Rank imputers by how well a model then predicts this.")
    ] = None,
    test: Annotated[
        str | None, _option("FILE", "For ratings: later rows to score on, instead of a split.")
    ] = None,
    domains: Annotated[
        list[str] | None, _option("A,B", "Each file's domain, in the files' order.")
    ] = None,
    masks: Masks,
    ranking: ScoringOptions,
    resume: Annotated[
        str | None, _option("FILE", "Keep finished trials here for good, not just until the end.")
    ] = None,
    table: TableChoices,
    frequency: Annotated[
        str | None, _option("STEP", "Count the rows absent at this step as gaps: 1D, 15min, auto.")
    ] = None,
    past_only: Annotated[
        bool, Option(help="Let no fill of a series depend on a later row.")
    ] = False,
    roles: Roles,
    event_column: Annotated[
        str | None, _option("NAME", "The kind of event: view, purchase, return...")
    ] = None,
    event_weights: Annotated[
        list[str] | None, _option("KIND=WEIGHT", "How much a kind of event counts. Repeatable.")
    ] = None,
    reading: Reading,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Show which method to trust on your data.

    Hides known cells, runs each method on the same masks, and ranks them by accuracy and time.
    If it is interrupted, the same command goes on from where it stopped.
    """
    from fillin.comparison import compare as comparison
    from fillin.core.cluster import connected
    from fillin.files.streams import check_apart, check_writable
    from fillin.files.writing import check_target, write_frame

    for path in output or ():
        (check_writable if _is_report(path) else check_target)(path)
    check_apart([*(path for path in (*sources, test) if path != "-"), *(output or ()), resume])
    groups = split_names(domains) or []
    if groups and len(groups) != len(sources):
        raise FillinError(f"--domains takes one name for each of the {len(sources)} files.")
    names = _names(sources)
    keywords = masks.keywords() | ranking.keywords()
    entered, imputers = _methods(methods), _methods(impute_with)
    frames = {
        name: reading.open(path, table).frame for name, path in zip(names, sources, strict=True)
    }
    keywords |= table.keywords(frames[names[0]])
    keywords |= roles.keywords()
    with connected(scheduler):
        result = comparison.compare(
            frames,
            entered,
            task=task,
            target=target,
            frequency=frequency,
            past_only=past_only,
            event=event_column,
            event_weights=parse_numbers("--event-weights", event_weights),
            test=None if test is None else reading.open(test).frame,
            impute_with=imputers,
            domains=dict(zip(names, groups, strict=False)),
            resume=resume or True,
            random_state=seed,
            n_jobs=jobs,
            **keywords,
        )
    usages = {
        name: replace(usage, command=_command(result.task, sources[0], usage.arguments, reading))
        for name, usage in result.usages.items()
    }
    notes = tuple(spelled(note, as_option) for note in result.notes)
    result = replace(result, usages=usages, notes=notes)
    result.show(console(stderr=bool(output)))
    for path in output or ():
        if _is_report(path):
            result.to_html(path)
        else:
            write_frame(result.runs, path)
        if path != "-":
            say(f"Wrote {path}.")


def _command(task: str, source: str, arguments: tuple[Any, ...], reading: Reading) -> str:
    """Spell the command that uses a method, and writes a new file in the current folder."""
    from fillin.files.writing import check_target

    if not arguments:
        return ""
    verb, made = ("impute", "filled") if task == "table" else ("recommend", "lists")
    stem = _names([source])[0]
    output = f"{stem}-{made}{Path(source).suffix if task == 'table' else '.csv'}"
    try:
        check_target(output)
    except FillinError:  # Some formats are only read.
        output = f"{stem}-{made}.csv"
    options = [*map(as_option, arguments), *map(shlex.quote, [*as_words(reading), "-o", output])]
    return " ".join(["fillin", verb, shlex.quote(source), *options])


def _is_report(path: str) -> bool:
    return path.lower().endswith((".html", ".htm"))


def _names(sources: list[str]) -> list[str]:
    """Name each data set after its file, or after its whole path where that is not enough."""
    stems = ["input" if path == "-" else Path(path).name.split(".")[0] or path for path in sources]
    return stems if len(set(stems)) == len(stems) else sources


def _methods(given: list[str] | None) -> Any:
    from fillin.methods.registry import resolve

    texts = split_names(given)
    if texts is None or texts == ["all"]:
        return texts and "all"
    parts = [text.split(":") for text in texts]
    return [resolve(name, **parse_settings(settings)) for name, *settings in parts]


def _each(option: str, given: list[str] | None, parse: Callable[[str], Any]) -> list[Any] | None:
    try:
        return [parse(text) for text in split_names(given) or ()] or None
    except ValueError:
        raise FillinError(f"{option} takes numbers parted by commas, not {given}.") from None


def _weighted(option: str, text: str | None, parse: Callable[[str], Any]) -> Any:
    """Read `a=0.7,b=0.3` as a dict, and anything else as a list."""
    if text is not None and "=" in text:
        return parse_settings(split_names([text]))
    return _each(option, [text] if text else None, parse)
