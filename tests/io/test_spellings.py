"""Known readings, written in random layouts and spellings, are read exactly or get a question. None is misread."""

import csv
import io
import random
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from as_a_command import with_flags  # noqa: F401
from helpers import readings

import windahead
from windahead import InputError

ZONES = ["UTC", "Europe/Berlin", "America/Chicago", "Asia/Kolkata"]
DAYS = [(2026, 1, 2), (2025, 7, 13), (2026, 3, 28), (2025, 10, 25), (2026, 3, 7), (2025, 11, 1), (2025, 12, 31)]
DATES = {  # and the option that settles the order
    "%Y-%m-%d": {}, "%Y/%m/%d": {}, "%Y%m%d": {}, "%d-%b-%Y": {}, "%b %d, %Y": {}, "%a, %d %B %Y": {},
    "%d.%m.%Y": {"day_first": True}, "%d/%m/%Y": {"day_first": True}, "%d.%m.%y": {"day_first": True},
    "%m/%d/%Y": {"day_first": False}, "%-m/%-d/%y": {"day_first": False}, "%y/%m/%d": {"year_first": True},
}  # fmt: skip
CLOCKS = ["%H:%M", "%H:%M:%S", "%-H:%M", "%I:%M %p", "%H:%M:%S.000"]
NUMBERS = [(".", ""), (".", ","), (",", ""), (",", "."), (",", " "), (".", "'")]  # the decimal mark, and the grouping
PER_MW = {"MW": 1, "kW": 1000, "W": 10**6, "MWh": 1, "kWh": 1000}
LAYOUTS = ["stamp", "offset", "date and time", "parts", "range", "periods", "day per row", "unix"]


class Export:
    """A random file, with the readings that it holds and the true answer to each question."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.zone, self.step = ZoneInfo(rng.choice(ZONES)), timedelta(minutes=rng.choice([10, 15, 30, 60]))
        self.layout, self.stamps, self.unit = (
            rng.choice(LAYOUTS),
            rng.choice(["start", "end"]),
            rng.choice(list(PER_MW)),
        )
        self.date, self.clock, self.number = rng.choice(list(DATES)), rng.choice(CLOCKS), rng.choice(NUMBERS)
        day = DAYS[0] if self.layout == "day per row" else rng.choice(DAYS)  # such files cannot hold a clock change
        count = 2 * (timedelta(days=1) // self.step) if self.layout == "day per row" else rng.choice([8, 70, 330])
        if self.layout in ("day per row", "periods", "range"):
            self.stamps = "start"
        first = datetime(*day, tzinfo=self.zone).astimezone(UTC)
        self.starts = [first + index * self.step for index in range(count)]
        self.mw = [round(rng.uniform(0.2, 30) * 1000 / 12) * 12 / 1000 for _ in self.starts]
        self.answers = {
            "--timezone": {"timezone": self.zone.key},
            "--stamps": {"stamps": self.stamps},
            "--unit": {"unit": self.unit},
            "--decimal": {"decimal": self.number[0]},
            "--interval": {"interval": self.step},
            "--confirm": {"decimal": self.number[0]},  # of values that are a thousand times too small
            "--counter": {"counter": False},
            "--day-first": DATES[self.date] or {"day_first": True},
            "--year-first": DATES[self.date] or {"day_first": True},
        }

    def due(self):
        return {f"{start + self.step:%Y-%m-%d %H:%M}": mw for start, mw in zip(self.starts, self.mw, strict=True)}

    def value(self, mw):
        hours = self.step / timedelta(hours=1) if self.unit.endswith("h") else 1
        text = f"{mw * hours * PER_MW[self.unit]:,.3f}".rstrip("0").rstrip(".")
        return text.translate({ord("."): self.number[0], ord(","): self.number[1]})

    def time_cells(self, start):
        local, end = start.astimezone(self.zone), (start + self.step).astimezone(self.zone)
        stamp, whole = local if self.stamps == "start" else end, f"{self.date} {self.clock}"
        midnight = datetime(local.year, local.month, local.day, tzinfo=self.zone).astimezone(UTC)
        return {
            "stamp": {"Timestamp": f"{stamp:{whole}}"},
            "offset": {"Timestamp": stamp.isoformat()},
            "unix": {"Timestamp": int(stamp.timestamp())},
            "date and time": {"Date": f"{stamp:{self.date}}", "Time": f"{stamp:{self.clock}}"},
            "parts": {name: getattr(stamp, name.lower()) for name in ("Year", "Month", "Day", "Hour", "Minute")},
            "range": {"Interval": f"{local:{whole}} - {end:{whole}}"},
            "periods": {"Date": f"{local:{self.date}}", "Period": 1 + (start - midnight) // self.step},
        }[self.layout]

    def rows(self):
        rng = self.rng
        if self.layout == "day per row":
            days = {}
            for start, mw in zip(self.starts, self.mw, strict=True):
                local = start.astimezone(self.zone)
                days.setdefault(local.date(), {"Date": f"{local:{self.date}}"})[f"{local:%H:%M}"] = self.value(mw)
            return list(days.values())
        heading = rng.choice(["Power ({})", "OUTPUT [{}]", "generation_{}", "Active power"]).format(self.unit)
        extra = rng.choice([{}, {"Comment": "ok"}])
        return [
            self.time_cells(start) | {heading: self.value(mw)} | extra
            for start, mw in zip(self.starts, self.mw, strict=True)
        ]

    def text(self):
        rng, rows, file = self.rng, self.rows(), io.StringIO()
        writer = csv.writer(
            file,
            delimiter=rng.choice(",;\t|"),
            lineterminator=rng.choice(["\n", "\r\n"]),
            quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        )
        writer.writerows(rng.choice([[], [["Wind report"], []], [["# Exported 2026-12-24 09:00"]]]))
        writer.writerow(rows[0])
        for row in rows:
            writer.writerows([row.values(), *[[]] * (rng.random() < 0.02)])
        return file.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))


def check(seed, folder):
    export, options = Export(seed), {"farm": "Hill", "capacity": 30}
    (path := folder / "export.csv").write_bytes(export.text())
    for _ in range(3):
        try:
            windahead.import_files(path, folder / "fleet", **options)
            break
        except InputError as error:
            asked = re.findall(r"^  (--[a-z-]+)", str(error), re.MULTILINE)
            assert asked, f"refused without a question: {error}"
            assert set(asked) <= set(export.answers), str(error)
            options |= {name: value for option in asked for name, value in export.answers[option].items()}
    found, due = readings(folder / "fleet"), export.due()
    assert found == pytest.approx({time: due.get(time) for time in found}, abs=2e-4)
    # A file that ends within the hour that clocks repeat does not say which of the two it holds.
    last = (export.starts[-1] + export.step).astimezone(export.zone)
    is_cut_short = last.replace(fold=0).utcoffset() != last.replace(fold=1).utcoffset()
    assert len(found) == len(due) or is_cut_short


@pytest.mark.parametrize("seed", range(120))
def test_a_random_export_is_read_exactly_once_its_questions_are_answered(seed, tmp_path):
    check(seed, tmp_path)
