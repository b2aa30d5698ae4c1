import numpy as np
import pytest

from fillin.data.ratings.products import product_at


@pytest.mark.parametrize(("rows", "inner", "width"), [(1, 1, 1), (21, 5, 15), (16, 40, 33)])
def test_products_at_cells_agree_with_numpy(rows, inner, width):
    rng = np.random.default_rng(0)
    left, right = (rng.standard_normal(shape, "f4") for shape in ((rows, inner), (inner, width)))
    product = left @ right
    cells = rng.integers(rows, size=9), rng.integers(width, size=9)
    picked = product_at(left, right.T, *cells)
    np.testing.assert_allclose(picked, product[cells], atol=1e-4)
