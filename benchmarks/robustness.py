"""What the default model loses to missing feeds and to new farms, and the small fleets that it is compared on.

usage: run robustness feeds FLEETS CASE ...      readings or the last weather run are hidden at every origin
       run robustness new FLEETS CASE ...        the first farm is held out of training, or has two weeks of history
       run robustness spoil FLEETS CASE ...      a tenth of the training history is spoiled
       run robustness cut FLEETS OUT             write each fleet with 3 months, with 6 months and with two farms
"""

import shutil
import sys
import tomllib
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from cases import CASES

import windahead
from windahead.evaluation.timetable import Timetable


def option(case: str, name: str) -> str:
    words = CASES[case].split()
    return words[words.index(f"--{name}") + 1]


def frames(folder: Path) -> dict:
    tables = {
        file.stem: pl.read_parquet(file)
        for file in folder.glob("*.parquet")
        if file.stem in ("measurements", "weather")
    }
    return tables | {"farms": pl.read_csv(folder / "farms.csv")} | tomllib.loads((folder / "fleet.toml").read_text())


def show(
    label: str, case: str, model: windahead.Forecaster, given: dict, truth: dict, farms: slice = slice(None)
) -> None:
    whole = windahead.load_fleet(truth)
    origins = Timetable.of(whole, model.horizon, *(option(case, name) for name in ("from", "to", "every"))).origins
    run = model.predict(windahead.load_fleet(given), origins, [10, 90])
    mean, low, high = (run.values[..., : len(whole.names)] / whole.capacity)[..., farms]
    actual = (whole.actual_mw(run.times) / whole.capacity)[..., farms]
    rmse = np.sqrt(np.nanmean((actual - mean) ** 2, (0, 1))).mean()
    cover = ((low <= actual) & (actual <= high)).sum() / (~np.isnan(actual)).sum()
    print(f"{case:<16}{label:<34}RMSE {rmse:.4f}  width {np.mean(high - low):.3f}  cover {cover:.3f}", flush=True)


def trained(case: str, fleet: dict, model: str = "fleetnet") -> windahead.Forecaster:
    return windahead.train(fleet, option(case, "horizon"), model=model, until=option(case, "from"))


def feeds(case: str, fleet: dict) -> None:
    model = trained(case, fleet)
    hidden = {
        "all feeds": {},
        "last hour missing": {"measurement_delay": "1h"},
        "a week missing": {"measurement_delay": "7d"},
    }
    if "issued_at" in fleet.get("weather", pl.DataFrame()).columns:
        hidden["last weather run missing"] = {"weather_delay": "12h"}
    for label, delays in hidden.items():
        show(label, case, model, fleet | delays, fleet)
    show("power-curve", case, trained(case, fleet, "power-curve"), fleet, fleet)


def new(case: str, fleet: dict) -> None:
    name, start = fleet["farms"]["farm"][0], datetime.fromisoformat(option(case, "from"))
    others = pl.col("farm") != name
    without = fleet | {key: fleet[key].filter(others) for key in ("farms", "measurements", "weather")}
    fortnight = fleet | {
        "measurements": fleet["measurements"].filter(others | (pl.col("time") > start - timedelta(days=14)))
    }
    unmetered = fleet | {"measurements": without["measurements"]}
    show(f"{name}: whole history", case, trained(case, fleet), fleet, fleet, slice(1))
    show(f"{name}: two weeks", case, trained(case, fortnight), fortnight, fleet, slice(1))
    show(f"{name}: never metered", case, trained(case, without), unmetered, fleet, slice(1))


def spoil(case: str, fleet: dict) -> None:
    """A tenth of the training history, in spells of twelve hours, suffers one of seven faults."""
    rows, rng = fleet["measurements"].join(fleet["farms"], on="farm", maintain_order="left"), np.random.default_rng(0)
    spell = rows.select(pl.struct("farm", pl.col("time").dt.truncate("12h")).rank("dense"))[:, 0].to_numpy()
    kind = np.where(rng.random(spell.max() + 1) < 0.1, rng.integers(7, size=spell.max() + 1), -1)[spell]
    kind[(rows["time"] > datetime.fromisoformat(option(case, "from"))).to_numpy()] = -1
    power, capacity = pl.col("power_mw"), pl.col("capacity_mw")
    first, jitter = power.first().over(pl.Series(spell)), capacity * pl.Series(rng.uniform(-0.002, 0.002, len(rows)))
    faults = [None, first, first + jitter, 3 * capacity, -999, pl.min_horizontal(power, 0.2 * capacity + jitter), 0]
    for number, fault in enumerate(faults):
        rows = rows.with_columns(power_mw=pl.when(pl.Series(kind == number)).then(fault).otherwise(power))
    given = fleet | {"measurements": rows.select(fleet["measurements"].columns)}
    show("clean history", case, trained(case, fleet), fleet, fleet)
    show("a tenth spoiled", case, trained(case, given), given, fleet)


def cut(fleets: Path, out: Path) -> None:
    starts = {case.partition("-")[0]: datetime.fromisoformat(option(case, "from")) for case in CASES if "-" in case}
    for name, start in starts.items():
        fleet = frames(fleets / name)
        filters = {f"{months}mo": pl.col("time") > start - timedelta(days=30.5 * months) for months in (3, 6)}
        for label, keep in (filters | {"two": pl.col("farm").is_in(fleet["farms"]["farm"][:2].to_list())}).items():
            (folder := out / label / name).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(fleets / name / "fleet.toml", folder / "fleet.toml")
            fleet["farms"].head(2 if label == "two" else len(fleet["farms"])).write_csv(folder / "farms.csv")
            for table in {"measurements", "weather"} & set(fleet):
                fleet[table].filter(keep).write_parquet(folder / f"{table}.parquet")


if __name__ == "__main__":
    job, fleets, *rest = sys.argv[1:]
    if job == "cut":
        cut(Path(fleets), Path(rest[0]))
    for case in rest if job != "cut" else []:
        {"feeds": feeds, "new": new, "spoil": spoil}[job](case, frames(Path(fleets, case.partition("-")[0])))
