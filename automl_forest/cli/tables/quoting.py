"""Rewrites the quotes of delimited text in the standard form, so that the parser loses no row and no character."""

import re
from collections.abc import Callable

LONGEST_LINE = 10_000_000
"""In characters, also for a cell of several lines."""
_BODY = r'(?:[^"]++|"")*+'
_STILL_OPEN = re.compile(rf'"{_BODY}\Z')


class Quoting:
    """Knows doubled quotes, ``\\"``, spaces around a quoted cell, and quotes that are just characters."""

    def __init__(self, separator: str, width: int = 0) -> None:
        self._separator, self._width = separator, width
        end = rf"{re.escape(separator)}\n"
        on_one_line = rf'(?<![^{end}])"(?:[^"\n]++|"")*+"(?![^{end}])'
        self._sound = re.compile(rf'(?:[^"]++|{on_one_line}|(?<=[^{end} ])")*+')
        self._doubled = re.compile(rf'"({_BODY})" *(?![^{end}])')
        self._escaped = re.compile(rf'"((?:[^"\\]++|\\.)*+)" *(?![^{end}])', re.DOTALL)
        self._bare = re.compile(rf"[^{end}]*")
        self._cell = re.compile(rf'(?:"({_BODY})"|([^{end}]*))([{end}])')

    def standard(self, text: str, more: Callable[[], str] = str) -> str:
        """``text`` is whole lines, and ``more`` gives the next ones where it ends inside a cell."""
        if '"' not in text:
            return text
        pieces, done, at = [], 0, 0
        while (quote := _end(self._sound, text, at)) < len(text):
            start = quote
            while start > at and text[start - 1] == " " != self._separator:
                start -= 1
            if start and text[start - 1] not in (self._separator, "\n"):
                at = _end(self._bare, text, quote)
                continue
            while _STILL_OPEN.match(text, quote) and len(text) - quote < LONGEST_LINE and (lines := more()):
                text += lines
            cell, at = self._content(text, quote)
            pieces += [text[done:start], '"', cell.replace('"', '""'), '"']
            done = at
        return "".join([*pieces, text[done:]])

    def rows(self, text: str) -> list[tuple[int, list[str]]]:
        """The cells of each row, with the number of lines up to its end. Too slow for more than a file's start."""
        rows, row, n_lines = [], [], 0
        for quoted, bare, end in self._cell.findall(self.standard(text)):
            row.append((quoted.replace('""', '"') or bare).strip())
            n_lines += quoted.count("\n") + (end == "\n")
            if end == "\n":
                rows.append((n_lines, row))
                row = []
        return rows

    def _content(self, text: str, quote: int) -> tuple[str, int]:
        """What the cell that starts with this quote holds, and where it ends."""
        if (found := self._doubled.match(text, quote)) and not self._spans_rows(text, *found.span()):
            return found[1].replace('""', '"'), found.end()
        if (found := self._escaped.match(text, quote)) and not self._spans_rows(text, *found.span()):
            return re.sub(r'\\(["\\])', r"\1", found[1]), found.end()
        end = _end(self._bare, text, quote)
        return text[quote:end], end

    def _spans_rows(self, text: str, start: int, end: int) -> bool:
        """Whether two stray quotes, such as ditto marks, enclose lines of which each is a whole row."""
        if text.find("\n", start, end) < 0 or text.count(self._separator, start, end) < (
            5 if self._separator == "," else 1
        ):
            return False
        lines = text[text.rfind("\n", 0, start) + 1 : text.find("\n", end)].split("\n")
        return all(line.count(self._separator) == self._width - 1 for line in lines if line)


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    assert found is not None
    return found.end()
