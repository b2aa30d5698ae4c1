"""A damaged model is refused when it is loaded, or else works. It never crashes."""

import zipfile

import numpy as np
import pytest
from saved.damage import damages, rewritten
from saved.kinds import KINDS, Files
from saved.make import saved_models

import fillin
from fillin import FillinError

pytestmark = pytest.mark.filterwarnings("ignore::fillin.FillinWarning")


def test_no_damage_to_an_array_gets_past_loading_even_with_checksums_to_match():
    """Each array of each record is damaged once, in the smallest model that has it."""
    rng, done, tried, refused = np.random.default_rng(0), set(), 0, 0
    for path in sorted(saved_models(), key=lambda path: (path.stat().st_size, path)):
        by_field = {}
        for (*field, damage), changes in damages(path, rng, done):
            if damage.startswith("array") and not isinstance(KINDS[path.stem], Files):
                by_field.setdefault(tuple(field), []).append((damage, changes))
        for field, options in by_field.items():
            damage, changes = options[rng.integers(len(options))]
            tried += 1
            try:
                model = fillin.load(rewritten(path, changes, "renewed"))
            except FillinError:
                refused += 1
                continue
            # A forest with one tree fewer, say, is still a forest.
            assert damage.split()[1] in ("short", "long", "empty"), (field, damage)
            KINDS[path.stem].ask(model)
    assert refused > 0.9 * tried > 50


@pytest.mark.parametrize("name", ["imputer-missforest", "imputer-auto", "recommender-item-knn"])
def test_indices_out_of_range_are_refused(name):
    path = next(path for path in saved_models() if path.stem == name)
    found = damages(path, np.random.default_rng(0), set())
    wild = [changes for key, changes in found if key[2] == "array: high" and key[1] != "places"]
    assert wild
    for changes in wild:
        with pytest.raises(FillinError, match="is damaged"):
            fillin.load(rewritten(path, changes, "renewed"))


def test_any_edit_of_a_new_file_is_refused(tmp_path):
    fillin.save(fillin.Imputer("mean").fit([[1.0]]), path := tmp_path / "model.fillin")
    assert fillin.load(rewritten(path, {})).transform([[np.nan]]) == 1
    edited = zipfile.Path(path, "0.npy").read_bytes()[:-8] + np.float64(2).tobytes()
    assert fillin.load(rewritten(path, {"0.npy": edited}, "renewed")).n_features_in_ == 1
    for checksums in ("kept", "removed"):
        with pytest.raises(FillinError, match="is damaged"):
            fillin.load(rewritten(path, {"0.npy": edited}, checksums))


def test_a_format_2_model_is_refused_without_its_checksums():
    path = next(path for path in saved_models() if path.parent.name == "format-2")
    with pytest.raises(FillinError, match="is damaged"):
        fillin.load(rewritten(path, {}, "removed"))
