"""How every built-in compiles its inner loops."""

from functools import partial
from typing import Any

import numba

kernel: Any = partial(numba.njit, nogil=True, cache=True)
