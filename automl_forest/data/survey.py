"""Looks over a table that is to be predicted, for what no single row can show."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from automl_forest.contract.cells import Cells
from automl_forest.contract.column import Column
from automl_forest.contract.errors import AutoForestError, AutoForestWarning, how_to_declare, listing
from automl_forest.data.kinds import Category
from automl_forest.data.kinds.parsed import Parsed, only

FEWEST_TO_REFUSE = 20
"""In a smaller batch, a column of nothing but new categories may well be chance."""
RARELY_NEW = 0.1
MOST_EXAMPLES = 100
MOST_NAMED = 8


@dataclass
class Findings:
    """What one column has shown so far."""

    proves: set[str] = field(default_factory=set)
    unsure: str | None = None
    n_unknown: int = 0
    examples: Counter[str] = field(default_factory=Counter)
    has_known: bool = False


class Survey:
    """Gathers, over all chunks of a table, its spelling and the values that the model does not know."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self.findings: dict[int, Findings] = {}
        self.n_rows = 0

    def add(self, chunk: Sequence[Cells]) -> None:
        """``chunk`` has the cells of each column."""
        self.n_rows += len(chunk[0]) if chunk else 0
        for at, (column, cells) in enumerate(zip(self.columns, chunk)):
            if isinstance(column, Parsed) and cells.is_typed:
                continue
            found = self.findings.setdefault(at, Findings())
            if isinstance(column, Parsed):
                reading = column.reading(cells)
                found.proves |= reading.proves
                found.unsure = found.unsure or reading.unsure
            unknown = column.unknown(cells)
            found.has_known |= not unknown or any(key and key not in unknown for key in cells.keys)
            if unknown:
                found.n_unknown += unknown.total()
                found.examples.update(dict(unknown.most_common(MOST_EXAMPLES)))

    def respelled(self, declared: Mapping[str, str] | None = None) -> list[Column]:
        """The columns with the spelling of the fit, unless this table contradicts that or the user declares another."""
        columns, declared = list(self.columns), declared or {}
        parsed = {at: column for at in self.findings if isinstance(column := columns[at], Parsed)}
        shown = {at: only(self.findings[at].proves) or declared.get(column.name) for at, column in parsed.items()}
        news = {spelling for at, spelling in shown.items() if spelling and spelling != parsed[at].spelling}
        for at, column in parsed.items() if news else ():
            spelling = shown[at] or only(news & set(column.spellings)) or column.spelling
            columns[at] = replace(column, spelling=spelling)
        return columns

    def strangers(self) -> list[str]:
        """The categorical columns in which the table has nothing that the model knows."""
        return [
            column.name
            for column, found in self._with_unknowns()
            if isinstance(column, Category)
            and not found.has_known
            and found.n_unknown >= FEWEST_TO_REFUSE
            and column.expected_unknown < RARELY_NEW
        ]

    def check(self, say: Callable[[str], object] | None = None) -> None:
        """Refuse a column with nothing known, and warn of one with far more unknown values than training foretold.

        ``say`` is told the counts that are too small for a warning.
        """
        few = []
        for column, found in self._with_unknowns():
            if isinstance(column, Category) and column.name in self.strangers():
                raise AutoForestError(
                    f"Column {column.name!r} holds none of the categories of the fit ({listing(column.levels, 3)}), "
                    f"but {_examples(found)}. Rename them, empty the column, or fit with "
                    f"{how_to_declare(column.name, 'ignore')}."
                )
            expected, share = column.expected_unknown, found.n_unknown / self.n_rows
            # Twice the expected odds, and more than chance can give.
            is_large = share > 2 * expected / (1 + expected) + 0.01
            if is_large and found.n_unknown > self.n_rows * expected + 4 * (self.n_rows * expected) ** 0.5 + 2:
                message = (
                    f"In column {column.name!r}, {found.n_unknown:,} of {self.n_rows:,} rows ({share:.0%}) hold values "
                    f"that the model does not know: {_examples(found)}. Training led us to expect {expected:.0%}."
                )
                warnings.warn(message, AutoForestWarning, stacklevel=2)
            else:
                few.append(f"{found.n_unknown:,} in {column.name!r} ({_examples(found)})")
        if say and few:
            say(counted("Unknown values and gap markers", few))

    def _with_unknowns(self) -> Iterator[tuple[Column, Findings]]:
        return ((self.columns[at], found) for at, found in self.findings.items() if found.n_unknown)


def counted(what: str, counts: Sequence[str]) -> str:
    """One line from each column's count."""
    more = f", and some in {len(counts) - MOST_NAMED} more columns" if len(counts) > MOST_NAMED else ""
    return f"{what}: {', '.join(counts[:MOST_NAMED])}{more}."


def _examples(found: Findings) -> str:
    commonest = listing(text[:40] for text, _ in found.examples.most_common(3))
    return f"{commonest} and others" if len(found.examples) > 3 else commonest
