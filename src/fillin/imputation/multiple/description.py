"""The paragraph for a methods section."""

from collections.abc import Hashable, Iterable, Iterator
from importlib.metadata import version

from fillin.core.errors import listed
from fillin.core.wording import counted
from fillin.imputation.multiple.formula import MODELS
from fillin.imputation.multiple.mixing import Draw
from fillin.imputation.multiple.sampling import DrawPlan
from fillin.imputation.multiple.sensitivity import Shift


def describe(
    plan: DrawPlan,
    draws: list[Draw],
    models: dict[Hashable, str],
    seed: int,
    shifts: tuple[Shift, ...],
    unmixed: list[Hashable],
) -> str:
    """Say what was drawn and how, what was left, and how analyses are pooled."""
    frame, schema, table = plan.prepared.rows
    if not models:
        return "No value was imputed."
    filled = {name: table.wanted[:, schema.positions[name]].sum() for name in models}
    trace, incomplete = draws[0].trace, table.wanted.any(axis=1).sum()
    how = "" if trace is None else f" by chained equations ({counted(trace.shape[1], 'iteration')})"
    sentences = [
        f"Missing values in {incomplete:,} of {counted(table.n_rows, 'row')} "
        f"({incomplete / table.n_rows:.0%}) were imputed {counted(len(draws), 'time')}{how} with "
        f"fillin {version('fillin')} (seed {seed}), assuming that they were missing at random."
    ]
    by_model: dict[str, list[str]] = {}
    for name, model in models.items():
        by_model.setdefault(model, []).append(f"{name} (n = {filled[name]:,})")
    drawn = (f"{_joined(names)} by {model}" for model, names in by_model.items())
    sentences += [f"We imputed {'; '.join(drawn)}.", *_design(plan)]
    gaps = {name: frame.cells(name).gaps.sum() - filled.get(name, 0) for name in frame.names}
    if left := [f"{name} (n = {count:,})" for name, count in gaps.items() if count > 0]:
        sentences.append(f"Values were left missing in {_joined(left)}.")
    if ranged := table.ranged.sum():
        sentences.append(
            f"Of the values, {ranged:,} were censored instead, and drawn within limits."
        )
    if unmixed:
        sentences.append(f"The chains had not mixed in {_joined(unmixed)}.")
    for shift in shifts:
        scale = "" if shift.event is None else f" in the log odds of {shift.event}"
        moved = f"{shift.column}{shift.rows} were shifted by {shift.delta:g}{scale}"
        sentences.append(f"To depart from missing at random, the imputed values of {moved}.")
    pooling = "Estimates were pooled by Rubin's rules, with Barnard-Rubin degrees of freedom."
    return " ".join([*sentences, pooling])


def _joined(names: Iterable[Hashable]) -> str:
    *first, last = names
    return f"{listed(first, len(first))} and {last}" if first else str(last)


def _design(plan: DrawPlan) -> Iterator[str]:
    study, prepared = plan.study, plan.prepared
    names = [name for name in prepared.schema.positions if name not in (study.group, study.by)]
    chosen = "" if plan.uses is None else ", as specified for each variable"
    yield f"Predictors were taken from {listed(names)}{chosen}."
    if (clusters := study.clusters(prepared.frame)) is not None:
        yield f"Rows were clustered within {clusters.max() + 1:,} values of {study.group}."
    if study.time is not None:
        yield f"Rows were treated as measurements over {study.time}."
    if study.weights is not None:
        yield f"The sampling weight {study.weights} and its interactions were also candidates."
    if study.by is not None:
        yield f"Imputation was done separately for each value of {study.by}."
    if plan.reference:
        yield str(plan.reference)
    if study.formula and plan.analysis:
        model = f"the {MODELS[plan.analysis.family]} model {study.formula.text}"
        yield f"Imputation was compatible with {model} (Bartlett et al., 2015)."
