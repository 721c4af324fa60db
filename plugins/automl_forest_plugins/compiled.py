"""How every built-in compiles its inner loops."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from hashlib import sha256
from inspect import getfile
from pathlib import Path
from typing import Any

import numba

INSTRUCTIONS = Path(__file__).parent / "instructions.py"
"""Kernels in other folders use these too."""


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile on first call, without the GIL, and cache on disk. Use it bare or with ``njit`` options.

    From a read-only install numba caches in the user's cache folder. Where that is read-only too,
    each process compiles for itself.
    """
    if function is None:
        return partial(kernel, **options)
    jit = numba.njit(nogil=True, **options)
    # RuntimeError: nowhere to write. AttributeError: NUMBA_DISABLE_JIT left a plain function,
    # or numba has renamed what is marked here, and an unmarked cache could be stale.
    with suppress(RuntimeError, AttributeError):
        cached = jit(function)
        cached.enable_caching()
        # numba watches only the kernel's own file, and would miss a change in a helper beside it.
        # The version is compared before the cache is unpickled, so even renamed types do no harm.
        sources = _digest(Path(getfile(function)).parent)
        cached._cache._cache_file._version += f" {sources} {numba.config.BOUNDSCHECK}"  # type: ignore[attr-defined]
        return cached
    return jit(function)


_WITHOUT_RUNTIME = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

lean_kernel: Any = partial(kernel, **_WITHOUT_RUNTIME)
"""A kernel that creates no arrays, and so need not count references whenever it slices or passes one."""

inlined: Any = partial(numba.njit, forceinline=True, no_cpython_wrapper=True, **_WITHOUT_RUNTIME)
"""A part of a lean kernel. It costs nothing to call, and cannot be called from Python."""


@cache
def _digest(folder: Path) -> str:
    paths = [*sorted(folder.glob("*.py")), INSTRUCTIONS]
    return sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
