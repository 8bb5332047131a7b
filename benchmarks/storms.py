"""The steps for storms, unseen weather and icing: on real fleets, on planted storms, and on planted losses to ice.

usage: run storms FLEETS [real] [measured] [gales] [ice]      FLEETS holds the fleet folders of docs/benchmarks.md

Each model is trained once, with the preset "fast", on the data before its case's first origin.
"""

import sys
import tomllib
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from cases import ALL_CASES, fleet_of
from compare import parser
from measuring import show
from sklearn.linear_model import LinearRegression

import windahead
from windahead import Fleet, clock
from windahead.evaluation.timetable import Timetable
from windahead.forecasting.forecaster import Forecaster
from windahead.models.base import all_leads
from windahead.postprocess.icing import risk

CASES = ALL_CASES | {"gefcom2014-24h": "--horizon 24h --every 24h --from 2013-01-01T00:00Z --to 2013-11-30T00:00Z"}
REAL = ["hornsrev-24h", "gefcom2014-24h", "gefcom2012-48h", "europe-day", "sotavento-24h", "longyuan-24h"]
REAL += ["europe-new", "hornsrev-new", "longyuan-new"]
STEPS = ["unseen-weather", "storms", "icing"]
PERCENTS = list(range(10, 100, 10))
STORM_FROM = 20  # m/s of forecast hub wind

Row = dict[str, Any]


def tables_of(folder: Path) -> dict[str, Any]:
    tables = {name: pl.read_parquet(folder / f"{name}.parquet") for name in ("measurements", "weather")}
    return tables | {"farms": pl.read_csv(folder / "farms.csv")} | tomllib.loads((folder / "fleet.toml").read_text())


def trained(fleet: Fleet, options: str, model: Any = "fleetnet") -> tuple[Forecaster, np.ndarray]:
    """The model, and the case's origins."""
    given = vars(parser.parse_args(["fleet", *options.split()]))
    horizon = clock.seconds(given["horizon"], "--horizon") // fleet.step
    origins = Timetable.of(fleet, horizon, given["from"], given["to"], given["every"], None).origins
    preset = "fast" if isinstance(model, str) else None
    return windahead.train(fleet, given["horizon"], model=model, until=given["from"], preset=preset), origins


def losses(model: Forecaster, fleet: Fleet, origins: np.ndarray) -> np.ndarray:
    """The farms' squared errors and pinball losses in shares of capacity: (2, lead, origin, farm)."""
    run = model.predict(fleet, origins, PERCENTS)
    errors = (fleet.actual_mw(run.times) - run.values[..., : len(fleet.names)]) / fleet.capacity
    probabilities = np.array(PERCENTS)[:, None, None, None] / 100
    pinball = np.maximum(probabilities * errors[1:], (probabilities - 1) * errors[1:]).mean(0)
    return np.stack([errors[0] ** 2, pinball]).swapaxes(1, 2)


def changes(on: np.ndarray, off: np.ndarray, where: np.ndarray | bool = True) -> str:
    """The change in RMSE and in pinball loss that a step brings."""
    squared, pinball = np.nansum(on * where, (1, 2, 3)) / np.nansum(off * where, (1, 2, 3))
    return f"{np.sqrt(squared) - 1:+.2%} / {pinball - 1:+.2%}"


def real(fleets: Path) -> Iterator[Row]:
    for case in REAL:
        with fleet_of(fleets, case) as folder:
            fleet = windahead.load_fleet(folder)
        model, origins = trained(fleet, CASES[case])
        on = losses(model, fleet, origins)
        off = losses(model.without(STEPS), fleet, origins)
        without_storms = losses(model.without("storms"), fleet, origins)
        wind = fleet.as_of(origins).hub_wind(all_leads(model.horizon) * fleet.step)
        in_storm = (wind >= STORM_FROM) & ~np.isnan(on[0])
        yield {
            "Case": case,
            "All three steps": changes(on, off),
            "`storms` alone": changes(on, without_storms),
            "Storm hours": int(in_storm.sum()),
            "`storms` in those": changes(on, without_storms, in_storm) if in_storm.any() else "",
        }


def measured(fleets: Path) -> Iterator[Row]:
    """sotavento without its weather, from every origin at which a gale was measured."""
    fleet = windahead.load_fleet(fleets / "sotavento", weather=False)
    model, origins = trained(fleet, "--horizon 4h --every 10min --from 2016-02-01T00:00Z --to 2016-12-30T00:00Z")
    wind = fleet.as_of(origins).measured(["wind_speed"], np.zeros(1, int)).ravel()
    origins = origins[wind >= STORM_FROM]
    on, off = losses(model, fleet, origins), losses(model.without("storms"), fleet, origins)
    yield {"Origins": len(origins), "`storms`": changes(on, off)}


def gales(fleets: Path) -> Iterator[Row]:
    """gefcom2012 with a day of planted wind. Half of the models trained only on hours of under 6 m/s at 10 m."""
    tables = tables_of(fleets / "gefcom2012")
    speed = pl.col("wind_speed_10m")
    windy_hours = tables["weather"].filter(speed > 6).select("time", "farm")
    calm = tables | {"measurements": tables["measurements"].join(windy_hours, ["time", "farm"], how="anti")}
    options = "--horizon 36h --every 24h --from 2010-10-01T00:00Z --to 2010-10-02T00:00Z"
    is_planted = pl.col("time").dt.date() == datetime(2010, 11, 27).date()
    for history, training in {"all": tables, "calm": calm}.items():
        for kind in ("fleetnet", "lightgbm", LinearRegression()):
            model, _ = trained(windahead.load_fleet(training), options, kind)
            row = {"History": history, "Model": model.name}
            for planted in (10, 13, 16, 18, 28, 45):
                weather = tables["weather"].with_columns(
                    pl.when(is_planted).then(planted).otherwise(speed).alias("wind_speed_10m")
                )
                fleet = windahead.load_fleet(tables | {"weather": weather})
                without, with_them = (at_noon(model.without(skip), fleet) for skip in (STEPS, None))
                row[f"{planted} m/s"] = f"{without} → {with_them}"
            yield row


def at_noon(model: Forecaster, fleet: Fleet) -> str:
    """The total's mean, q10 and q90 in MW, a day after the gate."""
    origin = int(datetime(2010, 11, 26, 12, tzinfo=UTC).timestamp())
    run = model.predict(fleet, np.array([origin]), [10, 90])
    mean, low, high = run.values[:, 0, 23, run.units.names.index("total")]
    return f"{mean:.1f} ({low:.1f}-{high:.1f})"


def with_planted_ice(folder: Path, loss: float) -> Fleet:
    """8 °C colder. The farm loses `loss` from the third hour of freezing fog until it is 1 °C again."""
    tables = tables_of(folder)
    weather = tables["weather"].sort("time").with_columns(pl.col("temperature_c") - 8)
    is_fog = (pl.col("temperature_c") < 0) & (pl.col("humidity_pct") > 95)
    thaws = (pl.col("temperature_c") > 1).cum_sum()
    iced = weather.select("time", is_iced=is_fog.cum_sum().over(thaws) >= 3)
    readings = tables["measurements"].sort("time").join_asof(iced, on="time")
    readings = readings.with_columns(pl.col("power_mw") * (1 - loss * pl.col("is_iced").fill_null(False)))
    return windahead.load_fleet(tables | {"weather": weather, "measurements": readings.drop("is_iced")})


def ice(fleets: Path) -> Iterator[Row]:
    for loss in (0, 0.3, 0.7):
        fleet = with_planted_ice(fleets / "sotavento", loss)
        for kind in ("fleetnet", "power-curve"):
            model, origins = trained(fleet, CASES["sotavento-24h"], kind)
            (learnt,) = [step.loss for step in model.steps if step.name == "icing"]
            on, off = losses(model, fleet, origins), losses(model.without("icing"), fleet, origins)
            yield {
                "Planted loss": f"{loss:.0%}",
                "Model": kind,
                "Learnt, at the last lead": "none" if learnt is None else f"{learnt[-1]:.0%}",
                "`icing`, where its risk is over 30%": changes(
                    on, off, risk(fleet.as_of(origins), model.horizon) > 0.3
                ),
            }


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    parts = {part.__name__: part for part in (real, measured, gales, ice)}
    for name in sys.argv[2:] or parts:
        show(list(parts[name](Path(sys.argv[1]))), f"storms-{name}")
