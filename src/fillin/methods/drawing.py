"""Turn any method that draws into a source of proper multiple imputations."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fillin.arrays import Bools
from fillin.data.schema import Schema
from fillin.data.table import Table
from fillin.errors import FillinError, unknown
from fillin.methods.base import Method, Model
from fillin.methods.chained.method import ChainedMethod, Draw, Sampler
from fillin.methods.emb import EMB, Bootstraps
from fillin.methods.registry import resolve, settings_of
from fillin.methods.resampling import bootstrap_rows
from fillin.runtime import Run

_CHAINED = "pmm, norm, norm-nob or cart"


@dataclass(frozen=True)
class Plan:
    """How to draw a table's gaps.

    Attributes:
        methods: one for the whole table, or a chained one for each of its columns.
        uses: (p, p), as in `Chain`, if the user chose predictors.
    """

    methods: tuple[Method, ...]
    uses: Bools | None = None

    @classmethod
    def of(cls, schema: Schema, method: Any, predictors: Any, settings: dict[str, Any]) -> "Plan":
        """Check the arguments of `impute_many`."""
        if isinstance(method, Mapping):
            methods = _methods_by_column(schema, method, settings)
        else:
            methods = (_drawing(method, settings),)
        if predictors is None:
            return cls(methods)
        if not isinstance(methods[0], ChainedMethod):
            raise FillinError(f"predictors= needs {_CHAINED}; {methods[0].name} uses all columns.")
        return cls(methods, _uses(schema, predictors))

    def sampler(self, table: Table, run: Run) -> Callable[[Run], Draw]:
        """Do the work that draws can share, and return what makes one."""
        chained = [method for method in self.methods if isinstance(method, ChainedMethod)]
        if chained:
            sweeps = max(method.sweeps for method in chained)
            by_column = chained * (table.n_columns // len(chained))
            return Sampler(table, by_column, sweeps, self.uses).draw
        (method,) = self.methods
        if isinstance(method, EMB):
            return partial(_fit_and_draw, Bootstraps(method, table).fit, table)
        return partial(_fit_and_draw, partial(_fit_to_resample, method, table), table)


def _fit_to_resample(method: Method, table: Table, run: Run) -> Model:
    """Donors taken from the table itself would vary too little between imputations."""
    return method.fit(table.rows(bootstrap_rows(table, run.rng())), run.child(0))


def _fit_and_draw(fit: Callable[[Run], Model], table: Table, run: Run) -> Draw:
    values = fit(run.child(0)).fill(table, run.child(1))
    return Draw(values.T[table.gaps.T])


def _drawing(method: Any, settings: dict[str, Any]) -> Method:
    """Resolve a method, and refuse one that gives best guesses."""
    found = resolve(method, **settings)
    if isinstance(method, str) and "donor" in settings_of(found).keys() - settings.keys():
        found = resolve(found, donor="random")
    if found.draws:
        return found
    known = settings_of(found)
    if "donor" in known:
        advice = "Set donor='random'"
    elif "average" in known:
        advice = "Set average=1"
    else:
        advice = "Choose pmm, norm, cart or emb"
    raise FillinError(
        f"{found.name} gives a best guess, not a random draw, so pooled standard errors would be "
        f"too small. {advice}, or fill once with impute."
    )


def _methods_by_column(
    schema: Schema, choices: Mapping[Any, Any], settings: dict[str, Any]
) -> tuple[Method, ...]:
    named = {_position(schema, name): resolve(method) for name, method in choices.items()}
    for method in named.values():
        if not isinstance(method, ChainedMethod):
            _drawing(method, {})
            raise FillinError(f"A method for one column must be {_CHAINED}, not {method.name}.")
    positions = range(max(len(schema.modelled), 1))
    methods = [named.get(position) or resolve("pmm") for position in positions]
    # A setting goes to each method that has it, and is an error only if none does.
    strange = settings.keys() - {name for method in methods for name in settings_of(method)}
    return tuple(
        _drawing(
            method, {k: v for k, v in settings.items() if k in strange | settings_of(method).keys()}
        )
        for method in methods
    )


def _uses(schema: Schema, predictors: Any) -> Bools:
    if not isinstance(predictors, Mapping):
        raise FillinError("predictors= maps a column to the columns that may predict it.")
    uses = np.ones((len(schema.modelled),) * 2, bool)
    for target, names in predictors.items():
        names = [names] if isinstance(names, str) or not np.iterable(names) else names
        chosen = uses[_position(schema, target)]
        chosen[:] = False
        chosen[[_position(schema, name) for name in names]] = True
    np.fill_diagonal(uses, False)
    return uses


def _position(schema: Schema, name: Any) -> int:
    """Find a column among the modelled ones."""
    kinds = {column.name: column.kind for column in schema.columns}
    modelled = [column.name for column in schema.modelled]
    if name not in kinds:
        raise unknown("column", name, kinds)
    if name not in modelled:
        raise FillinError(f"Column {name!r} ({kinds[name]}) is neither filled nor a predictor.")
    return modelled.index(name)
