"""Check the methods and predictors that `impute_many` is given."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fillin.core.arrays import Bools
from fillin.core.errors import FillinError, listed
from fillin.core.messages import Argument, Setting
from fillin.data.tables.schema import Schema
from fillin.imputation.multiple.chains.choice import AutoDraws
from fillin.imputation.multiple.study import position_of
from fillin.methods.base import Method
from fillin.methods.chained.linear import PMM
from fillin.methods.chained.method import ChainedMethod
from fillin.methods.registry import CLASS_NAMES, resolve, settings_of

AUTO = Argument("method", AutoDraws.name)
# The settings that turn a best guess into a draw.
_RANDOM = {"donor": "random", "average": 1}


def drawing_methods(
    schema: Schema, method: Any, predictors: Any, settings: dict[str, Any]
) -> tuple[Method, ...]:
    """Return one method for the whole table, or a chained one for each of its columns."""
    if isinstance(method, Mapping):
        return _methods_by_column(schema, method, settings)
    found = drawing_method(method, settings)
    if predictors is not None and not isinstance(found, ChainedMethod | AutoDraws):
        reason = f" needs auto or one of {_chained()}; {found.name} uses all columns."
        raise FillinError(Argument("predictors"), reason)
    return (found,)


def drawing_method(method: Any, settings: dict[str, Any]) -> Method:
    """Resolve a method, and refuse one that gives best guesses."""
    is_auto = isinstance(method, str) and method.strip().lower() == AutoDraws.name
    found = resolve(AutoDraws if is_auto else method, **settings)
    if isinstance(method, str) and "donor" in settings_of(found).keys() - settings.keys():
        found = resolve(found, donor="random")
    if found.draws:
        return found
    remedies = [
        Setting(name, value) for name, value in _RANDOM.items() if name in settings_of(found)
    ]
    fault = "drops rows" if found.drops_rows else "gives a best guess"
    raise FillinError(
        f"{found.name} {fault} and draws nothing, so standard errors would be too small. Use ",
        remedies[0] if remedies else AUTO,
        ", or fill once.",
    )


def _chained() -> str:
    return listed(name for name in CLASS_NAMES if isinstance(resolve(name), ChainedMethod))


def _methods_by_column(
    schema: Schema, choices: Mapping[Any, Any], settings: dict[str, Any]
) -> tuple[Method, ...]:
    named = {position_of(schema, name): resolve(method) for name, method in choices.items()}
    for method in named.values():
        if not isinstance(method, ChainedMethod):
            raise FillinError(
                f"A method for one column must be one of {_chained()}, not {method.name}."
            )
    positions = range(max(len(schema.modelled), 1))
    methods = [named.get(position) or PMM() for position in positions]
    # A setting goes to each method that has it, and is an error only if none does.
    strange = settings.keys() - {name for method in methods for name in settings_of(method)}

    def with_settings(method: Method) -> Method:
        given = settings.keys() & (strange | settings_of(method).keys())
        return drawing_method(method, {name: settings[name] for name in given})

    return tuple(map(with_settings, methods))


def predictor_matrix(schema: Schema, predictors: Any) -> Bools:
    """Return (p, p): whether each column may predict each other, as in mice."""
    if not isinstance(predictors, Mapping):
        raise FillinError(
            Argument("predictors"), " maps a column to the columns that may predict it."
        )
    uses = np.ones((len(schema.modelled),) * 2, bool)
    for target, names in predictors.items():
        names = [names] if isinstance(names, str) or not np.iterable(names) else names
        chosen = uses[position_of(schema, target)]
        chosen[:] = False
        chosen[[position_of(schema, name) for name in names]] = True
    np.fill_diagonal(uses, False)
    return uses
