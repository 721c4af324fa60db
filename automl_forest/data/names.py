"""Finds a column by a name that may be typed a little differently."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from automl_forest.contract.errors import AutoForestError, listing


def match(wanted: Sequence[str], offered: Iterable[str]) -> dict[str, str]:
    """The offered name for each wanted one that has any: the same, or else the only one that is like it."""
    exact = set(offered)
    found = {name: name for name in wanted if name in exact}
    for alike in (_folded, _squeezed):
        missing = [name for name in wanted if name not in found]
        if not missing:
            break
        spare = exact - set(found.values())
        n_missing, n_spare = Counter(map(alike, missing)), Counter(map(alike, spare))
        by_form = {alike(name): name for name in spare}
        found |= {name: by_form[alike(name)] for name in missing if n_missing[alike(name)] == n_spare[alike(name)] == 1}
    return found


def find(name: str, offered: Iterable[str]) -> str | None:
    return match([name], offered).get(name)


def require(name: str, offered: Iterable[str]) -> str:
    if (found := find(name, offered)) is None:
        raise AutoForestError(f"There is no column {name!r}; the table has {listing(offered, 20)}.")
    return found


def refuse_repeats(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise AutoForestError(f"Column names must differ, but these appear twice: {listing(repeated)}.")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _squeezed(name: str) -> str:
    """``Unit Price``, ``unit_price`` and ``unitPrice`` are one name. Between digits a mark counts: x1.2 is not x12."""
    return re.sub(r"(?<=[^\W\d_])[\s_.-]+(?=\w)|[\s_.-]+(?=[^\W\d_])", "", _folded(name))
