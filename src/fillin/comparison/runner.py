"""The one trial runner: every candidate on every case, here or on a cluster.

Finished trials go to a journal as they come, so that an interrupted comparison resumes.
"""

import json
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, astuple
from functools import partial
from importlib.metadata import version
from itertools import chain, product
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import joblib

from fillin.comparison.candidates import Candidate
from fillin.comparison.design import Case, MaskDesign
from fillin.comparison.stopwatch import OutOfTime, timed
from fillin.core.cluster import on_cluster, on_workers
from fillin.core.errors import FillinError
from fillin.core.runtime import Run

Trial = dict[str, Any]

_FIRST_LINE = b'"fillin trials 1"'


class Split(Protocol):
    """A sample with some cells hidden."""

    hidden: int

    def predict(self, candidate: Candidate, run: Run) -> Any:
        """Return the candidate's answer, without a look at the hidden cells. This is timed."""

    def score(self, candidate: Candidate, answer: Any, run: Run) -> dict[str, Any]:
        """Return the answer's scores by name, and any `more_seconds` that count as its time."""


class Dataset(Protocol):
    """One of the user's data sets, and the library that it came in."""

    library: str

    @property
    def content(self) -> Any:
        """All that its trials' results depend on, besides the case and the candidate."""

    def plan(self, name: str, design: MaskDesign, run: Run) -> tuple[list[Case], list[str]]:
        """Return its cases, and notes on what was chosen for the user."""

    def split(self, case: Case, run: Run) -> Split | None:
        """Sample and hide. Return None if that leaves nothing to learn from or to score."""


Job = tuple[Case, Split | None, list[Candidate], float]


def run_trials(
    datasets: Mapping[str, Dataset],
    candidates: list[Candidate],
    cases: list[Case],
    limit: float,
    resume: bool | str | PathLike[str],
    run: Run,
) -> tuple[list[Trial], int]:
    """Return each candidate's trial on each case that can be scored, and how many were resumed."""
    release = version("fillin")
    prints = {name: _fingerprint(each.content, release) for name, each in datasets.items()}
    marks = {each.name: _fingerprint(each, each.code()) for each in candidates}
    keys = {
        (case, name): " ".join(map(str, (prints[case.data], mark, run.seed, *astuple(case))))
        for case, (name, mark) in product(cases, marks.items())
    }
    is_kept = isinstance(resume, str | PathLike)
    path = None if not resume else Path(str(resume)) if is_kept else _cache_file(repr(keys))
    earlier = _read_journal(path) if path else {}
    done = {pair: earlier[key] for pair, key in keys.items() if key in earlier}
    resumed = len(done)
    waiting = {
        case: [each for each in candidates if (case, each.name) not in done] for case in cases
    }
    jobs = (
        (case, datasets[case.data].split(case, case.own(run).child(0)), rest, limit)
        for case, rest in waiting.items()
        if rest
    )
    progress = run.track(range(len(keys) - resumed), "Comparing")
    with warnings.catch_warnings(action="ignore"):
        for _, (case, trial) in zip(progress, _run_jobs(jobs, run), strict=True):
            if trial:
                done[case, trial["method"]] = trial
            if path and trial.get("status") == "ok":
                with path.open("a") as journal:
                    journal.write("\n" + json.dumps({keys[case, trial["method"]]: trial}))
    if path and not is_kept:
        path.unlink(missing_ok=True)
    found = [
        {"case": number, **asdict(case), **done[case, name]}
        for (number, case), name in product(enumerate(cases), marks)
        if (case, name) in done
    ]
    return found, resumed


def _cache_file(work: str) -> Path | None:
    """Return a journal in the user's cache. A read-only home is no reason not to compare."""
    import pooch

    path = Path(pooch.os_cache("fillin")) / f"trials-{_fingerprint(work)}.jsonl"
    with suppress(OSError, FillinError):
        path.parent.mkdir(parents=True, exist_ok=True)
        _read_journal(path)
        return path
    return None


def _read_journal(path: Path) -> dict[str, Trial]:
    """Return the trials that a file of JSON lines holds by key, starting the file if need be."""
    with path.open("a+b") as journal:
        journal.seek(0)
        lines = journal.read().splitlines()
        if not lines:
            journal.write(_FIRST_LINE)
        elif lines[0] != _FIRST_LINE:
            raise FillinError(f"{path} does not hold trials to resume. Name a new file.")
    trials = {}
    for line in lines[1:]:
        with suppress(ValueError):  # An interrupt may have cut a line short.
            trials.update(json.loads(line))
    return trials


def _run_jobs(jobs: Iterable[Job], run: Run) -> Iterator[tuple[Case, Trial]]:
    if not on_cluster():
        too_slow: dict[tuple[str, str], tuple[int, Trial]] = {}
        return chain.from_iterable(_trials(job, run, too_slow) for job in jobs)
    options: Any = {"batch_size": 1, "return_as": "generator_unordered"}
    done = on_workers(lambda job, run: [*_trials(job, run, {})], jobs, run, **options)
    return chain.from_iterable(done)


def _trials(
    job: Job, run: Run, too_slow: dict[tuple[str, str], tuple[int, Trial]]
) -> Iterator[tuple[Case, Trial]]:
    """Try each candidate on one split. With no split, the trials are empty."""
    case, split, candidates, limit = job
    size = case.rows * case.columns
    for candidate in candidates:
        least, trial = too_slow.get((case.data, candidate.name), (size + 1, {}))
        if split and size < least:  # Otherwise, waiting out the limit again would teach nothing.
            trial = _attempt(split, candidate, limit, run)
            if trial["status"] == "timeout":
                too_slow[case.data, candidate.name] = size, trial
        yield case, trial | {"hidden": split.hidden} if split else {}


def _attempt(split: Split, candidate: Candidate, limit: float, run: Run) -> Trial:
    trial = {"method": candidate.name, "baseline": candidate.baseline}
    try:
        # The other scores are relative to the baselines, so no limit may stop these.
        allowed = float("inf") if candidate.baseline else limit
        answer, seconds = timed(partial(split.predict, candidate, run), allowed)
        scores = split.score(candidate, answer, run)
    except OutOfTime:
        return trial | {"status": "timeout", "message": f"It passed the limit of {limit:g} s."}
    except Exception as error:
        kind = "" if isinstance(error, FillinError) else f"{type(error).__name__}: "
        return trial | {"status": "failed", "message": kind + str(error).strip().split("\n")[0]}
    seconds += scores.pop("more_seconds", 0.0)
    return trial | {"status": "ok", "message": "", "seconds": seconds, **scores}


def _fingerprint(*things: Any) -> str:
    try:
        return joblib.hash(things)[:16]
    except Exception:  # A user's imputer may hold a lambda, or anything else that has no pickle.
        return joblib.hash(repr(things))[:16]
