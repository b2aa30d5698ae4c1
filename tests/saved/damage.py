"""Ways to damage one field of a saved model, leaving a zip that is valid in itself."""

import io
import json
import zipfile

import numpy as np


def with_one(array, value, rng):
    changed = array.copy()
    changed.flat[rng.integers(array.size)] = value
    return changed


def of_array(array, rng):
    """Return damaged copies, by name."""
    found = {"extra axis": array[None], "text": array.astype("U1")}
    found["other kind"] = np.zeros(array.shape, int if array.dtype.kind == "f" else float)
    for axis in np.flatnonzero(array.shape):
        found[f"short {axis}"] = np.delete(array, -1, axis)
        found[f"long {axis}"] = np.concatenate([array, array.take([0], axis)], axis)
        found[f"empty {axis}"] = array.take([], axis)
    if array.dtype.kind in "iu" and array.size:
        found["high"] = with_one(array, np.iinfo(array.dtype).max // 2, rng)
        if array.dtype.kind == "i":
            found["low"] = with_one(array, np.iinfo(array.dtype).min // 2, rng)
    return found


def of_value(value):
    found = {"none": None, "text": "x", "list": [1]}
    if type(value) is int:
        found |= {"negative": -1, "zero": 0, "more": value + 1}
    if isinstance(value, dict) and value.get("tuple"):
        items = value["tuple"]
        found |= {"short": {"tuple": items[:-1]}, "long": {"tuple": [*items, items[0]]}}
    return {name: other for name, other in found.items() if other != value}


def damages(path, rng, done):
    """Yield (record, field, damage) and the changed members, for each that is not in `done`."""
    with zipfile.ZipFile(path) as file:
        document = json.loads(file.read("model.json"))
        for record in document["records"]:
            for field, value in record["fields"].items():
                if (place := (record["class"], field)) in done or value is None:
                    continue
                if record["class"] == "Screen" and field != "fences":
                    continue  # The migration discards these unread.
                done.add(place)
                for name, other in of_value(value).items():
                    record["fields"][field] = other
                    yield (*place, name), {"model.json": json.dumps(document)}
                record["fields"][field] = value
                while isinstance(value, dict) and value.get("tuple"):
                    value = value["tuple"][0]
                if isinstance(value, dict) and "array" in value:
                    member = f"{value['array'][0]}.npy"
                    for name, other in of_array(np.load(file.open(member)), rng).items():
                        np.save(content := io.BytesIO(), other)
                        yield (*place, f"array: {name}"), {member: content.getvalue()}


def rewritten(path, changes, checksums="kept"):
    """Copy a model with some members changed, and its checksums kept, renewed or removed."""
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(copy, "w") as new:
        for name in old.namelist():
            if checksums == "kept" or name != "checksums.txt":
                new.writestr(name, changes.get(name) or old.read(name))
        if checksums == "renewed":
            lines = sorted(f"{each.filename} {each.CRC:08x}\n" for each in new.infolist())
            new.writestr("checksums.txt", "".join(lines))
    return copy
