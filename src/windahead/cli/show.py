"""Results for a terminal. Heavy libraries are imported where they are used, to keep --help quick."""

import logging
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

    from windahead import Backtest, Forecaster
    from windahead.api.tuning import Tuning
    from windahead.evaluation.papers.claims import Reproduction


class Notices(logging.Handler):
    """Prints each notice once, to whatever standard error is at the time, since progress bars replace it."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage() not in self.said:
            self.said.add(record.getMessage())
            print(("Note: " if record.levelno > logging.INFO else "") + record.getMessage(), file=sys.stderr)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> None:
    """The first `labels` columns are text, and the rest are figures."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=0)
    for index, name in enumerate(header):
        shown.add_column(name, justify="left" if index < labels else "right", overflow="fold")
    for row in rows:
        shown.add_row(*map(str, row))
    print(title)
    Console(markup=False, emoji=False, highlight=False).print(shown)


def percent(share: float | None, digits: int = 2) -> str:
    return "" if share is None else f"{100 * share:.{digits}f}"


def _span(result: "Backtest") -> str:
    used, simulated = result.settings, "Simulated fleet: " * result.fleet.simulated
    return f"{simulated}{len(result.actual_mw)} origins from {used['from']} to {used['to']}, {used['horizon']} ahead."


def backtest(result: "Backtest", folder: Path) -> None:
    columns = {"farm_rmse": 2, "farm_pinball": 2, "farm_coverage80": 0, "farm_skill": 1}
    columns |= {"total_rmse": 2, "total_coverage80": 0, "total_skill": 1}
    table(
        f"{_span(result)}\nErrors in % of capacity; cover of the 80% interval and skill against persistence in %.",
        [
            "\nmodel",
            *(name.replace("_", "\n").replace("rmse", "RMSE").replace("coverage80", "cover") for name in columns),
        ],
        (
            [row["model"], *(percent(row[c], digits) for c, digits in columns.items())]
            for row in result.summary.to_dicts()
        ),
    )
    if result.method.gate:
        for row in result.judgements["costs"].filter(level="total").to_dicts():
            print(
                f"{row['model']}: deviations cost {row['schedule_cost']:,.0f}, and {row['mean_cost']:,.0f} if the mean "
                "is scheduled."
            )
    print(f"Report: {folder / 'report.html'}")


def trained(model: "Forecaster", path: Path) -> None:
    from windahead import clock

    farms = f"{len(model.farms)} {'simulated ' * model.simulated}farm{'s' * (len(model.farms) > 1)}"
    print(
        f"Trained {model.name} on {farms}, "
        f"{clock.spell(model.horizon * model.step)} ahead in steps of {clock.spell(model.step)}, "
        f"{'with' if model.weather else 'without'} weather, on data up to {clock.show(model.until)}.\nModel: {path}"
    )


def forecast(forecasts: "pl.DataFrame", path: Path) -> None:
    total = forecasts.filter(level="total")
    levels = [name for name in total.columns if name.startswith("q")]
    columns = ["mean_mw", *dict.fromkeys([levels[0], levels[len(levels) // 2], levels[-1]])]
    rows = sorted({0, *(max(0, total.height * k // 6 - 1) for k in range(1, 7))})
    what = "Simulated total" if "simulated" in total.columns else "Total"
    table(
        f"{what} in MW, from {total['origin'][0]:%Y-%m-%d %H:%M %Z}:",
        ["time", *columns],
        (
            [f"{row[0]:%Y-%m-%d %H:%M}", *(f"{mw:,.2f}" for mw in row[1:])]
            for row in total[rows].select("time", *columns).rows()
        ),
    )
    print(f"Forecast: {path} ({forecasts.height:,} rows)")


def schedule(rows: "pl.DataFrame", path: Path) -> None:
    what = "Simulated schedule" if "simulated" in rows.columns else "Schedule"
    print(
        f"{what} for {rows['start'][0]:%Y-%m-%d}: {rows['schedule_mwh'].sum():,.1f} MWh in {rows.height} "
        f"rows, in {path}"
    )


def ramps(rows: "pl.DataFrame", path: Path) -> None:
    last = rows.filter(time=rows["time"].max())
    last = last.sort(last["level"] != "total", -last["rise_by"] - last["fall_by"]).head(10)
    simulated = "Simulated fleet. " * ("simulated" in rows.columns)
    table(
        f"{simulated}The chance in % of a ramp by {last['time'][0]:%Y-%m-%d %H:%M %Z}:",
        ["unit", "rise", "fall"],
        (
            [unit, percent(rise, 0), percent(fall, 0)]
            for unit, rise, fall in last.select("unit", "rise_by", "fall_by").rows()
        ),
    )
    print(f"Ramps: {path}")


def models(listed: "pl.DataFrame") -> None:
    shown: dict[str, str] = {}
    for model in listed.to_dicts():
        print(f"{model['model']}\n  {model['about']}")
        lines = [
            f"    {setting['name'] + '=' + setting['default']:<24}{setting['meaning']}" for setting in model["settings"]
        ]
        text = "\n".join([*lines, *(f"    --preset {preset}" for preset in model["presets"]), ""])
        first = shown.setdefault(text, model["model"])
        print(text if first == model["model"] or not text else f"    The settings of {first}.\n")
    print("Change a setting with --set KEY=VALUE. NAME@cluster or NAME@total fits a model to sums of farms.")
    print("From Python, any scikit-learn regressor is a model too.")


def clusters(farms: "pl.DataFrame") -> None:
    from windahead.features.clustering.clusters import sizes

    groups, simulated = sizes(farms), "Simulated fleet. " * ("simulated" in farms.columns)
    memberships = [f"membership_{name}" for name in groups["cluster"]][:10]
    table(
        f"{simulated}Memberships:",
        ["farm", "cluster", "MW", *(name.removeprefix("membership_").removeprefix("cluster-") for name in memberships)],
        (
            [farm, cluster, f"{mw:,.1f}", *(f"{share:.2f}" for share in shares)]
            for farm, cluster, mw, *shares in farms.sort("cluster", "farm")
            .select("farm", "cluster", "capacity_mw", *memberships)
            .rows()
        ),
        labels=2,
    )
    table("Clusters:", ["cluster", "farms", "MW"], ([name, count, f"{mw:,.1f}"] for name, count, mw in groups.rows()))


def tuning(result: "Tuning", folder: Path) -> None:
    best, trials = result.best, result.trials.drop("simulated", strict=False).head(10)
    table(
        f"{'Simulated fleet. ' * best['simulated']}The best trials, scored from {best['from']} to {best['until']}:",
        trials.columns,
        ([number, f"{score:.4f}", *values] for number, score, *values in trials.rows()),
    )
    print(f"To use the best, add --tuned {folder} to train or backtest.")


def reproduction(result: "Reproduction", quick: bool) -> None:
    rows = ([model, *map(percent, figures)] for model, *figures in result.rmse.rows())
    table(f"{_span(result.backtest)}\nRMSE in % of capacity:", result.rmse.columns, rows)
    table(
        "Claims in %, with 95% block-bootstrap intervals:",
        ["claim", "verdict", "paper", "ours", "interval"],
        (
            [
                text,
                verdict,
                percent(paper, 1),
                percent(ours, 1),
                f"{percent(low, 1)} to {percent(high, 1)}" * (low is not None),
            ]
            for text, paper, ours, low, high, verdict in result.claims.rows()
        ),
        labels=2,
    )
    if quick:
        print("--quick trains briefly: these figures show that everything runs, and settle no claim.")
    if result.backtest.fleet.simulated:
        print("The fleet is simulated, so these figures back no claim. Give a fleet folder for ones that do.")
