"""Migrations of `auto`'s models of tables."""

from fillin.core.records import Stored

_AUTO = "fillin.methods.auto.column"


def _named_learners(column: Stored) -> None:
    """Format 1 listed a column's weights and forests in the order in which they were fitted."""
    fields = column.fields
    weights, (plain, stacked) = list(fields.pop("weights")), fields.pop("forests")
    first = [_new("Discriminant", coefficients=weights.pop(0))] if fields.pop("is_label") else []
    joint, selected, *groups, last = weights
    layers = [(first, joint)]
    if len(groups) % 2:
        layers.append(([_new("TimeNeighbours")], groups.pop(0)))
    layers.append(([_new("Forest", trees=plain), _new("StackedForest", trees=stacked)], last))
    if groups:
        means = _new("GroupMeans", values=tuple(groups[::2]), residuals=tuple(groups[1::2]))
        layers[-1][0].append(means)
    fields["selected"] = selected > 0
    fields["layers"] = tuple(_new("Layer", learners=tuple(own), weights=by) for own, by in layers)


def _new(name: str, **fields: object) -> Stored:
    return Stored(name, fields, _AUTO)


def _fences_alone(screen: Stored) -> None:
    """Format 2 also hid a number that contradicted the rest of its row."""
    screen.fields = {"fences": screen.fields["fences"]}


FROM_1 = {"ColumnBlend": _named_learners}
FROM_2 = {"Screen": _fences_alone}
