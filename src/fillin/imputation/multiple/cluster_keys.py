"""Notice a column that is plainly the key of some clusters, and was not named as one."""

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.errors import AssumptionWarning, warn
from fillin.core.messages import Argument
from fillin.data.tables.grouping import candidate_groupings
from fillin.imputation.multiple.study import Study
from fillin.imputation.prepared import Prepared

# Fewer clusters pass for a key only if they are numbered, and their rows lie together. Named ones
# get an indicator each, which serves as well.
_FEW_CLUSTERS, _MANY_CLUSTERS = 8, 20
_MOST_TARGETS = 10
_LEAST_SHARE, _CLEAR = 0.04, 3.5  # Of the variance between clusters, and in standard errors.


def warn_of_cluster_key(prepared: Prepared, study: Study) -> None:
    """Warn of a column within whose values the rows of an incomplete one are alike."""
    frame, schema, table = prepared.frame, prepared.schema, prepared.table
    targets = np.flatnonzero(table.wanted.any(axis=0) & (table.levels <= 2))[:_MOST_TARGETS]
    if not len(targets):
        return
    names = (each.name for each in schema.columns if each.kind in ("number", "categorical", "id"))
    cells = dict(zip(frame.index_names, frame.index_cells, strict=False))
    cells |= {name: frame.cells(name) for name in names}
    columns = (
        (name, (own.exact or own).numbers)
        for name, own in cells.items()
        if name not in (study.time, study.weights, study.by)
        and own.form != "date"
        and not own.gaps.any()
    )
    # The finest first: a subject's height also tells some subjects apart.
    groupings = sorted(candidate_groupings(columns, 1.5), key=lambda grouping: -grouping.n_groups)
    for (name,), codes, count in groupings:
        together = (
            cells[name].form in ("float", "integer") and np.count_nonzero(np.diff(codes)) < count
        )
        if count < (_FEW_CLUSTERS if together else _MANY_CLUSTERS):
            continue
        for target in targets:
            if _is_clustered(table.observed(target), codes[~table.gaps[:, target]]):
                warn(
                    f"{name!r} looks like a cluster key: rows that share it are alike in "
                    f"{table.names[target]!r}. Add ",
                    Argument("group", name),
                    " to draw them as clusters; intervals may otherwise be too short.",
                    kind=AssumptionWarning,
                )
                return


def _is_clustered(values: Floats, codes: Ints) -> bool:
    """Tell whether neighbouring keys differ in their means by more than chance would make them.

    A whole number that measures something, such as age, changes the mean only gradually.
    """
    _, ties, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[ties]
    _, clusters, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    if len(counts) < 2 or not _FEW_CLUSTERS <= len(sizes) < len(values) - _FEW_CLUSTERS:
        return False
    means, spare = np.bincount(clusters, ranks) / sizes, len(values) - len(sizes)
    within, total = np.square(ranks - means[clusters]).sum() / spare, ranks.var()
    bends = means[:-2] - 2 * means[1:-1] + means[2:]
    chance = 1 / sizes[:-2] + 4 / sizes[1:-1] + 1 / sizes[2:]
    ratio = np.mean(bends**2 / chance) / (within + 1e-9 * total)
    share = (np.mean(bends**2 / chance) - within) / np.mean(6 / chance) / total
    clear = np.log(ratio) > _CLEAR * np.sqrt(4 / len(bends) + 2 / spare)
    # Unrelated means bend by six times their variance. More is a pattern, such as taking turns.
    unrelated = np.mean(bends**2) < (6 + 25 / len(bends) ** 0.5) * means.var()
    return bool(share > _LEAST_SHARE and clear and unrelated)
