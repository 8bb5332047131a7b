"""Finding the header of a file whose columns are not known: it is what stands just above the first dated row."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from windahead.errors import InputError
from windahead.io import units
from windahead.io.cells import HEADER_WITHIN, Header, Rows

_DATE = re.compile(
    r"'?([a-z]{3,9},? )?(\d{1,4}[-/. 年] ?(\d{1,2}|[a-z]{3,9})[-/., 月]+\d{1,4}|[a-z]{3,9}\.? \d\d?,? \d{4})"
    r"(?![.,]\d)[^;|\t]{0,60}"
    r"|(19|20)\d\d[01]\d[0-3]\d([t _]?[\d:]{4,8}z?)?",
    re.IGNORECASE,
)
_COUNT = re.compile(r"[34]\d{4}([.,]\d+)?|[12]\d{9}(\d{3})?")  # a spreadsheet's days, or Unix time
_NUMBER = re.compile(r"[-+\u2212]?[\d.,' \u00a0\u202f]*\d([eE][-+]?\d+)?")


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell.strip())) and not re.search(r"\d,\d+,|:\d\d,[^\d]|:\d\d,\d+[.,]", cell)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def locate(splits: Sequence[Rows], name: str) -> Header:
    """Of the ways to split the lines, the one that gives the most rows with a date, at one width."""
    best: tuple[float, int, list[int]] = (0, 0, [])
    for dated in (is_date, lambda cell: bool(_COUNT.fullmatch(cell.strip()))):
        for split, rows in enumerate(splits):
            shapes = [
                next((k for k, cell in enumerate(row) if dated(cell)), -1) if sum(map(bool, row)) > 1 else -1
                for row in rows
            ]
            column = max((k for k in set(shapes) if k >= 0), key=shapes.count, default=-2)
            lines = [line for line, shape in enumerate(shapes) if shape == column]
            clean = sum(not any(re.search(r"[;\t|]", cell) for cell in rows[line]) for line in lines) * (
                0.5 if split == 4 else 1
            )
            best = max(best, (clean + len(lines) / 1000, -split, lines))
        if best[0]:
            break
    split, lines = -best[1], best[2]
    if not lines:
        for split, rows in enumerate(splits):
            for line, row in enumerate(rows):
                if {"year", "month", "day"} <= {cell.strip().lower() for cell in row}:
                    return Header(split, [cell.strip() for cell in row], line + 1)
        raise InputError(
            f"{name} has no row with a date in its first {HEADER_WITHIN} lines. Check that it is the export."
        )
    rows = splits[split]
    width = max(_width(rows[line]) for line in lines[len(lines) // 2 :])
    first = next(line for line in reversed(lines) if not _follows(rows, lines, line, width))
    above = [row for row in rows[:first] if _width(row) >= max(2, width - 1) and sum(map(bool, row)) >= width / 2][-2:]
    if above and any(map(is_date, above[-1])) and not all(is_date(cell) or not cell for cell in above[-1][1:]):
        above = []
    if (
        len(above) == 2
        and sum(bool(units.named(cell)) for cell in above[1]) * 3 >= sum(len(cell) > 1 for cell in above[1]) > 0
    ):
        above[1] = [
            f"{heading} [{unit.strip('[]()')}]" if units.named(unit) else heading
            for heading, unit in zip(above[0], [*above[1], *[""] * width], strict=False)
        ]
    elif len(above) == 2 and len(set(filter(None, above[1]))) < sum(map(bool, above[1])):  # two rows of headings
        above[1] = [f"{upper} {lower}" for upper, lower in zip_longest(*above, fillvalue="")]
    headings = [cell.strip() for cell in above[-1]] if above else []
    headings += [""] * (max(len(rows[line]) for line in lines[len(lines) // 2 :]) - len(headings)) * (not above)
    headings[0] = headings[0].lstrip("# ")
    return Header(
        split, [heading or (str(number) if not above else "") for number, heading in enumerate(headings, 1)], first
    )


def _width(row: Sequence[str]) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell.strip()), default=0)


def _follows(rows: Rows, lines: list[int], line: int, width: int) -> bool:
    """Whether a dated row continues earlier ones. A title may hold a date too, but then the header lies between."""
    if line == lines[0]:
        return False
    between = rows[lines[lines.index(line) - 1] + 1 : line]
    is_header = [row for row in between if _width(row) >= max(2, width - 1) and not any(map(is_date, row))]
    return not is_header or any(row in rows[: lines[0]] for row in is_header) or lines.index(line) > 5


def locate_undated(splits: Sequence[Rows], name: str) -> Header:
    """For a table of farms: the widest row of words that has a row with a number below it."""
    found = [
        (_width(row) * (0.4 if split == 4 else 1), -line, -split)
        for split, rows in enumerate(splits)
        for line, row in enumerate(rows)
        if _width(row) > 1
        and not any(map(is_number, row))
        and any(any(map(is_number, below)) for below in rows[line + 1 : line + 3])
    ]
    if not found:
        raise InputError(f"{name} has no header above rows of farms. Give it the columns farm and capacity_mw.")
    _, line, split = max(found)
    return Header(-split, [cell.strip().lstrip("# ") for cell in splits[-split][-line]], 1 - line)
