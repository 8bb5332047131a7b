"""The named features, and features of a user's own."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from helpers import START, breeze, frames, hours, numbers, run
from own_models import Blend, is_weekend
from polars.testing import assert_frame_equal

import windahead
from windahead import InputError, ModelError
from windahead.simulation.trials import spoiled_after, with_farm_renamed, with_late_readings

ORIGIN = datetime(2026, 2, 20, tzinfo=UTC)


def rising(minutes):
    """A farm of 100 MW whose power rises by half a MW an hour, for six days."""
    steps = np.arange(6 * 24 * 60 // minutes + 1)
    times = [START + timedelta(minutes=minutes * int(step)) for step in steps]
    readings = pl.DataFrame({"time": times, "farm": "a", "power_mw": steps * minutes / 120})
    return {"farms": pl.DataFrame({"farm": ["a"], "capacity_mw": 100.0}), "measurements": readings}


@pytest.mark.parametrize("minutes", [10, 15, 30, 60])
def test_a_name_means_the_same_at_any_step(minutes):
    row = windahead.features(rising(minutes), "6h").row(-1, named=True)
    expected = {"lead_hours": 6, "last_power": 0.72, "power_change_1h": 0.005, "max_power_6h": 0.72, "hour_sin": 1}
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    # The oldest sample stands for the hours from 22.5 to 26.5 back, so the samples are 13 hours old on average.
    assert row["power_below_mean_24h"] == pytest.approx(-13 * 0.005, abs=0.002)


def test_the_weather_is_that_of_the_target_in_its_own_units():
    tables = frames({"a": breeze(200)}, weather_known_ahead="1d")
    speed = np.where(np.arange(220) <= 199, 5.0, 10.0)
    middles = hours(*np.arange(220) - 0.5)
    tables["weather"] = pl.DataFrame({"time": middles, "farm": "a", "wind_speed": speed, "wind_direction": 90.0})
    row = windahead.features(tables, "2h").row(-1, named=True)
    expected = {"wind_speed": 10, "wind_at_target": 2, "wind_before_6h": 1, "east_wind": 2, "north_wind": 0}
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=0.03)


def test_every_column_has_a_unit_and_a_sentence_and_the_model_lists_what_it_reads(simulated):
    table = windahead.features(simulated, "3h", at=ORIGIN)
    assert table.columns == ["origin", "time", "farm", *table.meanings["feature"], "simulated"]
    assert table.meanings.filter((pl.col("unit") == "") | ~pl.col("about").str.ends_with(".")).is_empty()
    model = windahead.train(simulated, "3h", until=ORIGIN, model="lightgbm", settings={"rounds": 2, "rows": 500})
    assert_frame_equal(model.feature_table, table.meanings)
    assert_frame_equal(windahead.features(simulated, model=model, at=ORIGIN), table)


def test_a_neighbours_wind_is_that_farms_in_a_new_farms_rows_too(simulated):
    model = windahead.train(simulated, "1h", model=Blend)
    rows = windahead.features(with_farm_renamed(simulated, "sim-3", "new"), model=model)
    assert rows["wind_of_sim-1"].to_list() == [rows.filter(farm="sim-1")["wind"].item()] * 3


def test_no_row_knows_what_came_after_its_origin(simulated):
    tables = with_late_readings(simulated, [ORIGIN])
    at = [ORIGIN + timedelta(days=3), ORIGIN]
    clean, spoiled = (windahead.features(fleet, "3h", at=at) for fleet in (tables, spoiled_after(tables, ORIGIN)))
    assert_frame_equal(clean.filter(origin=ORIGIN), spoiled.filter(origin=ORIGIN), check_exact=True)
    assert not clean.equals(spoiled)


def test_the_command_lists_them_and_writes_their_values(folder, tmp_path):
    for _ in range(2):  # the second time over its own result
        done = run("features", folder, "--horizon", "2h", "--out", tmp_path / "features.csv")
        assert "last_power (share of capacity)\n  The last reading" in done.stdout
    assert pl.read_csv(tmp_path / "features.csv").height == 3 * 2


def test_the_tables_draw_themselves(simulated):
    table = windahead.features(simulated, "3h")
    (line,) = table.filter(farm="sim-2").plot("wind_speed").data
    assert (line.name, list(line.y)) == ("wind_speed (m/s)", table.filter(farm="sim-2")["wind_speed"].to_list())
    assert sum(len(points.x) for points in windahead.clusters(simulated, 2).plot().data) == 3
    with pytest.raises(InputError, match="Did you mean 'wind_speed'"):
        table.plot("windspeed")


@pytest.mark.parametrize(
    ("model", "settings"), [("lightgbm", {"rows": 5000}), ("fleetnet", {"steps": 300, "members": 1, "blend": 0})]
)
def test_a_model_learns_from_a_feature_of_your_own_and_its_file_names_it(model, settings, tmp_path):
    """The farm gives 2 MW on weekdays and 8 at weekends. The forecast is from Friday evening."""
    times = hours(*range(24 * 85 + 21))
    noise = np.random.default_rng(0).normal(0, 0.1, len(times))
    tables = frames({"a": np.where([time.weekday() > 4 for time in times], 8, 2) + noise})
    trained = windahead.train(tables, "6h", model=model, features=is_weekend, settings=settings, out=tmp_path / "model")
    table = windahead.forecast(trained, tables)
    assert table.filter(unit="a")["mean_mw"].to_list() == pytest.approx([2, 2, 2, 8, 8, 8], abs=1)
    assert trained.feature_table.row(-1) == ("is_weekend", "0 or 1", is_weekend.__doc__)

    with pytest.raises(InputError, match=r"trusted=\['own_models.is_weekend'\]"):
        windahead.load_model(tmp_path / "model")
    loaded = windahead.load_model(tmp_path / "model", trusted=[is_weekend])
    assert numbers(windahead.forecast(loaded, tables)).tolist() == numbers(table).tolist()


def later_power(rows):
    return rows["last_power"].shift(-50)


def centred_power(rows):
    return pl.col("last_power") - pl.col("last_power").mean()


def lowest_of_the_week(rows):
    return pl.col("last_power").min().over("farm", pl.col("origin").dt.week())


def last_power(rows):
    return rows["last_power"]


def misspelt(rows):
    return rows["last_pwer"]


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (later_power, ModelError, "another number among other rows"),
        (centred_power, ModelError, "another number among other rows"),
        (lowest_of_the_week, ModelError, "another number among other rows"),
        (misspelt, ModelError, "The feature misspelt failed with ColumnNotFoundError"),
        (last_power, InputError, "there is a column 'last_power' already"),
        ([is_weekend, is_weekend], InputError, "is_weekend is given twice"),
        (lambda rows: 1, InputError, "not a function with a name"),
        ("weekend", InputError, "no feature 'weekend' is installed"),
    ],
)
def test_a_wrong_feature_is_refused(function, error, message):
    with pytest.raises(error, match=message):
        windahead.features(frames({"a": breeze(200)}), "2h", features=function)


def test_a_feature_is_shown_one_origin_at_a_time_in_a_backtest(simulated):
    def later_origins(rows):
        """Zero on all rows of training, so that its check cannot tell."""
        return (pl.col("origin").max() > pl.col("origin")) & (pl.col("origin") > ORIGIN)

    class Tells(Blend):
        def predict(self, snapshot):
            return snapshot.future["later_origins"]

    result = windahead.backtest(simulated, "2h", model=Tells, features=later_origins, start=ORIGIN)
    assert result.forecasts["mean_mw"].max() == 0


def test_a_model_that_reads_no_features_refuses_yours(simulated):
    with pytest.raises(InputError, match="features: persistence cannot read them"):
        windahead.train(simulated, "2h", model="persistence", features=is_weekend)
