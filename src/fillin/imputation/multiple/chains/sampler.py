"""Run independent chains until they have mixed, and say how they drew each column."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.cluster import spread
from fillin.core.runtime import Run
from fillin.data.tables.table import Table
from fillin.imputation.multiple.chains.arrangement import Arrangement
from fillin.imputation.multiple.chains.choice import Models
from fillin.imputation.multiple.chains.compatible import StudyVisit
from fillin.imputation.multiple.chains.strata import Stratum
from fillin.imputation.multiple.mixing import Draw, History, has_settled
from fillin.methods.chained.regression import Linear, RegressionConditional

_FEWEST_CHAINS = 5  # That can show whether they have mixed.
_FIRST_SWEEPS, _MOST_SWEEPS = 5, 80
# On a large table, sweeps stop doubling once they have passed over this many cells.
_MOST_CELLS = 4_000_000


@dataclass(frozen=True)
class _Progress:
    """All that a chain needs to go on: for each stratum, its models and each column's fills."""

    models: list[Models]
    fills: list[list[Floats]]
    history: History


def draw_chains(
    table: Table, strata: list[Stratum], sweeps: int | None, count: int, run: Run
) -> list[Draw]:
    """Run `count` chains for some sweeps or, for None, until they have mixed."""

    def advance(job: tuple[int, _Progress | None, int], run: Run) -> _Progress:
        number, before, total = job
        history = before.history.continued(total) if before else History(table, total)
        run, chains, models = run.child(number, history.sweeps), [], []
        for at, stratum in enumerate(strata):
            own = run.child(at)
            chains.append(
                stratum.origin.restarted(own, before.fills[at]) if before else stratum.start(own)
            )
            models.append((before.models[at] if before else stratum.models).copy())
        for _ in run.track(range(history.sweeps, total), "Sweeps"):
            fills = np.zeros(history.size)
            for stratum, chain, own_models in zip(strata, chains, models, strict=True):
                own_models.sweep(chain)
                fills[stratum.positions] = chain.completed.take(stratum.cells)
            history.record(fills)
        if sweeps:  # It will not go on.
            return _Progress([], [], history)
        return _Progress(models, [chain.fills() for chain in chains], history)

    slow = any(stratum.models.analysis for stratum in strata)
    total = sweeps or _FIRST_SWEEPS * (2 if slow else 1)
    states: list[Any] = [None] * (count if sweeps else max(count, _FEWEST_CHAINS))
    while True:
        jobs = [(number, before, total) for number, before in enumerate(states)]
        states = spread(advance, jobs, run, "Imputations")
        draws = [state.history.draw() for state in states]
        capped = total >= _MOST_SWEEPS or total * table.values.size > _MOST_CELLS
        if sweeps or capped or has_settled(draws, table):
            return draws[:count]
        total *= 2


def model_names(strata: list[Stratum], names: list[Hashable]) -> dict[Hashable, str]:
    """Say how each incomplete column is drawn."""
    phrases: dict[Hashable, list[str]] = {name: [] for name in names}
    for stratum in strata:
        for visit in stratum.models.visits:
            name = names[stratum.data.origin[visit.model.column]]
            phrases[name].append(_in_words(visit, stratum.data))
    copied = "its value in the other rows of its cluster"
    return {name: " or ".join(dict.fromkeys(own)) or copied for name, own in phrases.items()}


def _in_words(visit: StudyVisit, data: Arrangement) -> str:
    model, phrase = visit.model, visit.model.name
    if data.visits:
        repeated = np.count_nonzero(data.origin == data.origin[model.column]) > 1
        phrase += " at each visit" if repeated else ", once for each subject"
    if data.by_cluster[model.column]:
        phrase += ", once for each cluster"
    if isinstance(model, RegressionConditional):
        equation = model.regression.equation
        extras = ["random intercepts", "random slopes"][: equation.random]
        if equation.time is not None and isinstance(model.regression, Linear):
            extras.append("serial correlation")
        if extras:
            phrase += f" ({', '.join(extras)})"
    return phrase
