"""Migrations of the rules that a model keeps."""

import numpy as np

from fillin.core.records import Stored


def _plain_rules(filler: Stored) -> None:
    """Orders that were kept as one rule become one each, and a smoother along rows goes."""
    rules, given = filler.fields.get("rules", ()), filler.fields.get("given", 0)
    steps = {own.fields["name"]: own.fields["step"] for own in filler.fields.get("domains", ())}
    new = [_replacements(rule, steps) for rule in rules]
    filler.fields["rules"] = tuple(rule for some in new for rule in some)
    filler.fields["given"] = sum(map(len, new[:given]))


def _replacements(rule: Stored, steps: dict[object, float]) -> list[Stored]:
    if rule.name == "RowSeries":  # Beside another rule, it also had every fill rounded.
        empty = dict.fromkeys(("atoms", "below", "above"), np.zeros(0))
        grids = {
            name: Stored("Support", {"step": steps[name], **empty})
            for name in rule.fields["members"]
            if steps[name] >= 1e-3
        }
        return [
            Stored("PossibleValues", {"column": name, "support": grid})
            for name, grid in grids.items()
        ]
    if rule.name == "IncidentalOrders":
        columns = [Stored("Reference", {"name": name}) for name in rule.fields["members"]]
        pairs = zip(rule.fields["upper"], rule.fields["lower"], strict=True)
        return [
            Stored("Order", {"left": columns[upper], "sign": ">=", "right": columns[lower]})
            for upper, lower in pairs
        ]
    return [rule]


FROM_2 = {"Filler": _plain_rules}
