"""The small shared solvers, against SciPy and closed forms."""

import numpy as np
import pytest
from scipy.optimize import nnls

from fillin.numerics.adam import Adam
from fillin.numerics.linear import nonnegative_least_squares, triangular_inverse


@pytest.mark.parametrize(("width", "noise"), [(1, 0.3), (8, 0.3), (20, 0.01)])
def test_nonnegative_least_squares(width, noise):
    rng = np.random.default_rng(width)
    for _ in range(50):
        design = rng.normal(size=(30, 1)) + noise * rng.normal(size=(30, width))
        target = rng.normal(size=30) + rng.normal(1, 1) * design[:, 0]
        ours = nonnegative_least_squares(design.T @ design, design.T @ target)
        np.testing.assert_allclose(ours, nnls(design, target)[0], atol=1e-9)


def test_triangular_inverse():
    lower = np.tril(np.random.default_rng(0).random((6, 6))) + np.eye(6)
    np.testing.assert_allclose(triangular_inverse(lower) @ lower, np.eye(6), atol=1e-12)


def test_adam_steps_by_one_along_a_constant_gradient_of_any_size():
    adam = Adam(decays=(0.9, 0.99))
    for _ in range(5):
        np.testing.assert_allclose(adam.direction(np.array([0.1, -300])), [1, -1], rtol=1e-6)
