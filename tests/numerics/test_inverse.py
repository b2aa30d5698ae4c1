import numpy as np
import pytest

from fillin.numerics.inverse import invert_lower


def test_the_lower_triangle_becomes_that_of_the_inverse():
    matrix = np.array([[4, 0], [1, 3]], np.float32)
    invert_lower(matrix)
    np.testing.assert_allclose(matrix, np.array([[3, 0], [-1, 4]]) / 11, rtol=1e-6)


def test_a_matrix_that_is_not_positive_definite_is_no_silent_garbage():
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        invert_lower(np.array([[1, 0], [2, 1]], np.float32))
