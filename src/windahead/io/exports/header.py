"""Finding the header of a file whose columns are not known: it is what stands just above the first row of data."""

import re
from collections.abc import Callable, Sequence
from itertools import accumulate, zip_longest
from typing import NamedTuple

from windahead.io import units
from windahead.io.cells import HEADER_WITHIN, SPLIT_AT_SPACES, Header, Rows
from windahead.io.places import file_error

_WORD = r"[^\W\d_]{3,12}"
_DATE = re.compile(
    rf"'?([^\W\d_]{{2,10}}\.?,? )?"  # a weekday
    rf"(\d{{1,4}}(st|nd|rd|th|er)?[-/. 年] ?(de )?(\d{{1,2}}|{_WORD})[-/., 月]+(de )?\d{{1,4}}"
    rf"|{_WORD}[-./ ] ?\d\d?(st|nd|rd|th)?[-/, ]+\d{{2,4}})"
    r"(?![.,]?\d)[^;|\t]{0,60}"
    r"|(19[7-9]|20\d)\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"  # without marks
    r"((\d\d){0,3}(z|[-+][\d:]{2,5}|\.0)?|[t _]\d[^;|\t]{1,60})",
    re.IGNORECASE,
)
_RUNS_ON = re.compile(r"\d,\d+,|:\d\d,[^\d]|:\d\d,\d+[.,]")  # into the next cells, as when split at the wrong mark
_NUMBER = re.compile(r"[-+\u2212(]?[\d.,'\u2019 \u00a0\u202f]*\d([eE][-+]?\d+)?[-)]?( ?[kKMG]?Wh?)?")
_CLOCK = re.compile(
    r"(1899-12-3[01] |1900-01-0[01] )?\d\d?[ab]?[:h]\d\d(:\d\d(\.\d+)?)? ?([ap]\.?m\.?|z|uhr)?"
    r"( ?[-+\u2013] ?\d\d?:\d\d(:\d\d)?)?",
    re.IGNORECASE,
)
_MOST_DATED_TITLES = 5  # lines above a header that may hold a date
# Spaces also occur within cells, so what a split at spaces finds counts for less than what another split does.
_SPACED_LINE_WEIGHT = 0.5  # of a line of data
_SPACED_HEADING_WEIGHT = 0.4  # of a heading, in a table without dates
_TIE_BREAK_WEIGHT = 0.001  # of any line of data, even a badly split one. All of them weigh less than one clean line.
_NUMBERS_OUTWEIGH_DATES = 2  # with more than this many times the lines, rows of numbers are the data
_FEWEST_CELLS = 2  # in a header or a row of data. A line with only one is a title or a note.
_CELLS_PER_NUMBER = 3  # at most, in a row of data
_CELLS_PER_UNIT = 3  # at most, in a row of units
_SHORTEST_HEADING = 4  # characters. A row of numbers and shorter words is data.
_NUMBERS_WITHIN = 2  # lines below the header of a table without dates


def is_date(cell: str) -> bool:
    """Whether a cell begins with a date."""
    return bool(_DATE.fullmatch(cell.strip())) and not _RUNS_ON.search(cell) and not _is_grouped_number(cell)


def _is_grouped_number(cell: str) -> bool:
    return bool(re.fullmatch(r"\d{1,3}([. ]\d{3})+([.,]\d+)?", cell.strip()))


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def is_clock(cell: str) -> bool:
    """Whether a cell is a time of day, or a range of two."""
    return bool(_CLOCK.fullmatch(cell.strip()))


class _Body(NamedTuple):
    """The lines that look like data under one way of splitting, and how well they do."""

    score: float
    split: int
    lines: list[int]


def locate(splits: Sequence[Rows], name: str) -> Header:
    """The header above the rows with dates. Where those are only titles, or absent, the one above rows of numbers."""
    body = _best_body(splits, _column_of_date)
    numbers = _best_body(splits, _column_of_number)
    # A large reading may look like a date too, as 20260113 W does.
    has_more_numbers = len(numbers.lines) > _NUMBERS_OUTWEIGH_DATES * len(body.lines)
    if has_more_numbers and numbers.lines[-1] >= max(body.lines, default=0):
        body = numbers
    if not body.lines:
        raise file_error(
            name, f"has no row with a date in its first {HEADER_WITHIN} lines. Check that it is the export."
        )

    rows = splits[body.split]
    later_lines = body.lines[len(body.lines) // 2 :]  # the first may be titles
    width = max(_width(rows[line]) for line in later_lines)
    first = next(line for line in reversed(body.lines) if not _continues(rows, body.lines, line, width))
    while first and _is_bare_time(rows[first - 1]):  # rows whose values are empty
        first -= 1
    headings = _headings(rows[:first], width)
    if headings:
        return Header(body.split, headings, first)
    count = max(len(rows[line]) for line in later_lines)
    return Header(body.split, [str(number) for number in range(1, count + 1)], first)


def _is_bare_time(row: Sequence[str]) -> bool:
    return len(row) > 1 and _width(row) == 1 and is_number(row[0])


def _column_of_date(row: Sequence[str]) -> int | None:
    return next((index for index, cell in enumerate(row) if is_date(cell)), None)


def _column_of_number(row: Sequence[str]) -> int | None:
    """Of the first number or time of day, in a row that has at least two and is not mostly words."""
    numbers = [index for index, cell in enumerate(row) if is_number(cell) or is_clock(cell)]
    return numbers[0] if len(numbers) >= max(_FEWEST_CELLS, _filled(row) / _CELLS_PER_NUMBER) else None


def _best_body(splits: Sequence[Rows], column_of: Callable[[Sequence[str]], int | None]) -> _Body:
    """Of the ways to split the lines, the one in which `column_of` finds the same column in the most rows."""
    bodies = []
    for split, rows in enumerate(splits):
        columns = [column_of(row) if _filled(row) >= _FEWEST_CELLS else None for row in rows]
        usual = max(sorted({column for column in columns if column is not None}), key=columns.count, default=-1)
        lines = [line for line, column in enumerate(columns) if column == usual]
        clean = sum(_is_split_cleanly(rows[line]) for line in lines)
        weight = _SPACED_LINE_WEIGHT if split == SPLIT_AT_SPACES else 1
        bodies.append(_Body(clean * weight + len(lines) * _TIE_BREAK_WEIGHT, split, lines))
    return max(bodies, key=lambda body: body.score)


def _is_split_cleanly(row: Sequence[str]) -> bool:
    """A cell that still holds a separator was split wrongly."""
    return not any(re.search(r"[;\t|]", cell) for cell in row)


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _spans(row: Sequence[str], width: int) -> bool:
    """Whether a row is as wide as data of this `width`, or one cell short."""
    return _width(row) >= max(_FEWEST_CELLS, width - 1)


def _width(row: Sequence[str]) -> int:
    """The cells up to the last that is filled."""
    return max((index + 1 for index, cell in enumerate(row) if cell.strip()), default=0)


def _continues(rows: Rows, lines: list[int], line: int, width: int) -> bool:
    """Whether a row of data continues earlier ones. A title may hold a date too, but then the header lies between."""
    position = lines.index(line)
    if position == 0:
        return False
    between = rows[lines[position - 1] + 1 : line]
    undated = [row for row in between if _spans(row, width) and not any(map(is_date, row))]
    headers = [row for row in undated if any(map(_may_be_heading, row))]
    is_repeated = any(row in rows[: lines[0]] for row in headers)
    return not headers or is_repeated or position > _MOST_DATED_TITLES


def _may_be_heading(cell: str) -> bool:
    return len(cell) >= _SHORTEST_HEADING and not is_number(cell) and not is_clock(cell)


def _headings(above: Rows, width: int) -> list[str]:
    """From the last one or two wide rows above the data. Empty if the file has no header."""
    wide = [row for row in above if _spans(row, width) and _filled(row) >= width / 2]
    if not wide:
        return []
    last = list(wide[-1])
    if any(map(is_date, last)) and not all(is_date(cell) or not cell for cell in last[1:]):
        return []
    upper = wide[:-1]
    unit_row: list[str] = []
    if upper and _holds_units(last):
        unit_row = last
        last = list(upper.pop())
    if upper and len(set(filter(None, last))) < _filled(last):  # names repeat, so the row above tells them apart
        groups: list[str] = list(accumulate(upper[-1], _or_the_one_before))
        last = [f"{group} {name}" for group, name in zip_longest(groups, last, fillvalue="")]
    for index, unit in enumerate(unit_row[: len(last)]):
        if units.named(unit):
            last[index] += f" [{unit.strip('[]() ')}]"
    return [last[0].strip().lstrip("# "), *(cell.strip() for cell in last[1:])]


def _or_the_one_before(before: str, cell: str) -> str:
    """A merged cell has its text only in the first of its columns."""
    return cell or before


def _holds_units(row: Sequence[str]) -> bool:
    named = sum(bool(units.named(cell)) for cell in row)
    return _CELLS_PER_UNIT * named >= sum(len(cell) > 1 for cell in row) > 0


def locate_undated(splits: Sequence[Rows], name: str) -> Header:
    """For a table of farms or turbines: the widest row of words that has a row with a number below it."""
    found = []
    for split, rows in enumerate(splits):
        for line, row in enumerate(rows):
            below = rows[line + 1 : line + 1 + _NUMBERS_WITHIN]
            if _width(row) >= _FEWEST_CELLS and not _has_number(row) and any(map(_has_number, below)):
                found.append((split, line))
    if not found:
        raise file_error(name, "has no header above rows of farms. Give it the columns farm and capacity_mw.")

    def merit(place: tuple[int, int]) -> tuple[float, int]:
        """Of equally wide rows, the first is best."""
        split, line = place
        weight = _SPACED_HEADING_WEIGHT if split == SPLIT_AT_SPACES else 1
        return weight * _width(splits[split][line]), -line

    split, line = max(found, key=merit)
    return Header(split, [cell.strip().lstrip("# ") for cell in splits[split][line]], line + 1)


def _has_number(row: Sequence[str]) -> bool:
    return any(map(is_number, row))
