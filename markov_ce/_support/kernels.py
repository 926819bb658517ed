"""The options that every compiled kernel shares."""

from collections.abc import Callable
from typing import TypeVar

import numba

_Function = TypeVar("_Function", bound=Callable[..., object])


def kernel(function: _Function) -> _Function:
    """Compile a serial kernel that releases the GIL and is cached on disk.

    The cache does not notice a change in another file, so kernels that call each other share a
    module. Of the fast-math flags only fused multiply-add is on: the kernels rely on infinities.
    """
    options = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
    return numba.njit(**options)(function)
