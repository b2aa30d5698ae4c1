"""Clear the settings that had no effect when a model was saved, and now work or are refused."""

from fillin.core.records import Stored


def _sweeps(method: Stored) -> None:
    if method.fields["schedule"] == "growing":
        method.fields["sweeps"] = None


def _stopping(method: Stored) -> None:
    if method.fields.get("shrinkage", method.fields["rank"]) is None:
        method.fields.update(tolerance=None, iterations=None)


def _overlap(method: Stored) -> None:
    if method.fields["form"] != "published" and method.fields["fallback"] is None:
        method.fields["overlap_step"] = None


def _donors(method: Stored) -> None:
    if method.fields["donor"] == "nearest" and method.fields["per_column"]:
        method.fields["k"] = 1
    if "max_missing" in method.fields:
        method.fields["max_missing"] = min(method.fields["max_missing"], 1.0)


FROM_1 = {
    "MissForest": _sweeps,
    "ItemKNN": _overlap,
    **dict.fromkeys(["KNN", "Mahalanobis"], _donors),
    **dict.fromkeys(["SoftImputeSVD", "SoftImputeALS", "FAMD", "FAMDEM"], _stopping),
}
