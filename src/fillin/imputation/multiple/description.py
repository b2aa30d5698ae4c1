"""The paragraph for a methods section."""

from collections.abc import Hashable, Iterator, Sequence
from importlib.metadata import version

import numpy as np

from fillin.core.errors import listed
from fillin.core.wording import counted
from fillin.imputation.multiple.mixing import Draw
from fillin.imputation.multiple.sampling import DrawPlan
from fillin.imputation.multiple.sensitivity import Shift
from fillin.rules.possible_values import PossibleValues

_MOST_NAMES = 30
_MODELS = {"gaussian": "linear", "binomial": "logistic", "poisson": "Poisson", "cox": "Cox"}


def describe(
    plan: DrawPlan,
    draws: list[Draw],
    models: dict[Hashable, str],
    seed: int,
    shifts: tuple[Shift, ...],
    unmixed: list[Hashable],
) -> str:
    """Say what was drawn and how, in enough detail to repeat it."""
    table, positions = plan.prepared.table, plan.prepared.schema.positions
    if not models:
        return "No value was imputed."
    trace, incomplete = draws[0].trace, np.count_nonzero(table.wanted.any(axis=1))
    how = "" if trace is None else " by fully conditional specification"
    sentences = [
        f"Of {counted(table.n_rows, 'row')}, {incomplete:,} ({incomplete / table.n_rows:.0%}) had "
        f"missing values. These were imputed {counted(len(draws), 'time')}{how}, assuming that "
        f"they were missing at random (fillin {version('fillin')}, seed {seed})."
    ]
    columns: dict[str, list[str]] = {}
    for name, model in models.items():
        count = np.count_nonzero(table.wanted[:, positions[name]])
        columns.setdefault(model, []).append(f"{name} ({count:,} missing)")
    drawn = (f"{_joined(names)} by {model}" for model, names in columns.items())
    sentences += [f"We imputed {'; '.join(drawn)}.", *_design(plan)]
    if trace is not None:
        verdict = f", after which they had not mixed in {listed(unmixed)}" if unmixed else ""
        sentences.append(f"The chains ran for {counted(trace.shape[1], 'sweep')}{verdict}.")
    for shift in shifts:
        scale = " in their log odds" if shift.in_log_odds(plan.prepared) else ""
        moved = f"were then shifted by {shift.delta:g}{scale}"
        sentences.append(f"The imputed values of {shift.column}{shift.rows} {moved}.")
    return " ".join(sentences)


def _joined(names: Sequence[Hashable]) -> str:
    return listed(names) if len(names) < 2 else f"{listed(names[:-1], len(names))} and {names[-1]}"


def _design(plan: DrawPlan) -> Iterator[str]:
    study, prepared = plan.study, plan.prepared
    roles = (study.group, study.by)
    names = [column.name for column in prepared.schema.modelled if column.name not in roles]
    filled = {
        prepared.schema.modelled[at].name
        for at in np.flatnonzero(prepared.table.wanted.any(axis=0))
    }
    rules = [
        str(rule)
        for rule in prepared.rules
        if filled.intersection(rule.columns)
        and not (rule.leaves_gaps or (isinstance(rule, PossibleValues) and rule.is_plain))
    ]
    if rules:
        yield f"The imputed values obeyed these rules: {'; '.join(rules)}."
    if plan.uses is None:
        named = _joined(names) if len(names) <= _MOST_NAMES else f"all {len(names):,} columns"
        yield f"The candidate predictors were {named}."
    else:
        yield "The predictors were chosen for each column."
    if (clusters := study.clusters(prepared.frame)) is not None:
        count = f"{clusters.max() + 1:,} values of {study.group}"
        if study.time is None:
            yield f"Rows were clustered within {count}, and cluster means served as predictors."
        else:
            yield f"Rows were repeated measures over {study.time} within {count}."
    elif study.time is not None:
        yield f"Rows formed one series over {study.time}."
    if study.weights is not None:
        yield f"The sampling weight {study.weights} and its interactions were predictors."
    if study.by is not None:
        yield f"Each value of {study.by} was imputed separately."
    if study.formula and plan.analysis:
        model = f"the {_MODELS[plan.analysis.family]} model {study.formula.text}"
        yield f"Draws were compatible with {model}."
