import errno
import importlib
import json
import os
import subprocess
import sys

import numpy as np
import pytest

from fillin.numerics import kernel_cache, kernels

HEAD = "from typing import NamedTuple\nfrom fillin.numerics.kernels import inner_kernel, kernel\n"
FILES = {
    "constants": "STEP = 1\nclass Pair(NamedTuple):\n    a: int\n    b: int\n",
    "callee": "from constants import STEP\n@inner_kernel\ndef moved(x):\n    return x + STEP\n",
    "caller": "from callee import moved\n@kernel\ndef answer(pair):\n    return moved(pair.a)\n",
}


class Release:
    """Three modules with one kernel, which is imported afresh for each answer."""

    def __init__(self, folder):
        self.folder = folder
        for name, text in FILES.items():
            (folder / f"{name}.py").write_text(HEAD + text)

    def edit(self, name, old, new):
        (self.folder / f"{name}.py").write_text(HEAD + FILES[name].replace(old, new))

    def forget(self):
        kernel_cache.source_digest.cache_clear()
        for name in FILES:
            sys.modules.pop(name, None)

    def answer(self, after_import=lambda: None):
        """Return the kernel's answer, and whether it came from the cache."""
        self.forget()
        kernel = importlib.import_module("caller").answer
        after_import()
        with kernels.watching((events := []).append):
            return kernel(sys.modules["constants"].Pair(a=10, b=20)), "compiling" not in events


@pytest.fixture
def release(tmp_path, monkeypatch):
    made = Release(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", "")
    monkeypatch.setattr(kernel_cache, "_BESIDE_PACKAGE", tmp_path / "package")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_: tmp_path / "home")
    yield made
    made.forget()


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("callee", "x + STEP", "x - STEP"), 9),
        (("constants", "STEP = 1", "STEP = 2"), 12),
        (("constants", "a: int\n    b: int", "b: int\n    a: int"), 11),
    ],
    ids=["function", "constant", "order of fields"],
)
def test_an_upgrade_of_another_file_compiles_again(release, edit, expected):
    assert [release.answer(), release.answer()] == [(11, False), (11, True)]
    release.edit(*edit)
    assert release.answer() == (expected, False)


def test_a_process_that_outlives_an_upgrade_leaves_no_old_code_for_the_new_release(release):
    assert release.answer(lambda: release.edit("callee", "x + STEP", "x - STEP")) == (11, False)
    assert release.answer() == (9, False)


@pytest.mark.parametrize("named", ["", "elsewhere"])
def test_a_warmed_cache_is_read_where_nothing_can_be_written(release, named, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    release.answer()
    monkeypatch.setenv("NUMBA_CACHE_DIR", named and str(release.folder / named))
    # Permissions do not bind root, whom the tests may run as.
    monkeypatch.setattr(kernel_cache.tempfile, "TemporaryFile", refuse)
    assert release.answer() == (11, True)
    release.edit("callee", "x + STEP", "x - STEP")
    assert release.answer() == (9, False)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: b"", lambda _: b"x" * 99])
def test_the_users_folder_serves_where_the_packages_cannot_and_damage_is_repaired(
    release, suffix, damage
):
    (release.folder / "package").touch()
    release.answer()
    (cached,) = (release.folder / "home").glob(f"*.{suffix}")
    cached.write_bytes(damage(cached.read_bytes()))
    assert [release.answer(), release.answer()] == [(11, False), (11, True)]


def test_a_user_with_no_home_and_no_folder_to_write_to_still_gets_answers(release, monkeypatch):
    def homeless(*_):
        raise RuntimeError("Could not determine home directory.")

    (release.folder / "package").touch()
    monkeypatch.setattr("platformdirs.user_cache_path", homeless)
    assert [release.answer(), release.answer()] == [(11, False), (11, False)]


def test_a_full_disk_does_not_stop_a_kernel(release, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    assert release.answer() == (11, False)


FILL = """
import json, fillin, numpy as np
rng = np.random.default_rng(0)
truth = rng.normal(size=(40, 1)) + 0.3 * rng.normal(size=(40, 3))
holed = fillin.ampute(truth, 0.2)
print(json.dumps([fillin.impute(holed, name).tolist() for name in {}]))
"""


def filled_in_a_new_process(methods, **variables):
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", FILL.format(methods)]
    done = subprocess.run(command, capture_output=True, env=os.environ | variables)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def test_kernels_run_as_plain_python_where_compiling_is_turned_off():
    methods = ["gaussian", "knn", "softimpute-als"]
    plain = filled_in_a_new_process(methods, NUMBA_DISABLE_JIT="1")
    np.testing.assert_allclose(plain, filled_in_a_new_process(methods), atol=1e-3)


def test_a_run_that_compiles_gives_the_digits_of_one_that_reads_the_cache(tmp_path):
    # Code for a generic processor is in no other cache.
    fresh = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CPU_NAME": "generic"}
    cold = filled_in_a_new_process(["gaussian"], **fresh)
    assert list(tmp_path.glob("*.nbc"))
    assert filled_in_a_new_process(["gaussian"], **fresh) == cold


@kernels.lean_kernel
def corner(matrix, step):
    return matrix[1, 0] + step


def test_each_type_and_layout_gets_its_own_code():
    matrix = np.arange(12.0).reshape(3, 4)
    for each in matrix, matrix.T, matrix[:, 1::2], matrix.astype(np.int8):
        assert corner(each, 1) == each[1, 0] + 1
    assert corner(matrix, 0.5) == 4.5


def test_a_users_own_numba_code_works_before_and_after_ours_is_compiled(release):
    import numba

    def ones(count):
        return np.ones(count).sum()

    release.edit("callee", "x + STEP", "np.ones(x).sum()\nimport numpy as np")
    assert numba.njit(ones)(3) == 3
    assert release.answer() == (10, False)
    assert numba.njit(ones, error_model="numpy")(4) == 4
