"""The Maximal-Compatible Rule in a form that people can read and test."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .decoder import Boxes, Decoder


@dataclass(frozen=True)
class Range:
    """A number above `lower` and at most `upper` or, with `gap`, a missing one."""

    name: str
    lower: float
    upper: float
    gap: bool
    had_gaps: bool
    """If training had none, a gap counts as the median, and the text does not mention it."""

    def allows(self, value: float) -> bool:
        return self.gap if np.isnan(value) else self.lower < value <= self.upper

    def __str__(self) -> str:
        if self.lower >= self.upper:
            return f"{self.name} is missing"
        if self.upper < np.inf and self.lower > -np.inf:
            text = f"{_number(self.lower)} < {self.name} <= {_number(self.upper)}"
        elif self.upper < np.inf:
            text = f"{self.name} <= {_number(self.upper)}"
        else:
            text = f"{self.name} > {_number(self.lower)}" if self.lower > -np.inf else f"{self.name} is present"
        return f"({text} or missing)" if self.gap and self.had_gaps else text


@dataclass(frozen=True)
class Membership:
    """One of some category codes or, if `negated`, anything else: gaps and unseen codes too."""

    name: str
    codes: tuple[int, ...]
    negated: bool

    def allows(self, value: float) -> bool:
        return (value in self.codes) != self.negated

    def __str__(self) -> str:
        return f"{self.name} {'not in' if self.negated else 'in'} {{{', '.join(map(str, self.codes))}}}"


@dataclass(frozen=True)
class Rule:
    """The rows that reach the same leaves as an encoded one. ``row in rule`` tests a row."""

    conditions: dict[int, Range | Membership]
    """By the position of the feature. Features that may hold anything are left out."""

    def __contains__(self, row: ArrayLike) -> bool:
        values = np.asarray(row, np.float32).tolist()
        return all(condition.allows(values[feature]) for feature, condition in self.conditions.items())

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions.values())) or "anything"


def spell_out(decoder: Decoder, boxes: Boxes, names: Sequence[str]) -> list[Rule]:
    """A rule for each box."""
    features, had_gaps = decoder.numeric.tolist(), (decoder.n_gaps > 0).tolist()
    rules = []
    for lower, upper, gaps, levels in zip(*boxes):
        ranges = zip(decoder.edges.take(lower).tolist(), decoder.edges.take(upper).tolist(), gaps.tolist())
        conditions: dict[int, Range | Membership] = {
            feature: Range(names[feature], *bounds, gappy)
            for feature, bounds, gappy in zip(features, ranges, had_gaps)
            if bounds != (-np.inf, np.inf, True)
        }
        for feature, span in decoder.categories():
            if not (allowed := levels[span]).all():
                negated = bool(allowed[-1])
                codes = tuple(map(int, decoder.codes[span][allowed != negated]))
                conditions[feature] = Membership(names[feature], codes, negated)
        rules.append(Rule(dict(sorted(conditions.items()))))
    return rules


def _number(bound: float) -> str:
    return f"{bound:.7g}"
