"""Fuzz the parsers of stamps and numbers. usage: run fuzzing MINUTES [SEED]

A known value is spelled in a random way, and must be read exactly. Then the spelling is damaged at random. It may be
refused, but it may raise nothing, and whatever is read from it must be borne out by its digits.
"""

import random
import re
import sys
import time
import unicodedata
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import polars as pl

from windahead.io import numbers, stamps
from windahead.io.sheets import Sheet

DATES = {"%Y-%m-%d": None, "%Y%m%d": None, "%d-%b-%Y": None, "%A, %B %d, %Y": None, "%d.%m.%Y": "dmy"}
DATES |= {"%d/%m/%y": "dmy", "%-m/%-d/%Y": "mdy", "%y-%m-%d": "ymd", "%d %m %Y": "dmy", "%Y年%m月%d日": None}
CLOCKS = [" %H:%M:%S", "T%H:%M:%S", " %-I:%M:%S %p", " %H.%M.%S", ", %H:%M:%S.000", " %I:%M:%S%p"]
OFFSETS = {"": 0, "Z": 0, " UTC": 0, "+01:00": 60, "-0330": -210, " GMT+8": 480, " (UTC)": 0}
NOISE = "0123456789 .,:-+/'()eETZaApPmMhb%\t\u2212\u00a0\u0663\uff11\u00b2\u00bd\x00"
BATCH = 2000


def damaged(text: str, rng: random.Random) -> str:
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(["", rng.choice(NOISE), text[at : at + 3]]) + text[at + rng.randint(0, 2) :]
    return text


def digit_runs(text: str) -> list[str]:
    return re.findall(r"[0-9]+", unicodedata.normalize("NFKC", text))


def try_stamps(rng: random.Random) -> Iterator[str]:
    date, order = rng.choice(list(DATES.items()))

    def read(texts: list[str]) -> list[int | None]:
        parsed = stamps.parse_texts(pl.Series(texts), Sheet("fuzz", pl.DataFrame()), "cell", order or "dmy")
        instants = parsed["wall"] - parsed["offset"].fill_null(0)
        return [instant if instant and 0 < instant < 4e9 else None for instant in instants]  # others are refused

    def spelled(moment: datetime) -> str:
        offset, minutes = rng.choice(list(OFFSETS.items()))
        return (moment + timedelta(minutes=minutes)).strftime(date + rng.choice(CLOCKS)) + offset

    moments = [datetime(2000, 1, 2, tzinfo=UTC) + timedelta(seconds=rng.randrange(10**9)) for _ in range(BATCH)]
    texts = list(map(spelled, moments))
    for moment, text, found in zip(moments, texts, read(texts), strict=True):
        if found != moment.timestamp():
            yield f"misread {text!r} as {found}"
    texts = [damaged(text, rng) for text in texts]
    for text, found in zip(texts, read(texts), strict=True):
        if found and not re.fullmatch(r"[-+\d.,e]+", text.lower()):  # that is a count of days or seconds
            days = [datetime.fromtimestamp(found + shift, UTC) for shift in (-86400, 0, 86400)]  # offsets move the day
            digits = " ".join(digit_runs(text))
            if not any(f"{day:%y}" in digits and str(day.day) in digits for day in days):
                yield f"invented {days[1]} from {text!r}"


def try_numbers(rng: random.Random) -> Iterator[str]:
    mark, group = rng.choice([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u00a0"), (".", "'")])

    def spelled(value: float) -> str:
        text = f"{value:,.{rng.randint(5, 7) * (value % 1 != 0)}f}".translate({ord("."): mark, ord(","): group})
        return rng.choice([text, text.replace("-", "\u2212"), f"({text[1:]})" if text[0] == "-" else f"+{text}"])

    values = [round(rng.uniform(-1, 1) * 10 ** rng.randint(0, 8), rng.randint(0, 5)) for _ in range(BATCH)]
    texts = list(map(spelled, values))
    for value, text, found in zip(values, texts, numbers.parse_texts(pl.Series(texts), mark), strict=True):
        if found != value:
            yield f"misread {text!r} as {found}, with the mark {mark}"
    texts = [damaged(text, rng) for text in texts]
    for text, found in zip(texts, numbers.parse_texts(pl.Series(texts), mark), strict=True):
        if found is not None and "e" not in text.lower() and not is_borne_out(found, text, mark):
            yield f"invented {found} from {text!r}, with the mark {mark}"


def is_borne_out(number: float, text: str, mark: str) -> bool:
    """Digits may be parted only before the mark, into groups of thousands or India's lakhs."""
    whole, _, fraction = (digit_runs(part) for part in text.partition(mark))
    is_grouped = all(len(run) in (2, 3) for run in whole[1:]) and (len(whole) < 2 or len(whole[-1]) == 3)
    if not is_grouped or len(fraction) > 1 or re.search("[\u00b2\u00bd]", text):
        return False
    return abs(number) == float(f"0{''.join(whole)}.{''.join(fraction)}0")


if __name__ == "__main__":
    rng, end = random.Random(int(sys.argv[2]) if sys.argv[2:] else 0), time.monotonic() + 60 * float(sys.argv[1])
    counts: Counter[str] = Counter()
    while time.monotonic() < end:
        counts["stamps, and as many numbers"] += 2 * BATCH
        for fault in (*try_stamps(rng), *try_numbers(rng)):
            counts["faults"] += 1
            print(fault)
    print(dict(counts))
    sys.exit(counts["faults"] > 0)
