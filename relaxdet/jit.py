"""The one way that hot loops are compiled.

numba's cache watches only a kernel's own file. After editing a kernel or an intrinsic that other files
call, delete the `__pycache__` folders.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code for the next process."""
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath={"contract", "nsz", "arcp"})(function)
    with suppress(RuntimeError):  # No folder is writable, so every process compiles.
        compiled.enable_caching()
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A small helper of kernels, compiled into each caller."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))
