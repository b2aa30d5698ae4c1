"""The inverse of a large positive definite matrix, while other threads go on."""

import ctypes
from typing import Any

import numpy as np

from fillin.core.arrays import Floats


def invert_lower(matrix: Floats) -> None:
    """Overwrite the lower triangle of a contiguous float32 matrix with that of its inverse."""
    assert matrix.dtype == np.float32
    assert matrix.flags.c_contiguous
    size, status = ctypes.byref(ctypes.c_int(len(matrix))), ctypes.c_int()
    for name in ("spotrf", "spotri") if matrix.size else ():
        _routine(name)(b"U", size, matrix.ctypes.data, size, ctypes.byref(status))
        if status.value:
            raise np.linalg.LinAlgError(f"The matrix is not positive definite ({name} failed).")


def _routine(name: str) -> Any:
    """Reach LAPACK by its Cython interface, because SciPy's Python wrappers hold the GIL."""
    from scipy import LowLevelCallable
    from scipy.linalg import cython_lapack

    routine = LowLevelCallable.from_cython(cython_lapack, name)
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(
        routine.function, routine.signature.encode()
    )
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)(address)
