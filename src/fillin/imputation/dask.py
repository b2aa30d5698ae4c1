"""Dask frames: learn from a random sample of the whole, and fill each partition lazily."""

import copy
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fillin.core.arrays import Ints
from fillin.core.errors import FillinError
from fillin.core.memory import sample_size
from fillin.core.messages import Argument
from fillin.core.runtime import Run, as_seed, start
from fillin.data.tables.schema import TableOptions
from fillin.imputation.along_time import is_series, stretches
from fillin.imputation.pipeline import Filler
from fillin.methods.base import Method


def is_dask(data: Any) -> bool:
    """Tell whether this is a Dask frame, without importing Dask."""
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(data, module.DataFrame)


def check_whole(**arguments: Any) -> None:
    """Refuse what cannot be done to a series that is filled in pieces."""
    for name in (name for name, given in arguments.items() if given is not None):
        raise FillinError(
            Argument(name),
            " needs whole series, which partitions may cut. Give each partition whole series, as "
            "shuffle(GROUP) does, and call map_partitions(fillin.impute, ...).",
        )


def sample_of(data: Any, random_state: Any, options: TableOptions, method: Method) -> Any:
    """Compute some rows of a Dask frame, in their order. Any other data comes back as it is.

    They are random rows or, of a series, stretches. Neither depends on the partitions.
    """
    if not is_dask(data):
        return data
    from dask import compute, delayed

    ends = np.cumsum(compute(*map(delayed(len), data.to_delayed())))
    size = min(ends[-1], sample_size(len(data.columns)))
    rng = Run((as_seed(random_state),)).child(1).rng()

    def take(chosen: Ints) -> Any:
        parts = np.split(chosen, np.searchsorted(chosen, ends[:-1]))
        rows = [part - first for part, first in zip(parts, [0, *ends[:-1]], strict=True)]
        sample = _each_partition(data, partial(_take, rows), _empty(data)).compute()
        # Integers with gaps arrive as floats, though Dask goes on treating them as integers.
        widened = sample[data.select_dtypes("integer").columns].select_dtypes("floating")
        return sample.astype(widened.convert_dtypes().dtypes.to_dict())

    sample = take(np.sort(rng.choice(ends[-1], size, replace=False)))
    in_stretches = size < ends[-1] and is_series(sample, options, method)
    return take(stretches(ends[-1], size)) if in_stretches else sample


def fill_lazily(data: Any, filler: Filler, random_state: Any) -> Any:
    """Return a Dask frame whose partitions a fitted filler fills when they are computed."""
    return _each_partition(data, partial(_fill, filler, as_seed(random_state)), _empty(data))


def transform_lazily(data: Any, imputer: Any) -> Any:
    """Return a Dask frame whose partitions a fitted `Imputer` transforms when they are computed."""
    # The copy keeps a later fit from changing what is already planned.
    transform = partial(_transform, copy.copy(imputer), as_seed(imputer.random_state))
    return _each_partition(data, transform, transform(_empty(data), 0))


def _each_partition(data: Any, work: Callable[[Any, int], Any], meta: Any) -> Any:
    """Apply `work` to each partition and its number."""
    from dask import config, dataframe, delayed

    # The numbers are fixed here. Dask's own would start from 0 in a selection of the partitions.
    data = data.optimize()
    # As a key of its own, the model is sent to each worker once rather than with every task.
    shared = delayed(work, pure=False, traverse=False)
    parts = [shared(part, number) for number, part in enumerate(data.to_delayed())]
    # By default Dask would turn every column of objects into text: lists, bytes and booleans too.
    with config.set({"dataframe.convert-string": False}):
        return dataframe.from_delayed(parts, meta, data.divisions, verify_meta=False)


def _empty(data: Any) -> Any:
    from dask.dataframe.utils import make_meta

    return make_meta(data)


def _take(rows: list[Ints], partition: Any, number: int) -> Any:
    return partition.iloc[rows[number]]


def _fill(filler: Filler, seed: int, partition: Any, number: int) -> Any:
    # Dask already runs one task a core.
    with start(seed, n_jobs=1) as run:
        return filler.fill(partition, run.child(2, number)).data


def _transform(imputer: Any, seed: int, partition: Any, number: int) -> Any:
    own = copy.copy(imputer)
    own.random_state, own.n_jobs = Run((seed,)).rng(2, number), 1
    return own.transform(partition)
